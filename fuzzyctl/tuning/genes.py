"""Genes, and how a whole population of them becomes a controller's numbers.

Every gene is 0 for the controller as it stands, and 1 is a sensible first step, so that no method needs to know
what a gene means. Decoding rounds to a few digits: what is scored is what is saved.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fuzzyctl.engine.stepper import Floats
from fuzzyctl.model import Address, Range

DIGITS = 3
_RATIO_STEP, _WIDEST_RATIO = 0.3, 6.0


class Genes(Protocol):
    """Some genes and the numbers that they decide."""

    addresses: list[Address]
    #: The lowest and the highest value of each gene.
    box: list[Range]

    def decode(self, genes: Floats, values: Floats) -> Floats:
        """A row of numbers for each row of genes. `values` has them as earlier groups left them."""


def significant(values: Floats, digits: int = DIGITS) -> Floats:
    decimals = digits - 1 - np.floor(np.log10(np.maximum(abs(values), 1e-200)))
    # Whole powers of ten are exact, so that the result prints short.
    up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
    return np.asarray(np.rint(values * up / down) * down / up + 0.0)


def round_below(size: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is not above a size."""
    power = 10.0 ** math.floor(math.log10(size) + 1e-9)
    return max(digit * power for digit in (1, 2, 5) if digit * power <= size * (1 + 1e-6))


def decimals_for(span: float) -> int:
    """Enough to tell at least 500 places apart along a span."""
    return math.ceil(math.log10(500 / span) - 1e-9)


class Target(NamedTuple):
    """A number of the controller that is `offset + gain ×` a gene's value."""

    address: Address
    gain: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Number:
    """A value that moves in steps of `step`, or without one by ratios, which keep its sign."""

    start: float
    bounds: Range
    targets: Sequence[Target]
    step: float | None = None
    #: What a stepped value is a multiple of; by default a small share of the step.
    grain: float | None = None

    @classmethod
    def sized(cls, start: float, bounds: Range | None, targets: Sequence[Target]) -> "Number":
        """A gain, a time or the like: by ratios, unless its bounds reach 0."""
        if bounds is None:
            low, high = sorted(significant(np.array([start / _WIDEST_RATIO, start * _WIDEST_RATIO])).tolist())
            return cls(start, (low, high), targets)
        return cls(start, bounds, targets, None if bounds[0] * bounds[1] > 0 else (bounds[1] - bounds[0]) / 10)

    @property
    def box(self) -> Range:
        if self.step:
            return (self.bounds[0] - self.start) / self.step, (self.bounds[1] - self.start) / self.step
        low, high = sorted(math.log(end / self.start) / _RATIO_STEP for end in self.bounds)
        return low, high


class Numbers:
    def __init__(self, numbers: Sequence[Number]) -> None:
        targets = [target for number in numbers for target in number.targets]
        self.addresses = [target.address for target in targets]
        self.box = [number.box for number in numbers]
        self._start = np.array([number.start for number in numbers])
        self._low, self._high = np.array([number.bounds for number in numbers]).T
        self._step = np.array([number.step or 0.0 for number in numbers])
        self._grain = np.array([number.grain or 10.0 ** -decimals_for(10 * (number.step or 1)) for number in numbers])
        self._source = np.array([k for k, number in enumerate(numbers) for _ in number.targets])
        self._gain, self._offset = np.array([(target.gain, target.offset) for target in targets]).T

    def decode(self, genes: Floats, values: Floats) -> Floats:
        stepped = np.rint((self._start + self._step * genes) / self._grain) * self._grain
        scaled = significant(self._start * np.exp(_RATIO_STEP * genes))
        own = np.clip(np.where(self._step > 0, stepped, scaled), self._low, self._high)
        moved = significant(self._offset + self._gain * own[:, self._source], 12)
        # A number that would only lose digits keeps them.
        rounded = np.where(self._step > 0, np.rint(self._start / self._grain) * self._grain, significant(self._start))
        return np.where(((genes == 0) | (own == rounded))[:, self._source], values, moved)


@dataclass(frozen=True)
class Choice:
    """One of a few options in a natural order. An option has a value for each address."""

    addresses: Sequence[Address]
    options: Sequence[Sequence[int]]
    start: int
    #: How many options a step of the gene passes.
    step: float


class Choices:
    def __init__(self, choices: Sequence[Choice]) -> None:
        self.addresses = [address for choice in choices for address in choice.addresses]
        self.box = [((-0.49 - c.start) / c.step, (len(c.options) - 0.51 - c.start) / c.step) for c in choices]
        self._start = np.array([choice.start for choice in choices])
        self._step = np.array([choice.step for choice in choices])
        self._source = np.array([k for k, choice in enumerate(choices) for _ in choice.addresses])
        columns = [column for choice in choices for column in zip(*choice.options, strict=True)]
        self._first = np.cumsum([0, *map(len, columns[:-1])])
        self._options = np.concatenate(columns, dtype=float)

    def decode(self, genes: Floats, values: Floats) -> Floats:
        chosen = np.rint(self._start + self._step * genes).astype(int)
        return np.asarray(self._options[self._first + chosen[:, self._source]])
