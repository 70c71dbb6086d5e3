"""What the readers of other tools' formats share."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.foreign.spellings import FUZZYLITE_SHAPES, TSUKAMOTO, Spelling, look_up_word
from fuzzyctl.model import SHAPES, VALUE_SHAPES, Formula, Term

_SHAPE_BY_DEGREES: dict[tuple[float, ...], str] = {
    (0, 1, 0): "triangle",
    (0, 1, 1, 0): "trapezoid",
    (0, 1): "ramp",
    (1, 0): "ramp",
}
"""The shape that a list of points draws, by the degrees at its corners."""


@contextmanager
def on_line(line: int) -> Iterator[None]:
    """Add this line number to any `FuzzyctlError` that is raised inside the `with` statement."""
    try:
        yield
    except FuzzyctlError as error:
        raise error.at(line=line) from None


def number(word: str) -> float:
    try:
        return float(word.replace("−", "-").replace("_", "?"))
    except ValueError:
        raise FuzzyctlError(f"'{word[:40]}' is not a number", "Write it like -1.5 or 2e-3.") from None


def flag(word: str) -> bool:
    return look_up_word(word, {"true": True, "false": False}, "true or false")


def numbers(text: str) -> list[float]:
    """The numbers in a list that is separated by spaces, commas or semicolons."""
    if re.search(r"\d,\d", text) and re.search(r"\d\s+[-+.\d]", text):
        raise FuzzyctlError(f"'{text[:60]}' may have decimal commas", "Write decimals with a point.")
    return [number(word) for word in re.split(r"[\s,;]+", text) if word]


def unique(names: Sequence[str], defaults: Iterable[str]) -> list[str]:
    """The names, with its default in place of an empty one, and a number after a repeated one."""
    wanted = [name or default for name, default in zip(names, defaults, strict=True)]
    taken, result = set(wanted), []
    counts: dict[str, int] = {}
    for name in wanted:
        fresh = name
        while name in counts and fresh in taken:
            counts[name] += 1
            fresh = f"{name}_{counts[name]}"
        counts.setdefault(name, 1)
        taken.add(fresh)
        result.append(fresh)
    return result


def foreign_term(name: str, spelling: Spelling, values: Sequence[float], *, heights: bool = True) -> Term:
    """A set from a file's numbers. With `heights`, one number more than its shape takes is its height."""
    shape, count = spelling.shape, len(values)
    if shape in SHAPES:
        count = count - count % 2 if shape == "points" else len(SHAPES[shape].parameters)
    if not count <= len(values) <= count + (heights and shape != "constant"):
        order = ", ".join(spelling.in_file_order(list(SHAPES[shape].parameters)))
        raise FuzzyctlError(f"the {shape} '{name}' has {len(values)} parameters", f"Give {order}.")
    shape, parameters = _accepted_form(shape, spelling.in_model_order(values[:count]))
    return Term(name, shape, tuple(parameters), height=values[count] if len(values) > count else 1.0)


def _accepted_form(shape: str, values: list[float]) -> tuple[str, Sequence[float]]:
    """The same curve without the infinite corners, negative widths and zero slopes that the model refuses."""
    match shape, values:
        case ("triangle" | "trapezoid" | "rectangle", _) if values[0] == -math.inf or values[-1] == math.inf:
            a, b, c, d = (values[k] for k in {2: (0, 0, 1, 1), 3: (0, 1, 1, 2), 4: (0, 1, 2, 3)}[len(values)])
            if a == -math.inf and d == math.inf:
                return "points", (0.0, 1.0)
            foot, top, side = (d, c, -1.0) if a == -math.inf else (a, b, 1.0)
            return ("step", (top, side)) if foot == top else ("ramp", (foot, top))
        case "rectangle" | "semi-ellipse", _:
            return shape, sorted(values)
        case "step", [edge, towards]:
            return shape, (edge, math.copysign(1.0, towards - edge))
        case "sigmoid", [centre, 0]:
            return "points", (centre, 0.5)
    kinds = SHAPES[shape].kinds(len(values)) if shape in SHAPES else ["number"] * len(values)
    return shape, [abs(value) if kind == "width" else value for value, kind in zip(values, kinds, strict=True)]


def simplest(term: Term) -> Term:
    """A list of points as the triangle, trapezoid or ramp that it draws, if it draws one."""
    if term.shape != "points":
        return term
    xs, degrees = term.parameters[::2], term.parameters[1::2]
    around = (degrees[0], *degrees, degrees[-1])
    bends = [k for k, degree in enumerate(degrees) if not around[k] == degree == around[k + 2]]
    places = tuple(xs[k] for k in bends)
    shape = _SHAPE_BY_DEGREES.get(tuple(degrees[k] for k in bends))
    if shape is None or (shape == "ramp" and places[0] == places[1]):
        return term
    return replace(term, shape=shape, parameters=places[::-1] if degrees[0] else places)


def defuzzifier_for(defuzzifier: str, name: str, terms: Sequence[Term], *, inverts: bool = True) -> str:
    """The model's name for a defuzzifier: a weighted one is Tsukamoto's if the output's sets are monotonic."""
    sets = [term for term in terms if term.shape not in VALUE_SHAPES]
    if defuzzifier not in TSUKAMOTO or not sets:
        return defuzzifier
    for term in sets:
        if not inverts or not SHAPES[term.shape].inverse:
            raise FuzzyctlError(
                f"the {defuzzifier} of '{name}' needs values, but '{term.name}' is a {term.shape}",
                "Make the sets constants (singletons), or use the centroid.",
            )
    return TSUKAMOTO[defuzzifier]


def fuzzylite_term(name: str, word: str, parameters: str) -> Term:
    """A term from fuzzylite's word for its shape and the text of its parameters."""
    spelling = look_up_word(word, FUZZYLITE_SHAPES, "a shape")
    if spelling.shape == "formula":
        return Term(name, "formula", formula=Formula(parameters))
    return foreign_term(name, spelling, numbers(parameters))
