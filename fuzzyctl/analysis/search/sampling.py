"""Choosing inputs to try, and a search that starts from them. A *row* has one signal for each input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzyctl.analysis.geometry.intervals import key_positions, short_number_within
from fuzzyctl.analysis.geometry.regions import Box, Regions
from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.model import FuzzySystem, Range, Variable


def to_signal(variable: Variable, position: float) -> float:
    """Convert a position on the universe to a signal. If possible, it is a float that scales back exactly.

    Args:
        variable: The input.
        position: The position.
    """
    signal = variable.offset + variable.scale * position
    nearby = (signal + ulps * float(np.spacing(signal)) for ulps in (0, 1, -1, 2, -2))
    return next((near for near in nearby if (near - variable.offset) / variable.scale == position), signal)


def inside(variable: Variable, interval: Range) -> float:
    """Choose a signal with few digits that lies well within an interval.

    Args:
        variable: The input.
        interval: The interval, on its universe.
    """
    signal = short_number_within(*(variable.offset + variable.scale * end for end in interval))
    if interval[0] <= (signal - variable.offset) / variable.scale <= interval[1]:
        return signal
    return to_signal(variable, interval[0] / 2 + interval[1] / 2)


def middle(system: FuzzySystem, box: Box, ranges: Sequence[Range]) -> list[float]:
    """Give the row in the middle of a box.

    Args:
        system: The fuzzy system.
        box: The box, on the inputs' universes.
        ranges: The range of each input, for those that the box does not limit.
    """
    intervals = [
        max(box.get(axis, [domain]), key=lambda interval: interval[1] - interval[0])
        for axis, domain in enumerate(ranges)
    ]
    return [inside(variable, interval) for variable, interval in zip(system.inputs, intervals, strict=True)]


def signal_ranges(system: FuzzySystem, ranges: Sequence[Range]) -> Floats:
    """Convert ranges on the universes to ranges of signals, with the shape (inputs, 2).

    Args:
        system: The fuzzy system.
        ranges: A range on each input's universe.
    """
    return np.array([[to_signal(v, end) for end in domain] for v, domain in zip(system.inputs, ranges, strict=True)])


def key_signals(variable: Variable, domain: Range) -> Floats:
    """List the signals at every corner and centre of a variable's sets, in rising order.

    Args:
        variable: The input.
        domain: The part of its universe to cover.
    """
    positions = np.unique([*domain, *(position for term in variable.terms for position in key_positions(term, domain))])
    return np.asarray(variable.offset + variable.scale * positions)


def scattered_rows(axes: Sequence[Floats], count: int, random: np.random.Generator) -> Floats:
    """Draw random rows, of which some are uniform and others lie on or between each input's key signals.

    Going by the key signals gives a narrow set as many rows as a wide one. A surface's extremes, and the largest
    differences between two surfaces, tend to lie where most inputs are on a peak and a few are halfway between two.

    Args:
        axes: The key signals of each input, in rising order.
        count: The number of rows.
        random: The source of random numbers.
    """
    kind = np.arange(count) % 8
    columns = []
    for axis in axes:
        share = random.random(count)
        between = share * (len(axis) - 1)
        on_marks, halfway = np.rint(between), np.floor(between) + 0.5
        mixed = np.choose(random.choice(3, count, p=[0.5, 0.25, 0.25]), [on_marks, halfway, between])
        corners = np.rint(share) * (len(axis) - 1)
        index = np.select([kind == 2, kind == 3, kind == 4], [between, on_marks, corners], mixed)
        evenly = axis[0] + share * (axis[-1] - axis[0])
        columns.append(np.where(kind < 2, evenly, np.interp(index, np.arange(len(axis)), axis)))
    return np.column_stack(columns)


def sample_rows(regions: Regions, count: int, random: np.random.Generator) -> Floats:
    """Draw scattered rows, and move every third into some rule's region, so that no small region is missed.

    Args:
        regions: The regions of a system's rules.
        count: The number of rows.
        random: The source of random numbers.
    """
    system = regions.system
    axes = [key_signals(variable, domain) for variable, domain in zip(system.inputs, regions.ranges, strict=True)]
    rows = scattered_rows(axes, count, random)
    boxes = [box for conclusions in regions.conclusions for box in conclusions[0]]
    choices = np.resize(random.permutation(len(boxes)), len(rows[::3]) if boxes else 0)
    for row, choice, shares in zip(rows[::3], choices, random.beta(2, 2, rows[::3].shape).tolist(), strict=False):
        for axis, intervals in boxes[choice].items():
            low, high = intervals[choice % len(intervals)]
            row[axis] = system.inputs[axis].offset + system.inputs[axis].scale * (low + shares[axis] * (high - low))
    return rows


def hill_climb(
    score: Callable[[Any], Floats],
    rows: Floats | Integers,
    ends: Floats | Integers,
    random: np.random.Generator,
    *,
    climbers: int = 8,
    width: int = 256,
    radii: Floats | None = None,
    try_ends: bool = False,
) -> tuple[Any, float]:
    """Maximise a score by a random search whose steps shrink from round to round.

    Args:
        score: Computes a score for each row of an array.
        rows: The search starts from the best of these. If they are integers, it keeps to integers.
        ends: The range of each input, with the shape (inputs, 2).
        random: The source of random numbers.
        climbers: How many rows climb side by side.
        width: How many rows are tried in each round.
        radii: The size of the steps, with the shape (rounds, inputs). By default it falls from 0.3 to 0.0001 of each
            range in 16 rounds.
        try_ends: First move each input to the ends of its range. With many inputs, neither a sample nor small steps
            come near the corner where a linear trend peaks.

    Returns:
        The best row and its score.
    """
    scores = score(rows)
    leaders = np.argsort(-scores, kind="stable")[:climbers]
    best, highest = rows[leaders], scores[leaders]
    lows, highs = ends.T

    def keep_best(trials: Any) -> None:
        found = score(trials.reshape(-1, len(ends))).reshape(trials.shape[:2])
        better = found.max(axis=1) > highest
        best[better] = trials[np.arange(len(best)), found.argmax(axis=1)][better]
        highest[better] = found.max(axis=1)[better]

    for axis in 2 * list(range(len(ends))) if try_ends else ():
        trials = np.repeat(best[:, None], 2, axis=1)
        trials[:, :, axis] = ends[axis]
        keep_best(trials)
    shape = (len(best), max(width // len(best), 1), len(ends))
    for radius in np.outer(np.geomspace(0.3, 1e-4, 16), highs - lows) if radii is None else radii:
        # Moving only some inputs lets the search follow a ridge or an edge of the range.
        steps = random.normal(0, radius, shape) * (random.random(shape) < 0.7)
        keep_best(
            np.clip(best[:, None] + (np.rint(steps).astype(np.int64) if best.dtype.kind == "i" else steps), lows, highs)
        )
    return best[highest.argmax()], float(highest.max())


def row_budget(system: FuzzySystem, most: int, least: int) -> int:
    """Decide how many rows to evaluate. A system with many rules gets fewer, since each takes longer.

    Args:
        system: The fuzzy system.
        most: The number for a system of up to 200 rules.
        least: The smallest number, however many rules there are.
    """
    return max(least, min(most, most * 200 // max(len(system.rules), 1)))
