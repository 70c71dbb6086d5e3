"""The cycles in one sampled signal: where it turns, by how much it swings, and whether the swings die away."""

from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats, Integers

_FEWEST_SWINGS = 3


@dataclass(frozen=True)
class Cycles:
    """A signal's alternating peaks and troughs."""

    #: The sample at which each turning point lies.
    samples: Integers
    #: The distance from each turning point to the next, in the signal's unit.
    swings: Floats

    @property
    def count(self) -> float:
        """The number of full cycles."""
        return len(self.swings) / 2

    @property
    def period(self) -> float:
        """The mean length of a cycle, in samples."""
        whole = len(self.swings) // 2
        return float(self.samples[-1] - self.samples[-1 - 2 * whole]) / whole

    @property
    def size(self) -> float:
        """The peak-to-peak size of the latest cycles."""
        return float(np.median(self.swings[-max(len(self.swings) // 8, _FEWEST_SWINGS) :]))

    @property
    def trend(self) -> float:
        """The mean swing in the second half divided by that in the first."""
        half = len(self.swings) // 2
        return float(self.swings[-half:].mean() / self.swings[:half].mean())

    @property
    def decays(self) -> bool:
        """Whether the swings shrink sharply or steadily. An irregular oscillation may shrink a little by chance."""
        if not 0.5 <= self.trend < 0.9:
            return self.trend < 0.5
        return bool(np.corrcoef(np.arange(len(self.swings)), self.swings)[0, 1] < -0.7)


def find_cycles(values: Floats, least_swing: float) -> Cycles | None:
    """Find the main oscillation of a signal.

    Args:
        values: The signal, with no NaN.
        least_swing: A reversal must be larger than this to count.

    Returns:
        None unless the signal swings at least three times, and is still doing so at its end.
    """
    turns = _turning_points(values, least_swing)
    if len(turns) > _FEWEST_SWINGS:
        # Smaller wiggles that ride on the main oscillation would shorten its period.
        main_swing = float(np.percentile(abs(np.diff(values[turns])), 75))
        main_turns = _turning_points(values, max(least_swing, 0.3 * main_swing))
        turns = main_turns if len(main_turns) > _FEWEST_SWINGS else turns
    if len(turns) <= _FEWEST_SWINGS:
        return None
    cycles = Cycles(turns, abs(np.diff(values[turns])))
    longest_pause = max(2 * cycles.period, 1.5 * np.diff(turns).max())
    return cycles if len(values) - turns[-1] <= longest_pause else None


def _turning_points(values: Floats, least_swing: float) -> Integers:
    """The peaks and troughs that the signal both reaches and leaves by more than `least_swing`."""
    if len(values) < 2 or np.ptp(values) <= least_swing:
        return np.empty(0, np.intp)
    slopes = np.sign(np.diff(values))
    moving = np.flatnonzero(slopes)
    reversals = moving[:-1][np.diff(slopes[moving]) != 0] + 1
    candidates = np.concatenate([[0], reversals, [len(values) - 1]])
    levels = values[candidates].tolist()
    turns, direction, lowest, highest = [], 0, 0, 0
    for index, level in enumerate(levels):
        if level > levels[highest]:
            highest = index
        elif level < levels[lowest]:
            lowest = index
        if direction >= 0 and levels[highest] - level > least_swing:
            turns.append(highest)
            direction, lowest = -1, index
        elif direction <= 0 and level - levels[lowest] > least_swing:
            turns.append(lowest)
            direction, highest = 1, index
    # Nothing shows that the signal turned at the first of them: it may just have started there.
    return np.asarray(candidates[turns[1:]])
