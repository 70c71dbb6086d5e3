"""How far an edited controller's outputs are from the original's, and whether the edit has opened a gap."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzyctl.analysis.geometry.box_cover import SearchLimitReached, uncovered
from fuzzyctl.analysis.geometry.regions import Region, Regions, universe
from fuzzyctl.analysis.search import sampling
from fuzzyctl.analysis.search.surface import Surface
from fuzzyctl.arrays import Floats
from fuzzyctl.model import Controller, FuzzySystem

ROUNDING = 1e-9
"""A change below this share of the range is rounding error."""


@dataclass(frozen=True)
class Change:
    """The largest change found in one output."""

    output: str
    #: In the output's units, and as a share of its range.
    size: float
    share: float
    witness: dict[str, float]


class ChangeMeter:
    """Measures how far an edit moves the outputs: on a stored set of rows, and by a search from the worst of them."""

    def __init__(
        self, original: Controller | FuzzySystem, rows: Floats, input_ranges: Floats, rows_per_round: int
    ) -> None:
        """Evaluate the original.

        Args:
            original: A fuzzy system, or a controller without memory.
            rows: The first rows to compare on.
            input_ranges: The range of each input, with the shape (inputs, 2).
            rows_per_round: The number of rows that are tried in each round of a search.
        """
        self.original, self.input_ranges, self.rows_per_round = Surface(original), input_ranges, rows_per_round
        self.rows, self.values = rows, self.original(rows)
        controller = self.original.controller
        stated = [np.ptp(controller.limits(name) or (0.0, 0.0)) for name in controller.output_names]
        # A Sugeno output may go far beyond its stated range.
        swings = np.ptp(self._filled(self.values), axis=0)
        self.output_spans = np.maximum(np.maximum(stated, swings), 1e-300)
        self.holds = np.array([controller.fallback(name)[1] for name in controller.output_names])

    def add(self, rows: Floats) -> None:
        """Store more rows to compare on.

        Args:
            rows: The rows.
        """
        self.rows, self.values = np.vstack([self.rows, rows]), np.vstack([self.values, self.original(rows)])

    def allows(self, changed: Controller | FuzzySystem, max_change: float) -> bool:
        """Tell whether no output was found to move too far. The worst row is stored for later comparisons.

        Args:
            changed: The edited version.
            max_change: The limit, as a share of each output's range.
        """
        surface, limit = Surface(changed), max(max_change, ROUNDING)
        shares = self._shares(self.values, surface(self.rows)).max(axis=1)
        if shares.max() > limit:
            return False
        row, share = self._worst(surface, shares, slice(None))
        self.add(row[None])
        return share <= limit

    def changes(self, changed: Controller | FuzzySystem) -> list[Change]:
        """Find the largest change of each output.

        Args:
            changed: The edited version.
        """
        surface, controller, found = Surface(changed), self.original.controller, []
        shares = self._shares(self.values, surface(self.rows))
        worst = [self._worst(surface, shares[:, c], slice(c, c + 1)) for c in range(len(self.output_spans))]
        for name, width, (row, share) in zip(controller.output_names, self.output_spans, worst, strict=True):
            self.add(row[None])
            share = share if share > ROUNDING else 0.0
            witness = dict(zip(controller.input_names, row.tolist(), strict=True))
            found.append(Change(name, float(share * width), share, witness))
        return found

    def _worst(self, surface: Surface, shares: Floats, columns: slice) -> tuple[Floats, float]:
        def score(rows: Floats) -> Floats:
            return np.asarray(self._shares(self.original(rows), surface(rows))[:, columns].max(axis=1))

        starts = self.rows[np.argsort(-shares, kind="stable")[:8]]
        return sampling.hill_climb(
            score, starts, self.input_ranges, np.random.default_rng(0), width=self.rows_per_round
        )

    def _filled(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.original.fallbacks, values)

    def _shares(self, before: Floats, after: Floats) -> Floats:
        shares = abs(self._filled(after) - self._filled(before)) / self.output_spans
        # Where the original held its last value, any new result counts as a change of the whole range.
        # Where the edit loses a result, no limit allows that.
        shares[np.isnan(before) & ~np.isnan(after) & self.holds] = 1.0
        shares[np.isnan(after) & ~np.isnan(before)] = math.inf
        return np.asarray(shares)


def trial_rows(regions: Regions, seed: int) -> Floats:
    """Choose rows to compare on: random ones, and a grid through the sets' corners and centres if those are few.

    Args:
        regions: The regions of the original's rules.
        seed: Decides the random rows.
    """
    system = regions.system
    count = sampling.row_budget(system, 16_384, 8192)
    key_signals = [
        sampling.key_signals(variable, domain) for variable, domain in zip(system.inputs, regions.ranges, strict=True)
    ]
    axes = [np.union1d(axis, (axis[1:] + axis[:-1]) / 2) for axis in key_signals]
    rows = sampling.sample_rows(regions, count, np.random.default_rng(seed))
    if math.prod(map(len, axes)) > count:
        return rows
    return np.vstack([np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)), rows])


class GapGuard:
    """Proves that a changed system still has a firing rule wherever the original has one."""

    def __init__(self, original: FuzzySystem) -> None:
        """Work out where the original's rules fire.

        Args:
            original: The fuzzy system before any edit.
        """
        self.regions = Regions(original, universe(original), certainly=True)
        possibly = Regions(original, self.regions.ranges, certainly=False)
        self._before = {
            name: (self.regions.region_of_output(name), possibly.region_of_output(name)) for name in original.writes
        }

    def allows(self, changed: FuzzySystem) -> bool:
        """Tell whether it is proved that an edit opens no gap.

        Args:
            changed: The edited system.
        """
        certainly = Regions(changed, self.regions.ranges, certainly=True)
        possibly = None
        for name, (sure_before, possible_before) in self._before.items():
            if self._covers(certainly.region_of_output(name), None):
                continue
            # The original has gaps of its own, or geometry cannot decide. Then neither of its regions may shrink.
            possibly = possibly or Regions(changed, self.regions.ranges, certainly=False)
            if not (
                self._covers(certainly.region_of_output(name), sure_before)
                and self._covers(possibly.region_of_output(name), possible_before)
            ):
                return False
        return True

    def _covers(self, cover: Region, within: Region | None) -> bool:
        if within is not None:
            kept = {frozenset(box.items()) for box in cover}
            within = [box for box in within if frozenset(box.items()) not in kept]
        try:
            return next(uncovered(cover, self.regions.ranges, within), None) is None
        except SearchLimitReached:
            return False
