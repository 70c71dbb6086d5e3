"""Names, sets and rules as fuzzylite reads them in any format, and where version 6 computes something else."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzyctl.formats.foreign.exporting import identifier, shape_words
from fuzzyctl.formats.foreign.formulas import for_fuzzylite, literal
from fuzzyctl.formats.foreign.rewriting import aggregated_values, as_points, split_conclusions, without_negated_groups
from fuzzyctl.formats.foreign.spellings import FUZZYLITE_SHAPES
from fuzzyctl.model import FuzzySystem, Rule, RuleBase, Term, Variable, phrase, propositions, sentence

# fuzzylite parses a rule as it does a formula, so the names of its functions are reserved too.
RESERVED = frozenset(
    """if is then and or with not any very somewhat seldom extremely always cubed
    abs fabs acos asin atan atan2 ceil cos cosh exp floor log log10 log1p round sin sinh sqrt tan tanh
    acosh asinh atanh min max pow fmod pi lt le gt ge eq neq""".split()  # noqa: SIM905
)


def safe_name(name: str) -> str:
    return identifier(name, RESERVED)


def lacking_in_every_version(system: FuzzySystem) -> Iterator[str]:
    """The features of a system that fuzzylite and pyfuzzylite have no way to state."""
    for variable in system.variables.values():
        for term in variable.terms:
            if term.formula and re.search(r"\bsign\s*\(", term.formula.text):
                yield "the function 'sign'"
            if term.shape == "sigmoid-excess":
                yield f"the {term.shape} '{term.name}'"
    for rule in system.rules:
        hedges = {hedge for part in propositions(rule.condition) for hedge in part.hedges}
        for conclusion in rule.conclusions:
            hedges.update(conclusion.strength_hedges)
            if conclusion.hedges:
                yield f'a hedge or NOT that changes an output\'s set, as in "{sentence(rule)}"'
        yield from (f"the hedge '{hedge}'" for hedge in sorted(hedges & {"cubed", "cube-root"}))


def lacking_in_version_6(system: FuzzySystem) -> Iterator[str]:
    """The features of a system that fuzzylite 6 has no way to state."""
    yield from lacking_in_every_version(system)
    for variable in system.variables.values():
        yield from (f"the {t.shape} '{t.name}'" for t in variable.terms if t.shape in ("arc", "semi-ellipse"))
    aggregated = {name for name, _ in aggregated_values(system)}
    for output in system.outputs:
        if output.name in aggregated:
            yield f"the aggregation '{output.aggregation.name}' of rules on one value of '{output.name}'"


def inexact_in_version_6(system: FuzzySystem) -> Iterator[str]:
    """What fuzzylite 6 reads, but computes in another way for some inputs."""
    for variable in system.variables.values():
        if variable.range[1] - variable.range[0] < 1e-3:
            yield f"the precision for the small range of '{variable.name}' (it takes numbers within 1e-6 as equal)"
        if any(term.formula and "%" in term.formula.text for term in variable.terms):
            yield "a remainder % that has the sign of the divisor"
    if math.prod(map(_weakest_cover, system.inputs)) < 1e-6:
        yield "rules that are weaker than 1e-6, which may be all that fire in the tails of these curves"
    for output in system.outputs:
        if output.defuzzifier.name == "mean-of-maximum":
            yield f"the mean over separate maxima of '{output.name}' (it takes the first)"
        for term in output.terms if output.reads == "inverse" else ():
            if term.shape not in ("ramp", "sigmoid") or term.height != 1:
                yield f"the true inverse of the {term.shape} '{term.name}'"


def _weakest_cover(variable: Variable) -> float:
    """The least degree of an input's best set over the range, if it has curves. Their tails never reach 0."""
    terms = [term for term in variable.terms if not term.formula]
    if all(term.corners for term in terms):
        return 1.0
    best = np.max([term.degree(np.linspace(*variable.range, 201)) for term in terms], axis=0)
    return float(np.min(best, where=best > 0, initial=1.0))


def term_text(term: Term, variable: Variable) -> str:
    """A term's shape and parameters."""
    if term.formula:
        return f"Function {for_fuzzylite(term.formula.text)}"
    word, values = shape_words(with_distinct_points(term, variable), FUZZYLITE_SHAPES)
    return " ".join([word, *values])


def with_distinct_points(term: Term, variable: Variable) -> Term:
    """The term, but a list of points gets a slope on each vertical edge."""
    xs = term.parameters[::2]
    return as_points(term, variable) if term.shape == "points" and len(set(xs)) < len(xs) else term


def rule_texts(base: RuleBase, system: FuzzySystem) -> Iterator[str]:
    """The sentences of a rule base."""
    for rule in (part for whole in base.rules for part in with_cumulative_hedges(whole, base, system)):
        condition = phrase(without_negated_groups(rule.condition, base, system.reads[0]))
        conclusions = " and ".join(" ".join([c.variable, "is", *c.strength_hedges, c.term]) for c in rule.conclusions)
        yield f"if {condition} then {conclusions}" + (f" with {literal(rule.weight)}" if rule.weight != 1 else "")


def with_cumulative_hedges(rule: Rule, base: RuleBase, system: FuzzySystem) -> Iterator[Rule]:
    """The rule as fuzzylite needs it, where a conclusion's hedge also applies to the conclusions after it."""
    conclusions = []
    inherited: tuple[str, ...] = ()
    for conclusion in rule.conclusions:
        hedges = conclusion.strength_hedges
        own = hedges[: len(hedges) - len(inherited)]
        if own + inherited != hedges:
            return split_conclusions(rule, base, system)
        conclusions.append(replace(conclusion, strength_hedges=own) if inherited else conclusion)
        inherited = hedges
    return iter([replace(rule, conclusions=tuple(conclusions)) if inherited else rule])
