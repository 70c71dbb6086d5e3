"""Reading rules from sentences, and writing them as sentences.

    if error is NB and (change is not very PS or load is any) then heat is PB and fan is off with 0.5

Keywords take any case. NOT binds tightest, then AND, then OR. A name that is a keyword, or holds
spaces, brackets, commas or quotes, goes in single quotes, with a quote inside it doubled.
`always heat is off` has no condition.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import MAX_DEPTH, finite
from fuzzyctl.model.operators import HEDGES
from fuzzyctl.model.rules import And, Conclusion, Condition, Is, Not, Or, Rule

_KEYWORDS = {"if", "then", "is", "and", "or", "with", "any", "always", *HEDGES}
_PLAIN = re.compile(r"[^\s(),']+")
_TOKEN = re.compile(rf"'(?:[^']|'')*+'|{_PLAIN.pattern}|\S")


def parse_rule(sentence: str) -> Rule:
    """Read a rule from a `sentence`, such as "if error is NB and change is not PS then heat is PB"."""
    return _RuleParser(sentence).rule()


def sentence(rule: Rule) -> str:
    """Write a `rule` as the sentence from which `parse_rule` reads it back."""
    opening = "always" if rule.condition == And(()) else f"if {phrase(rule.condition)} then"
    conclusions = " and ".join(
        " ".join([*c.strength_hedges, _quoted(c.variable), "is", *c.hedges, _quoted(c.term)]) for c in rule.conclusions
    )
    return f"{opening} {conclusions}" + (f" with {rule.weight!r}" if rule.weight != 1 else "")


def phrase(condition: Condition) -> str:
    """Write a `condition` in words."""
    match condition:
        case Is(variable, term, hedges):
            return " ".join([_quoted(variable), "is", *hedges, "any" if term is None else _quoted(term)])
        case Not(operand):
            return f"not ({phrase(operand)})"
        case And(()):
            return "always"
    word, bare = (" and ", (Is, Not)) if isinstance(condition, And) else (" or ", (Is, Not, And))
    return word.join(phrase(part) if isinstance(part, bare) else f"({phrase(part)})" for part in condition.operands)


def grid(inputs: Mapping[str, Sequence[str]], output: str, cells: Iterable[str | None]) -> list[Rule]:
    """Make a rule for each combination of the inputs' sets.

    Args:
        inputs: The names of each input's sets, by the input's name.
        output: The output's name.
        cells: The output set of each combination, with the last input changing fastest. None leaves a rule out.
    """
    combinations = list(product(*([Is(name, term) for term in terms] for name, terms in inputs.items())))
    cells = list(cells)
    if len(cells) != len(combinations):
        raise FuzzyctlError(f"the rule grid has {len(cells)} cells", f"Give {len(combinations)}.")
    return [
        Rule(And(parts) if len(parts) > 1 else parts[0], (Conclusion(output, cell),))
        for parts, cell in zip(combinations, cells, strict=True)
        if cell is not None
    ]


def _quoted(name: str) -> str:
    if _PLAIN.fullmatch(name) and name.lower() not in _KEYWORDS:
        return name
    return "'" + name.replace("'", "''") + "'"


class _RuleParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead].lower() if len(self.tokens) > ahead else ""

    def take(self, *words: str) -> bool:
        found = self.peek() in words
        if found:
            self.tokens.pop()
        return found

    def unexpected(self, wanted: str) -> FuzzyctlError:
        found = f"has '{self.tokens[-1][:40]}'" if self.tokens else "ends"
        return FuzzyctlError(
            f'the rule "{self.text[:120]}" {found} where {wanted} belongs',
            'Write it like "if error is NB and change is not PS then heat is PB".',
        )

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.unexpected(f"'{word}'")

    def name(self, what: str) -> str:
        if self.peek() in ("", "(", ")", ",", "'", "is", "and", "or", "then"):
            raise self.unexpected(what)
        token = self.tokens.pop()
        return token[1:-1].replace("''", "'") if token[0] == "'" else token

    def hedges(self, closers: tuple[str, ...]) -> tuple[str, ...]:
        """Take the hedges that come next. Before one of the `closers`, a word such as "very" is a name instead."""
        found = []
        while self.peek() in HEDGES and self.peek(1) not in closers:
            found.append(self.tokens.pop().lower())
        return tuple(found)

    def rule(self) -> Rule:
        condition: Condition = And(())
        if not self.take("always"):
            self.expect("if")
            condition = self.disjunction(0)
            self.expect("then")
        conclusions = [self.conclusion()]
        while self.take("and", ","):
            conclusions.append(self.conclusion())
        weight = finite(self.name("a weight"), "a rule's weight") if self.take("with") else 1.0
        if self.tokens:
            raise self.unexpected("its end")
        return Rule(condition, tuple(conclusions), weight)

    def disjunction(self, depth: int) -> Condition:
        parts = [self.conjunction(depth)]
        while self.take("or"):
            parts.append(self.conjunction(depth))
        return Or(tuple(parts)) if len(parts) > 1 else parts[0]

    def conjunction(self, depth: int) -> Condition:
        parts = [self.operand(depth)]
        while self.take("and"):
            parts.append(self.operand(depth))
        return And(tuple(parts)) if len(parts) > 1 else parts[0]

    def operand(self, depth: int) -> Condition:
        if depth > MAX_DEPTH:
            raise FuzzyctlError(f"a rule nests deeper than {MAX_DEPTH} brackets", "Simplify it.")
        if self.peek(1) != "is" and self.take("always"):
            return And(())
        if self.peek(1) != "is" and self.take("not"):
            return Not(self.operand(depth + (self.peek() != "(")))
        if self.take("("):
            inner = self.disjunction(depth + 1)
            self.expect(")")
            return inner
        variable, hedges = self.subject()
        return Is(variable, None if self.take("any") else self.name("a set"), hedges)

    def subject(self) -> tuple[str, tuple[str, ...]]:
        variable = self.name("a variable")
        self.expect("is")
        return variable, self.hedges(("", ")", ",", "and", "or", "then", "with"))

    def conclusion(self) -> Conclusion:
        bracket = self.take("(")
        strength_hedges = self.hedges(("is",))
        variable, hedges = self.subject()
        conclusion = Conclusion(variable, self.name("a set"), hedges, strength_hedges)
        if bracket:
            self.expect(")")
        return conclusion
