"""Assembling a report's page from its pictures and tables."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fuzzyctl.analysis import DesignStep, explain, listed, signal_table
from fuzzyctl.analysis.figures import rules_section, sets_section, surface_section
from fuzzyctl.display import number
from fuzzyctl.firmware import controller_hash, rounded_up
from fuzzyctl.formats import controller_text, read_text
from fuzzyctl.model import FuzzySystem, as_controller, sentence
from fuzzyctl.plotting import BLUE, GREY, MAX_PANELS, axis_label, line_style, shortened
from fuzzyctl.reporting.evidence import Margin, ModesUsage, draw_error_map, source_text
from fuzzyctl.reporting.page.rendering import PANEL_WIDTH, picture, pictures, render_page
from fuzzyctl.reporting.page.rule_tables import RuleGridView, rule_tables
from fuzzyctl.reporting.page.sliders import Sliders, set_outlines, sliders_for
from fuzzyctl.reporting.verdict import headline
from fuzzyctl.sim import (
    Comparison,
    Draw,
    Oscillation,
    Scenario,
    Simulation,
    metric_statistics,
    paired_difference,
    simulate,
)
from fuzzyctl.sim.figures import draw_costs, draw_signal, plotted_signals
from fuzzyctl.version import __version__

if TYPE_CHECKING:
    from fuzzyctl.reporting.review import Report

_MOST_SYSTEMS = 12
_MOST_LISTED_RULES = 60
_FEWEST_FOR_BAND = 5
_LONGEST_LISTING = 100_000


def report_html(report: "Report") -> str:
    """Make the whole page.

    Args:
        report: The evidence and the verdict.
    """
    ours, theirs, firmware = report.simulation, report.baseline, report.firmware
    scenario, controller = ours.scenario, ours.controller
    results = {"controller": ours} | ({"baseline": theirs} if theirs else {})
    worst = {
        label: simulate(scenario, result.controller, episodes=1, seed=ours.worst_seed)
        for label, result in results.items()
    }
    designs = list(firmware.export.realisations.items()) if firmware.export else []
    target = firmware.footprint["target"] if firmware.footprint else None
    is_spread = len(ours.seeds) - ours.failures > 1
    return render_page(
        "report.html.j2",
        report=report,
        scenario=scenario,
        controller=controller,
        headline=headline(report.points),
        results=list(results.values()),
        ways_to_fail=_ways_to_fail(scenario),
        traces=len(next(iter(ours.signals.values()))),
        cost_difference=paired_difference(ours.costs, theirs.costs) if theirs else None,
        medians=[float(np.median(result.costs)) for result in results.values()],
        drawn=_drawn_parameters(worst["controller"]),
        measures=_metric_rows(Comparison(results)),
        metrics_caption=Comparison(results).metrics_caption,
        oscillation_pictures=_oscillation_pictures(ours),
        timelines=[_timeline(block) for block in report.modes],
        source_text=source_text,
        responses=_responses(results, "over time, with its spread"),
        errors=_error_pictures(results),
        costs=[picture(partial(draw_costs, results=results), "The costs of the episodes")] if is_spread else [],
        worst=list(worst.values()),
        worst_responses=_responses(worst, "in the worst episode"),
        margin_pictures=_margin_pictures(report),
        systems=[_SystemPart.of(system) for system in controller.systems[:_MOST_SYSTEMS]],
        error_maps=[
            picture(partial(draw_error_map, design), f"The error of {name} in integers", 3.4)
            for name, design in designs[:MAX_PANELS]
        ],
        commands=report.options.commands(scenario, ours.worst_seed, target),
        listings=_listings(report),
        version=__version__,
        hash=controller_hash(report.firmware.export.controller if report.firmware.export else controller),
        rounded_up=rounded_up,
        sentence=sentence,
        signal_table=Markup(signal_table(controller)),
        set_outlines=set_outlines,
    )


def _ways_to_fail(scenario: Scenario) -> str:
    ways = ["the plant diverges"]
    ways += ["time runs out first"] if scenario.settings.finish else []
    ways += ["the environment ends it"] if scenario.settings.plant.terminated == "failure" else []
    for name, limit in scenario.limits.items():
        low, high = limit.range
        where = f"above {high:g}" if low == -math.inf else f"below {low:g}" if high == math.inf else ""
        where = f"{where or f'outside {low:g} to {high:g}'} {scenario.units[name]}".rstrip()
        when = " at the end" if limit.after == "end" else (f" after {limit.after:g} s" if limit.after else "")
        ways.append(f"{name} is {where}{when}")
    return listed(ways, 24, "or")


def _metric_rows(comparison: Comparison) -> list[dict[str, Any]]:
    """A row for each metric that has a value, over the same episodes for both controllers."""
    ours, theirs = comparison["controller"], comparison.results.get("baseline")
    weights = {f"{name}.{measure}": weight for (name, measure), weight in ours.scenario.cost.items()}
    return [
        {
            "name": name,
            "weight": weights.get(name),
            "statistics": [
                metric_statistics(comparison.comparable_metric(label, name)) if name in result.metrics else None
                for label, result in comparison.results.items()
            ],
            "difference": paired_difference(values, theirs.metrics[name])
            if theirs and name in theirs.metrics
            else None,
        }
        for name, values in ours.metrics.items()
        if not np.isnan(values).all()
    ]


def _timeline(block: ModesUsage) -> Markup:
    def draw(axes: Any) -> None:
        for row in range(len(block.modes)):
            visits = [(start, length) for mode, start, length in block.timeline if mode == row]
            axes.broken_barh(visits, (row - 0.35, 0.7), color=BLUE, linewidth=0.6)
        axes.set_yticks(range(len(block.modes)), [shortened(one.mode.name, 18) for one in block.modes])
        axes.set(xlabel=axis_label("time", "s"), ylim=(len(block.modes) - 0.5, -0.5))
        axes.margins(x=0.01)

    return picture(draw, f"The modes of {block.name} over time", min(0.7 + 0.2 * len(block.modes), 12))


def _oscillation_pictures(result: Simulation) -> list[Markup]:
    """The last cycles of each oscillating signal, in the episode in which it was found."""
    if not result.oscillations:
        return []
    episode = simulate(result.scenario, result.controller, episodes=1, seed=result.oscillations[0].seed, traces=1)

    def draw(found: Oscillation, axes: Any) -> None:
        time = episode.until_end("time")
        shown = (time >= found.time - 12 * found.period) & (time < found.time)
        axes.plot(time[shown], episode.until_end(found.signal)[shown], color=BLUE, linewidth=1.3)
        axes.set(xlabel=axis_label("time", "s"), ylabel=axis_label(found.signal, found.unit))

    return [picture(partial(draw, one), f"The oscillation of {one.signal}") for one in result.oscillations]


def _drawn_parameters(result: Simulation) -> list[str]:
    """The plant's random constants, as they came out in the first episode."""
    drawn = [name for name, one in result.scenario.parameters.items() if isinstance(one, Draw) and one.constant is None]
    return [f"{name} = {number(result[name][0])} {result.units[name]}".rstrip() for name in drawn]


def _responses(results: Mapping[str, Simulation], description: str) -> list[Markup]:
    def draw(name: str, axes: Any) -> None:
        draw_signal(axes, results, name)
        axes.set_xlabel(axis_label("time", "s"), fontsize=9)

    names = plotted_signals(results["controller"].scenario)
    return [picture(partial(draw, name), f"{name} {description}") for name in names]


def _error_pictures(results: Mapping[str, Simulation]) -> list[Markup]:
    """The spread of each goal's error. A signal's own spread says little if its set point differs between episodes."""
    ours = results["controller"]
    setpoints = {name: goal.setpoint for name, goal in ours.scenario.goals.items() if isinstance(goal.setpoint, str)}
    return [
        picture(partial(_draw_error, results, name, setpoint), f"The error of {name}, with its spread")
        for name, setpoint in setpoints.items()
        if len(ours.signals[name]) >= _FEWEST_FOR_BAND and name in plotted_signals(ours.scenario)
    ]


def _draw_error(results: Mapping[str, Simulation], name: str, setpoint: str, axes: Any) -> None:
    for index, result in enumerate(results.values()):
        errors, style = result.signals[name] - result.signals[setpoint], line_style(index)
        running = np.flatnonzero(np.isfinite(errors).any(axis=0))
        shown = running[:: len(running) // 1000 + 1]
        low, median, high = np.nanpercentile(errors[:, shown], [5, 50, 95], axis=0)
        axes.plot(result.time[shown], median, linewidth=1.3, **style)
        axes.fill_between(result.time[shown], low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set_ylabel(axis_label(f"{name} error", result.units[name]), fontsize=9)
    axes.set_xlabel(axis_label("time", "s"), fontsize=9)
    axes.margins(x=0.01)


def _margin_pictures(report: "Report") -> list[Markup]:
    if not report.margins:
        return []
    # The two directions of the gain share a picture.
    groups = {"gain": slice(0, 2), "added delay": slice(2, 3), "noise": slice(3, 4)}
    return [
        picture(
            partial(_draw_margins, name, [report.margins[part], report.baseline_margins[part]]),
            f"The cost as the {name} changes",
            width=3.6,
        )
        for name, part in groups.items()
    ]


def _draw_margins(name: str, controllers: list[list[Margin]], axes: Any) -> None:
    """Draw the cost against the level. A failure's cost would flatten the curve, so a cross at the top marks it."""
    stress = controllers[0][0].stress
    for index, margins in enumerate(controllers):
        style = line_style(index)
        for margin in margins:
            good = [trial for trial in margin.trials if not trial.failures]
            axes.plot([t.level for t in good], [t.cost for t in good], marker=".", markersize=4, **style)
            if margin.failed:
                cross = {"marker": "x", "markersize": 8, "markeredgewidth": 2, "color": style["color"]}
                axes.plot(margin.failed.level, 0.96 - 0.09 * index, transform=axes.get_xaxis_transform(), **cross)
    nominal, allowed = controllers[0][0].trials[0].cost, controllers[0][0].allowed_cost
    axes.axhline(allowed, color=GREY, linestyle=":", linewidth=1)
    bottom, top = axes.get_ylim()
    if room := allowed - nominal:
        bottom, top = min(nominal, axes.dataLim.y0) - 0.2 * room, allowed + 2 * room
    axes.set(ylim=(bottom, top), xlabel=axis_label(name, stress.unit.strip()), ylabel="mean cost")
    if stress.levels[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(base=2, numticks=7))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda level, _: f"{level:.3g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())


@dataclass(frozen=True)
class _SystemPart:
    """What the page shows of one fuzzy system."""

    system: FuzzySystem
    sliders: Sliders
    #: At the values where the sliders start.
    steps: tuple[DesignStep, ...]
    sets: list[Markup]
    rule_tables: list[RuleGridView]
    #: Pictures of the rules, if they are too many or too irregular for tables.
    rule_pictures: list[Markup]
    surfaces: list[Markup]

    @classmethod
    def of(cls, system: FuzzySystem) -> "_SystemPart":
        sliders = sliders_for(system)
        limits = np.array([variable.limits for variable in system.inputs])
        tables = rule_tables(system)
        surface = surface_section(as_controller(system), limits, f"The control surface of {system.name}", (), {})
        return cls(
            system,
            sliders,
            explain(system, sliders.start_values).steps[system.name],
            pictures(replace(sets_section(system, f"The sets of a variable of {system.name}"), height=2.1), 3.6),
            tables,
            []
            if tables or len(system.rules) <= _MOST_LISTED_RULES
            else pictures(rules_section(system, f"The rules of {system.name}"), 2 * PANEL_WIDTH),
            pictures(replace(surface, height=min(surface.height, 3.6))),
        )


def _listings(report: "Report") -> dict[str, str]:
    """What was tested, so that the page stands alone when the files have moved on."""
    document, export = report.simulation.scenario.document, report.firmware.export
    is_file = isinstance(report.options.scenario, str | os.PathLike)
    texts = {
        "The scenario": read_text(document.path) if is_file else json.dumps(document.data, indent=2, default=_named),
        "The controller": controller_text(report.simulation.controller),
    }
    if report.baseline:
        texts["The baseline"] = controller_text(report.baseline.controller)
    if export:
        texts[f"{export.name}.h"] = export.sources.header
    cut = "\n… (too long to show in full)"
    return {title: text[:_LONGEST_LISTING] + cut * (len(text) > _LONGEST_LISTING) for title, text in texts.items()}


def _named(value: object) -> str:
    return f"a {type(value).__name__} given in Python"
