"""The parts of a fuzzy system while another tool's file is being read.

A draft is mutable and unchecked, and remembers its line numbers. Building the model from it gives any error its line.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.foreign.importing import simplest, unique
from fuzzyctl.model import (
    DEFUZZIFIERS,
    VALUE_SHAPES,
    Fallback,
    FuzzySystem,
    Output,
    Range,
    Rule,
    RuleBase,
    Term,
    Variable,
)

_UNBOUNDED = (-1e9, 1e9)
"""The range of a variable that has neither a stated range nor sets to give it one."""


def extent(terms: Sequence[Term]) -> Range:
    """The range that the sets span. A formula may reach anywhere."""
    ends = [end for term in terms for end in term.extent or ()]
    if not ends or any(term.formula for term in terms):
        return _UNBOUNDED
    return (min(ends), max(ends)) if min(ends) < max(ends) else _around(ends[0])


def _around(value: float) -> Range:
    margin = abs(value) or 1.0
    return value - margin, value + margin


@dataclass
class VariableDraft:
    """A variable as a file states it, with its lines."""

    name: str
    line: int
    range: Sequence[float] = (-math.inf, math.inf)
    range_line: int = 0
    terms: list[Term] = field(default_factory=list)
    term_lines: list[int] = field(default_factory=list)
    #: An output's aggregation, defuzzifier and clamp.
    settings: dict[str, Any] = field(default_factory=dict)
    default: float = math.nan
    hold: bool = False
    enabled: bool = True
    #: Names that the file gives to several different sets.
    ambiguous: set[str] = field(default_factory=set)

    @property
    def is_weighted(self) -> bool:
        """Whether this output is a weighted average or sum of values, as in a Sugeno or Tsukamoto system."""
        return DEFUZZIFIERS[self.settings["defuzzifier"]].reads != "area"

    def add(self, term: Term, line: int) -> None:
        self.terms.append(term)
        self.term_lines.append(line)

    def make_set_names_unique(self) -> None:
        """Give a number to each set that has no name, or the name of an earlier set."""
        first = {term.name: term for term in reversed(self.terms)}
        self.ambiguous = {term.name for term in self.terms if term != first[term.name]}
        names = unique([term.name for term in self.terms], (f"mf{k + 1}" for k in range(len(self.terms))))
        self.terms = [
            term if term.name == name else replace(term, name=name)
            for term, name in zip(self.terms, names, strict=True)
        ]

    def simplify(self) -> None:
        """Turn each list of points into the common shape that it draws. Its end points first decide the range."""
        self.range = self.limits()
        self.terms = [simplest(term) for term in self.terms]

    def limits(self) -> Any:
        """The stated range, with the sets' own extent in place of an end that is not finite."""
        if len(self.range) != 2:
            return self.range
        return tuple(
            end if math.isfinite(end) else own for end, own in zip(self.range, extent(self.terms), strict=True)
        )

    def build_input(self) -> Variable:
        with self._errors_with_lines():
            return Variable(self.name, self.limits(), tuple(self.terms))

    def build_output(self) -> Output:
        with self._errors_with_lines():
            limits = self.limits()
            if len(set(limits)) == 1 and all(term.shape in VALUE_SHAPES for term in self.terms):
                # A Sugeno output's range bounds nothing, so tools leave it at [0 0].
                limits = _around(limits[0])
            stated = math.isfinite(self.default) and self.default != sum(limits) / 2
            fallback = Fallback(self.default if stated else None, self.hold)
            output = Output(self.name, limits, self.terms, fallback=fallback, **self.settings)
            if limits == _UNBOUNDED and self.terms and output.reads == "area":
                raise FuzzyctlError(f"the output '{self.name}' has no range to integrate over", "State its range.")
            return output

    @contextmanager
    def _errors_with_lines(self) -> Iterator[None]:
        try:
            yield
        except FuzzyctlError as error:
            match error.address:
                case ("terms", int(position)):
                    error.at(line=self.term_lines[position])
                case ("range",):
                    error.at(line=self.range_line)
            raise error.at(line=self.line) from None


@dataclass
class RuleBaseDraft:
    """A rule base as a file states it, with its lines."""

    name: str
    line: int
    rules: list[Rule] = field(default_factory=list)
    rule_lines: list[int] = field(default_factory=list)
    operators: dict[str, Any] = field(default_factory=dict)
    operator_lines: dict[str | int, int] = field(default_factory=dict)

    def add(self, rule: Rule | None, line: int) -> None:
        if rule:
            self.rules.append(rule)
            self.rule_lines.append(line)

    def set_operator(self, name: str, operator: Any, line: int) -> None:
        self.operators[name] = operator
        self.operator_lines[name] = line

    def build(self) -> RuleBase:
        try:
            return RuleBase(self.rules, name=self.name, **self.operators)
        except FuzzyctlError as error:
            raise error.at(line=self.operator_lines.get(next(iter(error.address), ""), self.line)) from None


def assemble(
    name: str, inputs: Sequence[VariableDraft], outputs: Sequence[VariableDraft], bases: Sequence[RuleBaseDraft]
) -> FuzzySystem:
    """Build the fuzzy system from its drafts. An error gets the line of the rule, set or variable that caused it."""
    variables = tuple(draft.build_input() for draft in inputs), tuple(draft.build_output() for draft in outputs)
    rule_bases = tuple(base.build() for base in bases)
    try:
        return FuzzySystem(name, *variables, rule_bases)
    except FuzzyctlError as error:
        drafts = {"inputs": inputs, "outputs": outputs}
        match error.address:
            case ("rule_bases", int(base), "rules", int(rule)):
                error.at(line=bases[base].rule_lines[rule])
            case (str(side), int(variable), "terms", int(term)):
                error.at(line=drafts[side][variable].term_lines[term])
            case (str(side), int(variable)):
                error.at(line=drafts[side][variable].line)
        raise error.at(line=min((base.line for base in bases), default=1)) from None
