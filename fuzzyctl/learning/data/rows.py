"""Rows as the learners see them: scaled onto [-1, 1], and worked through in bounded chunks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.engine.threads import in_parallel
from fuzzyctl.model import Range, Variable

Array = NDArray[np.float64]
Integers = NDArray[np.intp]

_CHUNK_NUMBERS = 120_000
"""Numbers in the widest array of a chunk, which then stays in the processor's cache."""
_CHUNKS_PER_JOB = 16
_JOBS = 16
_RIDGE = 1e-4
"""Keeps a plane's slopes moderate where inputs move together."""


@dataclass(frozen=True)
class Rows:
    #: (inputs, rows): NumPy is fastest along the last axis.
    x: Array
    y: Array
    threads: int | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Integers) -> Self:
        return type(self)(self.x[:, which], self.y[which], self.threads)

    def thinned(self, count: int, random: np.random.Generator) -> Self:
        """At most `count` of the rows, in their order."""
        return self if len(self) <= count else self[np.sort(random.choice(len(self), count, replace=False))]

    def plane(self, size: int | None = None) -> Array:
        """The least-squares slopes and then the constant; for a `size` of 1, the constant alone."""
        regressors = np.vstack([self.x, np.ones(len(self))])[-(size or 0) :]
        ridge = _RIDGE * len(self) * np.eye(len(regressors))
        return np.asarray(np.linalg.solve(regressors @ regressors.T + ridge, regressors @ self.y), dtype=float)

    def chunks(self, width: int) -> Iterator[Self]:
        """Consecutive parts, for work that needs `width` numbers a row."""
        size = max(_CHUNK_NUMBERS // width, 256)
        return (self[first : first + size] for first in range(0, len(self), size))

    def total(self, sums: Callable[[Self], tuple[Any, ...]], width: int) -> tuple[Any, ...]:
        """Add up what `sums` gives for each chunk, in an order that does not depend on the threads."""

        def run(chunks: list[Self]) -> tuple[Any, ...]:
            return reduce(_added, map(sums, chunks))

        chunks = list(self.chunks(width))
        jobs = min(len(chunks) // _CHUNKS_PER_JOB, _JOBS)
        if jobs < 2:
            return run(chunks)
        return reduce(_added, in_parallel(run, [chunks[job::jobs] for job in range(jobs)], self.threads))


def _added(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def axis(name: str, limits: Range, margin: float = 0.0, unit: str = "") -> Variable:
    """A variable without sets that maps `limits` onto [-1, 1], and whose range reaches `margin` further."""
    low, high = limits
    scale, offset = (float(f"{number:.15g}") for number in ((high - low) / 2, (high + low) / 2))
    return Variable(name, (-1 - margin, 1 + margin), (), scale=scale, offset=offset, unit=unit)


def half_range(variable: Variable) -> float:
    return (variable.range[1] - variable.range[0]) / 2


def extent(column: Array) -> Range:
    """The least and the greatest value, rounded outwards to four digits of their distance."""
    low, high = float(column.min()), float(column.max())
    digits = 3 - math.floor(math.log10(high - low))
    below, above, step = round(low, digits), round(high, digits), 10.0**-digits
    return round(below - step * (below > low), digits), round(above + step * (above < high), digits)


def scaled(axes: Sequence[Variable], signals: Array) -> Array:
    """(rows, variables) in the signals' units to (variables, rows) on the universes, clamped as the engine clamps."""
    return np.array(
        [np.clip((column - a.offset) / a.scale, *a.range) for a, column in zip(axes, signals.T, strict=True)]
    )


def unscaled(axes: Sequence[Variable], x: Array) -> Array:
    """The way back from `scaled`."""
    return np.column_stack([a.offset + a.scale * line for a, line in zip(axes, x, strict=True)])


def change(old: Variable, new: Variable) -> tuple[float, float]:
    """The gain and the shift that take a place on the old universe to the new one."""
    return old.scale / new.scale, (old.offset - new.offset) / new.scale


def tidy(numbers: Any) -> tuple[float, ...]:
    """Numbers on a scaled universe, short enough to read in a file."""
    return tuple(round(float(number), 7) + 0.0 for number in numbers)
