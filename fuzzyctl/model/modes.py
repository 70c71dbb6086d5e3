"""Modes: the block that gives a controller phases, with a timer and guarded transitions."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import Range, distinct, finite, look_up, settle
from fuzzyctl.model.operation import Operation, Sample

NumberOrSignal = float | str
"""A number, or the name of a signal."""

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _source(source: NumberOrSignal, what: str) -> NumberOrSignal:
    return source if isinstance(source, str) else finite(source, what)


@dataclass(frozen=True)
class Guard:
    """A condition for a transition, such as `level >= 6`.

    Args:
        signal: The name of the signal that is compared.
        comparison: One of "<", "<=", ">" and ">=".
        threshold: A number, or the name of another signal.
    """

    signal: str
    comparison: str
    threshold: NumberOrSignal

    def __post_init__(self) -> None:
        look_up(self.comparison, COMPARISONS, "a comparison", "comparison")
        settle(self, threshold=_source(self.threshold, f"the threshold on '{self.signal}'"))


@dataclass(frozen=True)
class Transition:
    """A way from one mode to another. It is open when every guard holds and enough time has passed.

    A mode that has given n outputs has lasted n sample times; `after` counts to the nearest sample.

    Args:
        to: The name of the next mode.
        when: The guards.
        after: How long the present mode must have lasted, in seconds: a number, or the name of a signal.
    """

    to: str
    when: tuple[Guard, ...] = ()
    after: NumberOrSignal = 0.0

    def __post_init__(self) -> None:
        settle(self, when=tuple(self.when), after=_source(self.after, f"the time before '{self.to}'"))


@dataclass(frozen=True, init=False)
class Mode:
    """One phase of a `Modes` block.

    Args:
        name: The mode's name.
        outputs: The value of each signal in this mode: a number, or the name of another signal. A signal that is left
            out keeps its last value, which is 0 at first.
        transitions: The ways out of this mode. The first open one is taken.
    """

    name: str
    outputs: tuple[tuple[str, NumberOrSignal], ...]
    transitions: tuple[Transition, ...]

    def __init__(
        self,
        name: str,
        outputs: Mapping[str, NumberOrSignal] | Iterable[tuple[str, NumberOrSignal]] = (),
        transitions: Iterable[Transition] = (),
    ) -> None:
        checked = tuple(
            (signal, _source(source, f"'{signal}' in mode '{name}'")) for signal, source in dict(outputs).items()
        )
        settle(self, name=name, outputs=checked, transitions=tuple(transitions))


@dataclass(frozen=True)
class Modes(Operation):
    """A state machine. Each step takes the first open transition, if there is one, and writes its mode's outputs.

    Args:
        name: The block's name. The signal of this name is the index of the present mode, from 0.
        modes: The modes. The block starts in the first.
    """

    modes: tuple[Mode, ...]

    key = "modes"
    has_memory = True

    def __post_init__(self) -> None:
        settle(self, modes=tuple(self.modes))
        if not self.modes:
            raise FuzzyctlError(f"'{self.name}' has no modes", "Add one.", address=("modes",))
        distinct((mode.name for mode in self.modes), "modes", "modes")
        known = {mode.name: mode for mode in self.modes}
        for m, mode in enumerate(self.modes):
            for t, transition in enumerate(mode.transitions):
                look_up(transition.to, known, "a mode", "modes", m, "transitions", t)

    @property
    def reads(self) -> tuple[str, ...]:
        sources: list[NumberOrSignal] = []
        for mode in self.modes:
            sources += [source for _, source in mode.outputs]
            for transition in mode.transitions:
                sources += [
                    transition.after,
                    *(end for guard in transition.when for end in (guard.signal, guard.threshold)),
                ]
        return tuple(dict.fromkeys(source for source in sources if isinstance(source, str)))

    @property
    def writes(self) -> tuple[str, ...]:
        return self.name, *dict.fromkeys(signal for mode in self.modes for signal, _ in mode.outputs)

    @property
    def description(self) -> str:
        return f"the modes {', '.join(mode.name for mode in self.modes)}"

    def bounds(self, signal: str, inputs: Mapping[str, Range]) -> Range:
        if signal == self.name:
            return 0.0, len(self.modes) - 1.0
        sources = [source for mode in self.modes for name, source in mode.outputs if name == signal]
        values = [end for source in sources for end in (inputs[source] if isinstance(source, str) else (source,))]
        return min(0.0, *values), max(0.0, *values)

    def step(self, sample: Sample) -> Any:
        def value_of(source: NumberOrSignal) -> Any:
            return sample.signals[source] if isinstance(source, str) else source

        before, steps = sample.stored(self.name, "mode"), sample.stored(self.name, "steps")
        indices = {mode.name: index for index, mode in enumerate(self.modes)}
        now, moved = before, False
        for index, mode in enumerate(self.modes):
            # Last to first, so that the first open transition overrides the others.
            for transition in reversed(mode.transitions):
                taken = np.equal(before, index) & (steps + 0.5 >= value_of(transition.after) / sample.dt)
                for guard in transition.when:
                    taken = taken & COMPARISONS[guard.comparison](value_of(guard.signal), value_of(guard.threshold))
                now, moved = np.where(taken, indices[transition.to], now), moved | taken
        now = sample.remember(self.name, "mode", np.where(sample.by_hand, before, now))
        sample.remember(self.name, "steps", np.where(sample.by_hand, steps, np.where(moved, 1.0, steps + 1)))
        for name in self.writes[1:]:
            value = sample.stored(name, "result")
            for index, mode in enumerate(self.modes):
                if name in (outputs := dict(mode.outputs)):
                    value = np.where(np.equal(now, index), value_of(outputs[name]), value)
            sample.signals[name] = sample.remember(name, "result", value)
        return now
