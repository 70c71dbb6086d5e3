"""A first-order lag with dead time, and its fit to a log by output-error least squares.

For a given time constant and dead time the output is linear in the gain and the offset, so only those two times are
searched: first on a grid, since the dead time has local minima, and then by refining the grid's best points.
"""

import math
from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.identification.logs import Log

_LONGEST_TIME_CONSTANT = 100
"""As a multiple of the log's duration."""

_SEARCH_ROWS = 1500
_GRID_POINTS_REFINED = 3


@dataclass(frozen=True)
class LagModel:
    """time_constant·dy/dt = offset + gain·u(t − dead_time) − y, starting at the steady output for `input_before`."""

    gain: float
    time_constant: float
    dead_time: float
    offset: float
    input_before: float
    #: Whether the first row's input is acting already. Otherwise it is applied then, and acts after the dead time.
    moving_at_start: bool = False

    @property
    def start_delay(self) -> float:
        """The seconds for which the output stays where it started."""
        return 0.0 if self.moving_at_start else self.dead_time

    def steady_output(self, input: float) -> float:
        """The output at which the plant settles.

        Args:
            input: The input, held for ever.
        """
        return self.offset + self.gain * input

    def response(self, log: Log) -> Floats:
        """The output at each row, computed from the input alone.

        Args:
            log: The log whose input drives the model.
        """
        lag = UnitLag(log, self.time_constant)
        forced, free = lag.forced(log.time - self.dead_time), lag.free(log.time - self.start_delay)
        return self.offset + self.gain * (forced + (self.input_before - float(log.input.values[0])) * free)

    def rms_error(self, log: Log) -> float:
        """The root-mean-square difference between the readings and the response.

        Args:
            log: The log to compare the model with.
        """
        return float(np.sqrt(np.nanmean((log.output.values - self.response(log)) ** 2)))


class UnitLag:
    """A first-order lag with a gain of 1, driven by a log's input. Its response is exact for any spacing of rows."""

    def __init__(self, log: Log, time_constant: float) -> None:
        from scipy.linalg.blas import dtbsv

        (self._times, self._inputs), self._time_constant = log.input_changes, time_constant
        # x[k + 1] = decay[k]·x[k] + (1 − decay[k])·u[k] is a bidiagonal system of equations.
        decay = np.exp(-np.diff(self._times) / time_constant)
        bands = np.ones((2, len(self._times)), order="F")
        bands[1, :-1] = -decay
        drive = np.append(self._inputs[0], (1 - decay) * self._inputs[:-1])
        self._states = dtbsv(1, bands, drive, lower=1, diag=1)

    def forced(self, times: Floats) -> Floats:
        """The response to the log's input, from rest at its first value.

        Args:
            times: Seconds from the log's first row. Earlier times count as 0.
        """
        times = np.maximum(times, 0.0)
        last = np.searchsorted(self._times, times, "right") - 1
        held = self._inputs[last]
        decay = np.exp((self._times[last] - times) / self._time_constant)
        return np.asarray(held + (self._states[last] - held) * decay)

    def free(self, times: Floats) -> Floats:
        """What is left of a start that was 1 away from rest.

        Args:
            times: Seconds from the start. Earlier times count as 0.
        """
        return np.exp(-np.maximum(times, 0.0) / self._time_constant)


@dataclass(frozen=True)
class Start:
    """What a fit assumes about the time before the log."""

    #: The input for which the first output is the steady one. None lets the fit choose it.
    input_before: float | None
    #: As in `LagModel`.
    moving_at_start: bool = False
    #: The output at rest with the first row's input. None lets the fit choose it.
    resting_output: float | None = None


class _LeastSquares:
    """The fit to at most `max_rows` of the log's readings."""

    def __init__(self, log: Log, start: Start, max_rows: int) -> None:
        rows = log.rows_with_readings(max_rows)
        self._log, self._start, self._first_input = log, start, float(log.input.values[0])
        self._times, self._outputs = log.time[rows], log.output.values[rows]
        self._output_size = self._outputs.std() or 1.0
        self._longest_dead_time = 0.8 * log.duration

    def _regression(self, lag: UnitLag, dead_time: float) -> tuple[Floats, float, Floats]:
        """The weights of the lag's responses, the offset, and the errors in standard deviations of the output."""
        forced, before = lag.forced(self._times - dead_time), self._start.input_before
        free = lag.free(self._times - (0.0 if self._start.moving_at_start else dead_time))
        regressors = np.stack([forced, free] if before is None else [forced + (before - self._first_input) * free])
        # Without a known point on it, the least-squares plane passes through the means.
        centres, centre_output = regressors.mean(axis=1), self._outputs.mean()
        if self._start.resting_output is not None:
            centres, centre_output = np.array([self._first_input]), self._start.resting_output
        centred, outputs = regressors - centres[:, None], self._outputs - centre_output
        sizes = np.sqrt(np.mean(centred**2, axis=1)) + 1e-12 * np.abs(centres) + np.finfo(float).tiny
        scaled = centred / sizes[:, None]
        solution = np.linalg.solve(scaled @ scaled.T + 1e-9 * np.eye(len(regressors)), scaled @ outputs)
        weights = solution / sizes
        return weights, centre_output - weights @ centres, (outputs - solution @ scaled) / self._output_size

    def best_grid_points(self) -> list[tuple[float, float]]:
        """Promising pairs of a time constant and a dead time. Among them is the best with each sign of the gain."""
        interval = self._log.interval
        time_constants = np.geomspace(interval / 2, 3 * self._log.duration, 20)
        dead_times = [0.0, *np.geomspace(interval / 2, self._longest_dead_time, 40)]
        errors, signs = np.empty((2, len(time_constants), len(dead_times)))
        for row, time_constant in enumerate(time_constants):
            lag = UnitLag(self._log, time_constant)
            for column, dead_time in enumerate(dead_times):
                weights, _, residuals = self._regression(lag, dead_time)
                errors[row, column], signs[row, column] = residuals @ residuals, np.sign(weights[0])
        points = [(errors[:, k].argmin(), k) for k in errors.min(axis=0).argsort()[:_GRID_POINTS_REFINED]]
        points.append(divmod(np.where(signs == signs[points[0]], np.inf, errors).argmin(), len(dead_times)))
        return [(time_constants[row], dead_times[column]) for row, column in dict.fromkeys(points)]

    def refined(self, time_constant: float, dead_time: float) -> LagModel:
        """The model at the minimum nearest to these two times."""
        from scipy.optimize import least_squares

        # The search is free of units. Its dead time counts from 1, as a start at 0 would take tiny first steps.
        time_scale = time_constant + self._log.interval

        def times_at(point: Floats) -> tuple[float, float]:
            return float(time_constant * math.exp(point[0])), float(time_scale * (point[1] - 1))

        def regression_at(point: Floats) -> tuple[Floats, float, Floats]:
            lag, delay = times_at(point)
            return self._regression(UnitLag(self._log, lag), delay)

        def errors_at(point: Floats) -> Floats:
            return regression_at(point)[2]

        shortest, longest = self._log.interval / 20, _LONGEST_TIME_CONSTANT * self._log.duration
        low = [math.log(shortest / time_constant), 1.0]
        high = [math.log(longest / time_constant), 1 + self._longest_dead_time / time_scale]
        start = np.clip([0.0, 1 + dead_time / time_scale], low, high)
        best = least_squares(errors_at, start, bounds=(low, high), method="dogbox", max_nfev=60).x
        weights, offset, _ = regression_at(best)
        gain = float(weights[0])
        before = self._start.input_before
        if before is None:
            before = self._first_input + float(weights[1] / (gain or math.inf))
        return LagModel(gain, *times_at(best), float(offset), before, self._start.moving_at_start)


def fit_lag(log: Log, start: Start) -> LagModel:
    """The model that fits a sample of the log's rows best.

    A periodic input is fitted as well by a gain of the other sign and half a period more of dead time. So of the
    models that fit about equally well, the one with the shortest dead time decides the sign.

    Args:
        log: The log to fit.
        start: What the plant was doing when the log began.
    """
    problem = _LeastSquares(log, start, _SEARCH_ROWS)
    models = [problem.refined(*point) for point in problem.best_grid_points()]
    errors = {model: model.rms_error(log) for model in models}
    best = min(models, key=errors.__getitem__)
    rivals = [model for model in models if model.gain * best.gain < 0 and errors[model] < 1.1 * errors[best]]
    return min([best, *rivals], key=lambda model: model.dead_time)


def refit_on_all_rows(model: LagModel, log: Log, start: Start) -> LagModel:
    """The best model near one that was fitted to a sample of the rows.

    Args:
        model: The result of `fit_lag`.
        log: The log to fit.
        start: As it was given to `fit_lag`.
    """
    return _LeastSquares(log, start, len(log.time)).refined(model.time_constant, model.dead_time)
