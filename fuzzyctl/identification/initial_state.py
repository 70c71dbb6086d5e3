"""Deciding what the plant was doing when the log began, and fitting the model from there.

A start that is free to be anything can also stand in for a second lag, and then spoils the gain or even its sign.
So the plant is taken to rest at the first row's input, unless the log shows that it did not.
"""

import numpy as np

from fuzzyctl.identification.lag_bank import fit_lag_bank
from fuzzyctl.identification.lag_model import LagModel, Start, fit_lag, refit_on_all_rows
from fuzzyctl.identification.logs import Log

_BETTER, _CLEARLY_BETTER = 0.9, 1 / 3
"""Ratios of two RMS errors."""

_FARTHEST_START = 10
"""In ranges of the input. A start farther away explains the log by itself, and leaves the gain to chance."""

_SIGNIFICANT = 9
"""A sum of squares, in variances of the noise, that noise alone seldom reaches: three standard deviations."""


def fit_from_initial_state(log: Log, input_before: float | None) -> LagModel:
    """The best model from the initial state that the user states, or else from the one that the log shows.

    Args:
        log: The log to fit. Its input has to change, or to differ from the input before it.
        input_before: The input at which the plant rested before the log, if the user knows it.
    """
    if input_before is None and not log.input_varies:
        input_before = 0.0
    if input_before is not None:
        return refit_on_all_rows(fit_lag(log, Start(input_before)), log, Start(input_before))

    resting = fit_lag(log, Start(float(log.input.values[0])))
    bank = fit_lag_bank(log, resting, disturbed=False)
    resting_error, output_size = resting.rms_error(log), np.nanstd(log.output.values)

    def is_supported(model: LagModel) -> bool:
        error, evidence = model.rms_error(log), _evidence_in_lead_in(model, log)
        # A start that acts only as the input first changes would take the credit for that change.
        if model.input_before != 0 and model.start_delay > log.time[log.lead_in - 1] / 2:
            evidence = min(evidence, 0.0)
        distance = abs(model.input_before - resting.input_before) / np.ptp(log.input.values)
        if model.input_before != 0 and distance > _FARTHEST_START:
            return False
        if abs(evidence) > _SIGNIFICANT:
            return evidence > 0 and error < resting_error
        # The lead-in is too short to tell. The start then has to explain the log as well as any plant at rest does,
        # and may not turn round the gain of a fair fit.
        reverses = model.gain * resting.gain < 0 and resting_error < _CLEARLY_BETTER * output_size
        explains = error < _BETTER * resting_error and (bank is None or _BETTER * error < bank.deviation)
        return explains and not reverses and _has_second_change(log, model)

    best = resting
    # A rig is often switched on as its log begins.
    if resting.input_before != 0 and is_supported(switched_on := fit_lag(log, Start(0.0))):
        best = switched_on
    start = Start(best.input_before)
    if best.rms_error(log) > max(1e-3 * output_size, log.noise):
        # A fitted start has one more free number, so it has to be much better than a start from 0.
        error_to_beat = best.rms_error(log) * (1.0 if best is resting else _CLEARLY_BETTER)
        for fitted_start in Start(None), Start(None, moving_at_start=True):
            model = fit_lag(log, fitted_start)
            if model.rms_error(log) < error_to_beat and is_supported(model):
                best, start, error_to_beat = model, fitted_start, model.rms_error(log)
    if best is resting and not _has_second_change(log, best) and (level := _missed_level(best, log)) is not None:
        start = Start(best.input_before, resting_output=level)
        best = fit_lag(log, start)
    return refit_on_all_rows(best, log, start)


def _missed_level(model: LagModel, log: Log) -> float | None:
    """The mean of the readings before the input first changes, if the model clearly starts somewhere else.

    Least squares gives up those few rows to follow a curve that is not one exponential. But in a test with a single
    step they are all that says where the output came from, and so how large the gain is.
    """
    # Some loggers read the sensor after they set the input, so the row of the change may have moved already.
    readings = log.output.values[: log.lead_in - 1]
    readings = readings[np.isfinite(readings)]
    if not len(readings):
        return None
    miss = readings.mean() - model.steady_output(model.input_before)
    is_real = len(readings) * miss**2 > _SIGNIFICANT * log.noise**2
    is_large = abs(miss) > 0.02 * abs(model.gain) * np.ptp(log.input.values)
    return float(readings.mean()) if is_real and is_large else None


def _evidence_in_lead_in(model: LagModel, log: Log) -> float:
    """How much better than a flat line the model follows the rows before the input first changes.

    The result is a difference of sums of squares, in variances of the noise. It is negative if the rows are flatter.
    """
    rows = np.flatnonzero(np.isfinite(log.output.values[: log.lead_in - 1]))
    if len(rows) < 2:
        return 0.0
    outputs = log.output.values[rows]
    errors = outputs - model.response(log)[rows]
    gained = len(rows) * (outputs.var() - errors.var())
    # Readings wander, so even many rows do not prove a movement that is tiny beside the log's own.
    wander = len(rows) * (0.002 * np.nanstd(log.output.values)) ** 2
    return float(gained / max(log.noise**2, min(errors.var(), outputs.var()), wander))


def _has_second_change(log: Log, model: LagModel) -> bool:
    """Whether the input changes again later. The response to one step cannot be told from a start just before it."""
    first = log.time[log.lead_in - 1]
    later = log.input.values[(log.time > 2 * first + 5 * log.interval) & (log.time < log.duration - model.dead_time)]
    return bool(len(later) and np.ptp(later) > 0.2 * np.ptp(log.input.values))
