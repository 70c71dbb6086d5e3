"""Routines: the one signature through which separately compiled code is called."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler.graph import Value
from fuzzyctl.compiler.statements import FLOATS, INTEGERS, WIDTH, Pointer, address, call, load, pointer_at, store

SIGNATURE = (INTEGERS, FLOATS, FLOATS, int)
"""routine(code, table, rows, lanes)"""

_PROTOTYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


def padded(lanes: Any) -> Any:
    """The length of a row that holds this many `lanes`."""
    return (lanes + (WIDTH - 1)) & -WIDTH


def aligned_zeros(count: int) -> Floats:
    """An array of `count` zeros that starts on a cache line, so that no vector straddles two."""
    room = np.zeros(count + WIDTH)
    start = -address_of(room) // 8 % WIDTH
    return room[start : start + count]


def address_of(array: np.ndarray) -> int:
    """Where the first item of an `array` is."""
    # It is the first field of NumPy's array object. NumPy's own ways to ask for it take five times as long.
    return ctypes.c_int64.from_address(id(array) + object.__basicsize__).value


@dataclass(frozen=True, eq=False)
class Routine:
    """A C function `routine(code, table, rows, lanes)` that works on a group of lanes.

    Its memory is `rows` rows of `padded(lanes)` floats, and then `scratch` floats. `code` is integer data for the
    function, such as instructions or constants, and `table` holds the parameters.
    """

    #: The function's address.
    function: int
    code: Integers
    rows: int
    scratch: int = 0
    #: The objects to keep alive for as long as the address is in use.
    keep: object = None
    #: Call it after a run: it raises what went wrong inside the function.
    check: Callable[[], None] = lambda: None
    #: Whether the function holds Python's global lock, so that more threads do not help.
    calls_python: bool = False
    #: Whether its results depend on the table.
    reads_table: bool = False
    #: The same computation as a traceable function from operands to results, if that is short enough to inline.
    expansion: Callable[..., Sequence[Value]] | None = None

    @classmethod
    def in_python(cls, function: Callable[[Floats, int], None], rows: int) -> Self:
        """Wrap a `function` of (memory, address) as a routine with this many `rows`. The memory is [row, lane].

        An exception cannot cross compiled code. It is kept, later calls do nothing, and `check` raises it.
        """
        errors: list[BaseException] = []

        def run(_: int, __: int, start: int, lanes: int) -> None:
            try:
                if not errors:
                    memory = np.frombuffer((ctypes.c_double * (rows * padded(lanes))).from_address(start))
                    function(memory.reshape(rows, -1)[:, :lanes], start)
            except BaseException as error:
                errors.append(error)

        def check() -> None:
            if errors:
                raise errors.pop()

        native = _PROTOTYPE(run)
        entry = ctypes.cast(native, ctypes.c_void_p).value or 0
        return cls(entry, np.zeros(1, np.int64), rows, keep=native, check=check, calls_python=True)

    def size(self, lanes: int) -> int:
        """The floats of memory for this many `lanes`."""
        return int(self.rows * padded(lanes) + self.scratch)

    def memory(self, lanes: int) -> Floats:
        """Fresh memory for this many `lanes`."""
        return aligned_zeros(self.size(lanes))

    def view(self, memory: Floats, lanes: int) -> Floats:
        """The `memory` of this many `lanes` as [row, lane]."""
        return memory[: self.rows * padded(lanes)].reshape(self.rows, -1)[:, :lanes]

    def run(self, table: Floats, memory: Floats, lanes: int) -> None:
        """Call it from Python, with the parameters in `table`, on the `memory` of this many `lanes`."""
        if len(memory) < self.size(lanes):
            raise ValueError(f"{lanes} lanes need {self.size(lanes)} floats of memory, not {len(memory)}")
        _PROTOTYPE(self.function)(address_of(self.code), address_of(table), address_of(memory), lanes)
        self.check()

    def call(
        self, operands: Sequence[Value], table: Pointer, memory: Pointer, lanes: int, in_use: Value = None
    ) -> list[Value]:
        """In a kernel: put the `operands` in the first rows of the `memory`, call it, and give the other rows.

        `table` holds the parameters, and the values have this many `lanes`. If they fit one vector, `in_use` may say
        how many of them matter, so that a routine which works lane by lane skips the others.
        """
        stride = padded(lanes)
        for row, operand in enumerate(operands):
            store(memory, row * stride, operand, lanes)
        code = pointer_at(address(address_of(self.code)), INTEGERS)
        call(address(self.function), code, table, memory, lanes if in_use is None else in_use)
        return [load(memory, row * stride, lanes) for row in range(len(operands), self.rows)]
