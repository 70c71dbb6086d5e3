"""`check`: what is wrong with a controller's rules, with an input that shows each finding."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fuzzyctl import engine, formats
from fuzzyctl.analysis.checking.findings import SEVERITIES, Check, Finding, SystemFacts
from fuzzyctl.analysis.checking.rule_faults import RuleFaults
from fuzzyctl.analysis.checking.surface_faults import SurfaceFaults
from fuzzyctl.analysis.geometry.gaps import Coverage, Gap
from fuzzyctl.analysis.geometry.regions import universe
from fuzzyctl.analysis.search import sampling
from fuzzyctl.analysis.search.surface import input_ranges
from fuzzyctl.analysis.wording import interval_text, listed
from fuzzyctl.arrays import Floats
from fuzzyctl.display import plain_number
from fuzzyctl.model import Controller, FuzzySystem, Output, Range

_GAPS_PER_OUTPUT = 200
_OUT_OF_REACH = 0.02
"""A gap is out of reach if a search cannot bring the signals closer to it than this share of their ranges."""
_MISSED_BY_ROUNDING = (
    "In floating point, only rounding keeps the signals off this point. In fixed point they can hit it."
)


def check(controller: formats.ControllerLike) -> Check:
    """Find gaps, contradictions, duplicate and dead rules, unused sets, jumps and unreachable outputs.

    Each fuzzy system is checked over the values that the blocks before it can give it.

    Args:
        controller: A controller, a fuzzy system, a file's path or a built-in name.
    """
    controller = formats.open_controller(controller)
    bounds = {signal.name: signal.range or engine.ANY_VALUE for signal in controller.inputs}
    systems, findings = [], []
    for block in controller.blocks:
        if not isinstance(block, FuzzySystem):
            bounds |= engine.written_ranges(block, bounds, controller.sample_time)
            continue
        facts, found = _check_system(controller, block, bounds)
        systems.append(facts)
        findings += sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
        for output in block.outputs:
            values = list(facts.reach.get(output.name, ()))
            values += [] if facts.covered and values else [output.fallback_value]
            bounds[output.name] = min(values), max(values)
    return Check(controller.name, tuple(systems), tuple(findings))


def _check_system(
    controller: Controller, system: FuzzySystem, bounds: Mapping[str, Range]
) -> tuple[SystemFacts, list[Finding]]:
    coverage = Coverage(system, bounds)
    surface = SurfaceFaults(coverage)
    findings, all_listed = [], True
    for output in system.outputs:
        gaps = coverage.gaps(output.name, _GAPS_PER_OUTPUT + 1) or surface.missing(output.name)
        # A search that found single points, or that gave up, may have left gaps out.
        all_listed &= len(gaps) <= _GAPS_PER_OUTPUT and coverage.exhaustive and all(gap.intervals for gap in gaps)
        for gap in gaps[:_GAPS_PER_OUTPUT]:
            finding = _gap_finding(coverage, output, gap)
            if surface.has_result(gap):
                finding = replace(finding, message=f"{finding.message} {_MISSED_BY_ROUNDING}")
            findings.append(_as_reached(controller, system, gap, finding))
    covered = all(finding.severity != "error" for finding in findings)
    if not findings and coverage.ranges != universe(system):
        findings = list(_gaps_beyond(system))
    # If there is a gap that the signals seem not to reach, only a search has shown that.
    proven = not covered or (coverage.proven and not findings)
    facts = SystemFacts(system.name, len(system.rules), covered, proven, surface.reach, all_listed)
    return facts, [*findings, *RuleFaults(coverage).findings(), *surface.findings()]


def _gap_finding(coverage: Coverage, output: Output, gap: Gap) -> Finding:
    system, fallback = coverage.system, plain_number(output.fallback_value)
    result = "holds its last value" if output.fallback.hold else f"falls back to {fallback}"
    if not gap.no_rule_fires:
        message = f"the rules give {output.name} no finite result here, so it {result}."
    elif gap.intervals is None:
        message = f"no rule fires for {output.name} here, so it {result}."
    else:
        parts = zip(system.inputs, gap.intervals, coverage.ranges, strict=True)
        limits = [interval_text(variable, interval) for variable, interval, domain in parts if interval != domain]
        where = f"where {listed(limits)}" if limits else "anywhere"
        message = f"no rule fires for {output.name} {where}, so it {result}."
    return Finding("gap", "error", system.name, message, gap.witness, output.name)


def _gaps_beyond(system: FuzzySystem) -> Iterator[Finding]:
    """The gaps in those parts of the ranges that the earlier blocks do not reach."""
    coverage = Coverage(system)
    for output in system.outputs:
        for gap in coverage.gaps(output.name, 1):
            finding = _gap_finding(coverage, output, gap)
            yield replace(
                finding, severity="note", message=f"{finding.message} The controller's signals do not go there."
            )


def _as_reached(controller: Controller, system: FuzzySystem, gap: Gap, finding: Finding) -> Finding:
    """Look for inputs of the whole controller that lead into a gap of a system that other blocks feed.

    The system's inputs may move together, and so avoid a gap that lies within the range of each.
    """
    ends = input_ranges(controller)
    if ends is None or gap.intervals is None or set(system.reads) <= set(controller.input_names):
        return finding
    intervals, program = gap.intervals, engine.lower(controller, probes=True)

    def nearness(rows: Floats) -> Floats:
        signals, distance = engine.probe(program, rows).signals, np.zeros(len(rows))
        for variable, (low, high) in zip(system.inputs, intervals, strict=True):
            position = np.clip((signals[variable.name] - variable.offset) / variable.scale, *variable.range)
            distance += abs(position - np.clip(position, low, high)) / np.ptp(variable.range)
        return -distance

    random = np.random.default_rng(0)
    row, score = sampling.hill_climb(nearness, sampling.scattered_rows(list(ends), 2048, random), ends, random)
    if score == 0:
        return replace(finding, witness=dict(zip(controller.input_names, row.tolist(), strict=True)))
    if score < -_OUT_OF_REACH:
        message = f"{finding.message} No input of the controller was found that leads there."
        return replace(finding, severity="warning", message=message)
    return finding
