"""A learner in closed loop: its learning curve, and its sets before and after."""

from functools import partial
from itertools import groupby
from typing import Any

from matplotlib.figure import Figure

from fuzzyctl.analysis.figures import sets_section
from fuzzyctl.learning import Learning
from fuzzyctl.plotting import GREY, INK, FigureSection, compose, line_style

_LOGARITHMIC_FROM = 10
"""The axis is logarithmic if the highest cost is more than this many times the lowest."""


def plot_learning(result: Learning) -> Figure:
    """Draw the cost and the failures of a `result`'s snapshots, and the sets that changed."""
    curves = [partial(_draw_curve, result, "cost", "mean cost"), partial(_draw_curve, result, "failures", "failures")]
    sections = [FigureSection(f"On {result.validation_episodes} validation episodes", curves, 2, 2.8)]
    earlier = {system.writes: system for system in result.start.systems} if result.start else {}
    changed = [system for system in result.controller.systems if system != earlier.get(system.writes)]
    for system in changed:
        before = earlier.get(system.writes)
        sections.append(sets_section(system, "Sets; dashed: before learning" if before else "Sets", before))
    return compose(f"{result.method} on {result.simulation.scenario.name}", sections)


def _draw_curve(result: Learning, measure: str, label: str, axes: Any) -> None:
    first, *later = result.history
    axes.axhline(getattr(first, measure), color=GREY, linestyle=":", label=first.phase)
    for index, (phase, snapshots) in enumerate(groupby(later, lambda snapshot: snapshot.phase)):
        points = [(snapshot.samples, getattr(snapshot, measure)) for snapshot in snapshots]
        axes.plot(*zip(*points, strict=True), marker=".", label=phase, **line_style(index))
    best = result.best.samples, getattr(result.best, measure)
    axes.plot(*best, "o", markersize=10, markerfacecolor="none", color=INK, label="kept")
    values = [getattr(snapshot, measure) for snapshot in result.history]
    if measure == "failures":
        axes.set_ylim(-0.05 * result.validation_episodes, 1.05 * result.validation_episodes)
        axes.legend(frameon=False, fontsize=9)
    elif max(values) > _LOGARITHMIC_FROM * min(values) > 0:
        axes.set_yscale("log")
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="samples learned from", ylabel=label)
