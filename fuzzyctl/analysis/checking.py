"""`check`: what is wrong with a controller's rules, with an input that shows each finding."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from fuzzyctl import engine, formats
from fuzzyctl.analysis import sampling
from fuzzyctl.analysis.bounds import ANY_VALUE, written_bounds
from fuzzyctl.analysis.findings import SEVERITIES, Check, Finding, SystemFacts
from fuzzyctl.analysis.holes import Coverage, Hole
from fuzzyctl.analysis.regions import universe
from fuzzyctl.analysis.rule_faults import RuleFaults
from fuzzyctl.analysis.spans import Array
from fuzzyctl.analysis.surface import input_ends
from fuzzyctl.analysis.surface_faults import SurfaceFaults
from fuzzyctl.analysis.wording import listed, number, within
from fuzzyctl.model import Controller, FuzzySystem, Output, Range

_GAPS_PER_OUTPUT = 200
_OUT_OF_REACH = 0.02
"""A hole is out of reach if a search leaves the signals this share of their ranges away from it."""
_MISSED_BY_ROUNDING = "Only rounding keeps floating-point signals off this very place; fixed point can land on it."


def check(controller: formats.ControllerLike) -> Check:
    """Find gaps, contradictions, duplicate and dead rules, unused sets, jumps and unreachable outputs.

    Each fuzzy system is checked over the values that the blocks before it can give it.
    """
    controller = formats.open_controller(controller)
    bounds = {signal.name: signal.range or ANY_VALUE for signal in controller.inputs}
    systems, findings = [], []
    for block in controller.blocks:
        if not isinstance(block, FuzzySystem):
            bounds |= dict.fromkeys(block.writes, written_bounds(block, bounds))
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
    gaps, all_listed = [], True
    for output in system.outputs:
        holes = coverage.holes(output.name, _GAPS_PER_OUTPUT + 1) or surface.missing(output.name)
        # A search that found single points, or that gave up, may have left gaps out.
        all_listed &= len(holes) <= _GAPS_PER_OUTPUT and coverage.exhaustive and all(hole.spans for hole in holes)
        for hole in holes[:_GAPS_PER_OUTPUT]:
            gap = _gap(coverage, output, hole)
            if surface.has_result(hole):
                gap = replace(gap, message=f"{gap.message} {_MISSED_BY_ROUNDING}")
            gaps.append(_as_reached(controller, system, hole, gap))
    covered = all(gap.severity != "error" for gap in gaps)
    if not gaps and coverage.ranges != universe(system):
        gaps = list(_gaps_beyond(system))
    # That the signals stay clear of a hole is the outcome of a search.
    proven = not covered or (coverage.proven and not gaps)
    facts = SystemFacts(system.name, len(system.rules), covered, proven, surface.reach, all_listed)
    return facts, [*gaps, *RuleFaults(coverage).findings(), *surface.findings()]


def _gap(coverage: Coverage, output: Output, hole: Hole) -> Finding:
    system, fallback = coverage.system, number(output.fallback_value)
    result = "holds its last value" if output.fallback.hold else f"falls back to {fallback}"
    if not hole.silent:
        message = f"the rules give {output.name} no finite result here, so it {result}."
    elif hole.spans is None:
        message = f"no rule fires for {output.name} here, so it {result}."
    else:
        parts = zip(system.inputs, hole.spans, coverage.ranges, strict=True)
        limits = [within(variable, span) for variable, span, whole in parts if span != whole]
        where = f"where {listed(limits)}" if limits else "anywhere"
        message = f"no rule fires for {output.name} {where}, so it {result}."
    return Finding("gap", "error", system.name, message, hole.witness, output.name)


def _gaps_beyond(system: FuzzySystem) -> Iterator[Finding]:
    """Holes in the parts of the ranges that the signals do not reach today."""
    coverage = Coverage(system)
    for output in system.outputs:
        for hole in coverage.holes(output.name, 1):
            gap = _gap(coverage, output, hole)
            yield replace(gap, severity="note", message=f"{gap.message} The controller's signals do not go there.")


def _as_reached(controller: Controller, system: FuzzySystem, hole: Hole, gap: Finding) -> Finding:
    """For a system fed by other blocks, look for inputs of the whole controller that lead into the hole.

    Its inputs may move together, and so avoid a hole that lies within the range of each.
    """
    ends = input_ends(controller)
    if ends is None or hole.spans is None or set(system.reads) <= set(controller.input_names):
        return gap
    spans, program = hole.spans, engine.lower(controller, probes=True)

    def nearness(rows: Array) -> Array:
        signals, distance = engine.probe(program, rows).signals, np.zeros(len(rows))
        for variable, (low, high) in zip(system.inputs, spans, strict=True):
            place = np.clip((signals[variable.name] - variable.offset) / variable.scale, *variable.range)
            distance += abs(place - np.clip(place, low, high)) / np.ptp(variable.range)
        return -distance

    random = np.random.default_rng(0)
    row, score = sampling.climb(nearness, sampling.scatter(list(ends), 2048, random), ends, random)
    if score == 0:
        return replace(gap, witness=dict(zip(controller.input_names, row.tolist(), strict=True)))
    if score < -_OUT_OF_REACH:
        message = f"{gap.message} No input of the controller was found that leads there."
        return replace(gap, severity="warning", message=message)
    return gap
