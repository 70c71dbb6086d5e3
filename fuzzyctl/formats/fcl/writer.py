"""Writing .fcl files: the standard with jFuzzyLogic's additions where they suffice, else fuzzylite's dialect."""

import re
from collections.abc import Iterable, Iterator

from fuzzyctl.formats.foreign import fuzzylite_text, spellings
from fuzzyctl.formats.foreign.drafts import extent
from fuzzyctl.formats.foreign.exporting import (
    apart,
    identifier,
    needs_clamp,
    plain_system,
    refusal,
    spelt,
    spelt_term,
    warn_of_unclamped_inputs,
)
from fuzzyctl.formats.foreign.importing import warn
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import (
    And,
    Condition,
    Controller,
    FuzzySystem,
    Is,
    Not,
    Operator,
    Output,
    Range,
    RuleBase,
    Term,
    Variable,
    phrase,
)

_RESERVED = fuzzylite_text.RESERVED | {
    word.lower()
    for words in (
        spellings.FCL_NORMS,
        spellings.FCL_DEFUZZIFIERS,
        spellings.JFUZZYLOGIC_SHAPES,
        ("ACCU", "ACCUM", "ACT", "COSINE", "DEFAULT", "ENABLED", "FUNCTION", "LN", "LOCK", "METHOD", "NC", "NOP"),
        ("OPTION", "OPTIONS", "RANGE", "REAL", "RULE", "SINGLETONS", "TERM", "VAR_INPUT", "VAR_OUTPUT"),
        (
            end + block
            for end in ("", "END_")
            for block in ("VAR", "FUNCTION_BLOCK", "FUZZIFY", "DEFUZZIFY", "RULEBLOCK")
        ),
    )
    for word in words
}
_CURVES = {spelling.shape for spelling in spellings.JFUZZYLOGIC_SHAPES.values()} | {"constant"}
_KEYWORD = re.compile(r"\b(?:is|and|or|not)\b")


def write(controller: Controller) -> str:
    system = plain_system(controller, _name)
    for base in system.rule_bases:
        if base.activation.name != "general":
            raise refusal(f"the activation method '{base.activation.name}'")
    beyond = next(_beyond_the_standard(system), None)
    lines = _Writer(system, fuzzylite=beyond is not None).lines()
    unclamped = [variable for variable in system.inputs if beyond or not all(term.corners for term in variable.terms)]
    warn_of_unclamped_inputs(system, unclamped, "the format")
    if beyond:
        warn(f"the standard has no form for {beyond}, so the file is in fuzzylite's dialect")
    remarks = [f"// {line}".rstrip() for line in controller.description.strip().splitlines()]
    return "\n".join(remarks + lines) + "\n"


def _name(name: str) -> str:
    return identifier(name, _RESERVED)


def _beyond_the_standard(system: FuzzySystem) -> Iterator[str]:
    for variable in system.variables.values():
        for term in variable.terms:
            if not term.corners and (term.shape not in _CURVES or term.height != 1):
                yield f"the {term.shape} '{term.name}'"
    for output in system.outputs:
        if output.defuzzifier.name in ("weighted-sum", *spellings.TSUKAMOTO.values()) or needs_clamp(output):
            yield f"the {'clamp' if needs_clamp(output) else output.defuzzifier.name} of '{output.name}'"
        if output.aggregation != system.outputs[0].aggregation:
            yield "outputs with different aggregations"
    norms = [norm for base in system.rule_bases for norm in (base.conjunction, base.disjunction, base.implication)]
    for norm in (*norms, system.outputs[0].aggregation):
        if norm.name not in spellings.JFUZZYLOGIC_NORMS.values():
            yield f"the norm '{norm.name}'"
    for rule in system.rules:
        if not _is_standard(rule.condition, system) or any(c.hedges + c.strength_hedges for c in rule.conclusions):
            yield "a rule with a hedge, with no condition, or with an output in its condition"


def _is_standard(condition: Condition, system: FuzzySystem) -> bool:
    if isinstance(condition, Is):
        return bool(condition.term) and condition.hedges in ((), ("not",)) and condition.variable in system.reads
    parts = (condition.operand,) if isinstance(condition, Not) else condition.operands
    return bool(parts) and all(_is_standard(part, system) for part in parts)


def _block(keyword: str, name: str, statements: Iterable[str]) -> list[str]:
    closer = "END_VAR" if keyword.startswith("VAR") else f"END_{keyword}"
    return [f"{keyword} {name}".rstrip(), *(f"    {statement}" for statement in statements), closer, ""]


def _range(ends: Range) -> str:
    return f"RANGE := ({number_text(ends[0])} .. {number_text(ends[1])});"


def _condition(condition: Condition) -> str:
    """With brackets around every group, since jFuzzyLogic does not rank AND above OR."""
    if isinstance(condition, Is):
        return _KEYWORD.sub(lambda word: word[0].upper(), phrase(condition))
    if isinstance(condition, Not):
        return f"NOT ({_condition(condition.operand)})"
    parts = (_condition(part) if isinstance(part, Is) else f"({_condition(part)})" for part in condition.operands)
    return (" AND " if isinstance(condition, And) else " OR ").join(parts)


def _within(term: Term, ends: Range) -> Term:
    """A straight-edged set as points that stop at the range's ends. Their end degrees continue, which is a clamp."""
    if not term.corners:
        return term
    low, high = ends
    if len(term.corners) == 1:
        # A lone point would read as a singleton.
        return Term(term.name, "points", (low, term.corners[0][1], high, term.corners[0][1]))
    points = [(x, degree) for x, degree in term.corners if low < x < high]
    xs = [x for x, _ in term.corners]
    # A vertical edge at an end needs the degree on each side of it.
    inner = {x: degree for x, degree in term.corners if x == low} | {x: d for x, d in term.corners[::-1] if x == high}
    first = [(low, float(term.degree(low))), (low, inner.get(low, term.degree(low)))] if xs[0] <= low else []
    last = [(high, inner.get(high, term.degree(high))), (high, float(term.degree(high)))] if xs[-1] >= high else []
    kept = [(float(x), float(degree)) for x, degree in first + points + last]
    distinct = [point for point, following in zip(kept, [*kept[1:], None], strict=True) if point != following]
    return Term(term.name, "points", tuple(number for point in distinct for number in point))


class _Writer:
    def __init__(self, system: FuzzySystem, *, fuzzylite: bool) -> None:
        self.system, self.fuzzylite = system, fuzzylite
        self.terms = {
            name: variable.terms if fuzzylite else [_within(term, variable.range) for term in variable.terms]
            for name, variable in system.variables.items()
        }

    def lines(self) -> list[str]:
        system = self.system
        lines = [f"FUNCTION_BLOCK {_name(system.name) or 'controller'}", ""]
        lines += _block("VAR_INPUT", "", map(self.declaration, system.inputs))
        lines += _block("VAR_OUTPUT", "", (f"{name} : REAL;" for name in system.writes))
        for variable in system.inputs:
            lines += _block("FUZZIFY", variable.name, [_range(variable.range)] * self.fuzzylite + self.sets(variable))
        for output in system.outputs:
            lines += _block("DEFUZZIFY", output.name, self.sets(output) + self.settings(output))
        for position, base in enumerate(system.rule_bases or [RuleBase([])], 1):
            lines += _block("RULEBLOCK", _name(base.name) or f"rules{position}", self.rule_block(base))
        return [*lines, "END_FUNCTION_BLOCK"]

    def declaration(self, variable: Variable) -> str:
        terms = self.terms[variable.name]
        implied = self.fuzzylite or extent(terms) == variable.range
        return f"{variable.name} : REAL;" + ("" if implied else f" {_range(variable.range)}")

    def sets(self, variable: Variable) -> list[str]:
        return [f"TERM {term.name} := {self.shape(term)};" for term in self.terms[variable.name]]

    def shape(self, term: Term) -> str:
        if term.shape == "constant":
            return number_text(term.parameters[0])
        if term.shape == "points":
            return " ".join(f"({number_text(x)}, {number_text(degree)})" for x, degree in term.corners or ())
        if self.fuzzylite:
            return fuzzylite_text.term_text(term)
        word, values = spelt_term(term, spellings.JFUZZYLOGIC_SHAPES)
        return " ".join([word, *values])

    def settings(self, output: Output) -> list[str]:
        default = number_text(output.fallback_value)
        if output.fallback.hold:
            if output.fallback.value is not None and not self.fuzzylite:
                warn(f"'{output.name}' holds its last result, but its first value of {default} is not kept")
            default = f"{default} | NC" if self.fuzzylite else "NC"
        lines = [f"METHOD : {spelt(output.defuzzifier, spellings.FCL_DEFUZZIFIERS, 'defuzzifier')};"]
        if self.fuzzylite:
            lines.append(f"ACCU : {self.norm(output.aggregation)};")
        lines += [f"DEFAULT := {default};", _range(output.range)]
        return lines + ["LOCK : RANGE;"] * (self.fuzzylite and output.clamp)

    def norm(self, norm: Operator) -> str:
        return "UnboundedSum" if self.fuzzylite and norm.name == "sum" else spelt(norm, spellings.FCL_NORMS, "norm")

    def rule_block(self, base: RuleBase) -> list[str]:
        norms = {"AND": base.conjunction, "OR": base.disjunction, "ACT": base.implication}
        if not self.fuzzylite:
            norms["ACCU"] = self.system.outputs[0].aggregation
        rules = fuzzylite_text.rule_texts(base, self.system) if self.fuzzylite else self.standard_rules(base)
        lines = [f"{key} : {self.norm(norm)};" for key, norm in norms.items()]
        return lines + [f"RULE {position} : {text}" for position, text in enumerate(rules, 1)]

    def standard_rules(self, base: RuleBase) -> Iterator[str]:
        for whole in base.rules:
            # Tools disagree on whether a WITH weighs one conclusion or all.
            for rule in apart(whole, base, self.system) if whole.weight != 1 else [whole]:
                conclusions = ", ".join(f"{c.variable} IS {c.term}" for c in rule.conclusions)
                weight = f" WITH {number_text(rule.weight)}" if rule.weight != 1 else ""
                yield f"IF {_condition(rule.condition)} THEN {conclusions}{weight};"
