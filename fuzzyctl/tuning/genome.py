"""A controller as a vector of genes, which is what the search methods work on.

Every gene is 0 for the controller as it stands, and 1 is a sensible first step, so that no method needs to know what
a gene means. There is a gene for each parameter of the controller, and one for each rule that may be switched.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyctl.analysis import find_hole
from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.model import Controller, value_at
from fuzzyctl.parameters import ParameterSpace, Selection
from fuzzyctl.tuning.switches import FLIPPED, Switches, without_rules

_RATIO_STEP = 0.3
"""A first step of a gain or a scale, as the logarithm of a ratio."""
_BEYOND_BOUNDS = 1.3
"""How many steps a gene may pass its bounds. Otherwise a value that is best at its bound would be driven off it."""
_RETREATS = (1.0, 0.9, 0.75, 0.5, 0.25)
"""The shares of a change that are tried in turn, until a surface is monotone again."""


@dataclass(frozen=True, eq=False)
class Space:
    """The box that a method searches. The start is 0, and 1 is a sensible first step along any gene."""

    #: The lower bound of each gene.
    low: Floats
    #: The upper bound of each gene.
    high: Floats
    #: For the genes that switch a rule: 1 if it is on at the start, and -1 if it is off. For the others, 0.
    switches: Integers

    @classmethod
    def between(cls, low: Floats | list[float], high: Floats | list[float]) -> "Space":
        """A box without switches.

        Args:
            low: The least value of each gene.
            high: The greatest value of each gene.
        """
        return cls(np.asarray(low, dtype=float), np.asarray(high, dtype=float), np.zeros(len(low), np.int64))

    def __len__(self) -> int:
        return len(self.low)

    def fold(self, genes: Floats) -> Floats:
        """The genes, with those that lie outside the box reflected back into it.

        Args:
            genes: One vector of genes, or rows of them.
        """
        width = self.high - self.low
        inside = (self.low <= genes) & (genes <= self.high)
        return np.where(inside, genes, self.high - abs((genes - self.low) % (2 * width) - width))


class Genome:
    """Decodes genes to the numbers at the `addresses` of `controller`, without building a model for each candidate.

    Args:
        start: The controller for which every gene is 0.
        selection: What is tuned.
        **options: The other arguments of `ParameterSpace`, such as `symmetry` and `readable`.
    """

    def __init__(self, start: Controller, selection: Selection | None = None, **options: Any) -> None:
        self.start, selection = start, selection or Selection()
        self._switches = Switches(start, selection, options.get("symmetry", True))
        if self._switches.addresses:
            # A table with rules missing cannot be monotone, so asking for fewer rules gives that up.
            options["trends"] = {}
        self.parameter_space = space = ParameterSpace(self._switches.controller, selection, **options)
        #: The start, with whatever spare rules the genes can switch on.
        self.controller = space.start
        self.addresses = list(dict.fromkeys([*space.addresses, *self._switches.addresses]))
        self._weights = np.array([value_at(space.start, address) for address in self.addresses[len(space.addresses) :]])
        columns = {address: k for k, address in enumerate(self.addresses)}
        self._switched = np.array([columns[address] for address in self._switches.addresses], dtype=np.intp)

        self._by_ratio = np.array([parameter.step is None for parameter in space.parameters], dtype=bool)
        self._steps = np.array([parameter.step or _RATIO_STEP for parameter in space.parameters])
        low, high = np.sort([self._genes_for(bound) for bound in space.bounds], axis=0)
        on = self._switches.on_at_start
        self.space = Space(
            np.append(low - _BEYOND_BOUNDS, np.full(len(on), FLIPPED - 2)),
            np.append(high + _BEYOND_BOUNDS, np.full(len(on), FLIPPED + 2)),
            np.append(np.zeros(len(space), np.int64), np.where(on, 1, -1)),
        )

    def _genes_for(self, values: Floats) -> Floats:
        start = self.parameter_space.values
        ratios = np.divide(values, start, out=np.ones(len(start)), where=self._by_ratio)
        return np.asarray(np.where(self._by_ratio, np.log(ratios), values - start) / self._steps)

    def values(self, genes: Floats) -> Floats:
        """The valid, rounded values of the parameters.

        Args:
            genes: A row of genes for each candidate.
        """
        start = self.parameter_space.values
        moves = genes[:, : len(start)] * self._steps
        scaled = start * np.exp(moves * self._by_ratio)
        return self.parameter_space.rounded(np.where(self._by_ratio, scaled, start + moves))

    def decode(self, genes: Floats) -> Floats:
        """A row of the numbers at `addresses` for each candidate.

        Args:
            genes: A row of genes for each candidate.
        """
        numbers = np.hstack([self.parameter_space.numbers(self.values(genes)), np.tile(self._weights, (len(genes), 1))])
        numbers[:, self._switched] *= self._switches.are_on(genes[:, len(self.parameter_space) :])
        return numbers

    def canonical(self, genes: Floats) -> Floats:
        """Genes for the same controller that are 0 wherever it equals the start, and need no projection.

        Args:
            genes: The genes of one candidate.
        """
        return np.append(self._genes_for(self.values(genes[None])[0]), genes[len(self.parameter_space) :])

    def rule_counts(self, numbers: Floats) -> Floats:
        """How many rules each candidate has.

        Args:
            numbers: What `decode` gave.
        """
        return np.asarray(count_rules(self.controller) - (numbers[:, self._switched] == 0).sum(axis=1), dtype=float)

    def dips(self, genes: Floats) -> Floats:
        """A quick estimate for each candidate of how far it is from monotone; see `ParameterSpace.dips`.

        Args:
            genes: A row of genes for each candidate.
        """
        space = self.parameter_space
        return space.dips(self.values(genes), fine=False) if space.can_dip.any() else np.zeros(len(genes))

    def monotone(self, genes: Floats) -> Floats:
        """These genes, drawn back towards the start as far as it takes to keep every surface monotone.

        Args:
            genes: The genes of one candidate.
        """
        can_dip = np.append(self.parameter_space.can_dip, np.zeros(len(self._switches.on_at_start), dtype=bool))
        for share in _RETREATS:
            trial = np.where(can_dip, share * genes, genes)
            if not self.parameter_space.dips(self.values(trial[None]))[0]:
                return trial
        return np.where(can_dip, 0.0, genes)

    def build(self, genes: Floats) -> Controller:
        """The controller that some genes stand for.

        Args:
            genes: The genes of one candidate.
        """
        (numbers,) = self.decode(genes[None])
        controller = self.parameter_space.controller_with(dict(zip(self.addresses, numbers.tolist(), strict=True)))
        return without_rules(controller, {self.addresses[k] for k in self._switched if numbers[k] == 0})


def count_rules(controller: Controller) -> int:
    """The number of rules in all of a controller's fuzzy systems."""
    return sum(len(system.rules) for system in controller.systems)


def opens_hole(start: Controller, tuned: Controller) -> bool:
    """Whether a system that had no gap now has one. The parameters rule that out only for the usual operators."""
    pairs = zip(start.systems, tuned.systems, strict=True)
    return any(find_hole(after) is not None and find_hole(before) is None for before, after in pairs)
