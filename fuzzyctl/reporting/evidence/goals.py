"""Whether a controller brings its signals to their set points at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.sim import Simulation

_REACHED = 0.05
"""A signal has reached its set point when it has removed all but this share of its largest error."""
_FOLLOWED = 0.75
"""A signal follows a moving set point if its mean error is below this share of that of a signal that stands still."""
_LEAST_INTERVAL = 0.15
"""A set point counts as constant if it keeps its value for this share of the episode."""


@dataclass(frozen=True)
class MissedGoal:
    """A signal that stays short of its set point at least half of the times that it is given one."""

    #: The signal's name.
    signal: str
    #: The median distance from the set point that remains, in the signal's unit.
    error: float
    #: The same distance, as a share of the error that there was to remove.
    share: float
    #: The signal's unit.
    unit: str


def missed_goals(result: Simulation) -> list[MissedGoal]:
    """Find the goals that a controller does not reach.

    Args:
        result: A simulation. Its recorded episodes that survived are judged.
    """
    missed = []
    for name in result.scenario.goals:
        attempts = np.array([*_attempts(result, name)]).reshape(-1, 3)
        failed = attempts[attempts[:, 0] > attempts[:, 2]]
        if len(failed) and 2 * len(failed) >= len(attempts):
            error, share = np.median(failed[:, 0]), np.median(failed[:, 0] / failed[:, 1])
            missed.append(MissedGoal(name, float(error), float(share), result.units[name]))
    return missed


def _attempts(result: Simulation, name: str) -> Iterator[tuple[float, float, float]]:
    """For each set point that asks for a move: the error that remains, the error to remove, and the error allowed."""
    scenario, goal = result.scenario, result.scenario.goals[name]
    sensors = [one for own, one in scenario.sensors.items() if (one.signal or own) == name]
    resolution = max((one.resolution for one in sensors), default=0.0)
    if not isinstance(goal.setpoint, str | int | float):
        # A goal that is drawn at random is not recorded, but the metrics know the error at the end of its step.
        for error, rise in zip(*(result.metrics[f"{name}.{m}"] for m in ("steady_error", "rise_time")), strict=True):
            yield (error, error, 0.0) if np.isinf(rise) else (0.0, 1.0, 0.0)
        return
    for episode in np.flatnonzero(~result.failed[: len(result.signals[name])]):
        values = result.signals[name][episode]
        values = values[np.isfinite(values)]
        setpoint = result.signals[goal.setpoint][episode] if isinstance(goal.setpoint, str) else goal.setpoint
        wanted = np.resize(setpoint, len(values))
        least = max(goal.band or 0.0, resolution, 1e-4 * float(abs(wanted).max()))
        for left, initial, share in _errors(wanted - values, wanted):
            if initial > least:
                yield left, initial, max(share * initial, least)


def _errors(errors: Floats, setpoints: Floats) -> Iterator[tuple[float, float, float]]:
    """The error that remains, the error to remove, and the share of it that may remain, in each part of an episode."""
    edges = [0, *(np.flatnonzero(np.diff(setpoints)) + 1).tolist(), len(errors)]
    constant = [(start, end) for start, end in pairwise(edges) if end - start >= max(_LEAST_INTERVAL * len(errors), 4)]
    for start, end in constant:
        late = errors[(start + end) // 2 : end]
        crosses = late.min() <= 0 <= late.max()
        yield 0.0 if crosses else float(abs(late).min()), float(abs(errors[start:end]).max()), _REACHED
    if not constant:
        yield float(abs(errors[len(errors) // 2 :]).mean()), float(abs(setpoints - setpoints.mean()).mean()), _FOLLOWED
