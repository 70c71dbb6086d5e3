"""A rule base as a decision tree, which reads the rules as if each input belonged only to the set that fits it best."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fuzzyctl.analysis.wording import listed
from fuzzyctl.model import And, Condition, FuzzySystem, Is, Not, Rule, sentence

MAX_TREE_WORK = 1_000_000
"""Past this many visits to a rule, the branches that remain are left open."""

_Cell = dict[str, frozenset[str]]
"""The sets that each variable may take; a variable left out may take any."""
_Entry = tuple[_Cell, str]
_NO_SET = "none of its sets"
_OPEN = "… (too many branches to show)"


@dataclass(frozen=True)
class Tree:
    """A leaf with what its rules conclude, or a question about one variable with a branch for each answer."""

    #: For a leaf: what its rules conclude, in words.
    conclusions: tuple[str, ...] = ()
    #: The name of the variable that is asked about, or None for a leaf.
    variable: str | None = None
    #: For each answer: the sets that lead to it, and the tree that follows.
    branches: tuple[tuple[tuple[str, ...], "Tree"], ...] = ()

    def summary(self) -> dict[str, Any]:
        if self.variable is None:
            return {"conclusions": self.conclusions}
        return {"variable": self.variable, "branches": [{"sets": s, **tree.summary()} for s, tree in self.branches]}

    def lines(self) -> Iterator[str]:
        if self.variable is None:
            yield "; ".join(self.conclusions) or "no rule"
        for sets, tree in self.branches:
            question = f"{self.variable} is {listed(sets, 12, 'or')}"
            if tree.variable is None:
                yield f"{question} -> {next(tree.lines())}"
            else:
                yield question
                yield from (f"|   {line}" for line in tree.lines())

    def __str__(self) -> str:
        return "\n".join(self.lines())


def decision_tree(system: FuzzySystem) -> Tree:
    """Arrange a system's rules as a tree of questions about its inputs.

    The questions ignore weights, and all hedges but NOT. A leaf shows its rules' weights.

    Args:
        system: The fuzzy system.
    """
    return _TreeBuilder(system).tree()


class _TreeBuilder:
    def __init__(self, system: FuzzySystem) -> None:
        self.rules = system.rules
        # A variable with a single set needs a second branch, for the rules that negate that set.
        self.labels = {n: [*v.index, *([_NO_SET] if len(v.terms) < 2 else [])] for n, v in system.variables.items()}
        self.work = 0

    def tree(self) -> Tree:
        concluded_text = {
            (conclusions, weight): sentence(Rule(And(()), conclusions, weight)).removeprefix("always ")
            for conclusions, weight in {(rule.conclusions, rule.weight) for rule in self.rules}
        }
        entries = [
            (cell, concluded_text[rule.conclusions, rule.weight])
            for rule in self.rules
            if rule.weight > 0
            for cell in self._cells(rule.condition, False)
        ]
        return self._grow(entries, [name for name in self.labels if any(name in cell for cell, _ in entries)], 0)

    def _cells(self, condition: Condition, negated: bool) -> list[_Cell]:
        """The combinations of sets in which a condition holds, or in which it does not if `negated`."""
        if isinstance(condition, Not):
            return self._cells(condition.operand, not negated)
        if isinstance(condition, Is):
            negated ^= condition.hedges.count("not") % 2 == 1
            if condition.term is None:
                return [] if negated else [{}]
            sets = frozenset([condition.term])
            return [{condition.variable: frozenset(self.labels[condition.variable]) - sets if negated else sets}]
        parts = [self._cells(operand, negated) for operand in condition.operands]
        if isinstance(condition, And) == negated:
            return [cell for part in parts for cell in part]
        cells: list[_Cell] = [{}]
        for part in parts:
            if len(cells) * len(part) > 1:
                self.work += len(cells) * len(part)
            if self.work > MAX_TREE_WORK:
                return []
            joined = (a | b | {name: a[name] & b[name] for name in a.keys() & b.keys()} for a in cells for b in part)
            cells = [cell for cell in joined if all(cell.values())]
        return cells

    def _grow(self, entries: list[_Entry], unasked: list[str], depth: int) -> Tree:
        self.work += len(entries) * (1 + len(unasked)) + 20
        if self.work > MAX_TREE_WORK or depth > 100:
            return Tree((_OPEN,))
        settled = {concluded_text: None for cell, concluded_text in entries if cell.keys().isdisjoint(unasked)}
        open_entries = [entry for entry in entries if entry[1] not in settled]
        if not open_entries:
            return Tree(tuple(sorted(settled)))
        splits = {name: self._split(open_entries, name) for name in unasked}
        name = min((name for name in unasked if splits[name][0]), key=lambda name: self._cost(*splits[name]))
        naming, indifferent = splits[name]
        indifferent += [({}, concluded_text) for concluded_text in settled]
        rest = [other for other in unasked if other != name]
        # Sets that no rule here names share one branch.
        unnamed = [label for label in self.labels[name] if label not in naming]
        answers = [([label], naming[label]) for label in self.labels[name] if label in naming]
        branches: defaultdict[Tree, list[str]] = defaultdict(list)
        for labels, fitting in [*answers, (unnamed, [])] if unnamed else answers:
            branches[self._grow(fitting + indifferent, rest, depth + 1)] += labels
        if len(branches) == 1:
            return next(iter(branches))
        return Tree((), name, tuple((tuple(labels), tree) for tree, labels in branches.items()))

    def _split(self, entries: list[_Entry], name: str) -> tuple[dict[str, list[_Entry]], list[_Entry]]:
        """The entries that name each set of a variable, and those that do not name the variable."""
        naming: defaultdict[str, list[_Entry]] = defaultdict(list)
        for entry in entries:
            for label in entry[0].get(name, ()):
                naming[label].append(entry)
        return naming, [entry for entry in entries if name not in entry[0]]

    def _cost(self, naming: dict[str, list[_Entry]], indifferent: list[_Entry]) -> tuple[int, float]:
        """Prefer the variable that the most rules name, and then the one with the fewest conclusions in a branch."""
        return len(indifferent), sum(
            len({concluded_text for _, concluded_text in part}) for part in naming.values()
        ) / len(naming)
