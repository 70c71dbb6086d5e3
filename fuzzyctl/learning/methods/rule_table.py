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
    """Names for `count` sets, from left to right."""
    return _LABELS[count].split() if count in _LABELS else [f"level{k + 1}" for k in range(count)]


def labelled(shape: str, sets: Floats, peaks: Floats) -> tuple[Term, ...]:
    """Terms of one `shape`, with a row of parameters each in `sets`, named by the rank of their `peaks`."""
    names, ranks = labels(len(sets)), np.argsort(np.argsort(peaks, kind="stable"))
    return tuple(Term(names[rank], shape, tidy(parameters)) for rank, parameters in zip(ranks, sets, strict=True))


def left_to_right(variable: Variable) -> Variable:
    """The `variable` with its `labelled` sets sorted from the lowest to the highest."""
    return replace(variable, terms=tuple(variable.term(name) for name in labels(len(variable.terms))))


def sets_per_input(sets: int | Sequence[int], inputs: int) -> tuple[int, ...]:
    """The option `sets` as a number for each of so many `inputs`."""
    counts = (sets,) * inputs if isinstance(sets, int) else tuple(sets)
    if len(counts) != inputs:
        cause = f"'sets' has {len(counts)} numbers, but there are {inputs} inputs"
        raise FuzzyctlError(cause, "Give one number, or one for each input.")
    return counts


@dataclass(frozen=True)
class RuleTable:
    """Conditions that AND one set of each input.

    An array over all sets holds those of the first input, then those of the second, and so on.
    """

    #: The number of sets of each input.
    counts: tuple[int, ...]
    #: (rules, inputs): the index of a set among those of its input, or ANY.
    cells: Integers

    @classmethod
    def full(cls, counts: Sequence[int]) -> Self:
        """A rule for every combination of sets, where `counts` has the number of sets of each input."""
        return cls(tuple(counts), np.array(list(product(*map(range, counts)))))

    @classmethod
    def of(cls, system: FuzzySystem) -> Self:
        """The conditions of a `system` whose rules only AND plain sets."""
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
    def input_of_set(self) -> Integers:
        """The input of each set."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def sets_of_rule(self) -> Integers:
        """The `cells` as indices among all sets. ANY becomes the index after the last."""
        firsts = np.cumsum((0, *self.counts[:-1]))
        return np.where(self.cells == ANY, sum(self.counts), self.cells + firsts)

    @cached_property
    def uses(self) -> Floats:
        """(rules, sets): 1 where the rule names the set."""
        uses = np.zeros((len(self), sum(self.counts) + 1))
        np.put_along_axis(uses, self.sets_of_rule, 1.0, axis=1)
        return uses[:, :-1].copy()

    def by_input(self, sets: Floats) -> list[Floats]:
        """An array over all `sets`, split into a part for each input."""
        return np.split(sets, np.cumsum(self.counts[:-1], dtype=int))

    def minimum(self, degrees: Floats) -> Floats:
        """(rules, rows): the strengths under min AND, from `degrees` as (sets, rows)."""
        padded = np.vstack([degrees, np.ones(degrees.shape[1])])
        strengths = padded[self.sets_of_rule[:, 0]]
        for column in self.sets_of_rule.T[1:]:
            np.minimum(strengths, padded[column], out=strengths)
        return strengths

    def to_weakest_sets(self, degrees: Floats, strengths: Floats, signals: Floats) -> Floats:
        """(sets, rows): for each set, the sum of the signals of the rules in which it is the weakest.

        Args:
            degrees: The sets' degrees, as (sets, rows).
            strengths: Their `minimum`.
            signals: An error signal for each rule and row.
        """
        sums = np.zeros_like(degrees)
        for k, rules in enumerate(self._rules_of_set):
            sums[k] = np.einsum("rn,rn->n", signals[rules], strengths[rules] == degrees[k])
        return sums

    @cached_property
    def _rules_of_set(self) -> list[Integers]:
        return [np.flatnonzero(column) for column in self.uses.T]

    def conditions(self, inputs: Sequence[Variable]) -> list[Condition]:
        """The conditions in words, with the names of these `inputs` and of their sets."""
        named = [[Is(variable.name, term.name) for term in variable.terms] for variable in inputs]
        parts = ([sets[k] for sets, k in zip(named, cell, strict=True) if k != ANY] for cell in self.cells.tolist())
        return [part[0] if len(part) == 1 else And(tuple(part)) for part in parts]

    def rules(self, inputs: Sequence[Variable], output: str, terms: Iterable[str]) -> list[Rule]:
        """The rules over these `inputs`. `terms` names, for each, the set of the `output` that it concludes."""
        pairs = zip(self.conditions(inputs), terms, strict=True)
        return [Rule(condition, (Conclusion(output, term),)) for condition, term in pairs]
