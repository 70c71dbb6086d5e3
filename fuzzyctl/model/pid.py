"""A PID controller as one block."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyctl.model.blocks import integrated, lagged
from fuzzyctl.model.checks import Range, finite, ordered, positive, settle
from fuzzyctl.model.operation import Operation, Sample, TunableField


@dataclass(frozen=True)
class Pid(Operation):
    """kp·(setpoint_weight·setpoint − y) + ∫ ki·(setpoint − y) dt − kd·dy/dt + plus, where y is the measurement.

    The set point, the gains and `plus` are numbers or the names of signals. Since `ki` stands inside the integral, a
    change of it causes no bump. The result is held to the limits without wind-up, as an `Integrator`'s is.

    Args:
        name: The name of the block and of its signal.
        measurement: The name of the signal y.
        limits: The range of the result.
        setpoint: What the measurement should be.
        kp: The proportional gain.
        ki: The integral gain, per second.
        kd: The derivative gain, in seconds.
        time_constant: The lag on the derivative, in seconds.
        setpoint_weight: The share of the set point that the proportional term sees.
        initial: Where the integral starts.
        plus: A further term, such as feedforward.
    """

    measurement: str
    limits: Range
    setpoint: float | str = 0.0
    kp: float | str = 0.0
    ki: float | str = 0.0
    kd: float | str = 0.0
    time_constant: float = 0.0
    setpoint_weight: float = 1.0
    initial: float = 0.0
    plus: float | str = 0.0

    key = "pid"
    has_memory = True

    def __post_init__(self) -> None:
        settle(self, limits=ordered(self.limits, f"the range of '{self.name}'", "limits"))
        for key in ("setpoint_weight", "initial", *(k for k in _SOURCES if not isinstance(getattr(self, k), str))):
            settle(self, **{key: finite(getattr(self, key), f"the {key} of '{self.name}'", key)})
        what = f"the time constant of '{self.name}'"
        settle(self, time_constant=positive(self.time_constant, what, "time_constant", or_zero=True))

    @property
    def reads(self) -> tuple[str, ...]:
        sources = (self.measurement, *(getattr(self, key) for key in _SOURCES))
        return tuple(dict.fromkeys(source for source in sources if isinstance(source, str)))

    @property
    def description(self) -> str:
        setpoint, kp, ki, kd, plus = (_in_words(getattr(self, key)) for key in _SOURCES)
        text = f"a PID that brings {self.measurement} to {setpoint} with the gains {kp}, {ki} and {kd}"
        text += f", a lag of {self.time_constant:g} s on the derivative" if self.time_constant else ""
        text += f", the set point weighted by {self.setpoint_weight:g}" if self.setpoint_weight != 1 else ""
        text += f", plus {plus}" if self.plus else ""
        return f"{text}, held from {self.limits[0]:g} to {self.limits[1]:g} without wind-up"

    @property
    def tunable(self) -> tuple[TunableField, ...]:
        return (
            *(TunableField(key, "gains", gain != 0) for key, gain in self.fixed_gains.items()),
            TunableField("time_constant", "filters", self.time_constant > 0 and self.kd != 0, (0.0, math.inf)),
            TunableField("setpoint_weight", "gains", self.setpoint_weight not in (0, 1), (0.0, 1.0)),
        )

    @property
    def fixed_gains(self) -> dict[str, float]:
        """Those of `kp`, `ki` and `kd` that are numbers."""
        return {key: gain for key in ("kp", "ki", "kd") if not isinstance(gain := getattr(self, key), str)}

    def step(self, sample: Sample) -> Any:
        error = _value(sample, self.setpoint) - sample.signals[self.measurement]
        rise = _value(sample, self.ki) * sample.dt * error
        return integrated(sample, self.name, rise, self._direct(sample), self.initial, self.limits)

    def follow(self, sample: Sample, target: Any, behind: str) -> tuple[dict[str, Any], Any]:
        return {"total": np.clip(target, *self.limits) - self._direct(sample)}, None

    def _direct(self, sample: Sample) -> Any:
        """Every term but the integral."""
        measured = sample.signals[self.measurement]
        weighted = self.setpoint_weight * _value(sample, self.setpoint)
        direct = _value(sample, self.kp) * (weighted - measured) + _value(sample, self.plus)
        if isinstance(self.kd, float) and not self.kd:
            return direct
        return direct - _value(sample, self.kd) * lagged(sample, self.name, measured, self.time_constant)[1]


_SOURCES = ("setpoint", "kp", "ki", "kd", "plus")


def _value(sample: Sample, source: Any) -> Any:
    return sample.signals[source] if isinstance(source, str) else source


def _in_words(source: float | str) -> str:
    return source if isinstance(source, str) else f"{source:g}"
