"""What MATLAB, Octave's toolkit 0.4.6 and fuzzylite 6 each lack when they read a .fis file."""

import re
from collections.abc import Iterator

from fuzzyctl.formats.foreign import fuzzylite, spellings
from fuzzyctl.formats.foreign.exporting import sigmoids_cross
from fuzzyctl.formats.foreign.rewriting import aggregated_values, connectives, repeated_constants
from fuzzyctl.model import And, FuzzySystem, Operator, Or, propositions

_MATLAB_SHAPES = {spelling.shape for spelling in spellings.MATLAB_SHAPES.values()}


def norms_in_use(system: FuzzySystem) -> dict[str, Operator]:
    """The norms that can change a result, by their keys in the file."""
    base, output = system.rule_bases[0], system.outputs[0]
    used = set().union(*(connectives(rule.condition) for rule in system.rules))
    aggregated = {name for name, _ in aggregated_values(system)}
    aggregations = (each.aggregation for each in system.outputs if each.reads == "area" or each.name in aggregated)
    norms = {
        "AndMethod": base.conjunction if And in used else None,
        "OrMethod": base.disjunction if Or in used else None,
        "ImpMethod": base.implication if output.reads == "area" else None,
        "AggMethod": next(aggregations, None),
    }
    return {key: norm for key, norm in norms.items() if norm}


def _without_not(found: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """The hedges apart from a leading NOT, which is written as a minus sign."""
    return {hedges[1:] if hedges[:1] == ("not",) else hedges for hedges in found} - {()}


def _set_hedges(system: FuzzySystem) -> set[tuple[str, ...]]:
    found = {part.hedges for rule in system.rules for part in propositions(rule.condition)}
    return _without_not(found | {conclusion.hedges for rule in system.rules for conclusion in rule.conclusions})


def strength_hedges(system: FuzzySystem) -> set[tuple[str, ...]]:
    return {conclusion.strength_hedges for rule in system.rules for conclusion in rule.conclusions} - {()}


def _hedge_names(found: set[tuple[str, ...]]) -> list[str]:
    return [f"the hedge '{' '.join(hedges)}'" for hedges in sorted(found)]


def _lacking_in_matlab_and_octave(system: FuzzySystem) -> Iterator[str]:
    if system.outputs[0].reads == "inverse":
        yield "Tsukamoto outputs"
    for variable in system.variables.values():
        for term in variable.terms:
            if term.shape not in (*_MATLAB_SHAPES, "sigmoid-excess"):
                yield f"the {term.shape} '{term.name}'"
            if term.height != 1:
                yield f"the height of '{term.name}'"


def lacking_in_matlab(system: FuzzySystem) -> Iterator[str]:
    yield from _lacking_in_matlab_and_octave(system)
    for variable in system.variables.values():
        yield from (f"the {term.shape} '{term.name}'" for term in variable.terms if term.shape == "sigmoid-excess")
    for key, norm in norms_in_use(system).items():
        if norm.name not in spellings.MATLAB_NORMS.values() or (key, norm.name) == ("OrMethod", "sum"):
            yield f"the {key} '{norm.name}'"
    yield from _hedge_names(_set_hedges(system) | strength_hedges(system))
    if aggregated_values(system):
        yield "an aggregation of the rules on one Sugeno value"


def lacking_in_octave(system: FuzzySystem) -> Iterator[str]:
    yield from _lacking_in_matlab_and_octave(system)
    for variable in system.variables.values():
        for term in variable.terms:
            if term.shape == "bell" and term.parameters[2] % 1:
                yield f"a slope that is not a whole number, as in the bell '{term.name}'"
            if term.shape == "pi-shape" and term.parameters[1] > term.parameters[2]:
                yield f"a rise that overlaps the fall, as in the pi-shape '{term.name}'"
            if term.shape == "sigmoid-difference" and sigmoids_cross(term, variable):
                yield f"the magnitude of a negative difference of sigmoids, as in '{term.name}'"
    output = system.outputs[0]
    longest = max((len(list(propositions(rule.condition))) for rule in system.rules), default=0)
    operands = {"AndMethod": longest, "OrMethod": longest, "AggMethod": len(system.rules), "ImpMethod": 2}
    for key, norm in norms_in_use(system).items():
        if norm.name not in spellings.OCTAVE_NORMS.values():
            yield f"the {key} '{norm.name}'"
        elif norm.name.startswith("drastic") and operands[key] > 2:
            yield f"a correct {norm.name} of more than two degrees"
    yield from _hedge_names(_set_hedges(system) - set(spellings.OCTAVE_HEDGES.values()))
    on_strengths = strength_hedges(system)
    if output.reads != "area":
        on_strengths = _without_not(on_strengths) - set(spellings.OCTAVE_SUGENO_HEDGES.values())
    yield from (f"{name} on a rule's strength" for name in _hedge_names(on_strengths))
    if output.defuzzifier.name == "bisector":
        yield "a working bisector (it returns the number of a sample)"
    if output.reads == "area" and len(system.rules) == 1:
        yield "a working aggregation of a single rule"
    if aggregated_values(system) and (repeated_constants(system) or len({o.aggregation for o in system.outputs}) > 1):
        yield "an aggregation of the rules on one Sugeno term"


def lacking_in_fuzzylite(system: FuzzySystem) -> Iterator[str]:
    yield from fuzzylite.lacking_in_version_6(system)
    for variable in system.variables.values():
        for term in variable.terms:
            if term.formula and "," in term.formula.text:
                yield f"the formula of '{term.name}', which needs a function of two arguments"
    hedges = _set_hedges(system) | _without_not(strength_hedges(system))
    yield from _hedge_names(hedges - set(spellings.FUZZYLITE_HEDGES.values()))


def names_that_fuzzylite_confuses(system: FuzzySystem) -> Iterator[str]:
    """fuzzylite keeps only the ASCII letters, digits, dots and underscores of a name."""
    for names in (list(system.variables), *(list(variable.index) for variable in system.variables.values())):
        first: dict[str, str] = {}
        for name in names:
            if first.setdefault(kept := re.sub(r"[^\w.]", "", name, flags=re.ASCII), name) != name:
                yield f"a way to tell '{first[kept]}' from '{name}' (--tool fuzzylite renames them)"
