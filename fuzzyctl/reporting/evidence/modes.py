"""What a controller's modes did in the simulated episodes: how long each lasted, and which guards ever mattered."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import plain_number
from fuzzyctl.engine import lower
from fuzzyctl.model import COMPARISONS, Block, Controller, Fallback, Guard, Mode, Modes, Signal, Sum, Transition
from fuzzyctl.sim import Experiment, Simulation, connections

# How many numbers are recorded at once, and in all.
_VALUES_AT_ONCE, _MOST_VALUES = 4_000_000, 100_000_000
_STATE = "\0state"
"""Marks the tap on a block's state, which counts from 1, so that 0 stands for a sample with an invalid reading."""


def source_text(source: float | str) -> str:
    """Write what a mode or a guard reads.

    Args:
        source: A number, or a signal's name.
    """
    return source if isinstance(source, str) else plain_number(source, 6)


@dataclass
class GuardUsage:
    """A guard is tested in each sample in which its mode is active and its transition's time has passed."""

    guard: Guard
    tested: int = 0
    held: int = 0

    @property
    def text(self) -> str:
        return f"{self.guard.signal} {self.guard.comparison} {source_text(self.guard.threshold)}"

    @property
    def constant(self) -> str:
        """Either "always" or "never" if every test came out the same, and otherwise empty."""
        if not self.tested or 0 < self.held < self.tested:
            return ""
        return "always" if self.held else "never"


@dataclass
class TransitionUsage:
    """How often a transition was taken, and how its guards came out."""

    transition: Transition
    guards: list[GuardUsage]
    #: The number of episodes in which it was taken.
    episodes: int = 0


@dataclass
class ModeUsage:
    """How much a mode was used."""

    mode: Mode
    transitions: list[TransitionUsage]
    #: The number of episodes that entered it, and the seconds that they spent in it together.
    episodes: int = 0
    seconds: float = 0.0


@dataclass
class ModesUsage:
    """One block of modes over the first `episodes` episodes."""

    #: The block's name.
    name: str
    #: How each of its modes was used.
    modes: list[ModeUsage]
    episodes: int = 0
    #: The visits in the first episode: the mode's index, the start and the length, both in seconds.
    timeline: list[tuple[int, float, float]] = field(default_factory=list)

    def constant_guards(self) -> Iterator[tuple[Mode, Transition, GuardUsage]]:
        """The guards that always or never held, and so decided nothing."""
        for mode in self.modes:
            for usage in mode.transitions:
                yield from ((mode.mode, usage.transition, guard) for guard in usage.guards if guard.constant)

    def summary(self) -> dict[str, Any]:
        return {
            "block": self.name,
            "episodes": self.episodes,
            "modes": [{"name": one.mode.name, "episodes": one.episodes, "seconds": one.seconds} for one in self.modes],
            "constant_guards": [
                {"mode": mode.name, "to": transition.to, "guard": guard.text, "held": guard.constant}
                for mode, transition, guard in self.constant_guards()
            ],
        }


def observe_modes(result: Simulation) -> list[ModesUsage]:
    """Replay a simulation, and count what each block of modes does in it.

    Args:
        result: The simulation. Of very many or very long episodes, only the first are replayed.
    """
    blocks = [block for block in result.controller.blocks if isinstance(block, Modes)]
    if not blocks:
        return []
    scenario, (controller, taps) = result.scenario, _instrumented(result.controller, blocks)
    # An environment's signals may be matched by position, which the added outputs would upset.
    ends = [name for names in connections(scenario, result.controller) for name in names]
    wiring = zip((*controller.input_names, *result.controller.output_names), ends, strict=True)
    experiment = Experiment(scenario.changed({"wiring": {own: end for own, end in wiring if own != end}}), controller)
    stepper, values = lower(controller).stepper(), (scenario.steps + 1) * len(experiment.loop.signals)
    seeds = result.seeds[: max(_MOST_VALUES // values, 1)]
    usages = [_unused(block) for block in blocks]
    for part in np.array_split(seeds, min(len(seeds) * values // _VALUES_AT_ONCE + 1, len(seeds))):
        signals = experiment.record(stepper, part, len(part))[1]
        for episode in range(len(part)):
            trace = {name: signals[f"{tap}.command"][episode] for name, tap in taps.items()}
            for usage in usages:
                _count(usage, trace, scenario.sample_time)
    return usages


def _unused(block: Modes) -> ModesUsage:
    return ModesUsage(
        block.name,
        [
            ModeUsage(mode, [TransitionUsage(one, [*map(GuardUsage, one.when)]) for one in mode.transitions])
            for mode in block.modes
        ],
    )


def _instrumented(controller: Controller, blocks: list[Modes]) -> tuple[Controller, dict[str, str]]:
    """The controller with an extra output, or tap, for each block's state and each signal that a transition reads."""
    # Longer than any of the controller's own names, so that no added name equals one.
    prefix = "_" * max(map(len, (*controller.input_names, *controller.writers)))
    added: list[Block] = []
    taps: dict[str, str] = {}
    for block in blocks:
        copy = _doubled(block, f"{prefix}copy{len(added)}")
        added.append(copy)
        for name, source, bias in [(block.name + _STATE, copy.name, 1.0), *((one, one, 0.0) for one in copy.reads)]:
            if name not in taps:
                taps[name] = f"{prefix}tap{len(taps)}"
                added.append(Sum(taps[name], {source: 1.0}, bias))
    outputs = [*controller.outputs, *(Signal(tap, fallback=Fallback(0.0)) for tap in taps.values())]
    return replace(controller, blocks=(*controller.blocks, *added), outputs=tuple(outputs)), taps


def _doubled(block: Modes, name: str) -> Modes:
    """A copy that has every mode twice and changes sides at each transition, so that a return to a mode shows too."""
    modes = [
        Mode(f"{side}{mode.name}", (), [replace(one, to=f"{other}{one.to}") for one in mode.transitions])
        for side, other in ("ab", "ba")
        for mode in block.modes
    ]
    return Modes(name, tuple(modes))


def _count(usage: ModesUsage, trace: dict[str, Floats], sample_time: float) -> None:
    """Add one episode to the counts."""
    # A sample with an invalid reading leaves the modes and their timer as they were.
    samples = np.flatnonzero(trace[usage.name + _STATE] > 0)
    usage.episodes += 1
    if not len(samples):
        return
    state = trace[usage.name + _STATE][samples].astype(int) - 1
    moved, steps = np.diff(state, prepend=0) != 0, np.arange(len(state))
    active = state % len(usage.modes)
    # The mode that each sample begins in, and for how many samples it has been active by then.
    before = np.concatenate([[0], active[:-1]])
    age = steps - np.concatenate([[0], np.maximum.accumulate(steps * moved)[:-1]])

    def values(source: float | str, at: Any) -> Any:
        return trace[source][samples[at]] if isinstance(source, str) else source

    for index, mode in enumerate(usage.modes):
        waiting = np.flatnonzero(before == index)
        mode.episodes += bool(len(waiting) or active[-1] == index)
        mode.seconds += int((active == index).sum()) * sample_time
        for one in mode.transitions:
            due = waiting[age[waiting] + 0.5 >= values(one.transition.after, waiting) / sample_time]
            is_open = np.ones(len(due), bool)
            for counts in one.guards:
                guard = counts.guard
                holds = COMPARISONS[guard.comparison](values(guard.signal, due), values(guard.threshold, due))
                counts.tested, counts.held = counts.tested + len(due), counts.held + int(holds.sum())
                is_open &= holds
            one.episodes += bool(is_open.any())
            # The first open transition is taken, so the later ones are not tested in that sample.
            waiting = np.setdiff1d(waiting, due[is_open])
    if usage.episodes == 1:
        starts = np.union1d([0], np.flatnonzero(moved))
        times = np.append(samples[starts], samples[-1] + 1) * sample_time
        usage.timeline = list(zip(active[starts].tolist(), times[:-1].tolist(), np.diff(times).tolist(), strict=True))
