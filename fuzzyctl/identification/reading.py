"""From a file, a data frame or an array to a `Log`."""

import os
import re
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import Column, Floats, MemoryTable, Table, is_time_name, read_table, split_columns
from fuzzyctl.identification.columns import choose_columns
from fuzzyctl.identification.logs import Log, Series
from fuzzyctl.identification.sensor_faults import faulty_readings
from fuzzyctl.identification.time_units import TIME_UNITS, unit_in_header, unit_of_bare_numbers
from fuzzyctl.model.checks import look_up

MIN_ROWS, MAX_ROWS = 10, 10_000_000

_NAME_AND_UNIT = re.compile(r"(.*?)\s*[(\[]([^(\[]*)[)\]]\s*", re.DOTALL)


def read_log(
    source: Any, *, time: Column | None, input: Column | None, output: Column | None, time_unit: str | None
) -> Log:
    """Read a log, and leave out what is not a measurement. The arguments are those of `identify`."""
    table = read_table(source) if isinstance(source, str | os.PathLike) else _table_in_memory(source)
    roles = choose_columns(table, {"time": time, "input": input, "output": output})
    columns = [position + 1 for position in roles.values()]
    if isinstance(table, Table):
        chunks, count = [np.empty((0, 3))], 0
        for chunk in table.chunks(columns, finite=False, gaps_in=columns[-1:]):
            chunks.append(chunk)
            if (count := count + len(chunk)) > MAX_ROWS:
                raise FuzzyctlError(f"the log has more than {MAX_ROWS:,} rows", "Keep a part, or every tenth row.")
        rows = np.concatenate(chunks)
    else:
        rows = table.numbers_with_gaps(columns).values
    stamps, inputs, outputs = _checked_rows(rows).T
    titles = [table.title(column) for column in columns] if table.has_header else list(roles)
    unit = "s" if table.is_time(columns[0]) else time_unit or unit_in_header(*_name_and_unit(titles[0]))
    unit = unit or unit_of_bare_numbers(stamps)
    seconds = (stamps - stamps[0]) * look_up(unit, TIME_UNITS, "a unit of time")
    notes = [] if unit == "s" else [f"The time column was read in {unit}."]
    unusable = ~np.isfinite(outputs)
    if (~unusable).sum() >= MIN_ROWS:
        unusable[~unusable] = faulty_readings(outputs[~unusable], inputs[~unusable])
    if (~unusable).sum() < MIN_ROWS:
        raise FuzzyctlError("the output has hardly any readings", "Check the sensor, and the column.")
    if unusable.any():
        notes.append(
            f"Readings that are missing, error codes or spikes were left out: {unusable.sum():,},"
            f" the first at {seconds[unusable.argmax()]:g} s."
        )
    readings = Series(*_name_and_unit(titles[2]), np.where(unusable, np.nan, outputs))
    return Log(seconds, Series(*_name_and_unit(titles[1]), inputs), readings, tuple(notes))


def _table_in_memory(source: Any) -> MemoryTable:
    """A data frame's index is one more column, if it has a name or holds times."""
    names, columns = split_columns(source)
    if not names:
        if len(columns) < 3:
            raise FuzzyctlError("this is not a log", "Give a file, or rows of three numbers: time, input and output.")
        return MemoryTable([f"column {k + 1}" for k in range(len(columns))], columns, has_header=False)
    index = getattr(source, "index", None) if hasattr(source, "columns") else None
    name = str(getattr(index, "name", None) or "")
    holds_times = index is not None and not any(map(is_time_name, names)) and index.dtype.kind in "mMf"
    if (name or holds_times) and name not in names:
        names, columns = [*names, name or "time"], [*columns, np.asarray(index)]
    return MemoryTable(names, columns, has_header=True)


def _checked_rows(rows: Floats) -> Floats:
    """With the oldest row first."""
    if len(rows) < MIN_ROWS:
        raise FuzzyctlError(f"the log has only {len(rows)} rows", f"Log at least {MIN_ROWS}; some hundreds are better.")
    for row, column in np.argwhere(~np.isfinite(rows[:, :2]))[:1]:
        what = ("time", "input")[column]
        raise FuzzyctlError(f"the {what} in data row {row + 1} is {rows[row, column]}", "Correct or remove the row.")
    steps = np.diff(rows[:, 0])
    if not steps.any():
        raise FuzzyctlError("the time never changes", "Check which column holds the time.")
    if (steps <= 0).all():
        return rows[::-1]
    for row in np.flatnonzero(steps < 0)[:1]:
        raise FuzzyctlError(
            f"the time goes back from {rows[row, 0]:g} to {rows[row + 1, 0]:g} in data row {row + 2}",
            "Check which column holds the time. If the logger restarted, keep one run.",
        )
    return rows


def _name_and_unit(title: str) -> tuple[str, str]:
    found = _NAME_AND_UNIT.fullmatch(title[:200])
    return (found[1], found[2].strip()) if found and found[1] else (title[:200], "")
