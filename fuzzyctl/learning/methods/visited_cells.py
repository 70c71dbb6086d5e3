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
    """The number of sets of each input.

    Args:
        task: What to fit.
        sets: The user's choice. Without one, the grid is the finest whose visited cells are few and well filled.
        most: The most sets for an input, unless the user chooses.
        rules: The most cells that may be visited, unless the user chooses.
    """
    if sets is not None:
        return sets_per_input(sets, len(task.inputs))
    room = min(rules or _DEFAULT_RULES, len(task.training) // _ROWS_PER_RULE)
    for count in range(most, 1, -1):
        counts = task.sets_up_to(count)
        if len(VisitedCells.of(task, partitioned(task.inputs, counts), task.sample).table) <= room:
            break
    return counts


def even_sets(count: int) -> tuple[Term, ...]:
    """An even partition of [-1, 1] into `count` labelled triangles."""
    return partition(labels(count))


def partitioned(axes: Sequence[Variable], counts: Sequence[int]) -> list[Variable]:
    """The `axes` with even partitions of so many sets (`counts`) each."""
    return [replace(axis, terms=even_sets(count)) for axis, count in zip(axes, counts, strict=True)]


def best_sets(variable: Variable, axis: Variable, column: Floats) -> tuple[Integers, Floats]:
    """For each value in a `column` that `axis` has scaled: the `variable`'s set that fits it best, and the degree."""
    gain, shift = change(axis, variable)
    x = gain * column + shift
    best, highest = np.zeros(len(x), dtype=np.intp), np.zeros(len(x))
    for position, term in enumerate(variable.terms):
        degree = term.degree(x)
        best[degree > highest] = position
        np.maximum(highest, degree, out=highest)
    return best, highest


@dataclass(frozen=True)
class VisitedCells:
    """The cells of a grid in which some rows lie. A row lies in the cell of the sets that fit it best."""

    table: RuleTable
    #: For each row, the index of its cell in the table, and the product of its degrees there.
    cell_of_row: Integers
    degrees: Floats

    @classmethod
    def of(cls, task: Task, inputs: Sequence[Variable], rows: Rows) -> Self:
        """The cells that a `task`'s `rows` visit, in the grid that the sets of the `inputs` form."""
        cell_of_row, degrees, columns = np.zeros(len(rows), dtype=np.intp), np.ones(len(rows)), []
        for variable, axis, column in zip(inputs, task.inputs, rows.x, strict=True):
            best, degree = best_sets(variable, axis, column)
            # Renumbering after each input keeps the numbers small, however many inputs there are.
            _, firsts, cell_of_row = np.unique(
                cell_of_row * len(variable.terms) + best, return_index=True, return_inverse=True
            )
            degrees *= degree
            columns.append(best)
        cells = np.column_stack([best[firsts] for best in columns])
        return cls(RuleTable(tuple(len(variable.terms) for variable in inputs), cells), cell_of_row, degrees)

    def sums(self, values: Floats) -> Floats:
        """For each cell, the sum of the `values` of its rows."""
        return np.bincount(self.cell_of_row, values, len(self.table)).astype(float)

    def means(self, values: Floats) -> Floats:
        """For each cell, the mean of the `values` of its rows, weighted by their degrees."""
        weights = self.degrees + 1e-12
        return self.sums(weights * values) / self.sums(weights)

    def kept(self, rules: int | None, limit: int = MAX_RULES) -> Integers:
        """The indices of all cells, or of so many (`rules`) that the rows support most. Over `limit` are refused."""
        if min(rules or len(self.table), len(self.table)) > limit:
            raise FuzzyctlError(
                f"the rows would make {len(self.table):,} rules, beyond the limit of {limit:,}",
                "Give fewer sets or inputs, or a number of rules to keep. For many inputs, use anfis or sonfin.",
            )
        return np.sort(np.argsort(-self.sums(self.degrees), kind="stable")[:rules])


def nearest(peaks: Floats, values: Floats) -> Integers:
    """For each of the `values`, the index of the nearest of the `peaks`."""
    return np.asarray(np.abs(values[:, None] - peaks).argmin(axis=1))
