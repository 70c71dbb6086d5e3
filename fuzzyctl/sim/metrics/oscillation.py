"""Sustained oscillation: a limit cycle, or an oscillation that grows.

A trace alone cannot tell a limit cycle from a lightly damped loop that noise or a periodic set point keeps moving. So
a trace only raises a suspicion, and an experiment settles it:

1. A few episodes are recorded. A signal that still swings shortly before the next change of a set point or a
   disturbance, or before the end, is a suspect.
2. That episode runs again up to there, and then goes on for many cycles with nothing to disturb it. A transient, a
   forced response, noise and quantisation ripple all die away, whereas a limit cycle does not.
3. What remains may be driven by a clock in the plant or the controller. A little more delay in the loop changes the
   period of a limit cycle, but not that of a clock.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.display import number
from fuzzyctl.engine import Stepper
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Modes
from fuzzyctl.sim.loop.experiment import Experiment
from fuzzyctl.sim.metrics.cycles import Cycles, find_cycles
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.scenarios.schema import Channel
from fuzzyctl.sim.scenarios.variants import FINE_CODES, calmed, delayed, profile_names, shortened

# A smaller swing does not matter. These are shares of a signal's span in the episode, and of an action's range.
_LEAST_SWING, _LEAST_ACTION_SWING = 0.005, 0.05
# A swing is quantisation ripple if it spans at most this many steps of its sensor, or if it is at most this share of
# the span and vanishes with exact converters.
_RIPPLE_SHARE, _RIPPLE_STEPS = 0.05, 4
_MINOR_SWING, _MINOR_ACTION_SWING = 0.02, 0.15
_CALM_CYCLES = 40
_MOST_INTERVALS = 8
_ERROR_MEASURES = ("ise", "iae", "itae", "peak")

Trace = Mapping[str, Floats]
"""The signals of one episode, up to its end."""


@dataclass(frozen=True)
class _Budget:
    episodes: int
    #: How many suspects are put to the test.
    suspects: int
    #: How many numbers are recorded at once.
    values: int


_COMPILED_BUDGET, _PYTHON_BUDGET = _Budget(48, 4, 1_500_000), _Budget(4, 2, 100_000)


@dataclass(frozen=True)
class Oscillation:
    """A signal that keeps oscillating when nothing disturbs the loop."""

    #: The signal's name.
    signal: str
    #: In seconds.
    period: float
    #: From peak to peak, in the signal's unit.
    size: float
    #: The signal's unit.
    unit: str
    #: Whether it is still growing when the episode leaves it.
    growing: bool
    #: Whether it stays within the `band` of the signal's goal, or without a band within 2% of the signal's span.
    #: For an action, the limit is 15% of its range.
    minor: bool
    #: The seed of an episode that shows it.
    seed: int
    #: It shows shortly before this time in that episode, in seconds.
    time: float

    def __str__(self) -> str:
        size = f"{number(self.size)} {self.unit}".rstrip()
        remark = ", and growing" if self.growing else ", which is minor" if self.minor else ""
        return f"{self.signal} swings {size} peak to peak with a period of {number(self.period)} s{remark}"


@dataclass(frozen=True)
class _Suspect:
    """An interval of an episode at whose end some signals still swing."""

    seed: int
    trace: Trace
    start: int
    end: int
    cycles: dict[str, Cycles]
    #: For each watched signal, the smallest swing that matters.
    least_swings: dict[str, float]

    @property
    def weight(self) -> float:
        """Large swings that do not shrink are tested first."""
        return max(min(one.trend, 1) ** 4 * one.size / self.least_swings[name] for name, one in self.cycles.items())


def find_oscillations(scenario: Scenario, stepper: Stepper, seeds: Integers, costs: Floats) -> tuple[Oscillation, ...]:
    """Look for sustained oscillation in the first episodes of a simulation, and in its costliest.

    Args:
        scenario: The scenario that was simulated.
        stepper: The controller.
        seeds: The seed of each episode.
        costs: The cost of each episode; NaN for one that failed, since a failure is reported anyway.

    Returns:
        The signals that oscillate in one episode, by preference one whose oscillation is not minor; or nothing.
    """
    search = _OscillationSearch(scenario, stepper)
    if not search.watched:
        return ()
    costliest = np.argsort(-costs, kind="stable")[: max(search.episodes // 4, 1)].tolist()
    chosen = dict.fromkeys([*costliest, *range(min(len(seeds), search.episodes))])
    suspects = sorted(search.suspects(seeds[list(chosen)[: search.episodes]]), key=lambda suspect: -suspect.weight)
    # A harmless swing that every episode has at the same time must not use up all the tests.
    earlier, repeats = Counter[int](), []
    for suspect in suspects:
        repeats.append(earlier[suspect.end])
        earlier[suspect.end] += 1
    minor: tuple[Oscillation, ...] = ()
    for index in np.argsort(repeats, kind="stable")[: search.budget.suspects]:
        found = search.test(suspects[index])
        if not all(one.minor for one in found):
            return found
        minor = minor or found
    return minor


class _OscillationSearch:
    """The experiments on one controller in one scenario."""

    def __init__(self, scenario: Scenario, stepper: Stepper) -> None:
        self.stepper, self.full_duration = stepper, scenario.duration
        self.experiment = Experiment(scenario, stepper.controller)
        loop = self.experiment.loop
        self.budget = _PYTHON_BUDGET if loop.calls_python or stepper.routine.calls_python else _COMPILED_BUDGET
        self.most_samples = max(self.budget.values // len(loop.signals), 5000)
        if scenario.steps > self.most_samples:
            scenario = shortened(scenario, self.most_samples)
            self.experiment = Experiment(scenario, stepper.controller)
        self.scenario, self.units = scenario, loop.units
        self.episodes = min(self.budget.episodes, self.most_samples // scenario.steps)
        self.actions = [name for name in loop.output_names if name in scenario.actuators]
        self.watched = self._watched_signals(loop.input_names)

    def _watched_signals(self, inputs: tuple[str, ...]) -> list[str]:
        """The signals that should come to rest.

        A controller with modes may cycle its actions and other signals on purpose, and a relay has to keep switching.
        """
        scenario = self.scenario
        errors = [name for name, measure in scenario.cost if measure in _ERROR_MEASURES]
        names = [name for name in (*scenario.goals, *errors) if name != "time" and not scenario.is_held(name)]
        if any(isinstance(block, Modes) for block in self.stepper.controller.blocks):
            return list(dict.fromkeys(names))
        if not names:
            sensors = {name: scenario.sensors[name] for name in inputs if name in scenario.sensors}
            sources = [sensor.signal or sensor.error_of or name for name, sensor in sensors.items()]
            names = [name for name in sources if name in scenario.plant.signals]
        names += [name for name in self.actions if not _is_coarse(scenario.actuators[name])]
        return list(dict.fromkeys(names))

    def _record(self, experiment: Experiment, seeds: Integers) -> list[Trace]:
        outcome, signals = experiment.record(self.stepper, seeds, len(seeds), 1)
        lengths = np.rint(outcome.time[0] / self.scenario.sample_time).astype(int)
        return [{name: rows[index, :length] for name, rows in signals.items()} for index, length in enumerate(lengths)]

    def suspects(self, seeds: Integers) -> Iterator[_Suspect]:
        """Record these episodes, and find the intervals at whose end a watched signal still swings."""
        for seed, trace in zip(seeds.tolist(), self._record(self.experiment, seeds), strict=True):
            if not len(trace[self.watched[0]]):
                continue
            least = {name: self._least_swing(name, trace) for name in self.watched}
            for start, end in self._intervals(trace):
                # The first part of an interval belongs to the transient.
                late = slice(start + (end - start) // 4, end)
                found = {name: find_cycles(self._deviation(name, trace)[late], least[name]) for name in self.watched}
                if cycles := {name: one for name, one in found.items() if one}:
                    yield _Suspect(seed, trace, start, end, cycles, least)

    def _intervals(self, trace: Trace) -> list[tuple[int, int]]:
        """The longest intervals between changes of set points and parameters, and the whole episode."""
        length = len(trace[self.watched[0]])
        edges = {0, length}
        for name in profile_names(self.scenario):
            changing = np.diff(trace[name]) != 0
            edges |= set((np.flatnonzero(changing[1:] & ~changing[:-1]) + 2).tolist())
        longest = sorted(pairwise(sorted(edges)), key=lambda ends: ends[0] - ends[1])[:_MOST_INTERVALS]
        return list(dict.fromkeys([*longest, (0, length)]))

    def _deviation(self, name: str, trace: Trace) -> Floats:
        """A signal less its set point, so that a ramp does not hide its peaks."""
        goal = self.scenario.goals.get(name)
        return trace[name] - trace[goal.setpoint] if goal and isinstance(goal.setpoint, str) else trace[name]

    def _least_swing(self, name: str, trace: Trace) -> float:
        values = trace[name]
        rounding = 1e-9 * float(abs(values).max()) + 1e-300
        if actuator := self.scenario.actuators.get(name):
            return max(_LEAST_ACTION_SWING * float(np.ptp(actuator.limits or values)), rounding)
        goal = self.scenario.goals.get(name)
        least = min(_LEAST_SWING * float(np.ptp(values)), goal.band if goal and goal.band else math.inf)
        sensors = [sensor for own, sensor in self.scenario.sensors.items() if (sensor.signal or own) == name]
        steps = [sensor.resolution for sensor in sensors if sensor.codes and not _is_coarse(sensor)]
        return max(least, _RIPPLE_STEPS * min(steps, default=0.0), rounding)

    def test(self, suspect: _Suspect) -> tuple[Oscillation, ...]:
        """Which signals go on oscillating when the suspect's episode is left undisturbed."""
        try:
            return self._test(suspect, quantised=False) or self._test(suspect, quantised=True)
        except FuzzyctlError:
            # A plant in Python may raise an error when it runs for longer than its scenario asks.
            return ()

    def _test(self, suspect: _Suspect, quantised: bool) -> tuple[Oscillation, ...]:
        least = self._beyond_ripple(suspect) if quantised else suspect.least_swings
        if not least:
            return ()
        period = max(cycles.period for cycles in suspect.cycles.values())
        cycles = np.clip((suspect.end - suspect.start) / period, _CALM_CYCLES, 10 * _CALM_CYCLES)
        extra = min(round(cycles * period), self.most_samples)
        calm = calmed(self.scenario, suspect.trace, suspect.end, suspect.end + extra, quantised)
        late = self._late_part(calm, suspect)
        found = {name: find_cycles(late[name], least[name]) for name in least}
        lasting = {name: one for name, one in found.items() if one and one.count >= 2 and not one.decays}
        if not lasting:
            return ()
        delay = min(math.ceil(min(cycles.period for cycles in lasting.values()) / 100), 1000)
        later = self._late_part(delayed(calm, self.actions, delay * calm.sample_time), suspect)
        free = {name: one for name, one in lasting.items() if not _follows_a_clock(late[name], later[name], delay)}
        return tuple(filter(None, (self._described(name, cycles, suspect) for name, cycles in free.items())))

    def _beyond_ripple(self, suspect: _Suspect) -> dict[str, float]:
        """The signals that swing by too much for harmless quantisation ripple, each with the most that ripple may be.

        An action is not among them, since a controller may turn one step of a sensor into a large one.
        """
        sensors, actuators = self.scenario.sensors, self.scenario.actuators
        if not any(channel.codes for channel in (*sensors.values(), *actuators.values())):
            return {}
        limits = {}
        for name, cycles in suspect.cycles.items():
            ripple = max(_RIPPLE_SHARE * float(np.ptp(suspect.trace[name])), suspect.least_swings[name])
            if name not in actuators and cycles.size > ripple and not cycles.decays:
                limits[name] = ripple
        return limits

    def _late_part(self, scenario: Scenario, suspect: _Suspect) -> Trace:
        """The second half of the undisturbed time, or of the suspect's interval if the episode ends soon after it."""
        (trace,) = self._record(Experiment(scenario, self.stepper.controller), np.array([suspect.seed]))
        length = len(trace[self.watched[0]])
        first = suspect.end if length == scenario.steps else min(suspect.start, length)
        return {name: self._deviation(name, trace)[(first + length) // 2 :].copy() for name in self.watched}

    def _described(self, name: str, calm: Cycles, suspect: _Suspect) -> Oscillation | None:
        """None if the episode itself does not show it, as when noise dithers a limit cycle away."""
        seen = suspect.cycles.get(name)
        if seen is None or calm.period > 2 * seen.period:
            return None
        growing = calm.size > 1.5 * seen.size or calm.trend > 1.5
        if growing and not 0.67 < seen.period / calm.period < 1.5:
            return None
        size, goal = seen.size if growing else calm.size, self.scenario.goals.get(name)
        tolerated = 2 * goal.band if goal and goal.band else _MINOR_SWING * float(np.ptp(suspect.trace[name]))
        if name in self.actions:
            tolerated = _MINOR_ACTION_SWING / _LEAST_ACTION_SWING * suspect.least_swings[name]
        minor = size <= tolerated and not growing
        period, time = calm.period * self.scenario.sample_time, self.full_duration * suspect.end / self.scenario.steps
        return Oscillation(name, period, size, self.units[name], growing, minor, suspect.seed, time)


def _is_coarse(channel: Channel) -> bool:
    return channel.codes is not None and channel.codes[2] < FINE_CODES


def _follows_a_clock(values: Floats, with_delay: Floats, delay: int) -> bool:
    """Whether more delay in the loop has only shifted and scaled an oscillation, and left its period as it was."""
    if len(values) != len(with_delay) or len(values) < 8 * delay + 16:
        return False
    target = with_delay[2 * delay :]
    shifted = [values[shift : shift + len(target)] for shift in (0, delay, 2 * delay)]
    basis = np.column_stack([column - column.mean() for column in shifted])
    residual = target - target.mean() - basis @ np.linalg.lstsq(basis, target - target.mean())[0]
    return bool(residual.std() < 0.05 * target.std())
