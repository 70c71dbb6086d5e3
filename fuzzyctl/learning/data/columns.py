"""Opening data in any of the forms that users bring as a table."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import AnyTable, Column, MemoryTable, read_table, split_columns

__all__ = ["Column", "Data", "PairedTable", "open_columns"]

Data = Any
"""A table's path, a mapping or data frame of columns, a 2-D array with the target last, or a pair (inputs, targets)."""


class PairedTable(MemoryTable):
    """Inputs and targets that were given apart, as scikit-learn gives them. The targets are the last columns."""

    def __init__(self, names: Sequence[str], columns: Sequence[NDArray[Any]], has_header: bool, target_count: int):
        super().__init__(names, columns, has_header)
        self.target_count = target_count


def open_columns(data: Data) -> AnyTable:
    """The data as a table. Inputs without names are called x1, x2 and so on, and a target without one y.

    Args:
        data: Any of the forms of `Data`.
    """
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, tuple) and len(data) == 2:
        if data[1] is None:
            raise FuzzyctlError("y should be a 1d array of targets, but is None", "Give a target for each row.")
        (names, inputs), (target_names, targets) = split_columns(data[0]), split_columns(data[1])
        unnamed = ["y"] if len(targets) == 1 else [f"y{k + 1}" for k in range(len(targets))]
        all_names = [*(names or (f"x{k + 1}" for k in range(len(inputs)))), *(target_names or unnamed)]
        return PairedTable(all_names, inputs + targets, bool(names), len(targets))
    names, columns = split_columns(data)
    return MemoryTable(names or [*(f"x{k}" for k in range(1, len(columns))), "y"], columns, bool(names))
