"""Values for a controller's inputs, as `eval`, `explain` and `plot` take them on the command line."""

from collections.abc import Sequence

from fuzzyctl.errors import FuzzyctlError, suggest

NEGATIVE_VALUES = {"ignore_unknown_options": True}
"""A command's settings that let a value start with a minus sign. It must then call `refuse_options`."""


def refuse_options(words: Sequence[str], options: Sequence[str]) -> None:
    for word in words:
        if word.startswith("--"):
            raise FuzzyctlError(f"'{word}' is not an option", suggest(word, options))


def number(word: str) -> float:
    try:
        # Python would read 1_5 as 15, but here it is a typing mistake.
        return float(word.rstrip(",").replace("−", "-").replace("_", "?"))
    except ValueError:
        fix = "Write it like error=-1.5, with a decimal point and no spaces."
        raise FuzzyctlError(f"'{word}' is not a number", fix) from None


def assigned(words: Sequence[str]) -> dict[str, float]:
    """The values of `words` that are written as NAME=VALUE."""
    values = {}
    for word in words:
        name, _, value = word.rpartition("=")
        if not name:
            raise FuzzyctlError(f"'{word}' is not NAME=VALUE", "Write it like error=0.5, without spaces.")
        if name in values:
            raise FuzzyctlError(f"'{name}' is given twice", "Give it once.")
        values[name] = number(value)
    return values


def given(words: Sequence[str]) -> dict[str, float] | list[float]:
    """The values by name, or in order if none is named."""
    return assigned(words) if not words or any("=" in word for word in words) else [number(word) for word in words]
