"""The figure of an identification: the log with the model's response, the error, and the input."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzyctl.identification.logs import LeftOut
from fuzzyctl.identification.result import Identification
from fuzzyctl.plotting import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, axis_label, subplots

_MOST_POINTS = 20_000


def plot_identification(result: Identification) -> Figure:
    """Draw the figure.

    Args:
        result: The model and its log.
    """
    log = result.log
    title = (
        f"gain {result.gain:.4g}, time constant {result.time_constant:.4g} s,"
        f" dead time {result.dead_time:.3g} s: fit {result.fit_percent:.1f}%"
    )
    figure, axes = subplots(3, 1, size=(9, 6.5), title=title, sharex=True, height_ratios=[3, 1, 1.3])
    response, error, drive = axes[:, 0]
    shown = slice(None, None, 1 + len(log.time) // _MOST_POINTS)
    time = log.time[shown]

    response.plot(time, log.output.values[shown], ".", color=BLUE, markersize=3, label="measured")
    response.plot(time, result.predicted[shown], color=RED, label="model")
    response.set_ylabel(axis_label(log.output.name, log.output.unit))
    for part, colour, marker in zip(log.left_out, cycle((INK, ORANGE, PURPLE, SKY)), cycle("x+*^d")):
        _mark_left_out(response, part, colour, marker)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)

    error.axhline(0, color=GREY, linewidth=0.8)
    error.plot(time, result.errors[shown], color=BLUE, linewidth=0.8)
    error.set_ylabel(axis_label("error", log.output.unit))

    drive.step([0, *time], [result.model.input_before, *log.input.values[shown]], where="post", color=GREEN)
    drive.set_ylabel(axis_label(log.input.name, log.input.unit))
    drive.set_xlabel(axis_label("time", "s"))
    return figure


def _mark_left_out(axes: Axes, part: LeftOut, colour: str, marker: str) -> None:
    """A reading off the scale is drawn on its edge, and a line without a reading on the lower edge."""
    low, high = axes.get_ylim()
    readings = np.full(len(part.times), low) if part.readings is None else np.nan_to_num(part.readings, nan=low)
    shown = slice(None, None, 1 + len(part.times) // _MOST_POINTS)
    label = f"left out: {part.what} ({len(part.times):,})"
    points = part.times[shown], np.clip(readings[shown], low, high)
    axes.plot(*points, marker, color=colour, markersize=7, label=label, clip_on=False, zorder=3)
    axes.set_ylim(low, high)
