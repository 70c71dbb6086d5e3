"""The grid cells that the rows visit, from which most methods take their first rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Rows, change
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods.registry import MAX_RULES
from fuzzyctl.learning.methods.rule_table import RuleTable, labels, sets_per_input
from fuzzyctl.model import Term, Variable, partition

_DEFAULT_RULES = 300
_ROWS_PER_RULE = 3


def set_counts(
    task: Task, sets: int | Sequence[int] | None, most: int = 7, rules: int | None = None
) -> tuple[int, ...]:
    """The sets of each input. By default as many, up to `most`, as keep the visited cells few and well filled."""
    if sets is not None:
        return sets_per_input(sets, len(task.inputs))
    room = min(rules or _DEFAULT_RULES, len(task.training) // _ROWS_PER_RULE)
    for count in range(most, 1, -1):
        counts = task.within_levels(count)
        if len(Cells.visited(task, partitioned(task.inputs, counts), task.sample).table) <= room:
            break
    return counts


def even_sets(count: int) -> tuple[Term, ...]:
    return partition(labels(count))


def partitioned(axes: Sequence[Variable], counts: Sequence[int]) -> list[Variable]:
    return [replace(axis, terms=even_sets(count)) for axis, count in zip(axes, counts, strict=True)]


def best_sets(variable: Variable, axis: Variable, line: Floats) -> tuple[Integers, Floats]:
    """For each value on the scaled `axis`, the variable's set that it belongs to most, and that degree."""
    gain, shift = change(axis, variable)
    x = gain * line + shift
    best, highest = np.zeros(len(x), dtype=np.intp), np.zeros(len(x))
    for position, term in enumerate(variable.terms):
        degree = term.degree(x)
        best[degree > highest] = position
        np.maximum(highest, degree, out=highest)
    return best, highest


@dataclass(frozen=True)
class Cells:
    """Each row lies in the cell of its best sets."""

    table: RuleTable
    #: For each row, its rule in the table, and the product of its degrees there.
    homes: Integers
    degrees: Floats

    @classmethod
    def visited(cls, task: Task, inputs: Sequence[Variable], rows: Rows) -> Self:
        homes, degrees, columns = np.zeros(len(rows), dtype=np.intp), np.ones(len(rows)), []
        for variable, axis, line in zip(inputs, task.inputs, rows.x, strict=True):
            best, degree = best_sets(variable, axis, line)
            # Renumbering after each input keeps the numbers small, however many inputs there are.
            _, firsts, homes = np.unique(homes * len(variable.terms) + best, return_index=True, return_inverse=True)
            degrees *= degree
            columns.append(best)
        cells = np.column_stack([best[firsts] for best in columns])
        return cls(RuleTable(tuple(len(variable.terms) for variable in inputs), cells), homes, degrees)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.homes, values, len(self.table)).astype(float)

    def means(self, values: Floats) -> Floats:
        """Of each cell's rows, weighted by their degrees."""
        weights = self.degrees + 1e-12
        return self.sums(weights * values) / self.sums(weights)

    def kept(self, rules: int | None, limit: int = MAX_RULES) -> Integers:
        """All the cells, or the `rules` that the rows support most."""
        if min(rules or len(self.table), len(self.table)) > limit:
            raise FuzzyctlError(
                f"the rows would make {len(self.table):,} rules, beyond the limit of {limit:,}",
                "Give fewer sets or inputs, or a number of rules to keep. For many inputs, use anfis or sonfin.",
            )
        return np.sort(np.argsort(-self.sums(self.degrees), kind="stable")[:rules])


def nearest(peaks: Floats, values: Floats) -> Integers:
    return np.asarray(np.abs(values[:, None] - peaks).argmin(axis=1))
