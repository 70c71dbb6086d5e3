"""Choosing the tool that a file is written for, and telling the user what a conversion cannot keep.

Several tools read each format, and each lacks some features. A writer lists what each tool lacks. It writes for
the first tool that lacks nothing, and warns about the others. It refuses a system that none of them can compute.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence

from fuzzyctl.errors import FuzzyctlError


class ConversionWarning(UserWarning):
    """Something in a file has no exact counterpart in the format that it is read from or written to."""


def warn(message: str) -> None:
    warnings.warn(message, ConversionWarning, stacklevel=2)


def unsupported(feature: str) -> FuzzyctlError:
    """The error for a feature that the format has no way to state."""
    return FuzzyctlError(f"this format cannot hold {feature}", "Save it as .toml, which holds everything.")


def first_few(items: Iterable[str]) -> str:
    """The first few distinct items, for a message."""
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:6] if len(distinct) <= 6 else [*distinct[:6], "…"])


def choose_tool(lacking: Mapping[str, Sequence[str]], wanted: str | None) -> str:
    """The tool to write for: the wanted one, or else the first that lacks nothing.

    Args:
        lacking: For each tool, in order of preference, the features of the system that it lacks.
        wanted: The tool that the user named, if any.
    """
    candidates = [wanted] if wanted else list(lacking)
    for tool in candidates:
        if not lacking[tool]:
            return tool
    if wanted:
        raise FuzzyctlError(f"{wanted} lacks {first_few(lacking[wanted])}", "Choose another tool, or save it as .toml.")
    for feature in lacking[candidates[0]]:
        if all(feature in features for features in lacking.values()):
            raise unsupported(feature)
    raise unsupported("this system: " + "; ".join(f"{tool} lacks {lacking[tool][0]}" for tool in candidates))


def warn_of_tools(lacking: Mapping[str, Sequence[str]], wanted: str | None) -> None:
    """Warn about each tool that lacks something in the file. If the user named a tool, only that one matters."""
    for tool, features in lacking.items():
        if features and wanted in (None, tool):
            warn(f"{tool} may refuse this file or compute other outputs, because it lacks {first_few(features)}")
