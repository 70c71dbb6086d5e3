"""The rule sentences of .fcl and .fll files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.foreign.drafts import VariableDraft
from fuzzyctl.formats.foreign.tools import warn
from fuzzyctl.model import MAX_RULES, Conclusion, Is, Rule, parse_rule, propositions, with_propositions

Part = TypeVar("Part", Is, Conclusion)


def check_rule_count(count: int) -> None:
    """Refuse too many rules before any is parsed."""
    if count > MAX_RULES:
        raise FuzzyctlError(f"the file has more than {MAX_RULES:,} rules", "Split it into chained systems.")


def with_fuzzylite_hedges(conclusions: Iterable[Conclusion]) -> tuple[Conclusion, ...]:
    """Conclusions as fuzzylite means them: a hedge changes the rule's strength, for its conclusion and later ones."""
    hedges: tuple[str, ...] = ()
    changed = []
    for conclusion in conclusions:
        hedges = conclusion.strength_hedges + conclusion.hedges + hedges
        changed.append(Conclusion(conclusion.variable, conclusion.term, (), hedges) if hedges else conclusion)
    return tuple(changed)


class RuleReader:
    """Reads sentences over a file's variables. A name may differ from the declared one in case or punctuation."""

    def __init__(self, inputs: Sequence[VariableDraft], outputs: Sequence[VariableDraft]) -> None:
        drafts = [*inputs, *outputs]
        self.terms = {draft.name: _spellings(term.name for term in draft.terms) for draft in drafts}
        self.variables = _spellings(self.terms)
        self.ambiguous = {(draft.name, name) for draft in drafts for name in draft.ambiguous}
        self.disabled = {draft.name for draft in drafts if not draft.enabled}
        for name in sorted(self.disabled):
            warn(f"'{name}' is disabled, so its sets count as 0 and no rule concludes it")

    def read(self, sentence: str) -> Rule | None:
        """The rule that a sentence states, or None if it concludes only disabled outputs."""
        rule = parse_rule(sentence)
        change = {old: new for old in propositions(rule.condition) if (new := self._proposition(old)) is not old}
        condition = with_propositions(rule.condition, change) if change else rule.condition
        conclusions = [part for part in map(self._declared, rule.conclusions) if part.variable not in self.disabled]
        return Rule(condition, with_fuzzylite_hedges(conclusions), rule.weight) if conclusions else None

    def _proposition(self, part: Is) -> Is:
        part = self._declared(part)
        if part.variable in self.disabled:
            return Is(part.variable, None, ("not",))
        own_any = self.terms.get(part.variable, {}).get("any") if part.term is None else None
        return replace(part, term=own_any) if own_any else part

    def _declared(self, part: Part) -> Part:
        variable = _matched(part.variable, self.variables)
        if part.term is not None and (term := _matched(part.term, self.terms.get(variable, {}))) != part.term:
            part = replace(part, term=term)
        if (variable, part.term) in self.ambiguous:
            raise FuzzyctlError(f"'{variable}' has several sets named '{part.term}'", "Give each a name of its own.")
        return part if variable == part.variable else replace(part, variable=variable)


def _loose(name: str) -> str:
    """fuzzylite drops the punctuation from a name. A leading sign tells sets apart, so it stays."""
    return re.sub(r"(?<=.)[^\w.](?=.)", "", name).casefold()


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name by its exact spelling, and by its loose one if no other name shares that."""
    exact = {name: name for name in names}
    loose: dict[str, list[str]] = {}
    for name in exact:
        loose.setdefault(_loose(name), []).append(name)
    return {key: found[0] for key, found in loose.items() if len(found) == 1} | exact


def _matched(name: str, spellings: Mapping[str, str]) -> str:
    return spellings.get(name) or spellings.get(_loose(name), name)
