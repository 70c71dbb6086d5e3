"""`identify`: a plant's gain, lag and dead time from a measured log."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import Displayed, aligned, number
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats import Column
from fuzzyctl.identification.initial_state import fit_from_initial_state
from fuzzyctl.identification.lag_model import LagModel
from fuzzyctl.identification.logs import Log
from fuzzyctl.identification.project import Hardware, ProjectPaths, project_paths, write_project
from fuzzyctl.identification.reading import read_log
from fuzzyctl.identification.validation import POOR_FIT, check_excitation, check_model, fit_percent, time_observed
from fuzzyctl.model import Range, finite, positive

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Displayed):
    """A model and the log that it was fitted to. Times are in seconds."""

    #: The fitted model.
    model: LagModel
    #: The measurements that it was fitted to.
    log: Log
    #: Whether the user said what the input was before the log.
    start_is_stated: bool = False

    @property
    def gain(self) -> float:
        """The change of the steady output for each unit of input."""
        return self.model.gain

    @property
    def time_constant(self) -> float:
        """The time that the output takes to make 63% of its change, once the dead time has passed."""
        return self.model.time_constant

    @property
    def dead_time(self) -> float:
        """The time from a change of the input until the output begins to respond."""
        return self.model.dead_time

    @cached_property
    def predicted(self) -> Floats:
        """The model's output at each row, from the input alone."""
        return self.model.response(self.log)

    @property
    def errors(self) -> Floats:
        """The measured output minus the predicted one at each row, or NaN where there is no reading."""
        return self.log.output.values - self.predicted

    @property
    def rms_error(self) -> float:
        """The root mean square of `errors`."""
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
            " its first row. If that is wrong, state --input-before.": before != first and not self.start_is_stated,
            "The log ends long before the output settles, so the gain and the time constant are uncertain,"
            " though their ratio is not. Log for longer.": observed < 1.5 * self.time_constant,
            "The rows are too far apart to show the time constant. Log more often.": (
                self.time_constant < self.log.interval
            ),
            "The fit is poor: look at the plot for noise, a disturbance, another input or a plant of another kind.": (
                self.fit_percent < POOR_FIT
            ),
        }
        return (
            *self.log.notes,
            *map(str, self.log.left_out),
            *(remark for remark, applies in remarks.items() if applies),
        )

    def summary(self) -> dict[str, Any]:
        """The result as plain data, which is what `--json` prints."""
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
            "left_out": {part.what: len(part.times) for part in self.log.left_out},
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
        """A figure of the log, what was left out of it, the model's response and the error."""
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
        """Write a scenario, a fuzzy PI and a PID, and return their paths. All values are in the log's units.

        Args:
            out: A folder for the three files, or the scenario's own name if it ends in .toml.
            setpoint: The output to reach. By default it is 60% of the way to the farthest that the plant can reach.
            sample_time: The controller's, in seconds. By default it is a round time near the log's.
            sensor_range: The outputs at the ADC's 0 and full scale. By default it spans twice the plant's reach.
            adc_bits: The ADC's resolution. With it, the exported C takes raw counts. It needs `sensor_range`.
            actuator_range: The inputs at no drive and at full drive. By default they are the extremes in the log.
            pwm_bits: The PWM's resolution. With it, the exported C gives raw counts. It needs `actuator_range`.
            force: Whether to replace files that exist and differ.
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
    period: float | None = None,
    step: float | None = None,
) -> Identification:
    """Fit a gain, a time constant and a dead time to a measured log.

    Args:
        log: A table's path, a data frame, a mapping of columns, or an array with rows of time, input and output.
        time: The column of time stamps, by name or by position from 1. By default it is found by its name.
        input: The column of what drove the plant. By default it is found by its name, or is the next after the time.
        output: The column of what was measured. By default it is found by its name, or is the last of three.
        time_unit: One of ns, us, ms, s, min, h and d. By default it is the one in the header, or else seconds.
        input_before: The input at which the plant rested before the first row. By default the log decides.
        period: The seconds between rows, in place of `time` for a log without time stamps.
        step: In place of `input` for a log of one step response: by how much the input stepped at the first row.
    """
    before = None if input_before is None else finite(input_before, "the input before the log")
    if period is not None:
        period = positive(period, "the period")
        if time is not None or time_unit is not None:
            fix = "Give --time and --time-unit, or --period in seconds."
            raise FuzzyctlError("the time is given both as a column and as a period", fix)
    after = None
    if step is not None:
        if input is not None:
            raise FuzzyctlError("the input is given both as a column and as a step", "Give --input or --step.")
        if finite(step, "the step") == 0:
            raise FuzzyctlError("the step is 0", "Give the change of the input at the log's first row.")
        before = before or 0.0
        after = before + step
    try:
        measured = read_log(
            log, time=time, input=input, output=output, time_unit=time_unit, period=period, constant_input=after
        )
        check_excitation(measured, before)
        model = fit_from_initial_state(measured, before)
        check_model(model, measured, before)
    except FuzzyctlError as error:
        raise error.at(log if isinstance(log, str | os.PathLike) else None) from None
    return Identification(model, measured, before is not None)
