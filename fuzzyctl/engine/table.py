"""The table that a step reads: a controller's open parameters, and then whatever is prepared from them."""

from collections.abc import Callable

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Value, padded


class TableLayout:
    """Hands out room in the table while a step is traced. The parameters come first, with the `start` values."""

    def __init__(self, start: Floats) -> None:
        self.start = start
        self.size: int = padded(len(start))
        #: Python that writes a part of the table from the parameters.
        self.fillers: list[Callable[[Floats], None]] = []
        #: The results of the routines that prepare the rest. They run after the fillers, in this order.
        self.preparation: list[Value] = []

    def reserve(self, size: int) -> int:
        """The offset of room for `size` numbers."""
        offset, self.size = self.size, self.size + padded(size)
        return offset
