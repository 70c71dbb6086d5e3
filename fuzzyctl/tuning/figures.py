"""Pictures of a tuning run: how it converged, the trade-offs that it found, and the sets before and after."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fuzzyctl.analysis.figures import sets_section
from fuzzyctl.arrays import Floats
from fuzzyctl.plotting import BLUE, GREY, INK, RED, FigureSection, compose, even_columns, line_style
from fuzzyctl.tuning import Front, Tuning


def plot_tuning(tuning: Tuning) -> Figure:
    panels = [partial(_draw_convergence, tuning.history), partial(_draw_test, tuning)]
    sections = [FigureSection("Search", panels, 2, 3.0)]
    if tuning.front:
        sections.append(_front_section(tuning.front))
    before = {system.name: system for system in tuning.start.systems}
    for system in tuning.controller.systems:
        sections.append(sets_section(system, f"Sets of {system.name} (dashed: before)", before.get(system.name)))
    return compose(f"{tuning.settings.method} on {tuning.test['start'].scenario.name}", sections)


def plot_front(front: Front) -> Figure:
    return compose("Trade-offs", [_front_section(front)])


def _draw_convergence(history: Mapping[str, Floats], axes: Any) -> None:
    for index, (label, rows) in enumerate(history.items()):
        style = line_style(index)
        axes.step(rows[:, 0], np.minimum.accumulate(rows[:, 1]), where="post", label=label, **style)
        axes.plot(*rows.T, ".", color=style["color"], alpha=0.4)
    # Failures and broken constraints score far above the rest, and would flatten it.
    best = np.concatenate([np.minimum.accumulate(rows[:, 1]) for rows in history.values()])
    low = best.min()
    high = best[best <= low + 5 * abs(low)].max()
    if high > low:
        axes.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))
    axes.set(xlabel="evaluations", ylabel="best score on the validation episodes")
    axes.legend(frameon=False)


def _draw_test(tuning: Tuning, axes: Any) -> None:
    results = tuning.test.results
    survivors = [result.costs[~result.failed] for result in results.values()]
    labels = [f"{label}\n{r.failures:,} failed" if r.failures else label for label, r in results.items()]
    means = {"marker": "D", "markerfacecolor": BLUE, "markeredgecolor": BLUE, "markersize": 5}
    axes.boxplot(
        survivors,
        tick_labels=labels,
        whis=(5, 95),
        showfliers=False,
        showmeans=True,
        meanprops=means,
        medianprops={"color": INK},
    )
    axes.set(xlabel="mean, median, quartiles, and 5% to 95%", ylabel=f"cost of {tuning.sizes.test:,} unseen episodes")


def _front_section(front: Front) -> FigureSection:
    panels = [partial(_draw_front, front, x, y) for x, y in combinations(range(len(front.objectives)), 2)]
    return FigureSection("Front, on unseen episodes", panels, even_columns(len(panels)), 3.8)


def _draw_front(front: Front, x: int, y: int, axes: Any) -> None:
    failed = front.failures > 0
    axes.plot(*front.values[~failed][:, [x, y]].T, "o", color=BLUE, markersize=4, label="front")
    if failed.any():
        axes.plot(*front.values[failed][:, [x, y]].T, "x", color=RED, label="with failures")
    axes.plot(*front.start[[x, y]], "s", color=GREY, label="start")
    for k in front.samples:
        axes.annotate(k + 1, front.values[k, [x, y]], (4, 4), textcoords="offset points", fontsize=8)
    axes.set(xlabel=front.objectives[x], ylabel=front.objectives[y])
    axes.legend(frameon=False)
