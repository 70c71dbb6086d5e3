"""Rows of inputs: checking their shape, and a first step on each, in groups and on threads."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.engine.jit import kernel
from fuzzyctl.engine.program import Program
from fuzzyctl.engine.stepper import Floats, Stepper, call_step, padded
from fuzzyctl.engine.threads import in_parallel, thread_count
from fuzzyctl.engine.vectors import WIDTH, advance, pointer
from fuzzyctl.errors import FallbackWarning, FuzzyctlError
from fuzzyctl.model import Controller, Status

Flags = NDArray[np.uint8]

FELL_BACK = int(Status.NO_RULE | Status.INVALID)
_MOST_ROWS = 1 << 17
_CACHE_BYTES = 40_000
"""A group's rows should fit the first-level cache."""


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
    program: Program, stepper: Stepper, rows: Floats, wanted: Sequence[int], flags: Flags, threads: int | None
) -> tuple[Floats, int]:
    """The wanted rows of the memory after a first step on each row, and how many fell back."""
    lanes = min(max(_CACHE_BYTES // (8 * stepper.rows) & -WIDTH, 32), 256, padded(max(len(rows), 1)))
    results, picked = np.empty((len(rows), len(wanted))), np.array(wanted, dtype=np.int64)
    # Jobs long enough to be worth a thread, and short enough for Ctrl-C.
    work = len(stepper.code) + stepper.scratch // 8 + len(wanted)
    size = max(
        min(-(-len(rows) // (4 * thread_count(threads))), 200_000_000 // work, _MOST_ROWS), 20_000_000 // work, lanes
    )

    def job(start: int) -> int:
        part = slice(start, start + size)
        inputs = np.require(rows[part], float, ["C", "A", "W"])
        arrays = (stepper.code, stepper.table, stepper.memory(lanes), inputs, picked, results[part], flags[part])
        return _first_steps(stepper.function, lanes, stepper.status_row, program.memory_end, *arrays)

    return results, sum(in_parallel(job, range(0, len(rows), size), threads))


@kernel
def _first_steps(
    function: int,
    group: int,
    status_row: int,
    memory_end: int,
    code: NDArray[np.int64],
    table: Floats,
    memory: Floats,
    rows: Floats,
    wanted: NDArray[np.int64],
    results: Floats,
    flags: Flags,
) -> int:
    fallbacks = 0
    for start in range(0, len(rows), group):
        lanes = len(rows) - start if len(rows) - start < group else group
        stride, inputs, outputs = padded(lanes), rows.shape[1], len(wanted)
        source, target = advance(pointer(rows), start * inputs), advance(pointer(results), start * outputs)
        cells = pointer(memory)
        for column in range(inputs):
            for lane in range(lanes):
                cells[column * stride + lane] = source[lane * inputs + column]
        for k in range((status_row + 1) * stride, memory_end * stride):
            cells[k] = 0.0
        call_step(function, code, table, memory, lanes)
        for column in range(outputs):
            row = advance(cells, wanted[column] * stride)
            for lane in range(lanes):
                target[lane * outputs + column] = row[lane]
        status = advance(cells, status_row * stride)
        for lane in range(lanes):
            fallbacks += int(status[lane]) & FELL_BACK != 0
        if len(flags):
            for lane in range(lanes):
                flags[start + lane] = int(status[lane])
    return fallbacks
