"""Overshoot, rise time, settling time and steady error, measured while an episode runs."""

import math

import numpy as np

from fuzzyctl.compiler import Value, maximum, select
from fuzzyctl.sim.loop.rows import LANES, RUNNING, TIME, Lanes, Layout

_SETTLED_SHARE = 0.02
_STEADY_SHARE = 0.1

# Whether the step has begun, its size, the largest share of it covered, the time spent between 10% and 90%, the time
# until which the error was outside the band, whether it still is, and the count and sum of the errors in the last part.
_SEEN, _SIZE, _FARTHEST, _RISING, _UNSETTLED, _OUTSIDE, _COUNT, _ERRORS = range(0, 8 * LANES, LANES)


class StepResponse:
    """A step response, to the nearest sample. A time is infinite until reached, and NaN without a step.

    Args:
        layout: Gives it rows.
        rows: Those of the signal, of its goal, and of the times at which the step starts and ends.
        sample_time: In seconds.
        band: The error within which it has settled, or 0 for a share of the step.
    """

    def __init__(self, layout: Layout, rows: tuple[int, int, int, int], sample_time: float, band: float) -> None:
        self._signal, self._goal, self._start, self._end = rows
        self._dt, self._band, self._own = sample_time, band, layout.rows(8)
        #: The rows of the results, in the order of `measures.RESPONSE`.
        self.results = [layout.rows() for _ in range(4)]

    def _last_part(self, lanes: Lanes) -> Value:
        length = lanes[self._end] - lanes[self._start]
        return length - maximum(_STEADY_SHARE * length, 1.001 * self._dt)

    def _tolerance(self, lanes: Lanes) -> Value:
        return self._band or _SETTLED_SHARE * abs(lanes[self._own + _SIZE])

    def follow(self, lanes: Lanes) -> None:
        """Take note of this sample in these `lanes`."""
        own, dt, slack = self._own, self._dt, 1e-6 * self._dt
        since, length = lanes[TIME] - lanes[self._start], lanes[self._end] - lanes[self._start]
        inside = (since >= -slack) & (since < length - slack) & (lanes[RUNNING] > 0.0)

        def kept(row: int, value: Value) -> Value:
            lanes[own + row] = select(inside, value, lanes[own + row])
            return lanes[own + row]

        def note() -> None:
            error, is_last_part = lanes[self._goal] - lanes[self._signal], since >= self._last_part(lanes)
            size = kept(_SIZE, select(lanes[own + _SEEN] > 0.0, lanes[own + _SIZE], error))
            kept(_SEEN, 1.0)
            farthest = kept(_FARTHEST, maximum(1.0 - error / size, lanes[own + _FARTHEST]))
            kept(_RISING, lanes[own + _RISING] + select((farthest >= 0.1) & (farthest < 0.9), dt, 0.0))
            outside = abs(error) > self._tolerance(lanes)
            kept(_OUTSIDE, outside)
            kept(_UNSETTLED, select(outside, since + dt, lanes[own + _UNSETTLED]))
            kept(_COUNT, lanes[own + _COUNT] + is_last_part)
            kept(_ERRORS, lanes[own + _ERRORS] + select(is_last_part, abs(error), 0.0))

        lanes.if_any(inside, note)

    def conclude(self, lanes: Lanes) -> None:
        """Write the results of these `lanes` from what has been noted."""
        seen, size, farthest, rising, unsettled, outside, count, errors = (
            lanes[row] for row in range(self._own, self._own + 8 * LANES, LANES)
        )
        stepped = abs(size) > self._band
        # A swing that only passes through the band in the last part has not settled.
        settled = np.equal(outside, 0.0) & (unsettled <= maximum(self._last_part(lanes), 0.0))
        results = (
            select(stepped, 100.0 * maximum(farthest - 1.0, 0.0), math.nan),
            select(stepped, select(farthest >= 0.9, rising, math.inf), math.nan),
            select((seen > 0.0) & (self._tolerance(lanes) > 0.0), select(settled, unsettled, math.inf), math.nan),
            errors / count,
        )
        for row, value in zip(self.results, results, strict=True):
            lanes[row] = value
