"""Refusing a log, or the model fitted to it, when the numbers would mislead."""

import numpy as np

from fuzzyctl.display import number
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.identification.lag_bank import LagBank, fit_lag_bank
from fuzzyctl.identification.lag_model import LagModel, UnitLag
from fuzzyctl.identification.logs import Log
from fuzzyctl.identification.regression import MAX_ROWS, regress

POOR_FIT = 75.0
_WORST_FIT, _GOOD_FIT, _NEARLY_EXACT_FIT = 30.0, 85.0, 95.0
_STANDARD_ERRORS = 4
"""An estimate this many standard errors from 0 is taken to be real."""

_STEP_TEST = "Let the output settle, step the input by a good part of its range, and log until it settles again."


def fit_percent(model: LagModel, log: Log) -> float:
    """100·(1 − RMS error / standard deviation of the output): 100 is perfect, and 0 is no better than the mean.

    Args:
        model: The fitted model.
        log: The log to compare it with.
    """
    return float(100 * (1 - model.rms_error(log) / np.nanstd(log.output.values)))


def time_observed(model: LagModel, log: Log) -> float:
    """For how many seconds the log shows the plant responding.

    Args:
        model: The fitted model.
        log: The log that it was fitted to.
    """
    first_change = log.time[log.lead_in - 1] if model.input_before == log.input.values[0] else 0.0
    return float(log.duration - first_change - model.dead_time)


def check_excitation(log: Log, input_before: float | None) -> None:
    """Refuse a log whose input or output never moves.

    Args:
        log: The log to be fitted.
        input_before: The input before the log, if the user states it. Otherwise it may have been 0.
    """
    inputs, outputs = log.input.values, log.output.values
    if not log.input_varies and inputs[0] == (input_before or 0.0):
        cause = f"the log holds no usable excitation: '{log.input.name}' stays at {inputs[0]:g}"
        raise FuzzyctlError(cause, _STEP_TEST)
    if np.nanmin(outputs) == np.nanmax(outputs):
        cause = f"the log holds no usable excitation: '{log.output.name}' stays at {np.nanmin(outputs):g}"
        raise FuzzyctlError(cause, f"Check the sensor and the column. {_STEP_TEST}")


def check_model(model: LagModel, log: Log, input_before: float | None) -> None:
    """Refuse a model that the log does not bear out.

    Args:
        model: The fitted model.
        log: The log that it was fitted to.
        input_before: The input before the log, if the user states it.
    """
    input, output, fit = log.input.name, log.output.name, fit_percent(model, log)
    _check_not_the_controller(model, log)
    if not fit >= _WORST_FIT:
        raise FuzzyctlError(
            f"the log holds no usable excitation: '{output}' does not follow '{input}'"
            f" (the best fit is {max(fit, 0):.0f}%)",
            f"Check the columns. {_STEP_TEST}",
        )
    # A slight bend gives the gain only if the model follows the log closely.
    if model.time_constant > (2 / 3 if _misses_the_shape(model, log) else 4) * time_observed(model, log):
        raise FuzzyctlError(
            f"'{output}' shows no sign of levelling off, so the log cannot tell the gain from the time constant",
            "Log until it settles. If it never would, give the plant as a transfer function in a scenario.",
        )
    # An input that never changes is taken for a step from 0, but a drift or a cooling plant gives the same log.
    if input_before is None and not log.input_varies and (model.gain < 0 or fit < POOR_FIT):
        raise FuzzyctlError(
            f"the log holds no usable excitation: '{input}' stays at {log.input.values[0]:g},"
            f" and '{output}' does not clearly follow a step from 0",
            f"If the input changed as the log began, state --input-before. Otherwise: {_STEP_TEST}",
        )
    if log.input_varies:
        bank = fit_lag_bank(log, model, disturbed=True)
        _check_not_a_thermostat(model, log)
        _check_significant(model, log, bank)
        if bank:
            _check_step_response(model, log, bank)


def _misses_the_shape(model: LagModel, log: Log) -> bool:
    """Whether the fit is only fair, and not because of the sensor's noise."""
    return fit_percent(model, log) < _GOOD_FIT and model.rms_error(log) > 1.5 * log.noise


def _check_not_the_controller(model: LagModel, log: Log) -> None:
    """Under feedback with a fixed set point, the best fit is the inverse of the controller, with the opposite sign.

    A controller shows itself by moving the input in the same row as the output, which a plant takes time to follow.
    """
    rows = np.flatnonzero(np.isfinite(log.output.values))
    inputs, outputs = np.diff(log.input.values[rows]), np.diff(log.output.values[rows])
    changes = np.abs(inputs[inputs != 0])
    if len(changes) < 10 or len(inputs) < 20:
        return
    is_held = len(changes) < len(inputs) / 4 or len(np.unique(log.input.values)) <= 3
    if is_held and np.median(changes) > 0.1 * np.ptp(log.input.values):
        return  # These are the steps of a test.
    # What the two rows before would predict is taken off both changes.
    earlier = np.column_stack([np.ones(len(inputs) - 2), inputs[1:-1], inputs[:-2], outputs[1:-1], outputs[:-2]])
    now = np.column_stack([inputs[2:], outputs[2:]])
    input_news, output_news = (now - earlier @ np.linalg.lstsq(earlier, now)[0]).T
    together = np.sign(model.gain) * (input_news @ output_news)
    correlation = together / (np.linalg.norm(input_news) * np.linalg.norm(output_news) or 1.0)
    # If the sensor is read just after the input is set, a plant moves in the same row too, but only by a little.
    is_immediate = together > 0.3 * abs(model.gain) * (input_news @ input_news)
    if correlation > max(0.5, _STANDARD_ERRORS / np.sqrt(len(inputs))) and (is_immediate or correlation > 0.9):
        raise FuzzyctlError(
            f"'{log.input.name}' moves in the same rows as '{log.output.name}', as it does when a controller sets it,"
            " so a fit would describe the controller and not the plant",
            "Switch the controller off and step the input, or step its set point."
            " If no controller ran, hold each value of the input for several rows.",
        )


def _check_not_a_thermostat(model: LagModel, log: Log) -> None:
    """A relay that holds the output in a band cancels every disturbance, and a fit takes that for a low gain."""
    times, inputs = log.input_changes
    if len(np.unique(inputs)) != 2 or len(times) < 10:
        return
    if fit_percent(model, log) > _NEARLY_EXACT_FIT or model.rms_error(log) < 1.5 * log.noise:
        return
    rows = np.isfinite(log.output.values)
    readings = log.output.values[rows]
    at_switches = np.interp(times[2:], log.time[rows], readings)
    has_thresholds = max(at_switches[::2].std(), at_switches[1::2].std()) < 0.1 * np.ptp(readings)
    never_settles = np.median(np.diff(times)) < model.dead_time + 3 * model.time_constant
    # A log that begins with the warm-up does show the gain.
    stays_in_band = np.ptp(readings) < 2 * np.ptp(np.percentile(readings[log.time[rows] > times[2]], [1, 99]))
    is_timed = np.diff(times[1::2]).std() < 0.7 * log.interval
    if has_thresholds and not is_timed and never_settles and stays_in_band:
        raise FuzzyctlError(
            f"'{log.input.name}' keeps switching before '{log.output.name}' settles, as a thermostat does,"
            " so the log cannot tell the gain from the time constant",
            _STEP_TEST,
        )


def _check_significant(model: LagModel, log: Log, bank: LagBank | None) -> None:
    """An output that only wanders can be fitted well by chance, since the dead time is free to match any bend in it."""
    rows = log.rows_with_readings(MAX_ROWS)
    lag, time = UnitLag(log, model.time_constant), log.time[rows]
    forced, free = lag.forced(time - model.dead_time), lag.free(time - model.start_delay)
    first_input = log.input.values[0]
    start_is_fitted = model.input_before not in (0, first_input)
    regressors = [forced, free] if start_is_fitted else [forced + (model.input_before - first_input) * free]
    fit = regress(log.output.values[rows], regressors, wandering=True)
    (gain,), (error,) = fit.estimate(np.eye(1, len(regressors)))
    # The dead time was chosen to make the effect look large, so one standard error more is asked for.
    is_real = np.sign(model.gain) * gain > (_STANDARD_ERRORS + 1) * error
    if bank:
        # A second lag blurs each step of a fast input, which hides the effect from the simple model alone.
        scores = np.sign(model.gain) * bank.step_response / (bank.standard_errors + np.finfo(float).tiny)
        is_real |= (scores[bank.times > model.dead_time + model.time_constant] > 2 * _STANDARD_ERRORS).any()
    if not is_real or (model.dead_time > 0.15 * log.duration and _misses_the_shape(model, log)):
        raise FuzzyctlError(
            f"'{log.output.name}' drifts or wanders too much to show the effect of '{log.input.name}'",
            "Let the output settle first. Then make larger steps, and several of them, both up and down.",
        )


def _check_step_response(model: LagModel, log: Log, bank: LagBank) -> None:
    """Compare the model with a far more flexible one, which also allows for drift.

    Soon after a step they may differ: there the dead time stands in for small lags, or for an inverse response.
    """
    shown, margins = bank.step_response, _STANDARD_ERRORS * bank.standard_errors
    expected = -model.gain * np.expm1(-np.maximum(bank.times - model.dead_time, 0) / model.time_constant)
    size = (np.abs(shown) + margins)[np.abs(shown) > margins].max(initial=0.0) or abs(model.gain)
    tolerances = np.maximum(size / 2, margins + size / 4)
    wrong = (bank.times > 2 * model.dead_time) & (np.abs(shown - expected) > tolerances)
    # With a periodic input, a dead time of half a period can hide a response of the opposite sign.
    wrong |= -np.sign(model.gain) * shown - margins > abs(model.gain) / 2
    for k in np.flatnonzero(wrong)[:1]:
        raise FuzzyctlError(
            f"one lag and a dead time do not describe this log: {number(bank.times[k])} s after a step of 1 in"
            f" '{log.input.name}', '{log.output.name}' has changed by {number(shown[k])},"
            f" but the best such model says {number(expected[k])}",
            f"The output may drift, overshoot, or follow another input too. {_STEP_TEST}",
        )
