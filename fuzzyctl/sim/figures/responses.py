"""Closed-loop responses over time, of one controller or of several on the same episodes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fuzzyctl.plotting import GREY, INK, PURPLE, RED, add_axes_grid, axis_label, line_style, new_figure
from fuzzyctl.sim import Scenario, Simulation
from fuzzyctl.sim.figures.inner import draw_against, draw_group, label_modes
from fuzzyctl.sim.scenarios.inner_signals import axes_of, is_inner
from fuzzyctl.sim.scenarios.panels import spelled_out

_MOST_PANELS = 8
_MOST_BAND_POINTS = 1000
_FEWEST_FOR_BAND = 5


def plotted_signals(scenario: Scenario) -> list[str]:
    """List the scenario's own signals to draw: those in its `plot`, or else those that it judges and the actions.

    Args:
        scenario: The scenario.
    """
    judged = [*scenario.goals, *scenario.limits, *(name for name, _ in scenario.cost)]
    if not scenario.goals:
        judged = [*scenario.plant.measurable, *judged]
    others = [name for name in dict.fromkeys(judged) if name != "time" and not scenario.is_held(name)]
    stated = [name for name in scenario.settings.plot if name in scenario.units]
    return stated or [*others[: _MOST_PANELS - 2], *scenario.actuators][:_MOST_PANELS]


def _panels(results: Sequence[Simulation], asked: Sequence[str]) -> list[str]:
    """By default, a panel is left out if no controller has its signals."""
    scenario = results[0].scenario
    if not asked:
        stated = scenario.settings.plot or plotted_signals(scenario)
        panels = [*(" vs ".join(axes_of(panel)) for panel in stated), *(p for one in results for p in one.panels)]
        shown = [panel for panel in panels if any(all(map(one.has, axes_of(panel))) for one in results)]
        return list(dict.fromkeys(shown)) or plotted_signals(scenario)
    panels = spelled_out(asked, scenario, [one.controller for one in results])
    for name in (name for panel in panels for name in axes_of(panel)):
        if not any(one.has(name) for one in results):
            raise results[0].not_recorded(name)
    return panels


def plot_responses(
    results: Mapping[str, Simulation], title: str = "", costs: bool = False, panels: Sequence[str] = ()
) -> Figure:
    """Draw the first episode as lines, over bands that hold 90% of the recorded episodes.

    Args:
        results: Simulations on the same episodes, by label.
        title: By default, the scenario's name and the episode's seed.
        costs: Whether to add the distribution of the costs.
        panels: Each is a recorded signal, or "y vs x". By default, the scenario's plot and what `record` named.
    """
    first = next(iter(results.values()))
    shown = _panels(list(results.values()), panels)
    names, planes = ([panel for panel in shown if len(axes_of(panel)) == count] for count in (1, 2))
    is_group = [name != "time" and not any(name in one.signals for one in results.values()) for name in names]
    rows = [2.6 if group else 1.6 for group in is_group]
    columns = min(len(planes), 2) or 1
    plane_rows = -(-len(planes) // columns)
    heights = [
        1.0 + sum(rows) if names else 0.0,
        plane_rows * (5.6 if columns == 1 else 4.2),
        2.0 if costs and len(first.seeds) > 1 else 0.0,
    ]
    figure = new_figure(8.5, sum(heights), title or f"{first.scenario.name}: the episode with seed {first.seeds[0]}")
    used = [height for height in heights if height]
    subfigures: Any = figure.subfigures(len(used), 1, height_ratios=used) if len(used) > 1 else [figure]
    parts = iter(subfigures)
    drawn = []
    if names:
        part = next(parts)
        drawn = list(add_axes_grid(part, len(names), 1, sharex=True, height_ratios=rows)[:, 0])
        for axes, name, group in zip(drawn, names, is_group, strict=True):
            (draw_group if group else draw_signal)(axes, results, name)
        drawn[-1].set_xlabel(axis_label("time", "s"))
        part.align_ylabels(drawn)
    if planes:
        grid = add_axes_grid(next(parts), plane_rows, columns).ravel()
        for axes, plane in zip(grid, planes, strict=False):
            draw_against(axes, results, *axes_of(plane))
        for axes in grid[len(planes) :]:
            axes.remove()
        drawn += list(grid[: len(planes)])
    if heights[2]:
        draw_costs(add_axes_grid(next(parts))[0, 0], results)
    legend = {label: handle for axes in drawn for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if legend := {label: legend[label] for label in (*results, *legend) if label in legend}:
        # A title, and a rule grid's names of sets, take the room right above the axes.
        anchor = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "borderaxespad": 4.0 if not names else 2.0 if is_group[0] else 0.5,
        }
        drawn[0].legend(legend.values(), legend, ncols=4, frameon=False, fontsize=9, **anchor)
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
    held = "steps-post" if scenario.is_held(name) or name in (*scenario.parameters, *scenario.setpoints) else "default"
    has_modes = label_modes(axes, results, name)
    for index, (label, result) in enumerate(results.items()):
        if not result.has(name):
            continue
        time, values, style = result.until_end("time"), result.until_end(name), line_style(index)
        axes.plot(time, values, label=label, drawstyle=held, linewidth=1.3, **style)
        if result.failed[0]:
            axes.plot(time[-1], values[-1], "x", color=style["color"], markersize=8, markeredgewidth=2, label="failure")
        if (name in scenario.plant.signals and name not in scenario.parameters) or (is_inner(name) and not has_modes):
            _draw_band(axes, result, name, style["color"], labelled=index == 0)
    if name in scenario.goals:
        goal = scenario.goals[name].setpoint
        look = {"color": INK, "linestyle": (0, (1, 1)), "linewidth": 1.0, "label": "set point"}
        if isinstance(goal, str):
            longest = max(results.values(), key=lambda result: result.ends[0])
            axes.plot(longest.until_end("time"), longest.until_end(goal), drawstyle="steps-post", **look)
        elif isinstance(goal, int | float):
            axes.axhline(goal, **look)
    _draw_events(axes, first, name)
    if name in scenario.limits and scenario.limits[name].after != "end":
        _draw_limits(axes, scenario.limits[name].range, scenario.limits[name].after)
    unit = next(one.units[name] for one in results.values() if one.has(name))
    axes.set_ylabel(axis_label(name.replace(".", ".\n", 1), unit), fontsize=9)
    axes.margins(x=0.01)


def _draw_band(axes: Any, result: Simulation, name: str, colour: str, labelled: bool) -> None:
    traces = result.signals[name]
    if len(traces) < _FEWEST_FOR_BAND:
        return
    samples = round(result.ends[: len(traces)].max() / result.scenario.sample_time) + 1
    shown = slice(0, samples, max(1, samples // _MOST_BAND_POINTS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # An inner signal has no value after an invalid reading.
        low, high = np.nanpercentile(traces[:, shown], [5, 95], axis=0)
    label = f"90% of {len(traces)} episodes" if labelled else None
    axes.fill_between(result.time[shown], low, high, color=colour, alpha=0.12, linewidth=0, label=label)


def _draw_events(axes: Any, result: Simulation, name: str) -> None:
    """Shade the events at fixed times that touch a signal, its sensor or its command."""
    sensors, words = result.scenario.sensors, {"drop": "sensor out", "stick": "sensor stuck", "manual": "manual"}
    for event in result.scenario.events:
        signal = event.target if event.kind == "manual" else sensors[event.target].signal or event.target
        start, end = event.start.constant, event.end.constant
        if name.partition(".")[0] in (signal, event.target) and start is not None and end is not None:
            end = min(end + (start if event.is_relative else 0.0), result.ends[0])
            colour = {"drop": RED, "stick": PURPLE, "manual": GREY}[event.kind]
            if start < end:
                axes.axvspan(start, end, color=colour, alpha=0.15, linewidth=0, label=words[event.kind])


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
