"""Reading and writing the guards of a transition, such as `level >= 6 and door < 0.5`.

A name that is not a plain word goes in single quotes, with a quote inside it doubled.
"""

import re
from collections.abc import Iterable

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Guard

_WORD = r"[^\W\d][\w.]*"
_NAME = rf"{_WORD}|'(?:[^']|'')*+'"
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_GUARD = re.compile(rf"\s*({_NAME})\s*([<>]=?)\s*(?:({_NUMBER})|({_NAME}))(?:\s+and\b(?=\s*\S)|\s*\Z)", re.IGNORECASE)


def parse_guards(text: str) -> list[Guard]:
    guards, start = [], 0
    while start < len(text):
        found = _GUARD.match(text, start)
        if not found:
            raise FuzzyctlError(
                f'"{text[:80]}" is not a guard',
                'Compare signals with <, <=, > or >=, like "level >= 6 and door < 0.5". For "or", add a transition.',
            )
        signal, comparison, number, name = found.groups()
        guards.append(Guard(_unquoted(signal), comparison, float(number) if number else _unquoted(name)))
        start = found.end()
    return guards


def guards_text(guards: Iterable[Guard]) -> str:
    return " and ".join(f"{_side(guard.signal)} {guard.comparison} {_side(guard.threshold)}" for guard in guards)


def _unquoted(name: str) -> str:
    return name[1:-1].replace("''", "'") if name[0] == "'" else name


def _side(source: float | str) -> str:
    if not isinstance(source, str):
        return number_text(source)
    return source if re.fullmatch(_WORD, source) else "'" + source.replace("'", "''") + "'"
