"""Holes: parts of the input ranges where no rule fires, so that an output gives its fallback."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fuzzyctl import engine
from fuzzyctl.analysis import sampling
from fuzzyctl.analysis.cover import TooHard, uncovered
from fuzzyctl.analysis.regions import Regions, universe
from fuzzyctl.analysis.spans import Array
from fuzzyctl.model import FuzzySystem, Range

_SUSPECTS = 16


@dataclass(frozen=True)
class Hole:
    output: str
    #: A signal for each input, at which no rule for the output fires.
    witness: dict[str, float]
    #: A box on the inputs' universes that is all hole; None if only the witness is known.
    spans: list[Range] | None = None
    #: False if rules may fire, but what they conclude is no finite number.
    silent: bool = True


def find_hole(system: FuzzySystem, bounds: Mapping[str, Range] | None = None) -> dict[str, float] | None:
    """Inputs, in the signals' units, at which some output has no firing rule; None if there are none.

    `bounds` narrows the search to the signals that can occur. The answer comes from the sets' geometry,
    however thin the hole. Only where that cannot decide (see `Coverage.proven`) is it a numerical search.
    """
    coverage = Coverage(system, bounds)
    return next((hole.witness for name in system.writes for hole in coverage.holes(name, 1)), None)


class Coverage:
    """Where a system's rules fire and where none does."""

    def __init__(self, system: FuzzySystem, bounds: Mapping[str, Range] | None = None) -> None:
        self.system = system
        self.ranges = universe(system, bounds)
        self.surely = Regions(system, self.ranges, surely=True)
        #: False once "no holes" has been the answer of a search, and not of a proof.
        self.proven = True
        #: False once a list of holes has been cut short because the geometry was too hard.
        self.exhaustive = True

    @cached_property
    def possibly(self) -> Regions:
        return Regions(self.system, self.ranges, surely=False)

    def holes(self, output: str, most: int) -> list[Hole]:
        """Up to `most` different holes of one output."""
        suspects, complete = _some_uncovered(self.surely, output, 1)
        if complete and not suspects:
            return []
        certain, exhaustive = _some_uncovered(self.possibly, output, most)
        if certain:
            self.exhaustive &= exhaustive
            return [Hole(output, self._named(self._middle(spans)), spans) for spans in certain]
        suspects = _some_uncovered(self.surely, output, _SUSPECTS if complete else 0)[0]
        found = self._search(output, suspects)
        self.proven &= bool(found)
        return found

    def _middle(self, spans: Sequence[Range]) -> list[float]:
        return [sampling.inside(variable, span) for variable, span in zip(self.system.inputs, spans, strict=True)]

    def _named(self, row: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.system.reads, row, strict=True))

    def _crossings(self, suspects: list[list[Range]], random: np.random.Generator) -> Array:
        """Rows that take each input from the middle of some suspect, since weak degrees are weakest together."""
        if not suspects:
            return np.empty((0, len(self.ranges)))
        middles = np.array([sampling.signal_ranges(self.system, spans).mean(axis=1) for spans in suspects])
        return np.take_along_axis(middles, random.integers(len(middles), size=(256, len(self.ranges))), axis=0)

    def _search(self, output: str, suspects: list[list[Range]]) -> list[Hole]:
        """Walk downhill on the strongest rule's strength, as the engine computes it."""
        system, random = self.system, np.random.default_rng(0)
        serving = [any(c.variable == output for c in rule.conclusions) for rule in system.rules]
        program = engine.lower(system, probes=True)

        def silence(rows: Array) -> Array:
            strongest = engine.probe(program, rows).strengths[system.name][:, serving].max(axis=1, initial=0.0)
            with np.errstate(divide="ignore"):
                return np.asarray(-np.log(strongest))

        scattered = sampling.survey(self.possibly, sampling.affordable(system, 4096, 256), random)
        rows = np.vstack([*map(self._middle, suspects), *self._crossings(suspects, random), scattered])
        ends = sampling.signal_ranges(system, self.ranges)
        row, score = sampling.climb(silence, rows, ends, random, width=sampling.affordable(system, 256, 32))
        return [Hole(output, self._named(row.tolist()))] if score == np.inf else []


def _some_uncovered(regions: Regions, output: str, most: int) -> tuple[list[list[Range]], bool]:
    """Up to `most` uncovered boxes, and whether the search ran to its end."""
    found: list[list[Range]] = []
    with suppress(TooHard):
        found.extend(islice(uncovered(regions.giving(output), regions.ranges), most))
        return found, True
    return found, False
