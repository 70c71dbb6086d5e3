"""The block that computes a formula of other signals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import Range, finite, ordered, settle
from fuzzyctl.model.formula import SignalFormula, made_finite
from fuzzyctl.model.operation import Operation, Sample


@dataclass(frozen=True)
class Calculation(Operation):
    """A formula of signals and of named `constants`, which tuning may change. Its result is held to the `limits`.

    Division by zero gives the limit on the side of the dividend's sign, and 0/0 gives 0. The result is never NaN.

    Args:
        name: The name of the block and of its signal.
        text: The formula, such as "gain * dP / dV".
        limits: The range of the result. A formula that can be infinite needs one.
        constants: Pairs of a name in the formula and its value.
    """

    text: str
    limits: Range | None = None
    constants: tuple[tuple[str, float], ...] = ()

    key = "formula"

    def __post_init__(self) -> None:
        if self.limits is not None:
            settle(self, limits=ordered(self.limits, f"the range of '{self.name}'", "limits"))
        named = dict(self.constants).items()
        settle(self, constants=tuple((k, finite(value, f"the constant '{k}'", "constants")) for k, value in named))
        try:
            used = self.formula.variables
        except FuzzyctlError as error:
            error.address = ("formula",)
            raise
        for name, _ in self.constants:
            if name not in used:
                cause = f"the formula of '{self.name}' does not use the constant '{name}'"
                raise FuzzyctlError(cause, "Use it, or remove it.", address=("constants",))

    @cached_property
    def formula(self) -> SignalFormula:
        """The parsed text."""
        return SignalFormula(self.text)

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for name in self.formula.variables if name not in dict(self.constants))

    @property
    def description(self) -> str:
        constants = " and ".join(f"{name} = {value:g}" for name, value in self.constants)
        held = f", held from {self.limits[0]:g} to {self.limits[1]:g}" if self.limits else ""
        return " ".join(self.text.split()) + (f" with {constants}" if constants else "") + held

    def step(self, sample: Sample) -> Any:
        value = self.unlimited(sample.signals)
        return sample.saturated(value, *self.limits) if self.limits else value

    def unlimited(self, signals: Mapping[str, Any]) -> Any:
        """The formula's value for these `signals`, before the limits."""
        return made_finite(self.formula)({**signals, **dict(self.constants)})

    def gain_on(self, signal: str) -> float:
        # A tuned constant is traced, and then nothing tracks.
        numbers = {name: value if isinstance(value, float) else math.nan for name, value in self.constants}
        leaves = {name: (math.nan, float(name == signal)) for name in self.reads}
        leaves |= {name: (value, 0.0) for name, value in numbers.items()}
        with np.errstate(all="ignore"):
            _, slope = self.formula.read(
                lambda leaf: leaves[leaf] if isinstance(leaf, str) else (leaf, 0.0),
                lambda name: partial(_with_slope, name, self.formula.meaning(name)),
            )
        return float(slope) if math.isfinite(slope) else 0.0

    def follow(self, sample: Sample, target: Any, behind: str) -> tuple[dict[str, Any], Any]:
        return {}, (target - self.unlimited(sample.signals | {behind: 0.0})) / self.gain_on(behind)


def _with_slope(name: str, meaning: Callable[..., Any], *operands: tuple[float, float]) -> tuple[float, float]:
    """One operation on pairs of a value and its slope by one signal. Each is NaN unless it is a constant."""
    values, slopes = zip(*operands, strict=True)
    value = math.nan if any(map(math.isnan, values)) else float(meaning(*map(np.float64, values)))
    if not any(slopes):
        return value, 0.0
    if name in ("+", "-", "prefix -", "prefix +", "prefix ~"):
        return value, meaning(*slopes)
    if name in ("*", "/") and not slopes[1] and values[1]:
        return value, meaning(slopes[0], values[1])
    return value, values[0] * slopes[1] if name == "*" and not slopes[0] else math.nan
