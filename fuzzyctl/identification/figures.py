"""The figure of an identification: the log with the model's response, the error, and the input."""

from matplotlib.figure import Figure

from fuzzyctl.identification import Identification
from fuzzyctl.plotting import BLUE, GREEN, GREY, RED, axis_label, subplots

_MOST_POINTS = 20_000


def plot_identification(result: Identification) -> Figure:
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
    response.legend(loc="best")

    error.axhline(0, color=GREY, linewidth=0.8)
    error.plot(time, result.errors[shown], color=BLUE, linewidth=0.8)
    error.set_ylabel(axis_label("error", log.output.unit))

    drive.step([0, *time], [result.model.input_before, *log.input.values[shown]], where="post", color=GREEN)
    drive.set_ylabel(axis_label(log.input.name, log.input.unit))
    drive.set_xlabel(axis_label("time", "s"))
    return figure
