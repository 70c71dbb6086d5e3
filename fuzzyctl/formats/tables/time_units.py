"""The unit of a log's time stamps: from the column's name, or from the numbers where they leave no doubt."""

import re

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.tables.columns import words_of

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
"""The seconds in each unit."""

_SPELLINGS = {
    "ns": r"ns(ecs?)?|nanos(econds?)?",
    "us": r"[uµμ]s(ecs?)?|micros(econds?)?",
    "ms": r"ms(e[ck]s?)?|millis(e[ck]\w*)?",
    "s": r"s|se[ckg]s?|se[ckg][ou]nd\w*|sn|с|сек|秒|초",
    "min": r"min(s|ut\w*)?|dk|мин|分|분",
    "h": r"h(rs?|ours?)?",
    "d": r"d(ays?)?",
}
_NAME_AND_UNIT = re.compile(r"(.*?)\s*[(\[（]([^(\[（]*)[)\]）]\s*", re.DOTALL)
_AMBIGUOUS_INTERVAL = 10
"""Whole numbers this far apart are as likely to come from a board's millisecond clock as to be seconds."""

_STATE_THE_UNIT = f"State the unit with --time-unit: one of {', '.join(TIME_UNITS)}."


def name_and_unit(title: str) -> tuple[str, str]:
    """Split a column's `title` into its name and the unit in its brackets, which may be empty."""
    found = _NAME_AND_UNIT.fullmatch(title[:200])
    return (found[1], found[2].strip()) if found and found[1] else (title[:200], "")


def unit_in_header(name: str, bracketed: str) -> str | None:
    """The unit that a header such as `Time (min)`, `time_ms`, `timeMs`, `ms_since_boot` or `millis` states, if any.

    Args:
        name: The column's name without its brackets.
        bracketed: What the brackets hold, which has to be a known unit, or "" if there are none.
    """
    words = words_of(name)
    # A lone letter, as in "temps d'essai", is a unit only at the end.
    words = [bracketed.lower().rstrip(".")] if bracketed else [*words[-1:], *(word for word in words if len(word) > 1)]
    units = (unit for word in words for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word))
    unit = next(units, None)
    if bracketed and not unit:
        raise FuzzyctlError(f"'{bracketed}' is not a known unit of time", _STATE_THE_UNIT)
    return unit


def unit_of_bare_numbers(time: Floats, clock: Floats | None) -> str:
    """Seconds. An error asks for the unit if the numbers look like another common way to keep the time.

    Args:
        time: The time stamps as the log has them, in rising order.
        clock: The seconds that a serial terminal stamped on the same rows, which may settle the doubt.
    """
    steps = np.diff(time)
    interval = np.median(steps[steps > 0])
    spreadsheet_dates = 30_000 < time[0] < 80_000 and interval < 0.005
    if spreadsheet_dates or time[0] > 1e11:
        other = "days, as a spreadsheet counts them" if spreadsheet_dates else "fractions of a second since 1970"
        raise FuzzyctlError(f"the time starts at {time[0]:.13g}, which may be seconds or {other}", _STATE_THE_UNIT)
    # A microsecond counter passes through the same numbers, but in far larger steps.
    seconds_since_1970 = 1e9 < time[0] < 2.2e9 and interval <= 900
    if interval >= _AMBIGUOUS_INTERVAL and (time == time.round()).all() and not seconds_since_1970:
        if clock is not None and (unit := _unit_by_clock(time, clock)):
            return unit
        cause = f"the rows are {interval:.13g} apart, which may be seconds, or ticks such as milliseconds"
        raise FuzzyctlError(cause, _STATE_THE_UNIT)
    return "s"


def _unit_by_clock(time: Floats, clock: Floats) -> str | None:
    stamped = np.isfinite(clock)
    seconds, ticks = (np.ptp(clock[stamped]), np.ptp(time[stamped])) if stamped.any() else (0.0, 0.0)
    # Rows that a board stored, and then printed all at once, have stamps that say nothing about their time.
    matches = (unit for unit, size in TIME_UNITS.items() if seconds > 2 and abs(ticks * size / seconds - 1) < 0.05)
    return next(matches, None)
