"""Output-error least squares for a gain, a lag and a dead time.

For a given lag and dead time the output is linear in the gain and the offset, so only those two are searched:
first on a grid, since the dead time has local minima, and then by refining the grid's best points.
"""

import math
from dataclasses import dataclass

import numpy as np

from fuzzyctl.engine.stepper import Floats
from fuzzyctl.identification.logs import Log

LONGEST_LAG = 100
"""In lengths of the log."""

_SEARCH_ROWS = 1500
_STARTS = 3


@dataclass(frozen=True)
class LagModel:
    """time_constant·dy/dt = offset + gain·u(t − dead_time) − y, at rest with u = `input_before` until time 0."""

    gain: float
    time_constant: float
    dead_time: float
    offset: float
    input_before: float

    def at_rest(self, input: float) -> float:
        """The output that a held input leads to."""
        return self.offset + self.gain * input

    def response(self, log: Log) -> Floats:
        driven, fading = _Lag(log, self.time_constant).parts(log.time - self.dead_time)
        return self.offset + self.gain * (driven + self.input_before * fading)


class _Lag:
    """The exact response of a lag with a gain of 1 to the log's held input."""

    def __init__(self, log: Log, time_constant: float) -> None:
        from scipy.linalg.blas import dtbsv

        (self._times, self._inputs), self._time_constant = log.changes, time_constant
        # x[k + 1] = kept[k]·x[k] + (1 − kept[k])·u[k] is a bidiagonal system, whatever the rows' spacing.
        kept = np.exp(-np.diff(self._times) / time_constant)
        bands = np.ones((2, len(self._times)), order="F")
        bands[1, :-1] = -kept
        self._states = dtbsv(1, bands, np.append(0.0, (1 - kept) * self._inputs[:-1]), lower=1, diag=1)

    def parts(self, times: Floats) -> tuple[Floats, Floats]:
        """The response from rest at 0, and what is left of an input of 1 that ended at time 0."""
        times = np.maximum(times, 0.0)
        last = np.searchsorted(self._times, times, "right") - 1
        held = self._inputs[last]
        driven = held + (self._states[last] - held) * np.exp((self._times[last] - times) / self._time_constant)
        return driven, np.exp(-times / self._time_constant)


class _Problem:
    """The fit to up to `most` of the log's readings. An `input_before` of None is fitted too."""

    def __init__(self, log: Log, input_before: float | None, most: int) -> None:
        rows = np.flatnonzero(np.isfinite(log.output.values))
        rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
        self._log, self._before = log, input_before
        self._times, self._outputs = log.time[rows], log.output.values[rows]
        self._shortest_lag, self._longest_lag = log.interval / 20, LONGEST_LAG * log.duration
        self._longest_dead_time = 0.8 * log.duration

    def _regression(self, lag: _Lag, dead_time: float) -> tuple[Floats, float, Floats]:
        """The weights of the lag's parts, the offset, and the errors in standard deviations of the output."""
        driven, fading = lag.parts(self._times - dead_time)
        parts = np.stack([driven, fading] if self._before is None else [driven + self._before * fading])
        means = parts.mean(axis=1)
        sizes = parts.std(axis=1) + 1e-12 * np.abs(means) + np.finfo(float).tiny
        scaled, wanted = (parts - means[:, None]) / sizes[:, None], self._outputs - self._outputs.mean()
        found = np.linalg.solve(scaled @ scaled.T + 1e-9 * np.eye(len(parts)), scaled @ wanted)
        weights = found / sizes
        return weights, self._outputs.mean() - weights @ means, (wanted - found @ scaled) / wanted.std()

    def grid_starts(self) -> list[tuple[float, float]]:
        """The most promising (time constant, dead time) pairs, each with another dead time."""
        interval = self._log.interval
        time_constants = np.geomspace(interval / 2, 3 * self._log.duration, 20)
        dead_times = [0.0, *np.geomspace(interval / 2, self._longest_dead_time, 40)]
        lags = (_Lag(self._log, time_constant) for time_constant in time_constants)
        errors = np.array([[self._regression(lag, delay)[2].std() for delay in dead_times] for lag in lags])
        return [(time_constants[errors[:, k].argmin()], dead_times[k]) for k in errors.min(axis=0).argsort()[:_STARTS]]

    def refined(self, time_constant: float, dead_time: float) -> tuple[float, LagModel]:
        """The nearest minimum: its squared error, and its model."""
        from scipy.optimize import least_squares

        # The search is free of units. Its dead time starts from 1, as a start at 0 would take tiny first steps.
        pace = time_constant + self._log.interval

        def decoded(point: Floats) -> tuple[float, float]:
            return time_constant * math.exp(point[0]), float(pace * (point[1] - 1))

        def errors(point: Floats) -> Floats:
            lag, delay = decoded(point)
            return self._regression(_Lag(self._log, lag), delay)[2]

        low = [math.log(self._shortest_lag / time_constant), 1.0]
        high = [math.log(self._longest_lag / time_constant), 1 + self._longest_dead_time / pace]
        start = np.clip([0.0, 1 + dead_time / pace], low, high)
        found = least_squares(errors, start, bounds=(low, high), method="dogbox", max_nfev=60)
        lag, delay = decoded(found.x)
        weights, offset, _ = self._regression(_Lag(self._log, lag), delay)
        gain = float(weights[0])
        before = float(weights[1] / (gain or math.inf)) if self._before is None else self._before
        return found.cost, LagModel(gain, float(lag), delay, float(offset), before)


def fit_lag(log: Log, input_before: float | None) -> LagModel:
    """The best model for this input before the log. None fits that too, which needs a change within the log."""
    search = _Problem(log, input_before, _SEARCH_ROWS)
    return min((search.refined(*start) for start in search.grid_starts()), key=lambda found: found[0])[1]


def polished(model: LagModel, log: Log, input_before: float | None) -> LagModel:
    """The search reads a sample of a long log. This reads every row."""
    return _Problem(log, input_before, len(log.time)).refined(model.time_constant, model.dead_time)[1]
