"""Rows of inputs: checking their shape, and a first step on each, in groups and on threads."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import (
    BYTES,
    FLOATS,
    INTEGERS,
    WIDTH,
    Effort,
    Kernel,
    Pointer,
    Value,
    branching,
    call,
    in_parallel,
    padded,
    pointer_at,
    thread_count,
)
from fuzzyctl.engine.stepper import Stepper
from fuzzyctl.errors import FallbackWarning, FuzzyctlError
from fuzzyctl.model import Controller, Status

Flags = NDArray[np.uint8]

FELL_BACK = int(Status.NO_RULE | Status.INVALID)
_MOST_ROWS = 1 << 17
_FEW_COLUMNS = 4
_FIRST_CACHE, _SECOND_CACHE = 40_000, 500_000
"""In bytes. A group's rows should fit the first. The shared loop gains more from long rows, and may fill the second."""


def as_rows(rows: Any, controller: Controller) -> NDArray[Any]:
    """Check the shape. With one input, a flat list is a column. A dict or data frame goes by its names."""
    count = len(controller.inputs)
    if column_names(rows):
        rows = by_name(rows, controller.input_names)
    if isinstance(rows, np.ma.MaskedArray):
        rows = np.ma.filled(rows.astype(float), np.nan)
    try:
        # A large array of another type or layout is converted a part at a time, later.
        array = rows if type(rows) is np.ndarray and rows.dtype.kind in "fiub" else np.asarray(rows, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise _misshapen(f"the inputs are not rows of numbers ({error})", controller) from None
    if count == 1 and array.ndim <= 1:
        return array.reshape((1,) if array.size == 1 else (-1, 1))
    if array.ndim == 0 or array.shape[-1] != count:
        raise _misshapen(f"a row has {array.shape[-1] if array.ndim else 1} inputs", controller)
    return array


def column_names(table: Any) -> list[str]:
    """Those of a dict, a data frame, a series or a structured array. Numbered columns have none."""
    if isinstance(table, np.ndarray | np.void):
        return list(table.dtype.names or ())
    keys = table.keys() if hasattr(table, "keys") else getattr(table, "columns", ())
    return [key for key in keys if isinstance(key, str)]


def by_name(table: Any, names: Sequence[str]) -> Any:
    """These columns of a table, side by side. Letter case counts only where it tells two columns apart."""
    columns = column_names(table)
    keys = {key.casefold(): key for key in columns} | {key: key for key in columns}
    found = [keys.get(name, keys.get(name.casefold())) for name in names]
    if None in found:
        fix = f"Give {len(names)} in each row, in this order: {', '.join(names)}. Named columns must have those names."
        raise FuzzyctlError(f"no value is given for {names[found.index(None)]}", fix)
    try:
        return np.stack(np.broadcast_arrays(*(table[key] for key in found)), axis=-1)
    except ValueError:
        raise FuzzyctlError("the inputs have different lengths", f"Give {', '.join(names)} equally many.") from None


def _misshapen(cause: str, controller: Controller) -> FuzzyctlError:
    names = controller.input_names
    return FuzzyctlError(cause, f"Give {len(names)} in each row, in this order: {', '.join(names)}.")


def warn_of_fallback(count: int, rows: int) -> None:
    where = "" if rows == 1 else f" in {count:,} of {rows:,} rows"
    warnings.warn(
        f"no rule fired or an input was NaN{where}: the output is the fallback", FallbackWarning, stacklevel=3
    )


def run_rows(
    stepper: Stepper, rows: Floats, wanted: Sequence[int], flags: Flags, threads: int | None
) -> tuple[Floats, int]:
    """A first step on each of the `rows`: the `wanted` rows of the `stepper`'s memory, and how many fell back.

    The status goes into `flags`, unless that is empty. `threads` limits the threads that share the work.
    """
    assert stepper.program is not None
    routine, memory_end = stepper.routine_for(len(rows)), stepper.program.memory_end
    room = _FIRST_CACHE if stepper.program.is_short else _SECOND_CACHE
    lanes = min(max(room // (8 * routine.rows) & -WIDTH, 32), 256, padded(max(len(rows), 1)))
    results, picked = np.empty((len(rows), len(wanted))), np.array(wanted, dtype=np.int64)
    # Jobs long enough to be worth a thread, and short enough for Ctrl-C.
    work = len(stepper.program.function.instructions) + routine.scratch // 8 + len(wanted)
    size = max(
        min(-(-len(rows) // (4 * thread_count(threads))), 100_000_000 // work, _MOST_ROWS), 5_000_000 // work, lanes
    )
    first_steps = _first_steps(*(count if count <= _FEW_COLUMNS else 0 for count in (rows.shape[1], len(wanted))))

    def job(start: int) -> int:
        part = slice(start, start + size)
        inputs = np.require(rows[part], float, ["C", "A"])
        controller = (
            routine.function,
            routine.code,
            stepper.table,
            routine.memory(lanes),
            stepper.status_row,
            memory_end,
        )
        shapes = lanes, len(inputs), rows.shape[1], len(wanted)
        return first_steps(*controller, *shapes, inputs, picked, results[part], flags[part] if len(flags) else 0)

    return results, sum(in_parallel(job, range(0, len(rows), size), threads))


@cache
def _first_steps(known_inputs: int, known_outputs: int) -> Kernel:
    """A count of columns that is known when compiling lets LLVM copy whole vectors. 0 leaves it open."""

    @branching
    def first_steps(
        function: Value,
        code: Pointer,
        table: Pointer,
        memory: Pointer,
        status_row: Value,
        memory_end: Value,
        group: Value,
        count: Value,
        inputs: Value,
        outputs: Value,
        rows: Pointer,
        wanted: Pointer,
        results: Pointer,
        flags: Value,
    ) -> Value:
        inputs, outputs, fallbacks = known_inputs or inputs, known_outputs or outputs, 0
        for start in range(0, count, group):
            lanes = min(count - start, group)
            stride, source, target = padded(lanes), rows[start * inputs :], results[start * outputs :]
            for lane in range(lanes):
                for column in range(inputs):
                    memory[column * stride + lane] = source[lane * inputs + column]
            for k in range((status_row + 1) * stride, memory_end * stride):
                memory[k] = 0.0
            call(function, code, table, memory, lanes)
            for column in range(outputs):
                row = memory[wanted[column] * stride :]
                for lane in range(lanes):
                    target[lane * outputs + column] = row[lane]
            status = memory[status_row * stride :]
            for lane in range(lanes):
                fallbacks += int(status[lane]) & FELL_BACK != 0
            if flags:
                for lane in range(lanes):
                    pointer_at(flags, BYTES)[start + lane] = int(status[lane])
        return fallbacks

    kinds = [int, INTEGERS, FLOATS, FLOATS, *[int] * 6, FLOATS, INTEGERS, FLOATS, int]
    return Kernel(first_steps, kinds, effort=Effort.MOST)
