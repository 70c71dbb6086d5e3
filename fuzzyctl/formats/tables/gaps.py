"""The account of what a table lacks, and of the lines that were skipped in reading it."""

from dataclasses import dataclass, field
from typing import Literal

from fuzzyctl.arrays import Floats
from fuzzyctl.display import counted
from fuzzyctl.errors import FuzzyctlError

Reason = Literal["above the header", "message", "repeated header"]

_WORDS: dict[Reason, tuple[str, str]] = {
    "above the header": ("row", " from before the header"),
    "message": ("line", " of text among the rows"),
    "repeated header": ("repeated header", ""),
}


@dataclass
class SkippedLines:
    """The lines of a file that were skipped for one reason. As text, it is a note for the user."""

    #: Why they were skipped.
    reason: Reason
    #: The number of the first of them, from 1.
    first_line: int
    #: For each line, the index from 0 of the row that follows it.
    next_rows: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        noun, rest = _WORDS[self.reason]
        return f"Left out {counted(len(self.next_rows), noun)}{rest}, the first in line {self.first_line}."


@dataclass(frozen=True, eq=False)
class NumbersWithGaps:
    """The values of some columns, with NaN for each one that is missing."""

    #: (rows, columns)
    values: Floats
    #: For each column, the error that its first missing value would have raised, or None if it has every value.
    first_gaps: tuple[FuzzyctlError | None, ...]
    #: The lines that were not rows, by reason.
    skipped: tuple[SkippedLines, ...] = ()

    @property
    def first_gap(self) -> FuzzyctlError | None:
        """The earliest of `first_gaps`."""
        return min(filter(None, self.first_gaps), key=lambda error: error.line or 0, default=None)
