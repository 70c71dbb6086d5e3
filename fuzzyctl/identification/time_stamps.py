"""Putting a log's rows in order of time, when its clock wraps round, restarts or is garbled."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fuzzyctl.arrays import Floats, Mask
from fuzzyctl.errors import FuzzyctlError

_COUNTER_PERIODS = (2**16, 2**24, 2**31, 2**32, 2**32 / 1e3, 2**32 / 1e6)
"""The last two are those of a 32-bit counter that the sketch divides by a thousand or a million."""
_CLOCK_PERIODS = (3600, 12 * 3600)
"""The hour that is repeated when summer time ends, and a 12-hour clock without am and pm."""
_MOST_RESETS = 20


def unwrapped(time: Floats, *, is_clock: bool) -> tuple[Floats, int]:
    """The time stamps as a counter that never overflows would give them, and the number of overflows.

    Args:
        time: The time stamps, oldest first.
        is_clock: Whether they are seconds from clock times, and not a counter.
    """
    steps = np.diff(time)
    if not (steps > 0).any():
        return time, 0
    shortest, longest = np.percentile(steps[steps > 0], [5, 95])
    added = np.zeros(len(steps))
    for period in _CLOCK_PERIODS if is_clock else _COUNTER_PERIODS:
        # A reset may come by chance where a short counter would wrap, so the step across it has to be a usual one.
        low, high = (0.8 * shortest, 1.2 * longest) if period < 1000 * longest else (0.0, 10 * longest)
        added[(steps < -period / 2) & (low <= steps + period) & (steps + period <= high)] = period
    return time + np.cumsum(np.append(0.0, added)), int(np.count_nonzero(added))


def garbled(time: Floats) -> Mask:
    """The rows whose time is out of line between two that are in order, as when a digit is lost or doubled.

    Args:
        time: At least three time stamps, oldest first.
    """
    before, now, after = time[:-2], time[1:-1], time[2:]
    inner = (before <= after) & ((now < before) | (now > after))
    # A capture that begins in mid-line has only the last digits of its first time stamp.
    first_is_cut = time[1] - time[0] > 20 * abs(time[2] - time[1]) > 0 and time[0] > 0
    return np.concatenate([[first_is_cut and len(f"{time[0]:.0f}") < len(f"{time[1]:.0f}")], inner, [False]])


def best_run(time: Floats, inputs: Floats, restarts: Sequence[int]) -> slice:
    """Of the runs of rows between resets, the longest in which the input changes, or else the longest.

    The runs are not joined, because the log does not say how long the board was off, or what the input did meanwhile.

    Args:
        time: The time stamps. Wherever they go back, the board was reset.
        inputs: The plant's input in the same rows.
        restarts: The indices of other rows that are known to follow a reset.
    """
    back = np.flatnonzero(np.diff(time) < 0) + 1
    if len(back) > _MOST_RESETS or len(back) > len(time) / 5:
        cause = f"the time goes back {len(back):,} times, first from {time[back[0] - 1]:g} to {time[back[0]]:g}"
        raise FuzzyctlError(cause, "Check which column holds the time. If there is none, state --period.")
    runs: list[slice] = [slice(*ends) for ends in pairwise(sorted({0, len(time), *back.tolist(), *restarts}))]
    longest = max(run.stop - run.start for run in runs)

    def merit(run: slice) -> tuple[bool, int]:
        count = run.stop - run.start
        return bool(count > longest / 10 and np.ptp(inputs[run]) > 0), count

    return runs[max(reversed(range(len(runs))), key=lambda k: merit(runs[k]))]
