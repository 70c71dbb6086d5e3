"""The errors and warnings that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from typing import Self


class FuzzyctlError(ValueError):
    """A mistake that the user can correct. Its text says where it is, what is wrong, and what to do.

    Args:
        cause: What is wrong, as a clause without a final full stop.
        fix: What to do about it, as one or more sentences.
        file: The file that holds the mistake.
        line: The line in that file, from 1.
        address: The path of keys to the wrong field, from which a file's reader finds the line.
    """

    def __init__(
        self,
        cause: str,
        fix: str = "",
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        address: tuple[str | int, ...] = (),
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.file = file
        self.line = line
        self.address = address

    def at(self, file: str | PathLike[str] | None = None, line: int | None = None) -> Self:
        """Add the `file` and the `line`, unless the error has them already, and return the error."""
        self.file = self.file or file
        self.line = self.line or line
        return self

    def __str__(self) -> str:
        where = ", ".join(filter(None, [str(self.file or ""), f"line {self.line}" if self.line else ""]))
        return f"{where}{': ' if where else ''}{self.cause}. {self.fix}".rstrip()


class FallbackWarning(UserWarning):
    """An output is the controller's fallback, because no rule fired or an input was NaN."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Write the fix for an unknown `name`: the nearest of the `known` names, or else a list of them."""
    names = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    if not names:
        return "None is defined: add it."
    listed = list(names.values())
    return f"Use one of: {', '.join(listed[:24])}{', …' if len(listed) > 24 else ''}."
