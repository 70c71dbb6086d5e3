"""Other ways to state the same sets and rules, for tools that lack the direct way. None changes an output."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fuzzyctl.formats.foreign.importing import unique
from fuzzyctl.formats.foreign.spellings import DE_MORGAN
from fuzzyctl.formats.foreign.tools import unsupported
from fuzzyctl.model import (
    And,
    Conclusion,
    Condition,
    FuzzySystem,
    Is,
    Not,
    Operator,
    Or,
    Range,
    Rule,
    RuleBase,
    Term,
    Variable,
    propositions,
    sentence,
)


def with_terms(system: FuzzySystem, change: Callable[[Term, Variable], Term]) -> FuzzySystem:
    """The system with `change` applied to each term and its variable."""

    def changed(variable: Any) -> Any:
        return replace(variable, terms=tuple(change(term, variable) for term in variable.terms))

    inputs, outputs = tuple(map(changed, system.inputs)), tuple(map(changed, system.outputs))
    # A new system checks all its rules again, which takes long if there are thousands.
    same = (inputs, outputs) == (system.inputs, system.outputs)
    return system if same else replace(system, inputs=inputs, outputs=outputs)


def foot_of_vertical_edge(edge: float, side: int, limits: Range) -> float:
    """Where to put the foot of a vertical edge, so that the edge slopes. `side` is -1 for left and 1 for right.

    A foot outside the range changes nothing. Inside it, the foot moves by about a billionth of the range.
    """
    low, high = limits
    if edge <= low if side < 0 else edge >= high:
        return edge + side * (high - low)
    digits = 9 - math.floor(math.log10(high - low))
    foot = round(edge + side * 10.0**-digits, digits)
    return foot if side * (foot - edge) > 0 else math.nextafter(edge, side * math.inf)


def as_points(term: Term, variable: Variable) -> Term:
    """A straight-edged set as points that stop at the ends of the range. Other sets are returned as they are.

    The end degrees continue, which clamps the input. No two points share an x: there, other tools take the degree
    on the left, and we take the higher one.
    """
    if not term.corners:
        return term
    low, high = variable.range
    corners = [(float(x), float(degree)) for x, degree in term.corners]
    xs = [x for x, _ in corners]
    vertical = len(set(xs)) < len(xs)
    # A lone point would read as a singleton, and fuzzylite cannot tell an edge from an end within 1e-6 of it.
    whole = vertical or len(xs) == 1 or xs[-1] <= low or xs[0] >= high
    places = {x for x in xs if low < x < high}
    places |= {end for end, reached in ((low, xs[0] <= low), (high, xs[-1] >= high)) if reached or whole}
    points = {x: float(term.degree(x)) for x in places}
    for side, nearest in ((-1, dict(corners[::-1])), (1, dict(corners))) if vertical else ():
        for x in places & nearest.keys():
            if nearest[x] < points[x] and low < (foot := foot_of_vertical_edge(x, side, variable.range)) < high:
                points[foot] = nearest[x]
    return Term(term.name, "points", tuple(number for point in sorted(points.items()) for number in point))


def connectives(condition: Condition) -> set[type]:
    """Which of `And`, `Or` and `Not` a condition applies."""
    if isinstance(condition, Is):
        return set()
    if isinstance(condition, Not):
        return connectives(condition.operand) | ({Not} if not isinstance(condition.operand, Is) else set())
    own = {type(condition)} if len(condition.operands) > 1 else set()
    return own.union(*map(connectives, condition.operands))


def without_negated_groups(condition: Condition, base: RuleBase, any_input: str, negated: bool = False) -> Condition:
    """The same condition with every NOT beside its set, by De Morgan's laws, and "always" as "`any_input` is any"."""
    match condition:
        case Is():
            hedges = condition.hedges[1:] if condition.hedges[:1] == ("not",) else ("not", *condition.hedges)
            return replace(condition, hedges=hedges) if negated else condition
        case Not(operand):
            return without_negated_groups(operand, base, any_input, not negated)
        case And(()):
            return without_negated_groups(Is(any_input, None), base, any_input, negated)
    if negated and len(condition.operands) > 1 and DE_MORGAN.get(base.conjunction.name) != base.disjunction.name:
        raise unsupported(f"a NOT around brackets under {base.conjunction.name} and {base.disjunction.name}")
    parts = tuple(without_negated_groups(operand, base, any_input, negated) for operand in condition.operands)
    return parts[0] if len(parts) == 1 else And(parts) if isinstance(condition, And) != negated else Or(parts)


def without_any(system: FuzzySystem) -> FuzzySystem:
    """The system without "any" and "always". Where one cannot be left out, an input gains a set that is always 1."""
    inputs = {variable.name: variable for variable in system.inputs}
    added: dict[str, str] = {}

    def rewritten(condition: Condition) -> Condition:
        match condition:
            case Is(name, None) if name in inputs:
                if name not in added:
                    variable = inputs[name]
                    added[name] = unique([*variable.index, "anything"], [""] * (len(variable.terms) + 1))[-1]
                    term = Term(added[name], "points", (variable.range[0], 1.0))
                    inputs[name] = replace(variable, terms=(*variable.terms, term))
                return replace(condition, term=added[name])
            case Is():
                return condition
            case Not(operand):
                return Not(rewritten(operand))
            case Or(operands):
                return Or(tuple(map(rewritten, operands)))
        kept = [part for part in condition.operands if not (isinstance(part, Is) and not (part.term or part.hedges))]
        parts = tuple(map(rewritten, kept or [Is(system.reads[0], None)]))
        return And(parts) if len(parts) > 1 else parts[0]

    bases = tuple(
        replace(base, rules=tuple(replace(rule, condition=rewritten(rule.condition)) for rule in base.rules))
        for base in system.rule_bases
    )
    return replace(system, inputs=tuple(inputs.values()), rule_bases=bases)


def reads_outputs(rule: Rule, system: FuzzySystem) -> bool:
    """Whether a rule's condition names an output."""
    return any(part.variable in system.writes for part in propositions(rule.condition))


def split_conclusions(rule: Rule, base: RuleBase, system: FuzzySystem) -> Iterator[Rule]:
    """One rule for each conclusion. It is refused where the count or order of the rules matters."""
    if len(rule.conclusions) > 1 and (base.activation.name != "general" or reads_outputs(rule, system)):
        raise unsupported(f'the several conclusions of "{sentence(rule)}"')
    return (Rule(rule.condition, (conclusion,), rule.weight) for conclusion in rule.conclusions)


def shared_values(system: FuzzySystem) -> set[tuple[str, str]]:
    """The output and term of each Sugeno or Tsukamoto consequent that several rules conclude."""
    weighted = {output.name for output in system.outputs if output.reads != "area"}
    counts = Counter((c.variable, c.term) for rule in system.rules for c in rule.conclusions if c.variable in weighted)
    return {key for key, count in counts.items() if count > 1}


def aggregated_values(system: FuzzySystem) -> set[tuple[str, str]]:
    """Those of `shared_values` whose rules are combined by another aggregation than the sum."""
    outputs = {output.name for output in system.outputs if output.aggregation.name != "sum"}
    return {key for key in shared_values(system) if key[0] in outputs}


def with_one_rule_per_value(system: FuzzySystem) -> FuzzySystem:
    """Join the rules of each of `aggregated_values` by an OR that is the aggregation, where that is exact.

    fuzzylite 6 weighs each rule separately, whatever the aggregation. It agrees once a value has a single rule.
    """
    values = aggregated_values(system)
    if not values or any(base.activation.name != "general" for base in system.rule_bases):
        return system
    if any(reads_outputs(rule, system) for rule in system.rules):
        return system
    aggregations = {output.name: output.aggregation for output in system.outputs}
    bases = []
    for base in system.rule_bases:
        groups: dict[tuple[Conclusion, float], list[Condition]] = {}
        by_disjunction: dict[Operator, list[Rule]] = {base.disjunction: []}
        for rule in (part for whole in base.rules for part in split_conclusions(whole, base, system)):
            (conclusion,) = rule.conclusions
            aggregation = aggregations[conclusion.variable]
            keeps_its_or = base.disjunction == aggregation or connectives(rule.condition) <= {And}
            # Only the maximum lets a common weight be taken outside.
            keeps_its_strength = not conclusion.strength_hedges and (rule.weight == 1 or aggregation.name == "max")
            if (conclusion.variable, conclusion.term) in values and keeps_its_or and keeps_its_strength:
                groups.setdefault((conclusion, rule.weight), []).append(rule.condition)
            else:
                by_disjunction[base.disjunction].append(rule)
        for (conclusion, weight), conditions in groups.items():
            joined = Rule(Or(tuple(conditions)) if len(conditions) > 1 else conditions[0], (conclusion,), weight)
            by_disjunction.setdefault(aggregations[conclusion.variable], []).append(joined)
        bases += [
            replace(base, rules=tuple(rules), disjunction=norm) for norm, rules in by_disjunction.items() if rules
        ]
    return replace(system, rule_bases=tuple(bases))


def repeated_constants(system: FuzzySystem) -> dict[tuple[str, str], str]:
    """Each constant that repeats the value of an earlier one, by output and term, with the earlier one's name.

    Octave and jFuzzyLogic aggregate the rules on one value, and we those on one term. Under the sum that is the same.
    """
    repeats = {}
    for output in system.outputs:
        first: dict[tuple[float, ...], str] = {}
        for term in output.terms if output.reads == "peak" and output.aggregation.name != "sum" else ():
            if not term.formula and first.setdefault(term.parameters, term.name) != term.name:
                repeats[output.name, term.name] = first[term.parameters]
    return repeats


def aggregated_by_value(system: FuzzySystem) -> FuzzySystem:
    """The system as Octave and jFuzzyLogic compute it: rules on equal constants all conclude the first of them."""
    if not (repeats := repeated_constants(system)):
        return system

    def redirected(rule: Rule) -> Rule:
        conclusions = (replace(c, term=repeats.get((c.variable, c.term), c.term)) for c in rule.conclusions)
        return replace(rule, conclusions=tuple(conclusions))

    bases = tuple(replace(base, rules=tuple(map(redirected, base.rules))) for base in system.rule_bases)
    return replace(system, rule_bases=bases)
