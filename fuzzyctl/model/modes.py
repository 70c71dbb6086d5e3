"""Modes: the block that gives a controller phases, with a timer and guarded transitions."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.blocks import Operation, Sample
from fuzzyctl.model.checks import Range, distinct, finite, look_up, settle

Source = float | str
"""A number, or the name of a signal."""

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _source(source: Source, what: str) -> Source:
    return source if isinstance(source, str) else finite(source, what)


@dataclass(frozen=True)
class Guard:
    """`signal comparison threshold`, such as `level >= 6`."""

    signal: str
    comparison: str
    threshold: Source

    def __post_init__(self) -> None:
        look_up(self.comparison, COMPARISONS, "a comparison", "comparison")
        settle(self, threshold=_source(self.threshold, f"the threshold on '{self.signal}'"))


@dataclass(frozen=True)
class Transition:
    """Go `to` a mode when every guard holds and the present mode has lasted `after` seconds.

    A mode that has given n outputs has lasted n sample times; `after` counts to the nearest sample.
    """

    to: str
    when: tuple[Guard, ...] = ()
    after: Source = 0.0

    def __post_init__(self) -> None:
        settle(self, when=tuple(self.when), after=_source(self.after, f"the time before '{self.to}'"))


@dataclass(frozen=True, init=False)
class Mode:
    name: str
    #: What each signal is in this mode. A signal left out keeps its last value, at first 0.
    outputs: tuple[tuple[str, Source], ...]
    transitions: tuple[Transition, ...]

    def __init__(
        self,
        name: str,
        outputs: Mapping[str, Source] | Iterable[tuple[str, Source]] = (),
        transitions: Iterable[Transition] = (),
    ) -> None:
        checked = tuple(
            (signal, _source(source, f"'{signal}' in mode '{name}'")) for signal, source in dict(outputs).items()
        )
        settle(self, name=name, outputs=checked, transitions=tuple(transitions))


@dataclass(frozen=True)
class Modes(Operation):
    """Starts in the first mode. Each step takes the first open transition, if any, then writes that mode's outputs.

    The signal `name` is the mode's position, from 0.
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
        sources: list[Source] = []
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
        def value_of(source: Source) -> Any:
            return sample.signals[source] if isinstance(source, str) else source

        before, steps = sample.stored(self.name, "mode"), sample.stored(self.name, "steps")
        positions = {mode.name: position for position, mode in enumerate(self.modes)}
        now, moved = before, False
        for position, mode in enumerate(self.modes):
            # Last to first, so that the first open transition has the last word.
            for transition in reversed(mode.transitions):
                taken = np.equal(before, position) & (steps + 0.5 >= value_of(transition.after) / sample.dt)
                for guard in transition.when:
                    taken = taken & COMPARISONS[guard.comparison](value_of(guard.signal), value_of(guard.threshold))
                now, moved = np.where(taken, positions[transition.to], now), moved | taken
        now = sample.remember(self.name, "mode", np.where(sample.by_hand, before, now))
        sample.remember(self.name, "steps", np.where(sample.by_hand, steps, np.where(moved, 1.0, steps + 1)))
        for name in self.writes[1:]:
            value = sample.stored(name, "result")
            for position, mode in enumerate(self.modes):
                if name in (outputs := dict(mode.outputs)):
                    value = np.where(np.equal(now, position), value_of(outputs[name]), value)
            sample.signals[name] = sample.remember(name, "result", value)
        return now
