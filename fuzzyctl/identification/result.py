"""`identify`: a plant's gain, lag and dead time from a measured log."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.display import Displayed, aligned, number
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats import Column, Floats
from fuzzyctl.identification.initial_state import fit_from_initial_state
from fuzzyctl.identification.lag_model import LagModel
from fuzzyctl.identification.logs import Log
from fuzzyctl.identification.project import Hardware, ProjectPaths, project_paths, write_project
from fuzzyctl.identification.reading import read_log
from fuzzyctl.identification.validation import POOR_FIT, check_excitation, check_model, fit_percent, time_observed
from fuzzyctl.model import Range
from fuzzyctl.model.checks import finite

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        return self.model.rms_error(self.log)

    @property
    def fit_percent(self) -> float:
        """100 is perfect, and 0 is no better than the mean."""
        return fit_percent(self.model, self.log)

    @property
    def noise(self) -> float:
        """The sensor's standard deviation, from the part of the error that changes from row to row."""
        return float(np.diff(self.errors[np.isfinite(self.errors)]).std() / np.sqrt(2))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what is in doubt."""
        before, first = self.model.input_before, self.log.input.values[0]
        observed = time_observed(self.model, self.log)
        times, levels = self.log.input_changes
        longest_hold = np.diff(times, append=self.log.duration)[1:].max(initial=0.0)
        switches_fast = len(np.unique(levels)) == 2 and len(times) > 2 and longest_hold < 2 * self.time_constant
        remarks = {
            "The input switches back before the output settles, so the gain and the time constant are uncertain,"
            " though their ratio is not. Hold the input for longer.": switches_fast,
            f"The plant starts as if the input had been {number(before)} before the log, and {number(first)} from"
            " its first row. If you know better, state --input-before.": before != first,
            "The log ends long before the output settles, so the gain and the time constant are uncertain,"
            " though their ratio is not. Log for longer.": observed < 1.5 * self.time_constant,
            "The rows are too far apart to show the time constant. Log more often.": (
                self.time_constant < self.log.interval
            ),
            "The fit is poor: look at the plot for noise, a disturbance, another input or a plant of another kind.": (
                self.fit_percent < POOR_FIT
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
    log: Any,
    *,
    time: Column | None = None,
    input: Column | None = None,
    output: Column | None = None,
    time_unit: str | None = None,
    input_before: float | None = None,
) -> Identification:
    """Fit a gain, a time constant and a dead time to a measured log.

    Args:
        log: A table's path, a data frame, a mapping of columns, or an array with rows of time, input and output.
        time: The column of time stamps, by name or by position from 1. By default it is found by its name.
        input: The column of what drove the plant. By default it is found by its name, or is the next after the time.
        output: The column of what was measured. By default it is found by its name, or is the last of three.
        time_unit: One of ns, us, ms, s, min, h and d. By default it is the one in the header, or else seconds.
        input_before: The input at which the plant rested before the first row. By default the log decides.
    """
    before = None if input_before is None else finite(input_before, "the input before the log")
    try:
        measured = read_log(log, time=time, input=input, output=output, time_unit=time_unit)
        check_excitation(measured, before)
        model = fit_from_initial_state(measured, before)
        check_model(model, measured, before)
    except FuzzyctlError as error:
        raise error.at(log if isinstance(log, str | os.PathLike) else None) from None
    return Identification(model, measured)
