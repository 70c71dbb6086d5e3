"""The figure of a fit: for each target the learning curve, the outputs against the targets, and the sets."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fuzzyctl.analysis.figures import draw_sets
from fuzzyctl.learning.reinforcement.rule_repair import Repair
from fuzzyctl.learning.results import Fit, TargetFit
from fuzzyctl.model import Block, FuzzySystem
from fuzzyctl.plotting import BLUE, GREEN, GREY, INK, RED, add_axes_grid, axis_label, new_figure

_COLOURS = {"training": BLUE, "validation": RED, "test": GREEN}
_LEGEND = {"frameon": False, "loc": "lower center", "bbox_to_anchor": (0.5, 1.0), "ncols": 3, "fontsize": 9}
_MOST_VARIABLES = 12


def plot_fit(result: Fit) -> Figure:
    """Draw the learning curve, the errors and the sets of each target of a `result`."""
    shown = [_shown_variables(target.system) for target in result.targets]
    lines = [-(-len(names) // 3) for names in shown]
    heights = [height for count in lines for height in (3.6, 2.1 * count)]
    figure = new_figure(11, sum(heights) + 0.4, f"{result.controller.name}: {result.rules:,} rules by {result.method}")
    parts: Any = figure.subfigures(len(heights), 1, height_ratios=heights)
    for target, names, count, top, bottom in zip(result.targets, shown, lines, parts[::2], parts[1::2], strict=True):
        *curve, fit = add_axes_grid(top, 1, 2 if target.history else 1)[0]
        if curve:
            _draw_curve(curve[0], target)
        (_draw_classes if "classes" in target.details else _draw_outputs)(fit, target)
        before = result.start.writers[target.name] if result.start else None
        _draw_variables(bottom, [(target.system, name, before) for name in names], count)
    return figure


def plot_repair(result: Repair) -> Figure:
    """Draw the cost of a `result` over its epochs, and its sets before and after."""
    pairs = zip(result.controller.systems, result.start.systems, strict=True)
    variables = [(system, name, before) for system, before in pairs for name in system.variables][:_MOST_VARIABLES]
    lines = -(-len(variables) // 3)
    figure = new_figure(11, 3.4 + 2.1 * lines, f"{result.controller.name}: repaired by fun")
    parts: Any = figure.subfigures(2, 1, height_ratios=[3, 2.1 * lines])
    axes, (searched, validated) = add_axes_grid(parts[0])[0, 0], np.transpose(result.history)
    axes.plot(searched, color=BLUE, marker="o", label="training episodes")
    axes.plot(validated, color=RED, marker="^", linestyle="--", label="validation episodes")
    _finish_curve(axes, searched, "epoch", "mean cost")
    _draw_variables(parts[1], variables, lines)
    return figure


def _draw_variables(part: Any, variables: Sequence[tuple[FuzzySystem, str, Block | None]], lines: int) -> None:
    """Draw sets. Each variable is given as a system, a name in it, and the block that the system replaced."""
    panels = add_axes_grid(part, lines, -(-len(variables) // lines)).ravel()
    for (system, name, before), axes in zip(variables, panels, strict=False):
        earlier = before.variables.get(name) if isinstance(before, FuzzySystem) else None
        draw_sets(system, system.variables[name], axes, before=earlier)
    for axes in panels[len(variables) :]:
        axes.remove()


def _finish_curve(axes: Any, values: Any, across: str, up: str) -> None:
    if 0 < 10 * min(values) < max(values):
        axes.set_yscale("log")
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    axes.legend(**_LEGEND)


def _shown_variables(system: FuzzySystem) -> list[str]:
    """The names of the variables that have sets to draw. Sugeno consequents and classes have none."""
    outputs = [o.name for o in system.outputs if all(term.shape not in ("constant", "linear") for term in o.terms)]
    return [*system.reads, *outputs][:_MOST_VARIABLES]


def _draw_curve(axes: Any, target: TargetFit) -> None:
    history, online = target.history, target.epochs == 0
    positions = np.arange(1.0, len(history) + 1) * (target.scores["training"].rows / len(history) if online else 1)
    axes.plot(
        positions, [epoch.training for epoch in history], color=BLUE, label=history[0].phase if online else "training"
    )
    if history[0].validation is not None:
        axes.plot(positions, [epoch.validation for epoch in history], color=RED, linestyle="--", label="validation")
    phases = [(phase, len(list(epochs))) for phase, epochs in groupby(epoch.phase for epoch in history)]
    first = 0.5
    for k, (phase, count) in enumerate(phases if len(phases) > 1 else []):
        axes.axvline(first, color=GREY, linewidth=0.8)
        axes.annotate(f" {phase}", (first, 0.99 - 0.07 * k), xycoords=("data", "axes fraction"), va="top", fontsize=9)
        first += count
    error = axis_label(f"RMSE of {target.name}", target.system.outputs[0].unit)
    label = "loss" if "classes" in target.details else error
    _finish_curve(axes, [epoch.training for epoch in history], "rows" if online else "epoch", label)


def _draw_outputs(axes: Any, target: TargetFit) -> None:
    """Draw the errors against the targets. The outputs themselves would show only a diagonal if the fit is good."""
    unit = target.system.outputs[0].unit
    for (rows, score), marker in zip(target.scores.items(), "o^s", strict=False):
        targets, outputs = score.pairs
        style = {"color": _COLOURS[rows], "marker": marker, "s": 9, "alpha": 0.55, "linewidths": 0}
        axes.scatter(targets, outputs - targets, label=f"{rows}, RMSE {score.rmse:.3g}", **style)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(xlabel=axis_label(target.name, unit), ylabel=axis_label("output − target", unit))
    axes.legend(markerscale=1.6, **_LEGEND)


def _draw_classes(axes: Any, target: TargetFit) -> None:
    """Draw the confusion matrix of the test rows, or else of the validation or training rows."""
    (rows, score), classes = list(target.scores.items())[-1], target.details["classes"]
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, tuple(np.searchsorted(list(classes.values()), score.pairs).clip(max=len(classes) - 1)), 1)
    axes.imshow(counts, cmap="Blues", aspect="auto")
    for (true, given), count in np.ndenumerate(counts) if len(classes) <= 12 else ():
        axes.text(
            given, true, f"{count:,}", ha="center", va="center", color="white" if count > counts.max() / 2 else INK
        )
    axes.set_xticks(range(len(classes)), list(classes), rotation=0 if len(classes) < 6 else 90)
    axes.set_yticks(range(len(classes)), list(classes))
    axes.set(xlabel="given by the rules", ylabel=f"true, in the {rows} rows")
    axes.grid(visible=False)
