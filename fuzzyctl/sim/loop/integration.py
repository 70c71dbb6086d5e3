"""Integrating a plant's derivative over one sample, and choosing the step when nobody states it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Value, branching, multiply_add
from fuzzyctl.errors import FuzzyctlError

MAX_SUBSTEPS = 100_000
"""The most integration steps in one sample."""

TRIAL_LANES = 8
_MOST_CHOSEN = 4096
# How much halving the step may change a state's motion. Friction and other switches converge only slowly.
_TOLERANCE, _SWITCHING_TOLERANCE = 1e-4, 3e-3
_ADDRESS = ("plant", "integration_step")

States = Sequence[Value]


@branching
def runge_kutta(
    derivative: Callable[[States, Value], States],
    bounded: Callable[[States], States],
    states: States,
    time: Value,
    duration: float,
    substeps: Value,
) -> States:
    """The classic fourth-order method.

    Args:
        derivative: The rates of change, given the states and the time.
        bounded: Holds states to their hard stops.
        states: The states at the start.
        time: The time at the start.
        duration: The seconds to go on for.
        substeps: The number of equal steps to take.
    """
    h = duration / substeps
    for k in range(substeps):
        first = derivative(states, time + h * k)
        second = derivative(bounded(_moved(states, first, h / 2)), time + h * (k + 0.5))
        third = derivative(bounded(_moved(states, second, h / 2)), time + h * (k + 0.5))
        fourth = derivative(bounded(_moved(states, third, h)), time + h * (k + 1))
        for slopes, weight in ((first, h / 6), (second, h / 3), (third, h / 3), (fourth, h / 6)):
            states = _moved(states, slopes, weight)
        states = bounded(states)
    return states


def _moved(states: States, slopes: States, time: Value) -> list[Value]:
    return [multiply_add(time, slope, state) for state, slope in zip(states, slopes, strict=True)]


def substeps_within(longest: float, sample_time: float) -> int:
    """The fewest steps that divide the `sample_time` and are at most `longest`."""
    if not sample_time / longest <= MAX_SUBSTEPS:
        cause = f"a sample takes {sample_time / longest:.3g} integration steps"
        raise FuzzyctlError(cause, f"Keep it to {MAX_SUBSTEPS:,}.", address=_ADDRESS)
    return max(1, math.ceil(sample_time / longest - 1e-9))


def choose_substeps(trial: Callable[[int], tuple[Floats, Floats]]) -> int:
    """Halve the step until halving it again changes next to nothing.

    `trial(substeps)` runs the plant in open loop. It gives the states before each sample, after so many substeps and
    after twice as many, as (3, states, samples, lanes). It also tells which samples the episode survived.
    """
    substeps, last_error = 1, math.inf
    while substeps <= _MOST_CHOSEN:
        error = _error(*trial(substeps))
        gave_no_number = substeps == 1 and math.isnan(error)
        if gave_no_number or error <= _TOLERANCE or last_error / 3 < error <= _SWITCHING_TOLERANCE:
            return substeps
        substeps, last_error = 2 * substeps, error
    cause = f"the plant does not integrate accurately with {_MOST_CHOSEN:,} steps a sample"
    fix = "Leave out its fastest dynamics, or state integration_step in seconds under [plant]."
    raise FuzzyctlError(cause, fix, address=_ADDRESS)


def _error(states: Floats, survived: Floats) -> float:
    """For the worst state: how far a sample's result moves when the step is halved, relative to its change."""
    start, coarse, fine = states
    with np.errstate(all="ignore"):
        # Past its limits a plant may be singular, as a magnet is at no gap. If most samples end
        # there, the step itself is to blame.
        usable = np.isfinite(fine).all(axis=0) & ((survived > 0) | (survived.mean() < 0.5))
        change, error = abs(fine - start)[:, usable], abs(fine - coarse)[:, usable]
        # A state that stands still, but for rounding, has no say.
        scale = change.sum(axis=1) + 1e-9 * abs(start[:, usable]).sum(axis=1) + 1e-300
        errors = np.where(np.isfinite(error), error, change).sum(axis=1) / scale
    return float(errors.max()) if usable.any() else math.nan


def trial_commands(ranges: Sequence[tuple[float, float]], samples: int) -> Floats:
    """Random levels within the `ranges`, each held for eight of this many `samples`, as (samples, actions, lanes)."""
    low, high = np.reshape(ranges, (-1, 2)).T[:, :, None]
    levels = np.random.default_rng(0).uniform(low, high, (math.ceil(samples / 8), len(ranges), TRIAL_LANES))
    return levels.repeat(8, axis=0)
