"""Reading a column of clock times or dates as seconds."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.tables.cells import DATE_OR_TIME, UnreadableCell, normalised

_DAY = 86_400


@lru_cache(maxsize=64)
def _days(date: str) -> dict[bool, int]:
    """The date's day number for each order that makes it valid: True is day first, False is month first."""
    from dateutil.parser import parse

    fields = re.split("[-/. ]", date)
    open_order = all(map(str.isdigit, fields)) and len(fields[0]) <= 2
    days = {}
    for day_first in (True,) if open_order and "." in date else (True, False):
        with suppress(ValueError, OverflowError):
            day = parse(date, dayfirst=day_first and open_order, default=datetime(2000, 1, 1))
            if not open_order or int(fields[0]) == (day.day if day_first else day.month):
                days[day_first] = day.toordinal()
    return days


class ClockReader:
    """Reads a column of clock times or dates, in order, as seconds from its first cell."""

    def __init__(self) -> None:
        #: The last row's day number, for each order of day and month that all rows so far allow. See `_days`.
        self.days: dict[bool, int] = {}
        self.last: float | None = None
        self.first = 0.0
        self.whole_days = 0

    def __call__(self, cell: str) -> float:
        found = DATE_OR_TIME.fullmatch(normalised(cell))
        if not found or (self.last is not None and bool(self.days) != bool(found["date"])):
            raise UnreadableCell(
                f"has '{cell[:40]}', which is not a time like the others", "Correct or remove the row."
            )
        seconds = _seconds(found)
        if self.last is None:
            self.first = self.last = seconds
        if found["date"]:
            self.whole_days += self._days_passed(found["date"], seconds - self.last)
        elif _DAY / 2 < self.last - seconds < _DAY:
            self.whole_days += 1
        self.last = seconds
        return round(self.whole_days * _DAY + (seconds - self.first), 9)

    def _days_passed(self, date: str, clock_step: float) -> int:
        days = {order: day for order, day in _days(date).items() if order in self.days or not self.days}
        if not days:
            raise UnreadableCell(f"has '{date}', which is not a date like the others", "Write dates like 2024-01-31.")
        passed = {order: day - self.days.get(order, day) for order, day in days.items()}
        if len(set(passed.values())) > 1:
            # A log that runs through midnight shows which number is the day.
            passed = {order: count for order, count in passed.items() if count == 1 and clock_step < 0}
        if not passed:
            raise FuzzyctlError(f"has '{date}', whose day or month may come first", "Write dates like 2024-01-31.")
        self.days = {order: days[order] for order in passed}
        return next(iter(passed.values()))


def _seconds(found: re.Match[str]) -> float:
    """The time of day in UTC, where a zone is stated."""
    hours, minutes, seconds, ahead, further = (
        int(found[name] or 0) for name in ("hours", "minutes", "seconds", "ahead", "further")
    )
    part = float((found["part"] or "0").replace(",", "."))
    if not found["seconds"] and found["part"]:
        return 60 * hours + minutes + part
    if not (found["seconds"] or found["date"] or found["half"]):
        raise FuzzyctlError(f"has '{found[0]}', which may be hours or minutes", "Write times like 00:12:30.")
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"].lower() == "pm")
    zone = (3600 * ahead + 60 * further) * (-1 if found["sign"] == "-" else 1)
    return 3600 * hours + 60 * minutes + seconds + part - zone
