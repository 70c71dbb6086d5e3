"""`identify`: a plant's gain, lag and dead time from a measured log."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.display import Displayed, aligned, number
from fuzzyctl.engine.stepper import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats.tables.table import Column
from fuzzyctl.identification.fit import LagModel, fit_lag, polished
from fuzzyctl.identification.logs import Log, log_of_rows, read_log
from fuzzyctl.identification.project import Hardware, ProjectPaths, project_paths, write_project
from fuzzyctl.model.checks import Range, finite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST_FIT, _POOR_FIT = 30.0, 75.0
_CLEARLY_BETTER = 1 / 3
"""A fitted start also soaks up a slow second lag, and spoils the gain. So it has to cut the error to this share."""

_STEP_TEST = "Let the output settle, step the input by a good part of its range, and log until it settles again."


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Displayed):
    """A model and the log that it was fitted to. Times are in seconds."""

    model: LagModel
    log: Log

    @property
    def gain(self) -> float:
        return self.model.gain

    @property
    def time_constant(self) -> float:
        return self.model.time_constant

    @property
    def dead_time(self) -> float:
        return self.model.dead_time

    @cached_property
    def predicted(self) -> Floats:
        """The model's output at each row, from the input alone."""
        return self.model.response(self.log)

    @property
    def errors(self) -> Floats:
        """Measured less predicted; NaN where there is no reading."""
        return self.log.output.values - self.predicted

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.nanmean(self.errors**2)))

    @property
    def fit_percent(self) -> float:
        """100 is perfect, and 0 is no better than the mean."""
        return float(100 * (1 - self.rms_error / np.nanstd(self.log.output.values)))

    @property
    def noise(self) -> float:
        """The sensor's standard deviation, from the part of the error that changes from row to row."""
        return float(np.diff(self.errors[np.isfinite(self.errors)]).std() / np.sqrt(2))

    @property
    def time_observed(self) -> float:
        """How long the log watches the plant respond."""
        first_change = (self.log.input.values != self.model.input_before).argmax()
        return float(self.log.duration - self.log.time[first_change] - self.dead_time)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what is in doubt."""
        before, first = self.model.input_before, self.log.input.values[0]
        remarks = {
            f"The plant starts as if the input had been {number(before)} before the log, and {number(first)} from"
            " its first row. If you know better, state --input-before.": before != first,
            "The log ends long before the output settles, so the gain and the time constant are uncertain,"
            " though their ratio is not. Log for longer.": self.time_observed < 1.5 * self.time_constant,
            "The rows are too far apart to show the time constant. Log more often.": (
                self.time_constant < self.log.interval
            ),
            "The fit is poor: look at the plot for noise, a disturbance, another input or a plant of another kind.": (
                self.fit_percent < _POOR_FIT
            ),
        }
        return *self.log.notes, *(remark for remark, applies in remarks.items() if applies)

    def summary(self) -> dict[str, Any]:
        return {
            "input": self.log.input.name,
            "output": self.log.output.name,
            "rows": len(self.log.time),
            "duration": self.log.duration,
            "gain": self.gain,
            "time_constant": self.time_constant,
            "dead_time": self.dead_time,
            "offset": self.model.offset,
            "input_before": self.model.input_before,
            "fit_percent": self.fit_percent,
            "rms_error": self.rms_error,
            "noise": self.noise,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        input, output = self.log.input, self.log.output
        rows = [
            ["gain", number(self.gain), f"{output.unit} per {input.unit or f'unit of {input.name}'}".strip()],
            ["time constant", number(self.time_constant), "s"],
            ["dead time", number(self.dead_time), "s"],
            ["offset", number(self.model.offset), f"{output.unit} at an input of 0".strip()],
            ["fit", f"{self.fit_percent:.1f}", f"%, an RMS error of {number(self.rms_error)} {output.unit}"],
        ]
        heading = f"{input.name} to {output.name}: {len(self.log.time):,} rows over {number(self.log.duration)} s"
        return "\n".join([heading, aligned(rows), *self.notes])

    def plot(self) -> "Figure":
        """The log with the model's response, and the error."""
        from fuzzyctl.identification.figures import plot_identification

        return plot_identification(self)

    def write(
        self,
        out: PathLike,
        *,
        setpoint: float | None = None,
        sample_time: float | None = None,
        sensor_range: Range | None = None,
        adc_bits: int | None = None,
        actuator_range: Range | None = None,
        pwm_bits: int | None = None,
        force: bool = False,
    ) -> ProjectPaths:
        """Write a scenario, a fuzzy PI and a PID: into the folder `out`, or as and beside the scenario `out`.toml.

        Ranges and the set point are in the log's units. Only `force` replaces files that differ.
        """
        hardware = Hardware(sample_time, sensor_range, adc_bits, actuator_range, pwm_bits)
        paths = project_paths(Path(out))
        write_project(paths, self.model, self.log, self.noise, hardware, setpoint, force)
        return paths


def identify(
    log: PathLike | ArrayLike,
    *,
    time: Column = 1,
    input: Column = 2,
    output: Column = 3,
    time_unit: str | None = None,
    input_before: float | None = None,
) -> Identification:
    """Fit a gain, a time constant and a dead time to a table file, or to rows of time, input and output.

    A column is a name, or a position from 1. `time_unit` is one of ns, us, ms, s, min, h and d; by default the
    header's, else seconds. `input_before` is the input at which the plant rested before the first row.
    """
    before = None if input_before is None else finite(input_before, "the input before the log")
    if not isinstance(log, str | os.PathLike):
        return _identified(log_of_rows(log, ["input", "output"], time_unit), before)
    try:
        return _identified(read_log(log, time, input, output, time_unit), before)
    except FuzzyctlError as error:
        raise error.at(log) from None


def _identified(log: Log, input_before: float | None) -> Identification:
    inputs, outputs = log.input.values, log.output.values
    # A rig is either switched on as its log begins, or has been running at the first row's input.
    guesses = dict.fromkeys([float(inputs[0]), 0.0] if input_before is None else [input_before])
    befores = [before for before in guesses if (inputs[:-1] != before).any()]
    if not befores:
        raise FuzzyctlError(
            f"the log holds no usable excitation: '{log.input.name}' stays at {inputs[0]:g}", _STEP_TEST
        )
    if np.nanmin(outputs) == np.nanmax(outputs):
        cause = f"the log holds no usable excitation: '{log.output.name}' stays at {np.nanmin(outputs):g}"
        raise FuzzyctlError(cause, f"Check the sensor and the column. {_STEP_TEST}")
    best = min((Identification(fit_lag(log, before), log) for before in befores), key=lambda fit: fit.rms_error)
    before: float | None = best.model.input_before
    if input_before is None and np.ptp(inputs[:-1]) > 0:
        unsettled = Identification(fit_lag(log, None), log)
        if unsettled.rms_error < _CLEARLY_BETTER * best.rms_error and best.fit_percent < 99.9:
            best, before = unsettled, None
    best = Identification(polished(best.model, log, before), log)
    _check_usable(best)
    if input_before is None:
        _check_step_from_zero(best)
    return best


def _check_usable(fit: Identification) -> None:
    input, output = fit.log.input.name, fit.log.output.name
    if not fit.fit_percent >= _WORST_FIT:
        raise FuzzyctlError(
            f"the log holds no usable excitation: '{output}' does not follow '{input}'"
            f" (the best fit is {max(fit.fit_percent, 0):.0f}%)",
            f"Check the columns. {_STEP_TEST}",
        )
    if fit.time_constant > 4 * fit.time_observed:
        raise FuzzyctlError(
            f"'{output}' shows no sign of levelling off, so the log cannot tell the gain from the time constant",
            "Log until it settles. If it never would, give the plant as a transfer function in a scenario.",
        )


def _check_step_from_zero(fit: Identification) -> None:
    """An input that never changes is taken for a step from 0, but a drift or a cooling plant gives the same log."""
    input, output = fit.log.input, fit.log.output
    if np.ptp(input.values[:-1]) == 0 and (fit.gain < 0 or fit.fit_percent < _POOR_FIT):
        raise FuzzyctlError(
            f"the log holds no usable excitation: '{input.name}' stays at {input.values[0]:g},"
            f" and '{output.name}' does not clearly follow a step from 0",
            f"If the input changed as the log began, state --input-before. Otherwise: {_STEP_TEST}",
        )
