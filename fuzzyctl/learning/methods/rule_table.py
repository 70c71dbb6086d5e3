"""Rules as a table of set numbers, and the labels of learned sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import tidy
from fuzzyctl.model import And, Conclusion, Condition, FuzzySystem, Is, Rule, Term, Variable, sentence

ANY = -1
"""In a cell: the rule does not look at this input."""

_LABELS = {
    1: "all",
    2: "low high",
    3: "low medium high",
    4: "lowest low high highest",
    5: "lowest low medium high highest",
    6: "lowest lower low high higher highest",
    7: "lowest lower low medium high higher highest",
}


def labels(count: int) -> list[str]:
    """Names for sets from left to right."""
    return _LABELS[count].split() if count in _LABELS else [f"level{k + 1}" for k in range(count)]


def labelled(shape: str, sets: Floats, peaks: Floats) -> tuple[Term, ...]:
    """Terms in the order given, each named after the rank of its peak."""
    names, ranks = labels(len(sets)), np.argsort(np.argsort(peaks, kind="stable"))
    return tuple(Term(names[rank], shape, tidy(parameters)) for rank, parameters in zip(ranks, sets, strict=True))


def left_to_right(variable: Variable) -> Variable:
    """The variable with its `labelled` sets in the order of their names."""
    return replace(variable, terms=tuple(variable.term(name) for name in labels(len(variable.terms))))


def sets_per_input(sets: int | Sequence[int], inputs: int) -> tuple[int, ...]:
    counts = (sets,) * inputs if isinstance(sets, int) else tuple(sets)
    if len(counts) != inputs:
        cause = f"'sets' has {len(counts)} numbers, but there are {inputs} inputs"
        raise FuzzyctlError(cause, "Give one number, or one for each input.")
    return counts


@dataclass(frozen=True)
class RuleTable:
    """Conditions that AND one set of each input. Arrays over all sets hold the first input's, then the second's."""

    #: The number of sets of each input.
    counts: tuple[int, ...]
    #: (rules, inputs): the position of a set among its input's, or ANY.
    cells: Integers

    @classmethod
    def full(cls, counts: Sequence[int]) -> Self:
        """A rule for every combination of sets."""
        return cls(tuple(counts), np.array(list(product(*map(range, counts)))))

    @classmethod
    def of(cls, system: FuzzySystem) -> Self:
        """The conditions of a system whose rules only AND plain sets."""
        cells = np.full((len(system.rules), len(system.inputs)), ANY)
        for cell, rule in zip(cells, system.rules, strict=True):
            for part in rule.condition.operands if isinstance(rule.condition, And) else [rule.condition]:
                plain = isinstance(part, Is) and not part.hedges and part.variable in system.reads
                if not isinstance(part, Is) or not plain or cell[system.reads.index(part.variable)] != ANY:
                    raise FuzzyctlError(
                        f'this method cannot start from the rule "{sentence(rule)}"',
                        "Write it with only AND and plain sets, or use the method fun, which takes any rule.",
                    )
                if part.term is not None:
                    cell[system.reads.index(part.variable)] = system.variables[part.variable].index[part.term]
        return cls(tuple(len(variable.terms) for variable in system.inputs), cells)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rules: Integers) -> Self:
        return replace(self, cells=self.cells[rules])

    @cached_property
    def owners(self) -> Integers:
        """The input of each set."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def members(self) -> Integers:
        """`cells` as positions among all sets; ANY is the position after the last."""
        firsts = np.cumsum((0, *self.counts[:-1]))
        return np.where(self.cells == ANY, sum(self.counts), self.cells + firsts)

    @cached_property
    def uses(self) -> Floats:
        """(rules, sets): 1 where the rule names the set."""
        uses = np.zeros((len(self), sum(self.counts) + 1))
        np.put_along_axis(uses, self.members, 1.0, axis=1)
        return uses[:, :-1].copy()

    def by_input(self, sets: Floats) -> list[Floats]:
        return np.split(sets, np.cumsum(self.counts[:-1], dtype=int))

    def minimum(self, degrees: Floats) -> Floats:
        """(sets, rows) degrees to (rules, rows) strengths under the minimum."""
        padded = np.vstack([degrees, np.ones(degrees.shape[1])])
        strengths = padded[self.members[:, 0]]
        for column in self.members.T[1:]:
            np.minimum(strengths, padded[column], out=strengths)
        return strengths

    def blame(self, degrees: Floats, strengths: Floats, signals: Floats) -> Floats:
        """Pass each rule's signal back to its weakest set, as the minimum's derivative does: (sets, rows)."""
        blamed = np.zeros_like(degrees)
        for position, rules in enumerate(self._users):
            blamed[position] = np.einsum("rn,rn->n", signals[rules], strengths[rules] == degrees[position])
        return blamed

    @cached_property
    def _users(self) -> list[Integers]:
        return [np.flatnonzero(column) for column in self.uses.T]

    def conditions(self, inputs: Sequence[Variable]) -> list[Condition]:
        named = [[Is(variable.name, term.name) for term in variable.terms] for variable in inputs]
        parts = ([sets[k] for sets, k in zip(named, cell, strict=True) if k != ANY] for cell in self.cells.tolist())
        return [part[0] if len(part) == 1 else And(tuple(part)) for part in parts]

    def rules(self, inputs: Sequence[Variable], output: str, terms: Iterable[str]) -> list[Rule]:
        """The rules, each concluding its one of `terms`."""
        pairs = zip(self.conditions(inputs), terms, strict=True)
        return [Rule(condition, (Conclusion(output, term),)) for condition, term in pairs]
