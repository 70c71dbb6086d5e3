"""Closed-loop responses over time, of one controller or of several on the same episodes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fuzzyctl.plotting import GREY, INK, add_axes_grid, axis_label, line_style, new_figure
from fuzzyctl.sim import Scenario, Simulation

_MOST_PANELS = 8
_MOST_BAND_POINTS = 1000
_FEWEST_FOR_BAND = 5


def plotted_signals(scenario: Scenario) -> list[str]:
    """List the signals to draw: those in the scenario's `plot`, or else those that it judges and the actions.

    Args:
        scenario: The scenario.
    """
    judged = [*scenario.goals, *scenario.limits, *(name for name, _ in scenario.cost)]
    if not scenario.goals:
        judged = [*scenario.plant.measurable, *judged]
    others = [name for name in dict.fromkeys(judged) if name not in (*scenario.actuators, "time")]
    return scenario.settings.plot or [*others[: _MOST_PANELS - 2], *scenario.actuators][:_MOST_PANELS]


def plot_responses(results: Mapping[str, Simulation], title: str = "", costs: bool = False) -> Figure:
    """Draw the first episode as lines, over bands that hold 90% of the recorded episodes.

    Args:
        results: Simulations on the same episodes, by label.
        title: By default, the scenario's name and the episode's seed.
        costs: Whether to add the distribution of the costs.
    """
    first = next(iter(results.values()))
    names, episodes = plotted_signals(first.scenario), len(first.seeds)
    costs = costs and episodes > 1
    height = 1.0 + 1.6 * len(names)
    title = title or f"{first.scenario.name}: the episode with seed {first.seeds[0]}"
    figure = new_figure(8.5, height + 2.0 * costs, title)
    parts: Any = figure.subfigures(2, 1, height_ratios=[height, 2.0]) if costs else [figure]
    upper, *lower = parts
    panels = add_axes_grid(upper, len(names), 1, sharex=True)[:, 0]
    for axes, name in zip(panels, names, strict=True):
        draw_signal(axes, results, name)
    panels[-1].set_xlabel(axis_label("time", "s"))
    upper.align_ylabels(panels)
    legend = {label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    legend = {label: legend[label] for label in (*results, *legend) if label in legend}
    panels[0].legend(
        legend.values(), legend, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9
    )
    if costs:
        draw_costs(add_axes_grid(lower[0])[0, 0], results)
    return figure


def draw_signal(axes: Any, results: Mapping[str, Simulation], name: str) -> None:
    """Draw one signal over time, with its set point and its limits.

    Args:
        axes: The Matplotlib axes to draw on.
        results: Simulations on the same episodes, by label.
        name: The signal.
    """
    first = next(iter(results.values()))
    scenario = first.scenario
    held = "steps-post" if name in (*scenario.actuators, *scenario.parameters, *scenario.setpoints) else "default"
    for index, (label, result) in enumerate(results.items()):
        time, values, style = result.until_end("time"), result.until_end(name), line_style(index)
        axes.plot(time, values, label=label, drawstyle=held, linewidth=1.3, **style)
        if result.failed[0]:
            axes.plot(time[-1], values[-1], "x", color=style["color"], markersize=8, markeredgewidth=2, label="failure")
        if name in scenario.plant.signals and name not in scenario.parameters:
            _draw_band(axes, result, name, style["color"], labelled=index == 0)
    if name in scenario.goals:
        goal = scenario.goals[name].setpoint
        look = {"color": INK, "linestyle": (0, (1, 1)), "linewidth": 1.0, "label": "set point"}
        if isinstance(goal, str):
            longest = max(results.values(), key=lambda result: result.ends[0])
            axes.plot(longest.until_end("time"), longest.until_end(goal), drawstyle="steps-post", **look)
        elif isinstance(goal, int | float):
            axes.axhline(goal, **look)
    if name in scenario.limits and scenario.limits[name].after != "end":
        _draw_limits(axes, scenario.limits[name].range, scenario.limits[name].after)
    axes.set_ylabel(axis_label(name, first.units[name]), fontsize=9)
    axes.margins(x=0.01)


def _draw_band(axes: Any, result: Simulation, name: str, colour: str, labelled: bool) -> None:
    traces = result.signals[name]
    if len(traces) < _FEWEST_FOR_BAND:
        return
    samples = round(result.ends[: len(traces)].max() / result.scenario.sample_time) + 1
    shown = slice(0, samples, max(1, samples // _MOST_BAND_POINTS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # No action follows the last sample.
        low, high = np.nanpercentile(traces[:, shown], [5, 95], axis=0)
    label = f"90% of {len(traces)} episodes" if labelled else None
    axes.fill_between(result.time[shown], low, high, color=colour, alpha=0.12, linewidth=0, label=label)


def _draw_limits(axes: Any, limits: list[float], after: float) -> None:
    """Draw only the limits near the signal, so that a distant one does not flatten it."""
    bottom, top = axes.get_ylim()
    margin, end = 0.2 * (top - bottom), axes.dataLim.x1
    for limit in limits:
        if bottom - margin <= limit <= top + margin and after < end:
            axes.hlines(limit, after, end, color=GREY, linestyle="--", linewidth=1.0, label="limit")


def draw_costs(axes: Any, results: Mapping[str, Simulation]) -> None:
    """Draw the cumulative distribution of the costs. A curve ends below 100% by its share of failures.

    Args:
        axes: The Matplotlib axes to draw on.
        results: Simulations on the same episodes, by label.
    """
    for index, result in enumerate(results.values()):
        costs = np.sort(result.costs[~result.failed])
        shares = 100 * np.arange(1, len(costs) + 1) / len(result.costs)
        axes.plot(costs, shares, drawstyle="steps-post", **line_style(index))
    axes.set_xlabel("cost")
    axes.set_ylabel("episodes below [%]", fontsize=9)
    axes.set_ylim(0, 102)
