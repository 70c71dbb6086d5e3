"""Fuzzy systems laid out anew as full grids over even partitions, for the search over structures."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fuzzyctl.engine import Evaluator
from fuzzyctl.model import FuzzySystem, Output, RuleBase, Term, Variable, grid, partition
from fuzzyctl.parameters import is_centred

MOST_SETS, MOST_RULES = 9, 1_000
_LEVELS = 9
_SIZES = {1: [""], 2: ["S", "B"], 3: ["S", "M", "B"], 4: ["S", "M", "B", "X"]}


@dataclass(frozen=True)
class GridLayout:
    """The structure of a full rule grid."""

    #: How many sets each input has.
    sets: tuple[int, ...]
    conjunction: str = "product"
    #: Triangles and the centroid, rather than constants and their weighted average.
    mamdani: bool = False

    @classmethod
    def of(cls, system: FuzzySystem) -> "GridLayout":
        """The layout that is most like a system, or the smallest one if the system has no rules."""
        if not system.rules:
            return cls((2,) * len(system.inputs))
        sets = [min(max(len(variable.terms), 2), MOST_SETS) for variable in system.inputs]
        while math.prod(sets) > MOST_RULES and max(sets) > 2:
            sets[sets.index(max(sets))] -= 1
        by_minimum = system.rule_bases[0].conjunction.name == "min"
        return cls(tuple(sets), "min" if by_minimum else "product", system.outputs[0].reads == "area")

    def neighbours(self) -> list["GridLayout"]:
        """The layouts with one or two sets more or fewer on one input, or with one other operator."""
        resized = [
            replace(self, sets=(*self.sets[:k], count + change, *self.sets[k + 1 :]))
            for k, count in enumerate(self.sets)
            for change in (-2, -1, 1, 2)
            if 2 <= count + change <= MOST_SETS
        ]
        other_and = replace(self, conjunction="min" if self.conjunction == "product" else "product")
        return [
            *(layout for layout in resized if math.prod(layout.sets) <= MOST_RULES),
            *([other_and] if len(self.sets) > 1 else []),
            replace(self, mamdani=not self.mamdani),
        ]


def laid_out(system: FuzzySystem, layout: GridLayout) -> FuzzySystem:
    """The system in another layout. Each new rule concludes the set nearest to the old output at the rule's peaks."""
    inputs = [_partitioned(variable, count) for variable, count in zip(system.inputs, layout.sets, strict=True)]
    peaks = [[v.offset + v.scale * term.parameters[1] for term in v.terms] for v in inputs]
    surface, _ = Evaluator(system, threads=1).with_status(np.array(list(product(*peaks))))
    outputs, rules = [], []
    for output, signals in zip(system.outputs, surface.T, strict=True):
        outputs.append(levelled := _levelled(output, layout.mamdani))
        places = np.array([term.parameters[len(term.parameters) // 2] for term in levelled.terms])
        # Halfway between two sets, the inner one, so that a symmetric surface gives a symmetric table.
        inward = 1e-6 * abs(places - places.mean())
        nearest = (abs((signals[:, None] - output.offset) / output.scale - places) + inward).argmin(axis=1)
        rules.append(grid({v.name: [*v.index] for v in inputs}, output.name, [levelled.terms[k].name for k in nearest]))
    merged = [replace(same[0], conclusions=tuple(r.conclusions[0] for r in same)) for same in zip(*rules, strict=True)]
    return FuzzySystem(system.name, tuple(inputs), tuple(outputs), (RuleBase(merged, conjunction=layout.conjunction),))


def _partitioned(variable: Variable, count: int) -> Variable:
    peaks = [term.parameters[1] for term in variable.terms if term.shape == "triangle"]
    if len(peaks) == count and (peaks[0], peaks[-1]) == variable.range and peaks == sorted(set(peaks)):
        return replace(variable, terms=partition([*variable.index], peaks))
    return replace(variable, terms=partition(_names(variable, count), variable.range))


def _levelled(output: Output, mamdani: bool) -> Output:
    terms = partition(_names(output, _LEVELS), output.range)
    constants = [Term(term.name, "constant", term.parameters[1:2]) for term in terms]
    return Output(
        output.name,
        output.range,
        terms if mamdani else constants,
        scale=output.scale,
        offset=output.offset,
        unit=output.unit,
        fallback=output.fallback,
        clamp=output.clamp,
    )


def _names(variable: Variable, count: int) -> list[str]:
    if not is_centred(variable):
        return {2: ["low", "high"], 3: ["low", "medium", "high"]}.get(count, [f"L{k + 1}" for k in range(count)])
    sizes = _SIZES[count // 2]
    return [*(f"N{size}" for size in reversed(sizes)), *(["ZO"] if count % 2 else []), *(f"P{size}" for size in sizes)]
