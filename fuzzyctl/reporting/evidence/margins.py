"""How far gain, delay and noise can grow before the loop degrades or fails, found by simulating it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fuzzyctl.engine import lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.sim import (
    MAX_DELAY,
    Experiment,
    Scenario,
    Simulation,
    channel_tables,
    connections,
    delayed,
    find_oscillations,
    read_value,
    rescaled,
)

_MOST_EPISODES, _FEWEST_EPISODES = 32, 4
_SAMPLES_PER_TRIAL = 200_000
_PYTHON_SLOWNESS = 100
"""About how many compiled samples take as long as one of a plant that runs in Python."""
_BISECTIONS, _OSCILLATION_BISECTIONS = 4, 2


@dataclass(frozen=True)
class Stress:
    """One way of making a scenario harder."""

    name: str
    #: What follows a level in text, such as "×" or " s".
    unit: str
    #: A sentence that explains the change. It is empty for "less gain", which "more gain" explains.
    meaning: str
    #: The level of the scenario as it is, then those to try, ever harder.
    levels: tuple[float, ...]
    #: A loop that does not hold at this level has a thin margin.
    modest: float
    #: Gives the scenario at a level.
    apply: Callable[[float], Scenario]

    def text(self, level: float) -> str:
        """Write a level with its unit.

        Args:
            level: The level.
        """
        return f"{level:g}{self.unit}"

    def hardness(self, level: float) -> float:
        """Give a level's distance from the scenario as it is, by which trials are ordered.

        Args:
            level: The level.
        """
        return abs(level - self.levels[0])


@dataclass(frozen=True)
class MarginTrial:
    """How the episodes went at one level of a stress."""

    level: float
    cost: float
    failures: int
    #: Why the first failed episode did, and its seed.
    cause: str = ""
    seed: int | None = None
    #: A sustained oscillation that the change causes, in words. It is looked for only near the limit.
    oscillation: str = ""


@dataclass(frozen=True)
class Margin:
    """The trials of one stress, from which its limits follow."""

    #: What is made harder, such as the actuator's gain or a delay.
    stress: Stress
    #: How many episodes each trial runs.
    episodes: int
    #: From the scenario as it is to the hardest level tried.
    trials: tuple[MarginTrial, ...]

    @property
    def allowed_cost(self) -> float:
        """The highest mean cost at which the loop holds: twice the nominal one, or half a negative one."""
        nominal = self.trials[0].cost
        return max(2 * nominal, nominal / 2)

    @property
    def degraded(self) -> MarginTrial | None:
        """The mildest trial at which the loop does not hold."""
        return next((t for t in self.trials if t.failures or t.oscillation or t.cost > self.allowed_cost), None)

    @property
    def has_no_effect(self) -> bool:
        """Whether no level made any difference, as when a relay's command is scaled."""
        return len({(trial.cost, trial.failures) for trial in self.trials}) == 1

    @property
    def failed(self) -> MarginTrial | None:
        """The mildest trial in which an episode failed."""
        return next((trial for trial in self.trials if trial.failures), None)

    def before(self, trial: MarginTrial | None) -> float:
        """Give the level of the trial before another.

        Args:
            trial: One of the trials. None gives the hardest level that was tried.
        """
        return self.trials[self.trials.index(trial) - 1 if trial else -1].level

    def with_trial(self, trial: MarginTrial) -> "Margin":
        """Make a copy with one more trial.

        Args:
            trial: The new trial.
        """
        trials = sorted([*self.trials, trial], key=lambda one: self.stress.hardness(one.level))
        return replace(self, trials=tuple(trials))

    @property
    def is_thin(self) -> bool:
        """Whether the loop stops holding at a level that a real plant could easily have."""
        hardness = self.stress.hardness
        return self.degraded is not None and hardness(self.degraded.level) <= hardness(self.stress.modest)

    def summary(self) -> dict[str, Any]:
        return {
            "unit": self.stress.unit.strip(),
            "episodes": self.episodes,
            "holds_to": self.before(self.degraded),
            "degrades_at": self.degraded.level if self.degraded else None,
            "fails_at": self.failed.level if self.failed else None,
            "trials": [asdict(trial) for trial in self.trials],
        }


def stresses(result: Simulation) -> list[Stress]:
    """List the four stresses: more gain, less gain, more delay and more noise.

    Args:
        result: The simulation whose scenario is to be stressed.
    """
    scenario, period = result.scenario, result.scenario.sample_time
    outputs = connections(scenario, result.controller)[1]
    # An action that only ends the episode is a flag, and no part of the loop.
    driven = [name for name in outputs if name in scenario.actuators and name != scenario.settings.finish]
    gain, delay = partial(_with_gain, scenario, driven), partial(delayed, scenario, driven)
    factors = (1.0, 1.2, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 16.0)
    shares = (1.0, 0.85, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1)
    own_delay = max(read_value(actuator.delay, ()).bounds[1] for actuator in scenario.actuators.values()) / period
    longest = min(max(scenario.steps / 4, 1), MAX_DELAY - own_delay)
    delays = (0.0, *(_rounded(2**power * period) for power in range(16) if 2**power <= longest))
    return [
        Stress("more gain", "×", "Gain multiplies the effect of every actuator.", factors, 1.5, gain),
        Stress("less gain", "×", "", shares, 0.7, gain),
        Stress("more delay", " s", "Delay is added to every command.", delays, period, delay),
        _noise_stress(result),
    ]


def _noise_stress(result: Simulation) -> Stress:
    scenario = result.scenario
    if any(sensor.noise for sensor in scenario.sensors.values()):
        sizes = {name: sensor.noise for name, sensor in scenario.sensors.items()}
        levels = tuple(2.0**power for power in range(9))
        meaning = "Noise multiplies what the scenario gives each sensor."
        return Stress("more noise", "×", meaning, levels, 2.0, partial(_with_noise, scenario, sizes))
    measuring = [name for name, sensor in scenario.sensors.items() if not sensor.difference_of]
    sizes = {name: _span(result.signals[f"{name}.measured"]) / 100 for name in measuring}
    # An encoder's noise is in the units of its signal, and its readings are in counts.
    sizes |= {name: sizes[name] * one.resolution for name, one in scenario.sensors.items() if one.counts}
    levels = (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
    meaning = "The scenario has no noise, so each sensor gets a standard deviation in percent of its readings' span."
    return Stress("more noise", "%", meaning, levels, 1.0, partial(_with_noise, scenario, sizes))


def _span(readings: np.ndarray) -> float:
    finite = readings[np.isfinite(readings)]
    return float(np.ptp(finite)) if finite.size else 0.0


def _with_gain(scenario: Scenario, names: list[str], factor: float) -> Scenario:
    tables = channel_tables(scenario.actuators)
    for name in names:
        tables[name]["gain"] = rescaled(scenario.actuators[name].gain, 1.0, factor, 0.0)
    return scenario.changed({"actuators": tables})


def _with_noise(scenario: Scenario, sizes: Mapping[str, float], factor: float) -> Scenario:
    tables = channel_tables(scenario.sensors)
    for name, size in sizes.items():
        tables[name]["noise"] = factor * size
    return scenario.changed({"sensors": tables})


def measure_margins(result: Simulation, ways: list[Stress]) -> list[Margin]:
    """Find the limits of each stress, on the first episodes that survive without it.

    Args:
        result: The simulation without any stress.
        ways: The stresses.

    Returns:
        A margin for each stress, or nothing if no episode survives.
    """
    scenario, controller = result.scenario, result.controller
    slowness = _PYTHON_SLOWNESS if Experiment(scenario, controller).loop.calls_python else 1
    count = min(max(_SAMPLES_PER_TRIAL // (scenario.steps * slowness), _FEWEST_EPISODES), _MOST_EPISODES)
    chosen = np.flatnonzero(~result.failed)[:count]
    if not len(chosen):
        return []
    seeds, cost, stepper = result.seeds[chosen], float(result.costs[chosen].mean()), lower(controller).stepper()

    def run(stress: Stress, level: float) -> MarginTrial:
        stressed = stress.apply(level)
        try:
            outcome = Experiment(stressed, controller).run([stepper], seeds)
        except FuzzyctlError as error:
            # A plant in Python may raise where a compiled one would diverge.
            return MarginTrial(level, scenario.failure_cost, len(seeds), error.cause)
        failed = np.flatnonzero(outcome.failed[0])
        first = (outcome.causes[outcome.cause[0, failed[0]]], int(seeds[failed[0]])) if len(failed) else ("", None)
        return MarginTrial(level, float(outcome.cost.mean()), len(failed), *first)

    def oscillation(stress: Stress, level: float) -> str:
        found = find_oscillations(stress.apply(level), stepper, seeds, result.costs[chosen])
        return next((str(one) for one in found if not one.minor), "")

    found = [
        _searched(Margin(way, len(seeds), (MarginTrial(way.levels[0], cost, 0),)), partial(run, way)) for way in ways
    ]
    if any(not one.minor for one in result.oscillations):
        return found
    # Noise cannot make an oscillation sustain itself.
    return [one if one.stress.name == "more noise" else _short_of_oscillation(one, run, oscillation) for one in found]


def _short_of_oscillation(
    margin: Margin, run: Callable[[Stress, float], MarginTrial], oscillation: Callable[[Stress, float], str]
) -> Margin:
    """A loop may fall into a limit cycle before its cost doubles. Step back from the limit until it does not."""
    trials = list(margin.trials)
    for index in range(trials.index(margin.degraded) - 1 if margin.degraded else len(trials) - 1, 0, -1):
        trials[index] = replace(trials[index], oscillation=oscillation(margin.stress, trials[index].level))
        if not trials[index].oscillation:
            break
    margin = replace(margin, trials=tuple(trials))
    for _ in range(_OSCILLATION_BISECTIONS):
        if (beyond := margin.degraded) and beyond.oscillation and (level := _halfway(margin, beyond)):
            margin = margin.with_trial(
                replace(run(margin.stress, level), oscillation=oscillation(margin.stress, level))
            )
    return margin


def _halfway(margin: Margin, beyond: MarginTrial) -> float | None:
    """The level between a trial and the one before it; None if they are already close."""
    within = margin.before(beyond)
    level = _rounded((within + beyond.level) / 2)
    return None if level in (within, beyond.level) or math.isclose(within, beyond.level, rel_tol=0.04) else level


def _searched(margin: Margin, run: Callable[[float], MarginTrial]) -> Margin:
    """Try the levels up to the first failure, and then bisect where the loop first fails and first degrades."""
    for level in margin.stress.levels[1:]:
        if not margin.failed:
            margin = margin.with_trial(run(level))
    for limit in ["failed"] * _BISECTIONS + ["degraded"] * _BISECTIONS:
        if (beyond := getattr(margin, limit)) and (middle := _halfway(margin, beyond)):
            margin = margin.with_trial(run(middle))
    return margin


def _rounded(level: float) -> float:
    """A level with three digits, so that the level which is printed is exactly the one that was run."""
    return float(f"{level:.3g}")
