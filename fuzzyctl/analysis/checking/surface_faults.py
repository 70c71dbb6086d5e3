"""Findings that only running a system shows: jumps, values out of reach, and results that are no number."""

from collections.abc import Iterator

import numpy as np

from fuzzyctl.analysis.checking.findings import Finding, Severity
from fuzzyctl.analysis.checking.rule_faults import unused
from fuzzyctl.analysis.geometry.gaps import Coverage, Gap
from fuzzyctl.analysis.geometry.intervals import sample_positions
from fuzzyctl.analysis.search import sampling
from fuzzyctl.analysis.search.crossings import crossing_rows
from fuzzyctl.analysis.search.surface import Jump, Surface, extreme, jumps, rounded_rows
from fuzzyctl.analysis.wording import listed, range_text, without_rounding_error
from fuzzyctl.arrays import Floats
from fuzzyctl.display import plain_number
from fuzzyctl.model import Output, Range

LEAST_JUMP = 0.01
"""As a share of the output's swing."""
LEAST_SHORTFALL = 0.02
"""As a share of the output's range."""

_BALANCING = ("centroid", "centre-of-sums", "bisector")
_STEPPING = ("mean-of-maximum", "smallest-of-maximum", "largest-of-maximum", "winner-takes-all")


class SurfaceFaults:
    def __init__(self, coverage: Coverage) -> None:
        self.system = system = coverage.system
        self.surface = Surface(system)
        self.axes = [sampling.key_signals(v, domain) for v, domain in zip(system.inputs, coverage.ranges, strict=True)]
        self.ends = sampling.signal_ranges(system, coverage.ranges)
        count = sampling.row_budget(system, 16384, 2048)
        crossings = np.unique(np.clip(crossing_rows(system, count // 8), *self.ends.T), axis=0)
        self.rows = np.vstack([sampling.sample_rows(coverage.certainly, count, np.random.default_rng(0)), crossings])
        self.values = self.surface(self.rows)
        #: The row and the value of the lowest and of the highest result of each output that has any.
        self.extremes = {
            name: [self._extreme(column, sign) for sign in (-1.0, 1.0)]
            for column, name in enumerate(system.writes)
            if np.isfinite(self.values[:, column]).any()
        }

    def _extreme(self, column: int, sign: float) -> tuple[Floats, float]:
        starts = self.rows[np.argsort(-sign * self.values[:, column], kind="stable")[:8]]
        return extreme(self.surface, column, sign, starts, self.ends, sampling.row_budget(self.system, 256, 32))

    @property
    def reach(self) -> dict[str, Range]:
        return {name: (lowest[1], highest[1]) for name, (lowest, highest) in self.extremes.items()}

    def missing(self, output: str) -> list[Gap]:
        """A sampled row at which the output has no result, whatever the cause."""
        rows = self.rows[np.isnan(self.values[:, self.system.writes.index(output)])]
        return [Gap(output, self._named(row), no_rule_fires=False) for row in rows[:1]]

    def has_result(self, gap: Gap) -> bool:
        """Whether the engine gives a result at a gap's witness after all, as when no float scales onto a point."""
        values = self.surface(np.array([list(gap.witness.values())]))
        return bool(np.isfinite(values[0, self.system.writes.index(gap.output)]))

    def findings(self) -> Iterator[Finding]:
        swings = [
            max(np.ptp(self.reach.get(output.name, output.limits)), 1e-3 * np.ptp(output.limits))
            for output in self.system.outputs
        ]
        budget = sampling.row_budget(self.system, 65536, 4096)
        found = jumps(self.surface, self.axes, self.rows, LEAST_JUMP * np.array(swings), budget)
        for column, output in enumerate(self.system.outputs):
            yield from self._unused_sets(column, output)
            if found[column]:
                yield self._jump(output, found[column], swings[column])
                yield from self._skipped_values(column, output, found[column])
            if output.name in self.extremes:
                yield from self._ends(output)

    def _named(self, row: Floats) -> dict[str, float]:
        return dict(zip(self.system.reads, row.tolist(), strict=True))

    def _finding(self, kind: str, severity: Severity, message: str, row: Floats, output: Output) -> Finding:
        return Finding(kind, severity, self.system.name, message, self._named(row), output.name)

    def _unused_sets(self, column: int, output: Output) -> Iterator[Finding]:
        """The witness is the input whose result comes nearest the set."""
        used = {c.term for rule in self.system.rules for c in rule.conclusions if c.variable == output.name}
        for term in output.terms:
            if term.name not in used:
                position = output.offset + output.scale * np.mean(term.extent or output.range)
                row = self.rows[np.nan_to_num(abs(self.values[:, column] - position), nan=np.inf).argmin()]
                yield self._finding(
                    "unused-set", "warning", unused(output, term), rounded_rows(row[None], self.ends)[0], output
                )

    def _jump(self, output: Output, found: list[Jump], swing: float) -> Finding:
        jump, names = max(found, key=lambda jump: jump.size), self.system.reads
        where = without_rounding_error(jump.rows[:, jump.axis].mean(), 1000 * np.ptp(self.ends[jump.axis]))
        message = (
            f"{output.name} jumps from {plain_number(jump.values[0])} to {plain_number(jump.values[1])}"
            f" ({jump.size / swing:.0%} of its swing) as {names[jump.axis]} passes"
            f" {plain_number(where)}."
        )
        if others := [names[other.axis] for other in found if other is not jump]:
            message += f" It also jumps along {listed(others)}."
        by_design = output.defuzzifier.name in _STEPPING
        if by_design:
            message += f" That is how {output.defuzzifier.name} works."
        before, after = map(self._named, jump.rows)
        severity: Severity = "note" if by_design else "warning"
        return Finding("jump", severity, self.system.name, message, before, output.name, across=after)

    def _skipped_values(self, column: int, output: Output, found: list[Jump]) -> Iterator[Finding]:
        """The widest band of values that a jump passes over and that no sampled input gives."""
        rows = np.vstack([self.rows, *(jump.rows for jump in found)])
        values = np.concatenate([self.values[:, column], *(jump.values for jump in found)])
        order = np.argsort(values)[: np.isfinite(values).sum()]
        lows, highs = values[order[:-1]], values[order[1:]]
        jumped = np.any([(lows >= j.values.min()) & (highs <= j.values.max()) for j in found], axis=0)
        widths = np.where(jumped, highs - lows, 0.0)
        band = widths.argmax()
        if widths[band] >= 0.1 * np.ptp(output.limits):
            low, high = plain_number(lows[band]), plain_number(highs[band])
            message = f"no input was found that puts {output.name} between {low} and {high}."
            yield self._finding("unreachable-output", "note", message, rows[order[band]], output)

    def _ends(self, output: Output) -> Iterator[Finding]:
        (low, high), ((low_row, lowest), (high_row, highest)) = output.limits, self.extremes[output.name]
        range_words, reach = f"its range is {range_text(output.limits)}", range_text((lowest, highest))
        shortfalls = np.array([lowest - low, high - highest]) / (high - low)
        if shortfalls.min() < -LEAST_SHORTFALL:
            message = f"{output.name} runs from {reach}, but {range_words}. Widen the range, or clamp the output."
            yield self._finding("beyond-range", "note", message, (low_row, high_row)[shortfalls.argmin()], output)
            return
        aims = _aims(output)
        shortfalls = np.array([lowest - aims[0], aims[1] - highest]) / (high - low)
        if shortfalls.max() > LEAST_SHORTFALL:
            message = f"a search found {output.name} only from {reach}, though {range_words}."
            if output.defuzzifier.name in _BALANCING and aims[shortfalls.argmax()] in output.limits:
                message += " A set that peaks at the end of the range has all its area further in."
            yield self._finding("unreachable-output", "note", message, (low_row, high_row)[shortfalls.argmax()], output)


def _aims(output: Output) -> Range:
    """The values that the designer means to reach: the outermost peaks of a Mamdani output, else its range's ends.

    A range is often wider than the peaks on purpose, so that the outermost sets fit in whole.
    """
    peaks = []
    for term in output.terms if output.reads == "area" else ():
        positions = sample_positions(term, output.range)
        degrees = term.degree(positions) if term.extent else np.ones(len(positions))
        peaks += positions[degrees == degrees.max()][[0, -1]].tolist()
    low, high = (min(peaks), max(peaks)) if peaks else output.range
    return output.offset + output.scale * low, output.offset + output.scale * high
