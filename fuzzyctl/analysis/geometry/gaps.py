"""Gaps: parts of the input ranges where no rule fires, so that an output gives its fallback."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fuzzyctl import engine
from fuzzyctl.analysis.geometry.box_cover import SearchLimitReached, uncovered
from fuzzyctl.analysis.geometry.regions import Regions, universe
from fuzzyctl.analysis.search import sampling
from fuzzyctl.arrays import Floats
from fuzzyctl.model import FuzzySystem, Range

_SUSPECTS = 16


@dataclass(frozen=True)
class Gap:
    """An input at which one output has no result."""

    output: str
    #: A signal for each input, at which no rule for the output fires.
    witness: dict[str, float]
    #: A box on the inputs' universes that lies wholly in the gap; None if only the witness is known.
    intervals: list[Range] | None = None
    #: False if rules may fire, but what they conclude is no finite number.
    no_rule_fires: bool = True


def find_hole(system: FuzzySystem, bounds: Mapping[str, Range] | None = None) -> dict[str, float] | None:
    """Find an input at which some output has no firing rule.

    The answer comes from the shapes of the sets, however thin the gap is. Only where they cannot decide is it the
    result of a numerical search.

    Args:
        system: The fuzzy system.
        bounds: The range of signals that can occur at each input. By default, the input's whole range.

    Returns:
        A value for each input, in the signals' units, or None if there is no gap.
    """
    coverage = Coverage(system, bounds)
    return next((gap.witness for name in system.writes for gap in coverage.gaps(name, 1)), None)


class Coverage:
    """Where a system's rules fire and where none does."""

    def __init__(self, system: FuzzySystem, bounds: Mapping[str, Range] | None = None) -> None:
        """Work out where each rule certainly fires.

        Args:
            system: The fuzzy system.
            bounds: The range of signals that can occur at each input. By default, the input's whole range.
        """
        self.system = system
        self.ranges = universe(system, bounds)
        self.certainly = Regions(system, self.ranges, certainly=True)
        #: Becomes False when only a search, and not a proof, has found no gap.
        self.proven = True
        #: Becomes False when a list of gaps is cut short because the exact search reached its limit.
        self.exhaustive = True

    @cached_property
    def possibly(self) -> Regions:
        return Regions(self.system, self.ranges, certainly=False)

    def gaps(self, output: str, most: int) -> list[Gap]:
        """Find different gaps of one output.

        Args:
            output: The output's name.
            most: The search stops when it has found this many.
        """
        suspects, complete = _some_uncovered(self.certainly, output, 1)
        if complete and not suspects:
            return []
        certain, exhaustive = _some_uncovered(self.possibly, output, most)
        if certain:
            self.exhaustive &= exhaustive
            return [Gap(output, self._named(self._middle(intervals)), intervals) for intervals in certain]
        suspects = _some_uncovered(self.certainly, output, _SUSPECTS if complete else 0)[0]
        found = self._search(output, suspects)
        self.proven &= bool(found)
        return found

    def _middle(self, intervals: Sequence[Range]) -> list[float]:
        return [
            sampling.inside(variable, interval)
            for variable, interval in zip(self.system.inputs, intervals, strict=True)
        ]

    def _named(self, row: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.system.reads, row, strict=True))

    def _crossings(self, suspects: list[list[Range]], random: np.random.Generator) -> Floats:
        """Rows that combine inputs from different suspect boxes, since a product of weak degrees is weakest."""
        if not suspects:
            return np.empty((0, len(self.ranges)))
        middles = np.array([sampling.signal_ranges(self.system, intervals).mean(axis=1) for intervals in suspects])
        return np.take_along_axis(middles, random.integers(len(middles), size=(256, len(self.ranges))), axis=0)

    def _search(self, output: str, suspects: list[list[Range]]) -> list[Gap]:
        """Search numerically for a gap, by making the strongest rule as weak as possible."""
        system, random = self.system, np.random.default_rng(0)
        serving = [any(c.variable == output for c in rule.conclusions) for rule in system.rules]
        program = engine.lower(system, probes=True)

        def weakness(rows: Floats) -> Floats:
            strongest = engine.probe(program, rows).strengths[system.name][:, serving].max(axis=1, initial=0.0)
            with np.errstate(divide="ignore"):
                return np.asarray(-np.log(strongest))

        scattered = sampling.sample_rows(self.possibly, sampling.row_budget(system, 4096, 256), random)
        rows = np.vstack([*map(self._middle, suspects), *self._crossings(suspects, random), scattered])
        ends = sampling.signal_ranges(system, self.ranges)
        row, score = sampling.hill_climb(weakness, rows, ends, random, width=sampling.row_budget(system, 256, 32))
        return [Gap(output, self._named(row.tolist()))] if score == np.inf else []


def _some_uncovered(regions: Regions, output: str, most: int) -> tuple[list[list[Range]], bool]:
    """Up to `most` uncovered boxes, and whether the search ran to its end."""
    found: list[list[Range]] = []
    with suppress(SearchLimitReached):
        found.extend(islice(uncovered(regions.region_of_output(output), regions.ranges), most))
        return found, True
    return found, False
