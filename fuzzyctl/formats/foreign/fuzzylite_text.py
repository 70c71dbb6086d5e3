"""Names, sets and rules as fuzzylite reads them, in .fll files and in its dialect of .fcl."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fuzzyctl.formats.foreign.exporting import apart, identifier, refusal, spelt_term
from fuzzyctl.formats.foreign.formulas import for_fuzzylite, literal
from fuzzyctl.formats.foreign.spellings import DE_MORGAN, FUZZYLITE_SHAPES
from fuzzyctl.model import And, Condition, Formula, FuzzySystem, Is, Not, Or, Rule, RuleBase, Term, phrase, sentence

# fuzzylite parses a rule as it does a formula, so its functions' names are reserved too.
RESERVED = frozenset(
    """if is then and or with not any very somewhat seldom extremely always cubed
    abs fabs acos asin atan atan2 ceil cos cosh exp floor log log10 log1p round sin sinh sqrt tan tanh
    acosh asinh atanh min max pow fmod pi lt le gt ge eq neq""".split()  # noqa: SIM905
)


def name_text(name: str) -> str:
    return identifier(name, RESERVED)


def formula_text(formula: Formula) -> str:
    if re.search(r"\bsign\s*\(", formula.text):
        raise refusal("the function 'sign'")
    return for_fuzzylite(formula.text)


def term_text(term: Term) -> str:
    if term.formula:
        return f"Function {formula_text(term.formula)}"
    word, values = spelt_term(term, FUZZYLITE_SHAPES)
    return " ".join([word, *values])


def rule_texts(base: RuleBase, system: FuzzySystem) -> Iterator[str]:
    return (_rule_text(rule, base, system.reads[0]) for whole in base.rules for rule in uncarried(whole, base, system))


def uncarried(rule: Rule, base: RuleBase, system: FuzzySystem) -> Iterator[Rule]:
    """The rule as fuzzylite needs it, where a hedge in a conclusion carries over to the conclusions after it."""
    conclusions = []
    carried: tuple[str, ...] = ()
    for conclusion in rule.conclusions:
        hedges = conclusion.strength_hedges
        own = hedges[: len(hedges) - len(carried)]
        if own + carried != hedges:
            return apart(rule, base, system)
        conclusions.append(replace(conclusion, strength_hedges=own) if carried else conclusion)
        carried = hedges
    return iter([replace(rule, conclusions=tuple(conclusions)) if carried else rule])


def _rule_text(rule: Rule, base: RuleBase, any_input: str) -> str:
    for conclusion in rule.conclusions:
        if conclusion.hedges:
            raise refusal(f'a hedge or NOT that changes an output\'s set, as in "{sentence(rule)}"')
    conclusions = " and ".join(" ".join([c.variable, "is", *c.strength_hedges, c.term]) for c in rule.conclusions)
    condition = phrase(without_negated_groups(rule.condition, base, any_input))
    text = f"if {condition} then {conclusions}" + (f" with {literal(rule.weight)}" if rule.weight != 1 else "")
    if "cubed" in text.split():
        raise refusal("the hedge 'cubed'")
    return text


def without_negated_groups(condition: Condition, base: RuleBase, any_input: str, negated: bool = False) -> Condition:
    """The same condition with every NOT beside its set, and "always" as an input that is anything."""
    match condition:
        case Is():
            return replace(condition, hedges=("not", *condition.hedges)) if negated else condition
        case Not(operand):
            return without_negated_groups(operand, base, any_input, not negated)
        case And(()):
            return without_negated_groups(Is(any_input, None), base, any_input, negated)
    if negated and DE_MORGAN.get(base.conjunction.name) != base.disjunction.name:
        raise refusal(f"a NOT around brackets under {base.conjunction.name} and {base.disjunction.name}")
    parts = tuple(without_negated_groups(operand, base, any_input, negated) for operand in condition.operands)
    return parts[0] if len(parts) == 1 else And(parts) if isinstance(condition, And) != negated else Or(parts)
