"""The control surface as the engine computes it, and searches over it for its extremes and its jumps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzyctl import engine
from fuzzyctl.analysis.search import sampling
from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.model import Controller, Fallback, FuzzySystem, Output, Signal, Status, as_controller

_SECTIONS = np.linspace(0.0, 1.0, 9)


class Surface:
    """A controller as a function from rows of inputs to rows of outputs, with NaN in place of a fallback."""

    def __init__(self, model: Controller | FuzzySystem) -> None:
        """Compile the function.

        Args:
            model: A fuzzy system, or a controller without memory.
        """
        self.controller = as_controller(model)
        marked = _with_marked_fallbacks(self.controller)
        self._evaluate = engine.Evaluator(marked)
        self.fallbacks = np.array([_fallback(marked, signal) for signal in marked.outputs])

    def __call__(self, rows: Floats) -> Floats:
        """Compute the outputs.

        Args:
            rows: The inputs, with the shape (rows, inputs).
        """
        outputs, status = self._evaluate.with_status(rows)
        # The flag does not say which output has no result, but that output equals its fallback.
        missing = (status & int(Status.NO_RULE) != 0)[:, None] & (outputs == self.fallbacks)
        return np.where(missing, np.nan, outputs)


def _with_marked_fallbacks(controller: Controller) -> Controller:
    """If there are several outputs, shift each fallback very slightly, so that no true result equals it."""
    if sum(len(system.outputs) for system in controller.systems) < 2:
        return controller

    def marked(output: Output) -> Output:
        low, high = output.limits
        value = _own_fallback(output)
        nudge = math.pi * 1e-12 * max(high - low, abs(value))
        return replace(output, fallback=Fallback(value + math.copysign(nudge, low + high - 2 * value)))

    blocks = [
        replace(block, outputs=tuple(map(marked, block.outputs))) if isinstance(block, FuzzySystem) else block
        for block in controller.blocks
    ]
    return replace(controller, blocks=tuple(blocks))


def _fallback(controller: Controller, signal: Signal) -> float:
    """What an output gives when no rule fires; NaN if it is not a fuzzy system's."""
    writer = controller.writers[signal.name]
    output = writer.variables[signal.name] if isinstance(writer, FuzzySystem) else None
    if not isinstance(output, Output):
        return math.nan
    return float(np.clip(_own_fallback(output), *signal.range or (-math.inf, math.inf)))


def _own_fallback(output: Output) -> float:
    return float(np.clip(output.fallback_value, *output.limits)) if output.clamp else output.fallback_value


def input_ranges(controller: Controller) -> Floats | None:
    """Give the ranges of a controller's inputs, with the shape (inputs, 2).

    Args:
        controller: The controller.

    Returns:
        None if it has memory or an input has no range, since it then has no control surface.
    """
    ends = [controller.limits(name) for name in controller.input_names]
    return None if controller.has_memory or None in ends else np.array(ends)


def rounded_rows(rows: Floats, ends: Floats, digits: int = 5) -> Floats:
    """Round rows so that they are easy to type, and keep them within the ranges.

    Args:
        rows: The rows.
        ends: The range of each input, with the shape (inputs, 2).
        digits: About how many digits of each range to keep.
    """
    decimals = [digits - math.ceil(math.log10(high - low or 1.0)) for low, high in ends]
    rounded = [[round(value, count) + 0.0 for value, count in zip(row, decimals, strict=True)] for row in rows.tolist()]
    return np.asarray(np.clip(rounded, ends[:, 0], ends[:, 1]))


def extreme(
    surface: Surface, column: int, sign: float, starts: Floats, ends: Floats, width: int
) -> tuple[Floats, float]:
    """Search for the highest or the lowest value of one output.

    Args:
        surface: The control surface.
        column: The output's index.
        sign: 1 for the highest value, and -1 for the lowest.
        starts: The rows to start from.
        ends: The range of each input, with the shape (inputs, 2).
        width: The number of rows that are tried in each round of the search.

    Returns:
        The row, and the output there.
    """

    def score(rows: Floats) -> Floats:
        return np.nan_to_num(sign * surface(rows)[:, column], nan=-np.inf)

    row, best = sampling.hill_climb(score, starts, ends, np.random.default_rng(0), width=width)
    rounded = rounded_rows(row[None], ends)
    if np.isclose(near := score(rounded)[0], best, rtol=1e-5, atol=0):
        row, best = rounded[0], near
    return row, float(sign * best)


@dataclass(frozen=True)
class Jump:
    """A discontinuity of one output along one input."""

    axis: int
    #: Two rows very close together on either side of the jump, and the output at each.
    rows: Floats
    values: Floats

    @property
    def size(self) -> float:
        return float(np.ptp(self.values))


def jumps(surface: Surface, axes: Sequence[Floats], bases: Floats, least: Floats, budget: int) -> list[list[Jump]]:
    """Search for each output's largest jump along each input.

    The surface is sampled along lines, with a sample on either side of each corner of a set. A suspicious step between
    two samples is divided until it is 1e-13 of the range wide. A slope has vanished by then, and a jump remains.

    Args:
        surface: The control surface.
        axes: The key signals of each input, in rising order.
        bases: The rows that the lines pass through.
        least: For each output, the smallest jump to report.
        budget: About how many rows to spend on the lines.
    """
    found: list[list[Jump]] = [[] for _ in least]
    ends = np.array([[key_signals[0], key_signals[-1]] for key_signals in axes])
    for axis, key_signals in enumerate(axes):
        if len(key_signals) < 2:
            continue
        positions = _line(key_signals)
        count = max(budget // (len(axes) * len(positions)), 4)
        through = rounded_rows(np.roll(bases, -axis * count, axis=0)[:count], ends)
        through[:, axis] = 0.0
        lines = np.repeat(np.unique(through, axis=0)[:, None], len(positions), axis=1)
        lines[:, :, axis] = positions
        values = surface(lines.reshape(-1, len(axes))).reshape(*lines.shape[:2], -1)
        for column, threshold in enumerate(least):
            line, step = _suspicious_steps(values[:, :, column], positions, threshold, max(2 * count, 32))
            pairs = np.stack([lines[line, step], lines[line, step + 1]], axis=1)
            if (pair := _persistent_step(surface, column, axis, pairs, threshold)) is not None:
                found[column].append(_readable(surface, column, axis, pair, ends))
    return found


def _line(key_signals: Floats) -> Floats:
    low, high = key_signals[0], key_signals[-1]
    corners = key_signals[:: math.ceil(len(key_signals) / 128)]
    nudge = (high - low) * 1e-7
    return np.unique(np.clip(np.concatenate([np.linspace(low, high, 34), corners - nudge, corners + nudge]), low, high))


def _suspicious_steps(values: Floats, positions: Floats, least: float, most: int) -> tuple[Integers, ...]:
    """The line and the index of each large step that differs most from what the neighbouring slopes predict."""
    steps, widths = np.nan_to_num(np.diff(values, axis=1)), np.diff(positions)
    slopes = np.pad(steps / widths, ((0, 0), (1, 1)))
    surprise = np.minimum(abs(steps - slopes[:, :-2] * widths), abs(steps - slopes[:, 2:] * widths))
    order = np.argsort(-surprise / widths, axis=None, kind="stable")
    chosen = order[abs(steps).ravel()[order] >= least / 2][:most]
    return np.unravel_index(chosen, steps.shape)


def _persistent_step(surface: Surface, column: int, axis: int, pairs: Floats, least: float) -> Floats | None:
    """Of these pairs of rows, the one with the largest step that remains as the two rows move together."""
    sizes = np.zeros(len(pairs))
    for _ in range(13):
        if not len(pairs):
            break
        rows = np.repeat(pairs[:, :1], len(_SECTIONS), axis=1)
        rows[:, :, axis] += (pairs[:, 1:, axis] - pairs[:, :1, axis]) * _SECTIONS
        rows[:, -1] = pairs[:, 1]
        steps = np.nan_to_num(np.diff(surface(rows.reshape(-1, rows.shape[2]))[:, column].reshape(len(rows), -1)))
        each, step = np.arange(len(rows)), abs(steps - np.median(steps, axis=1, keepdims=True)).argmax(axis=1)
        kept = abs(steps[each, step]) >= least
        pairs = np.stack([rows[each, step], rows[each, step + 1]], axis=1)[kept]
        sizes = abs(steps[each, step])[kept]
    return pairs[sizes.argmax()] if len(pairs) else None


def _readable(surface: Surface, column: int, axis: int, pair: Floats, ends: Floats) -> Jump:
    """The same jump between rows with fewer digits, if it shows there as well."""
    exact = Jump(axis, pair, surface(pair)[:, column])
    wider = pair.copy()
    wider[:, axis] += np.array([-1e-6, 1e-6]) * np.ptp(ends[axis])
    wider = rounded_rows(wider, ends, 7)
    rounded = Jump(axis, wider, surface(wider)[:, column])
    return rounded if abs(rounded.size - exact.size) <= 0.01 * exact.size else exact
