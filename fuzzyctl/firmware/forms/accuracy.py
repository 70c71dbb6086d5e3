"""Measuring the error of a form, by running its twin against the floating-point surface."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.engine import probe
from fuzzyctl.firmware.fixed_point import Twin
from fuzzyctl.firmware.forms.surface import CodedSurface, Form
from fuzzyctl.firmware.search import SAMPLED_MARGIN, can_enumerate, climb, exhaustive_maximum

TIE_SHARE = 1e-3
"""Where the winner takes all, an engine may pick another conclusion whose level is within this share of it."""


@dataclass(frozen=True)
class Accuracy:
    """The worst error of a form or a program, and the input codes at which it was found."""

    #: Infinite if the two disagree on whether a rule fires.
    error: float
    #: The input codes at which the error was found.
    at: tuple[int, ...]
    #: "exhaustive" or "sampled".
    method: str


class FormTrial:
    """Measures one `form` of a `surface`. A `thorough` trial tries every input if it can, or else a large sample."""

    def __init__(self, surface: CodedSurface, form: Form, thorough: bool) -> None:
        self.surface, self.thorough = surface, thorough
        self._excused_ties = False
        self._twin = Twin.of_function(form.function)
        self.form = self._zeroed_at_origin(form)

    def against(self, budget: float) -> Accuracy:
        """The error to state, if it is within `budget`. A form that fails a coarse search is spared the full one."""
        return self._coarse_error if self._coarse_error.error > budget else self._final_error

    @cached_property
    def _coarse_error(self) -> Accuracy:
        return self._sampled(1 << 15)

    @cached_property
    def _final_error(self) -> Accuracy:
        effort = self.surface.effort + 20 * self.form.slow
        if self.thorough and can_enumerate(self.surface.codings, effort):
            error, at = exhaustive_maximum(self.errors, self.surface.codings)
            return Accuracy(error, at, "sampled" if self._excused_ties else "exhaustive")
        searches = [self._coarse_error, *([self._sampled(1 << (19 if effort < 50 else 17))] if self.thorough else [])]
        worst = max(searches, key=lambda search: search.error)
        return dataclasses.replace(worst, error=worst.error * SAMPLED_MARGIN)

    def _sampled(self, count: int) -> Accuracy:
        start = np.vstack([self.surface.sample(count), self.surface.extremes])
        return Accuracy(*climb(self.errors, self.surface.limits, start), "sampled")

    def errors(self, codes: Integers) -> Floats:
        """The absolute errors at rows of `codes`.

        They are infinite where the form is wrong about whether a rule fires.
        """
        surface, form = self.surface, self.form
        wanted, results = surface(codes), self._twin.first_steps(codes)[0][:, 0]
        misses: Floats = np.abs(form.offset + form.scale * results - wanted)
        silent = np.isnan(wanted)
        if form.no_result is not None or silent.any():
            misses[silent] = 0.0
            misses[silent != (results == form.no_result)] = np.inf
        if ignores_ties(surface, form):
            suspects = np.flatnonzero(np.isfinite(misses) & (misses > 1e-4 * surface.span))
            if len(suspects) and len(tied := suspects[is_tied(surface, surface.values(codes[suspects]))]):
                misses[tied], self._excused_ties = 0.0, True
        return misses

    def _zeroed_at_origin(self, form: Form) -> Form:
        """Shift the form to give exactly 0 at the origin if the surface does.

        One code off would make an integrator drift.
        """
        surface = self.surface
        origin = np.array([[coding.code(0.0) for coding in surface.codings]])
        inside = all(
            coding.min_code <= x <= coding.max_code for coding, x in zip(surface.codings, origin[0], strict=True)
        )
        if not inside or not np.allclose(origin, np.rint(origin)) or not abs(surface(origin)[0]) < 1e-7 * surface.span:
            return form
        result = int(self._twin.first_steps(np.rint(origin).astype(np.int64))[0][0, 0])
        return form if result == form.no_result else dataclasses.replace(form, offset=0.0 - result * form.scale)


def is_winner_takes_all(surface: CodedSurface) -> bool:
    return surface.output.defuzzifier.name == "winner-takes-all"


def ignores_ties(surface: CodedSurface, form: Form) -> bool:
    """Whether this `form` of the `surface` may pick another class than the model at a near tie."""
    return form.kind == "engine" and is_winner_takes_all(surface)


def is_tied(surface: CodedSurface, values: Floats) -> np.ndarray:
    """Which rows of input `values` have the two strongest conclusions of `surface` within `TIE_SHARE` of each other."""
    system, output = surface.system, surface.output
    levels = np.zeros((len(output.terms) + 1, len(values)))
    merge = np.maximum if output.aggregation.name == "max" else np.add
    strengths = probe(system, values).strengths[system.name].T
    for rule, strength in zip(system.rules, strengths, strict=True):
        for conclusion in rule.conclusions:
            level = levels[output.index[conclusion.term]]
            merge(level, strength, out=level)
    second, best = np.sort(levels, axis=0)[-2:]
    tied: np.ndarray = second >= best * (1 - TIE_SHARE)
    return tied
