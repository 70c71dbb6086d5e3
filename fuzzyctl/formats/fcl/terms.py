"""The right-hand side of a TERM in an .fcl file."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.foreign import spellings
from fuzzyctl.formats.foreign.importing import foreign_term, fuzzylite_term, number, numbers
from fuzzyctl.formats.foreign.spellings import Spelling, look_up_word
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Formula, Term

_NAME = r"[^\W\d]\w*"
_POINT = re.compile(r"\(\s*+([^\s,()]++)[\s,]++([^\s,()]++)\s*+\)[\s,]*+")
_SHAPES = spellings.JFUZZYLOGIC_SHAPES | spellings.FUZZYLITE_SHAPES
_JFUZZYLOGIC_FUNCTIONS = {"ln": "log", "log": "log10", "nop": ""}
_AS_FORMULA = {
    "constant": "{0}",
    "gaussian": "exp(-((x - {0}) / {1})^2 / 2)",
    "bell": "1 / (1 + abs((x - {0}) / {1})^(2 * {2}))",
    "sigmoid": "1 / (1 + exp({1} * ({0} - x)))",
}
"""Shapes as formulas, for parameters that name variables."""


def parse_term(name: str, text: str, variables: Mapping[str, float | None], *, fuzzylite: bool) -> Term:
    """The term that the text after `:=` states. `variables` has each declared name, with any constant value."""
    if text.startswith("("):
        return _shaped(name, Spelling("points"), _points(text), variables)
    word, rest = (*re.split(r"\s+|(?=\()", text, maxsplit=1), "")[:2]
    if not rest and (word in variables or not word[:1].isalpha()):
        return _shaped(name, Spelling("constant"), [word], variables)
    spelling = look_up_word(word, _SHAPES, "a shape")
    if spelling.shape == "formula":
        return Term(name, "formula", formula=Formula(_formula(" ".join(rest.split()), variables, fuzzylite)))
    if spelling.shape == "cosine" and not fuzzylite and len(values := numbers(rest)) == 2:
        return Term(name, "cosine", (values[1], 2 * values[0]))
    if word.upper() in spellings.JFUZZYLOGIC_SHAPES:
        return _shaped(name, spelling, re.split(r",?\s+", rest.strip()), variables)
    return fuzzylite_term(name, word, rest.replace("(", " ").replace(")", " "))


def _points(text: str) -> list[str]:
    words: list[str] = []
    start = 0
    while start < len(text):
        if not (point := _POINT.match(text, start)):
            raise FuzzyctlError(f"'{text[start : start + 40]}' is not a point", "Write points like (0, 0) (2.5, 1).")
        words += point.groups()
        start = point.end()
    return words


def _formula(text: str, variables: Mapping[str, float | None], fuzzylite: bool) -> str:
    def translated(found: re.Match[str]) -> str:
        word, bracket = found.groups()
        if bracket:
            return (word.lower() if fuzzylite else _JFUZZYLOGIC_FUNCTIONS.get(word.lower(), word.lower())) + "("
        value = variables.get(word)
        return word if value is None else f"({number_text(value)})"

    return re.sub(rf"\b({_NAME})(\s*\()?", translated, text)


def _shaped(name: str, spelling: Spelling, words: Sequence[str], variables: Mapping[str, float | None]) -> Term:
    """A term of this shape. If one of its parameters names a variable, it becomes a formula."""
    values = [variables[word] if word in variables else number(word) for word in words]
    fixed = [value for value in values if value is not None]
    if len(fixed) == len(values):
        return foreign_term(name, spelling, fixed, heights=False)
    # This checks the number of parameters, with values that every shape accepts.
    foreign_term(name, spelling, [1.0] * len(words), heights=False)
    parts = [word if value is None else f"({number_text(value)})" for word, value in zip(words, values, strict=True)]
    if "x" in parts or spelling.shape not in (*_AS_FORMULA, "points", "triangle", "trapezoid"):
        raise FuzzyctlError(f"the {spelling.shape} '{name}' cannot have a variable as a parameter", "Give it numbers.")
    parts = spelling.in_model_order(parts)
    if spelling.shape in _AS_FORMULA:
        return Term(name, "formula", formula=Formula(_AS_FORMULA[spelling.shape].format(*parts)))
    degrees = ["0", *["1"] * (len(parts) - 2), "0"]
    points = list(
        zip(parts[::2], parts[1::2], strict=True) if spelling.shape == "points" else zip(parts, degrees, strict=True)
    )
    return Term(name, "formula", formula=Formula(_polyline(points)))


def _polyline(points: Sequence[tuple[str, str]]) -> str:
    """The first degree plus a clipped ramp for each edge. The floor on a width makes a vertical edge a step."""
    ramps = [
        f"({y1} - {y0}) * min(1, max(0, (x - {x0}) / max({x1} - {x0}, 1e-300)))"
        for (x0, y0), (x1, y1) in pairwise(points)
    ]
    return " + ".join([points[0][1], *ramps])
