"""The cells of a data table as numbers, with times as seconds."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from fuzzyctl.errors import FuzzyctlError

_DAY = 86_400
_NUMBER = re.compile(r"[-+]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|nan|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d*|(?:\.\d{3})+,\d*|(?: \d{3})+(?:[.,]\d*)?)")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_MOMENT = re.compile(
    rf"""(?P<date>\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]\d{{1,4}}|{_MONTH}\ \d\d?,?\ \d{{4}})?
    (?:(?(date)(?:T|,?\ +))(?P<hours>\d{{1,6}}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d))?(?P<part>[.,]\d+)?
    \ ?(?P<half>[ap]m)?\ ?(?:z|utc|(?P<sign>[-+])(?P<ahead>\d\d):?(?P<further>\d\d)?)?)?""",
    re.IGNORECASE | re.VERBOSE,
)


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")


def kind_of(cell: str) -> str:
    """One of "empty", "number", "time" and "text"."""
    cell = _plain(cell)
    if _NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell):
        return "number"
    return "empty" if not cell else "time" if _MOMENT.fullmatch(cell) else "text"


def shows_decimal_comma(cell: str) -> bool:
    """Whether the cell is a number whose comma cannot be parting thousands."""
    return cell.rfind(",") > cell.rfind(".") and kind_of(cell) == "number" and not _MAYBE_THOUSANDS.fullmatch(cell)


class Numbers:
    """Reads the numbers of one table, which all have the same decimal mark: that of the first to show one."""

    def __init__(self, *, commas_are_decimal: bool) -> None:
        self.commas_are_decimal = commas_are_decimal
        self.mark = ""

    def __call__(self, cell: str) -> float:
        text = _plain(cell)
        if _GROUPED.fullmatch(text):
            text = re.sub(r" |[.,](?=.*[.,])", "", text)
        elif not _NUMBER.fullmatch(text):
            raise FuzzyctlError(f"has '{cell[:40]}', which is not a number", "Give a plain number, or remove the row.")
        elif not (self.commas_are_decimal or self.mark == ",") and _MAYBE_THOUSANDS.fullmatch(text):
            raise FuzzyctlError(
                f"has '{cell}', whose comma may mark thousands or decimals", "Save numbers with a decimal point only."
            )
        if mark := "," if "," in text else "." if "." in text else "":
            self.mark = self.mark or mark
            if mark != self.mark:
                cause = f"has '{cell[:40]}', but earlier numbers have '{self.mark}' before their decimals"
                raise FuzzyctlError(cause, "Use one decimal mark, and no mark between thousands.")
        return float(text.replace(",", "."))


@lru_cache(maxsize=64)
def _days(date: str) -> dict[bool, int]:
    """The date's day number under each reading that makes it valid: True is day first, False is month first."""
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


class Clock:
    """Reads a column of clock times or dates, in order, as seconds from its first cell."""

    def __init__(self) -> None:
        #: The readings of a date such as 01/02/2024 that every row so far allows, with the last row's day.
        self.days: dict[bool, int] = {}
        self.last: float | None = None
        self.first = 0.0
        self.whole_days = 0

    def __call__(self, cell: str) -> float:
        found = _MOMENT.fullmatch(_plain(cell))
        if not found or (self.last is not None and bool(self.days) != bool(found["date"])):
            raise FuzzyctlError(f"has '{cell[:40]}', which is not a time like the others", "Correct or remove the row.")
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
            raise FuzzyctlError(f"has '{date}', which is not a date like the others", "Write dates like 2024-01-31.")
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
