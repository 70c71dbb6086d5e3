"""A measured log of one input and one output, read and made ready for a fit."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.engine.stepper import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats import read_table
from fuzzyctl.formats.tables.table import Column
from fuzzyctl.model.checks import look_up

MIN_ROWS, MAX_ROWS = 10, 10_000_000

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SPELLINGS = {
    "ns": r"ns(ecs?)?|nanos(econds?)?",
    "us": r"[uµμ]s(ecs?)?|micros(econds?)?",
    "ms": r"ms(e[ck]s?)?|millis(e[ck]\w*)?",
    "s": r"s|se[ckg]s?|se[ckg][ou]nd\w*",
    "min": r"min(s|ut\w*)?",
    "h": r"h(rs?|ours?)?",
    "d": r"d(ays?)?",
}
_STATE_THE_UNIT = f"State the unit with --time-unit: one of {', '.join(TIME_UNITS)}."
# Rows this many apart are as likely stamped by a board's millisecond clock as minutes apart.
_SUSPECT_INTERVAL = 100
_TITLE_AND_UNIT = re.compile(r"(.*?)\s*[(\[]([^(\[]*)[)\]]\s*", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    unit: str
    values: Floats


@dataclass(frozen=True, eq=False)
class Log:
    """Rows in order of time. The input holds from its row to the next; the output is NaN where it has no reading."""

    #: Seconds from the first row.
    time: Floats
    input: Series
    output: Series
    #: What was assumed or left out.
    notes: tuple[str, ...]

    @property
    def duration(self) -> float:
        return float(self.time[-1])

    @cached_property
    def changes(self) -> tuple[Floats, Floats]:
        """The times at which the input takes a new value, and those values."""
        rows = np.flatnonzero(np.diff(self.input.values, prepend=np.nan))
        return self.time[rows], self.input.values[rows]

    @cached_property
    def interval(self) -> float:
        """The usual time between rows. Rows that share a coarse time stamp share its step."""
        steps = np.diff(self.time)
        return float(np.median(steps[steps > 0]) * np.mean(steps > 0))


def read_log(path: PathLike, time: Column, input: Column, output: Column, time_unit: str | None) -> Log:
    table = read_table(path)
    columns = time, input, output
    positions = [table.position(column) for column in columns]
    if len(set(positions)) < len(positions):
        raise FuzzyctlError("a column is given twice", "Give the time, the input and the output a column each.")
    chunks, count = [], 0
    for chunk in table.chunks(columns, finite=False, gaps_in=[output]):
        chunks.append(chunk)
        if (count := count + len(chunk)) > MAX_ROWS:
            raise FuzzyctlError(f"the log has more than {MAX_ROWS:,} rows", "Keep a part of it, or every tenth row.")
    titles = [table.title(input), table.title(output)] if table.has_header else ["input", "output"]
    unit = "s" if table.is_time(time) else time_unit or _unit_in_title(table.title(time))
    return log_of_rows(np.concatenate(chunks or [np.empty((0, 3))]), titles, unit)


def _unit_in_title(title: str) -> str | None:
    """As in `Time (min)`, `time_ms`, `timeMs`, `ms_since_boot` or `millis`. Brackets have to hold a known unit."""
    if bracketed := _name_and_unit(title)[1]:
        words = [bracketed.lower().rstrip(".")]
    else:
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", title).lower())
        # A lone letter, as in "temps d'essai", is a unit only at the end.
        words = [*words[-1:], *(word for word in words if len(word) > 1)]
    units = (unit for word in words for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word))
    unit = next(units, None)
    if bracketed and not unit:
        raise FuzzyctlError(f"'{bracketed}' is not a known unit of time", _STATE_THE_UNIT)
    return unit


def log_of_rows(rows: ArrayLike, titles: list[str], time_unit: str | None) -> Log:
    """`rows` are time, input and output; `titles` name the last two, each with its unit in brackets or without."""
    time, inputs, outputs = _checked_rows(rows).T
    unit = time_unit or _unit_of_numbers(time)
    seconds = (time - time[0]) * look_up(unit, TIME_UNITS, "a unit of time")
    notes = [] if unit == "s" else [f"The time column was read in {unit}."]
    unusable = ~np.isfinite(outputs)
    if (~unusable).sum() < MIN_ROWS:
        raise FuzzyctlError("the output has hardly any readings", "Check the sensor, and the column.")
    unusable[~unusable] = _glitches(outputs[~unusable])
    if unusable.any():
        notes.append(
            f"Readings that are missing, or far from their neighbours, were left out: {unusable.sum():,},"
            f" the first at {seconds[unusable.argmax()]:g} s."
        )
    readings = Series(*_name_and_unit(titles[1]), np.where(unusable, np.nan, outputs))
    return Log(seconds, Series(*_name_and_unit(titles[0]), inputs), readings, tuple(notes))


def _checked_rows(given: ArrayLike) -> Floats:
    """With the oldest row first."""
    try:
        rows = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise FuzzyctlError("this is not a log", "Give a file, or rows of three numbers: time, input and output.")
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


def _unit_of_numbers(time: Floats) -> str:
    """Seconds, unless the numbers look like another common way to keep the time."""
    interval = np.median(np.diff(time))
    spreadsheet_dates = 30_000 < time[0] < 80_000 and interval < 0.005
    if spreadsheet_dates or time[0] > 1e11:
        other = "days, as a spreadsheet counts them" if spreadsheet_dates else "fractions of a second since 1970"
        raise FuzzyctlError(f"the time starts at {time[0]:.13g}, which may be seconds or {other}", _STATE_THE_UNIT)
    seconds_since_1970 = time[0] > 1e9
    if interval >= _SUSPECT_INTERVAL and (time == time.round()).all() and not seconds_since_1970:
        cause = f"the rows are {interval:g} apart, which may be seconds, or ticks such as milliseconds"
        raise FuzzyctlError(cause, _STATE_THE_UNIT)
    return "s"


def _glitches(values: Floats) -> NDArray[np.bool_]:
    """Rare readings far from their neighbours, such as the −127 of a sensor that did not answer."""
    from scipy.ndimage import median_filter

    smooth = median_filter(values, 5, mode="mirror")
    distance = np.abs(values - smooth)
    far = distance > max(0.5 * np.ptp(smooth), 10 * np.percentile(distance, 90))
    return np.asarray(far & (far.mean() <= 0.05))


def _name_and_unit(title: str) -> tuple[str, str]:
    found = _TITLE_AND_UNIT.fullmatch(title[:200])
    return (found[1], found[2].strip()) if found and found[1] else (title[:200], "")
