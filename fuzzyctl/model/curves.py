"""Blocks that are drawn as a curve of one input: a lookup curve, and a switch with hysteresis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import Range, finite, settle
from fuzzyctl.model.operation import OneInput, Sample, TunableField

MAX_POINTS = 1_025

CurvePoints = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Lookup(OneInput):
    """The `input` through straight lines between `points` (input, result), which are level beyond both ends."""

    points: CurvePoints

    key = "lookup"

    def __post_init__(self) -> None:
        what, address = f"the curve '{self.name}'", ("points",)
        if not 2 <= len(self.points) <= MAX_POINTS or any(np.shape(point) != (2,) for point in self.points):
            fix = f"Give 2 to {MAX_POINTS:,} of them, like [[0, 0], [1, 10]]."
            raise FuzzyctlError(f"{what} needs pairs of an input and a result", fix, address=address)
        points = tuple(tuple(finite(x, f"a number of {what}", *address) for x in point) for point in self.points)
        settle(self, points=points)
        for position, ((before, _), (x, _)) in enumerate(pairwise(points), 1):
            if x == before or (x > before) != (points[1][0] > points[0][0]):
                fix = "Sort the points by their inputs, and give each input once."
                raise FuzzyctlError(f"{what} has the input {x:g} after {before:g}", fix, address=(*address, position))

    @property
    def rising(self) -> CurvePoints:
        """The points in the order of rising inputs."""
        return self.points if self.points[0][0] < self.points[1][0] else self.points[::-1]

    @property
    def inverse(self) -> CurvePoints:
        """The points (result, input) in rising order, or none if some result belongs to several inputs."""
        rises = [after - before for (_, before), (_, after) in pairwise(self.points)]
        steady = all(isinstance(rise, float) for rise in rises) and (min(rises) > 0 or max(rises) < 0)
        return tuple(sorted((y, x) for x, y in self.points)) if steady else ()

    @property
    def description(self) -> str:
        (x0, y0), *_, (x1, y1) = self.rising
        return f"{self.input} through a curve of {len(self.points)} points, from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g})"

    def step(self, sample: Sample) -> Any:
        return _along(self.rising, sample.signals[self.input])

    def gain_on(self, signal: str) -> float:
        return float(bool(self.inverse))

    def follow(self, sample: Sample, target: Any, behind: str) -> tuple[dict[str, Any], Any]:
        return {}, _along(self.inverse, target)

    def bounds(self, signal: str, inputs: Mapping[str, Range]) -> Range:
        return min(y for _, y in self.points), max(y for _, y in self.points)


def _along(points: Sequence[tuple[float, Any]], x: Any) -> Any:
    """The curve's value at `x`. It is exact at each point."""
    y = points[0][1]
    for (x0, y0), (x1, y1) in pairwise(points):
        y = np.where(x >= x0, y0 + (x - x0) * ((y1 - y0) / (x1 - x0)), y)
    return np.where(x >= points[-1][0], points[-1][1], y)


@dataclass(frozen=True)
class Hysteresis(OneInput):
    """A switch: `above` once its `input` exceeds `high`; `below` once that is under `low`, and at first."""

    low: float
    high: float
    below: float = 0.0
    above: float = 1.0

    key = "hysteresis"
    has_memory = True

    def __post_init__(self) -> None:
        for key in ("low", "high", "below", "above"):
            settle(self, **{key: finite(getattr(self, key), f"'{key}' of '{self.name}'", key)})
        if self.low > self.high:
            fix = "Swap them. For a switch that is on at low inputs, write below = 1 and above = 0."
            raise FuzzyctlError(
                f"'{self.name}' has low = {self.low:g} above high = {self.high:g}", fix, address=("low",)
            )

    @property
    def first_value(self) -> float:
        return self.below

    @property
    def description(self) -> str:
        return f"{self.above:g} once {self.input} exceeds {self.high:g}, and {self.below:g} once under {self.low:g}"

    @property
    def tunable(self) -> tuple[TunableField, ...]:
        # Each threshold keeps to its side of the middle, so that they cannot cross.
        middle = (self.low + self.high) / 2
        return (
            TunableField("low", "thresholds", True, (-math.inf, middle)),
            TunableField("high", "thresholds", True, (middle, math.inf)),
            TunableField("below", "gains", False),
            TunableField("above", "gains", False),
        )

    def step(self, sample: Sample) -> Any:
        x = sample.signals[self.input]
        state = np.where(x > self.high, 1.0, np.where(x < self.low, 0.0, sample.stored(self.name, "above")))
        return np.where(sample.remember(self.name, "above", state) > 0.0, self.above, self.below)

    def follow(self, sample: Sample, target: Any, behind: str) -> tuple[dict[str, Any], Any]:
        return {"above": np.where(abs(target - self.above) < abs(target - self.below), 1.0, 0.0)}, None

    def bounds(self, signal: str, inputs: Mapping[str, Range]) -> Range:
        return min(self.below, self.above), max(self.below, self.above)
