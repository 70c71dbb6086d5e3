"""Shared triangles, and the heuristic by which NEFPROX and NEFCLASS move them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import tidy
from fuzzyctl.learning.methods.cells import even_sets
from fuzzyctl.learning.methods.rule_table import RuleTable, labels
from fuzzyctl.model import Term, Variable, triangle

_GAP = 0.1
"""The least distance between peaks, and the least overlap of neighbours, as shares of the even spacing."""


@dataclass(frozen=True)
class Triangles:
    """Conditions under min AND. The outer sets of each input are open shoulders."""

    table: RuleTable
    #: (sets, 3): left foot, peak and right foot.
    corners: Floats

    @classmethod
    def even(cls, table: RuleTable) -> Self:
        return cls(table, np.array([term.parameters for count in table.counts for term in even_sets(count)]))

    def _places(self, x: Floats) -> Floats:
        """(sets, rows): each set's input, which for a shoulder stops at the peak."""
        places, peaks = x[self.table.owners], self.corners[:, 1:2]
        lasts = np.cumsum(self.table.counts) - 1
        firsts = lasts + 1 - self.table.counts
        places[firsts] = np.maximum(places[firsts], peaks[firsts])
        places[lasts] = np.minimum(places[lasts], peaks[lasts])
        return places

    def degrees(self, x: Floats) -> Floats:
        degrees: Floats = triangle(self._places(x), *self.corners.T[:, :, None])
        return degrees

    def strengths(self, x: Floats) -> Floats:
        return self.table.minimum(self.degrees(x))

    def wishes(self, x: Floats, degrees: Floats, strengths: Floats, signals: Floats) -> Floats:
        """(sets, 2): the shift and the widening that would raise the rules with positive signals, and lower the others.

        A rule's signal goes to its weakest set only. Rules that are half true count most, and silent ones not at all.
        """
        # Without the constant, a rule that fires fully could never be corrected.
        weighted = signals * np.where(strengths > 0, strengths * (1 - strengths) + 0.02, 0.0)
        blamed = self.table.blame(degrees, strengths, weighted)
        towards = np.sign(self._places(x) - self.corners[:, 1:2])
        return np.column_stack([(blamed * towards).sum(axis=1), blamed.sum(axis=1)])

    def moved(self, wishes: Floats) -> Self:
        """After the wishes, as shares of each set's width. Sets keep their order, and overlap their neighbours."""
        shift, widening = np.clip(wishes, -0.1, 0.1).T * (self.corners[:, 2] - self.corners[:, 0])
        corners = self.corners + np.column_stack([shift - widening, shift, shift + widening])
        return replace(self, corners=np.vstack([_constrained(part) for part in self.table.by_input(corners)]))

    def variables(self, axes: Sequence[Variable]) -> list[Variable]:
        return [replace(a, terms=_terms(part)) for a, part in zip(axes, self.table.by_input(self.corners), strict=True)]


def in_order(peaks: Floats) -> Floats:
    """The peaks, moved as little as will keep them rising and within [-1, 1]."""
    steps = _GAP * 2 / (len(peaks) - 1) * np.arange(len(peaks))
    free = np.clip(peaks - steps, -1, 1 - steps[-1])
    ordered: Floats = (np.maximum.accumulate(free) + np.minimum.accumulate(free[::-1])[::-1]) / 2 + steps
    return ordered


def _constrained(corners: Floats) -> Floats:
    gap, peaks = _GAP * 2 / (len(corners) - 1), in_order(corners[:, 1])
    lefts, rights = np.minimum(corners[:, 0], peaks - gap), np.maximum(corners[:, 2], peaks + gap)
    lacking = np.maximum(lefts[1:] - rights[:-1] + np.diff(peaks) / 2, 0) / 2
    lefts[1:] -= lacking
    rights[:-1] += lacking
    # No foot passes the same foot of a neighbour, so "low" never reaches further right than "medium".
    return np.column_stack([np.minimum.accumulate(lefts[::-1])[::-1], peaks, np.maximum.accumulate(rights)])


def _terms(corners: Floats) -> tuple[Term, ...]:
    first, *inner, last = labels(len(corners))
    return (
        Term(first, "ramp", tidy(corners[0, [2, 1]])),
        *(Term(name, "triangle", tidy(row)) for name, row in zip(inner, corners[1:-1], strict=True)),
        Term(last, "ramp", tidy(corners[-1, :2])),
    )
