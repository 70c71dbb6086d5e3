"""A second opinion on a log: a weighted sum of many lags, which can follow almost any stable linear plant.

It has too many weights to be a model for design. But it is linear in them, so it gives the step response with a
standard error, and shows whether a simple model has been bent to fit something that it cannot describe.
"""

from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.identification.lag_model import LagModel, UnitLag
from fuzzyctl.identification.logs import Log
from fuzzyctl.identification.regression import MAX_ROWS, regress

_LAGS = 8
_ROWS_PER_LAG = 9


@dataclass(frozen=True, eq=False)
class LagBank:
    """The result of `fit_lag_bank`."""

    #: The standard deviation of what the sum leaves unexplained.
    deviation: float
    #: Seconds after a step of 1 in the input, rising. Then the output's change at each, and its standard error.
    times: Floats
    step_response: Floats
    standard_errors: Floats


def fit_lag_bank(log: Log, model: LagModel, *, disturbed: bool) -> LagBank | None:
    """Fit the sum of lags. The result is None if the log has too few rows for it.

    Args:
        log: The log to fit.
        model: A simple model of the log. The sum borrows its lag, its dead time and its kind of start.
        disturbed: Whether the output may also drift and wander.
    """
    rows = log.rows_with_readings(MAX_ROWS)
    time, first_input = log.time[rows], log.input.values[0]
    count = min(_LAGS, len(rows) // _ROWS_PER_LAG - 2)
    if count < 2:
        return None
    step_times = np.geomspace(log.interval, max(log.duration - log.time[log.lead_in - 1], log.interval), 60)

    # The input itself is among the regressors, for a logger that reads the sensor after it has set the input.
    regressors, step_responses = [log.input.values[rows] - first_input], [np.ones(len(step_times))]
    for time_constant in (model.time_constant, *np.geomspace(log.duration / len(rows), log.duration / 3, count)):
        lag = UnitLag(log, time_constant)
        for dead_time in dict.fromkeys([0.0, model.dead_time]):
            regressors.append(lag.forced(time - dead_time) - first_input)
            step_responses.append(-np.expm1(-np.maximum(step_times - dead_time, 0) / time_constant))
    disturbances = [time] if disturbed else []
    if model.input_before != first_input:
        disturbances.append(UnitLag(log, model.time_constant).free(time - model.start_delay))
    regressors += disturbances
    step_responses += [np.zeros(len(step_times))] * len(disturbances)
    fit = regress(log.output.values[rows], regressors, wandering=disturbed)
    return LagBank(fit.deviation, step_times, *fit.estimate(np.transpose(step_responses)))
