"""What serial terminals and sketches put into a log: time stamps before the lines, and a label before each value."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from fuzzyctl.formats.tables.cells import UNIT

# The Arduino IDE writes "10:15:00.120 -> ", PlatformIO "10:15:00.120 > " and Tera Term "[2024-01-31 10:15:00.120] ".
_STAMP = re.compile(
    r"\s*+\[?(?P<clock>(?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d)(?:[.,:](?P<fraction>\d{1,6}))?(?:\]| ?-?>) ?"
)
_CLOCK = r"(?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d(?:\.\d++)?"
_NUMBER = r"[-+−]?(?:\d++(?:[.,]\d++)?|\.\d++)(?:[eE][-+]?\d++)?"
_LABELLED_VALUE = re.compile(rf"""[:=] *+["']?({_CLOCK}|{_NUMBER}|[-+]?[A-Za-z]\w*+(?! *+[:=]))["']?""")
_BARE_VALUE = re.compile(rf"\s*+({_CLOCK}|{_NUMBER})(?=[,;|\s]|m?s\b)")
_BETWEEN_PAIRS = re.compile(r"[,;|\t:{}]|  ")
_LABEL = re.compile(r"[^\W\d](?!.*\d{4})[\w .()\[\]°%/#-]{0,60}")

Pair = tuple[str, str, str]
"""A label, its value, and the value's unit or ""."""


def split_stamp(line: str) -> tuple[str, str]:
    """The terminal's time stamp at the start of the line, or "" if there is none, and the rest of the line."""
    found = _STAMP.match(line)
    return (f"{found['clock']}.{found['fraction'] or 0}", line[found.end() :]) if found else ("", line)


def labelled_values(line: str) -> list[Pair]:
    """The pairs in a line such as `time:12,temp:23.5` or `1200 T = 23.5 °C pwm = 80%`.

    A value that starts the line without a label gets the label "". A line of any other form has no pairs.
    """
    bare = _BARE_VALUE.match(line)
    first, *parts = _LABELLED_VALUE.split(line[bare.end() :] if bare else line)
    unit, label = _unit_and_label(first if bare else "\t" + first)
    if not parts or label is None:
        return []
    pairs = [("", bare[1], unit)] if bare else []
    parts[-1] = parts[-1].rstrip() + "\tend"
    for value, following in zip(parts[::2], parts[1::2], strict=True):
        unit, next_label = _unit_and_label(following)
        if label is not None:
            pairs.append((label, value, unit))
        label = next_label
    return pairs


@lru_cache(maxsize=1024)
def _unit_and_label(text: str) -> tuple[str, str | None]:
    """Divide the text between two values into the unit of the first and the label of the second."""
    pieces = _BETWEEN_PAIRS.split(text.rstrip(" \"'"))
    if any(piece.strip()[:1].isdigit() for piece in pieces[1:-1]):
        return "", None
    if len(pieces) > 1:
        unit, label = "".join(pieces[0].split()[:1]), pieces[-1]
    else:
        unit, _, label = text.strip().partition(" ")
        if not label or (text.startswith(" ") and not UNIT.fullmatch(unit)):
            unit, label = "", text
    label = label.strip(" \"'>")
    return unit, label if _LABEL.fullmatch(label) else None


@dataclass(frozen=True)
class Labels:
    """The columns of a log whose values have labels."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    #: Whether a row takes several lines, as when each value has a line of its own.
    several_lines: bool

    def rows(self, lines: Iterable[str], first_line: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells. A line without a known label is one cell of text."""
        positions = {name: position for position, name in enumerate(self.names)}
        start, cells = first_line, [""] * len(self.names)
        for number, line in enumerate(lines, first_line):
            pairs = [pair for pair in labelled_values(line) if pair[0] in positions]
            if any(cells) and (not self.several_lines or (pairs and cells[positions[pairs[0][0]]])):
                yield start, cells
                cells = [""] * len(self.names)
            if not pairs and line.strip():
                yield number, [f"text: {line.strip()}"]
            start = start if any(cells) else number
            for name, value, unit in reversed(pairs):
                # An unexpected unit stays in the cell, so that 900 ms is not read as 900 among seconds.
                cells[positions[name]] = value if unit == self.units[positions[name]] else value + unit
        if any(cells):
            yield start, cells


def find_labels(lines: Sequence[str]) -> Labels | None:
    """The labels that most rows in these first lines have, or None if the rows are a plain table."""
    parsed = [labelled_values(line) if ":" in line or "=" in line else [] for line in lines]
    counts = Counter(name for pairs in parsed for name in dict.fromkeys(pair[0] for pair in pairs))
    if not counts:
        return None
    plain = sum(bool(re.search(r"\d", line)) for line, pairs in zip(lines, parsed, strict=True) if not pairs)
    most = max(counts.values())
    # Details above a plain table, such as "Operator: Kim", occur once each.
    if plain and (most < 2 or most <= plain):
        return None
    usual = {name for name, count in counts.items() if 2 * count > most}
    rows = sorted(([pair for pair in pairs if pair[0] in usual] for pairs in parsed), key=len, reverse=True)
    names = tuple(dict.fromkeys(name for pairs in rows for name, _, _ in pairs))
    several_lines = len(rows[0]) < len(names)
    if several_lines:
        names = tuple(name for name in counts if name in usual)
    units = Counter((name, unit) for pairs in rows for name, _, unit in pairs)
    commonest = {name: unit for (name, unit), _ in reversed(units.most_common())}
    return Labels(names, tuple(commonest[name] for name in names), several_lines)
