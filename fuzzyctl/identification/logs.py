"""A measured log of one input and one output, ready for a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyctl.arrays import Floats, Integers

_INPUT_JITTER = 0.02
"""An input that is itself measured moves a little. A change is more than this share of its range."""


@dataclass(frozen=True, eq=False)
class LogColumn:
    """One column of a log."""

    name: str
    unit: str
    values: Floats


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The rows, readings or lines that were left out of a log for one reason."""

    #: What they are, such as "lines of text".
    what: str
    #: Where each belongs, in seconds from the log's first row.
    times: Floats
    #: The output that each one showed, or None if they have none.
    readings: Floats | None = None

    def __str__(self) -> str:
        first = f", the first at {self.times.min():g} s" if self.times.max() > 0 else ""
        return f"Left out {self.what}: {len(self.times):,}{first}."


@dataclass(frozen=True, eq=False)
class Log:
    """Rows in order of time. The input holds from its row to the next; the output is NaN where it has no reading."""

    #: Seconds from the first row.
    time: Floats
    input: LogColumn
    output: LogColumn
    #: What was assumed in reading it.
    notes: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()

    @property
    def duration(self) -> float:
        """The seconds from the first row to the last."""
        return float(self.time[-1])

    @cached_property
    def interval(self) -> float:
        """The usual time between rows. Rows that share a coarse time stamp share its step."""
        steps = np.diff(self.time)
        return float(np.median(steps[steps > 0]) * np.mean(steps > 0))

    @cached_property
    def input_changes(self) -> tuple[Floats, Floats]:
        """The times at which the input takes a new value, and those values."""
        rows = np.flatnonzero(np.diff(self.input.values, prepend=np.nan))
        return self.time[rows], self.input.values[rows]

    @property
    def input_varies(self) -> bool:
        """Whether the input changes early enough to act on a reading."""
        return self.lead_in < len(self.time)

    @cached_property
    def lead_in(self) -> int:
        """The number of rows whose readings were taken before the input's first change could act on them."""
        inputs = self.input.values[:-1]
        changed = np.abs(inputs - inputs[0]) > _INPUT_JITTER * np.ptp(inputs)
        return int(changed.argmax()) + 1 if changed.any() else len(self.time)

    @cached_property
    def noise(self) -> float:
        """An estimate of the sensor's standard deviation that needs no model, from the readings' second differences."""
        curvature = np.abs(np.diff(self.output.values[np.isfinite(self.output.values)], 2))
        # The largest are the plant's own. The factor makes the estimate right for Gaussian noise.
        return float(np.sort(curvature)[: int(0.9 * len(curvature))].mean() / 1.61)

    def rows_with_readings(self, max_rows: int) -> Integers:
        """The indices of the rows that have a reading, thinned evenly if there are many.

        Args:
            max_rows: The most indices to return.
        """
        rows = np.flatnonzero(np.isfinite(self.output.values))
        return np.take(rows, np.linspace(0, len(rows) - 1, min(max_rows, len(rows))).round().astype(np.intp))
