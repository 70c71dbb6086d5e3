"""Conditions over shared triangles, and the heuristic by which NEFPROX and NEFCLASS shift and widen those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.variants import learner_space, tidy_controller
from fuzzyctl.learning.methods.visited_cells import even_sets
from fuzzyctl.model import FuzzySystem, Output, Term, Variable, triangle
from fuzzyctl.parameters import ParameterSpace

STRETCH = 0.1, 10.0
"""The shortest and the longest that an edge may become, relative to its start."""


@dataclass(frozen=True)
class SharedSets:
    """Conditions under min AND. Each input has triangles, between two open shoulders."""

    table: RuleTable
    space: ParameterSpace
    values: Floats
    #: (sets, 3): the indices among the values of each set's left foot, peak and right foot. A shoulder has no outer
    #: foot, and −1 in its stead.
    indices: Integers

    @classmethod
    def even(cls, axes: Sequence[Variable], table: RuleTable) -> Self:
        """Evenly spread sets on the input `axes`, for the conditions of a rule `table`."""
        inputs = [replace(a, terms=_with_shoulders(count)) for a, count in zip(axes, table.counts, strict=True)]
        # Only the inputs matter here, but a system needs an output, with a name that no input has.
        output = Output("/".join(["output", *(a.name for a in axes)]), (0, 1), [Term("any", "constant", (0,))])
        space = learner_space(FuzzySystem.from_rules("sets", inputs, [output], []), ["input-sets"], stretch=STRETCH)
        # The space lists the corners set by set, from left to right.
        exists = np.array([[k > 0, True, k < count - 1] for count in table.counts for k in range(count)])
        return cls(table, space, space.values, np.where(exists, exists.cumsum().reshape(-1, 3) - 1, -1))

    @cached_property
    def _corners(self) -> Floats:
        """(sets, 3). A shoulder's missing foot is the mirror image of its other one."""
        corners: Floats = self.values[self.indices]
        return np.where(self.indices < 0, 2 * corners[:, 1:2] - corners[:, ::-1], corners)

    def _inputs(self, x: Floats) -> Floats:
        """(sets, rows): each set's input, which for a shoulder stops at the peak."""
        peaks, is_open = self._corners[:, 1:2], self.indices < 0
        least, most = np.where(is_open[:, :1], peaks, -np.inf), np.where(is_open[:, 2:], peaks, np.inf)
        return np.asarray(np.clip(x[self.table.input_of_set], least, most))

    def degrees(self, x: Floats) -> Floats:
        """(sets, rows): the degrees of the scaled inputs `x`."""
        return np.asarray(triangle(self._inputs(x), *self._corners.T[:, :, None]))

    def strengths(self, x: Floats) -> Floats:
        """(rules, rows): the rules' strengths for the scaled inputs `x`."""
        return self.table.minimum(self.degrees(x))

    def updates(self, x: Floats, degrees: Floats, strengths: Floats, signals: Floats) -> Floats:
        """(sets, 2): each set's shift and widening, summed over the rows.

        A rule's signal goes to its weakest set only. Rules that are half true count most, and silent ones not at all.

        Args:
            x: The scaled inputs.
            degrees: Their degrees.
            strengths: The rules' strengths.
            signals: (rules, rows): positive where a rule should fire more strongly, and negative where less.
        """
        # Without the constant, a rule that fires fully could never be corrected.
        weighted = signals * np.where(strengths > 0, strengths * (1 - strengths) + 0.02, 0.0)
        by_set = self.table.to_weakest_sets(degrees, strengths, weighted)
        towards = np.sign(self._inputs(x) - self._corners[:, 1:2])
        return np.column_stack([(by_set * towards).sum(axis=1), by_set.sum(axis=1)])

    def updated(self, updates: Floats) -> Self:
        """The sets after these `updates`, which are shares of each set's width and count up to a tenth."""
        shift, widening = np.clip(updates, -0.1, 0.1).T * (self._corners[:, 2] - self._corners[:, 0])
        changes = np.column_stack([shift - widening, shift, shift + widening])[self.indices >= 0]
        return replace(self, values=self.space.project(self.values + changes))

    def variables(self) -> tuple[Variable, ...]:
        """The inputs with their present sets."""
        return tidy_controller(self.space, self.values).systems[0].inputs


def _with_shoulders(count: int) -> tuple[Term, ...]:
    first, *inner, last = even_sets(count)
    return Term(first.name, "ramp", first.parameters[:0:-1]), *inner, Term(last.name, "ramp", last.parameters[:2])
