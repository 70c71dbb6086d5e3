"""What every search method is: it asks for candidates to be scored, and is told their scores."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.tuning.genome import Space


class SearchMethod(ABC):
    """A method that minimises scores. Call `ask` and `tell` in turn, and read `best` at any time.

    A new method implements `_breed`, and may replace `_first` and `_select`.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    POPULATION: ClassVar[int] = 40
    #: Whether it compares scores across generations, which must then all come from the same episodes.
    KEEPS_SCORES: ClassVar[bool] = True

    def __init__(self, space: Space, seed: int = 0, population: int | None = None) -> None:
        self.space, self.random = space, np.random.default_rng(seed)
        self.population = population or self.POPULATION
        #: The candidates that it keeps, and their scores.
        self.members, self.scores = np.empty((0, len(space))), np.empty(0)
        self._asked = self.members

    def ask(self) -> Floats:
        """A row of genes for each candidate of the next generation."""
        self._asked = self.space.fold(self._breed() if len(self.members) else self._first())
        return self._asked

    def tell(self, scores: Floats) -> None:
        """Take in how the candidates of the last `ask` did.

        Args:
            scores: A score for each candidate. Lower is better.
        """
        if len(self.members):
            self._select(self._asked, scores)
        else:
            self.members, self.scores = self._asked.copy(), np.array(scores, dtype=float)

    @property
    def best(self) -> Floats:
        """The genes that it would recommend now."""
        return np.asarray(self.members[self.scores.argmin()].copy())

    def _first(self) -> Floats:
        """The first generation: the start, and others scattered around it."""
        genes = self.random.normal(size=(self.population, len(self.space)))
        genes[0] = 0
        return genes

    @abstractmethod
    def _breed(self) -> Floats:
        """The candidates of the next generation, from `members` and their `scores`."""

    def _select(self, genes: Floats, scores: Floats) -> None:
        """By default the best of parents and children survive."""
        genes, scores = np.vstack([self.members, genes]), np.concatenate([self.scores, scores])
        kept = np.argsort(scores, kind="stable")[: self.population]
        self.members, self.scores = genes[kept], scores[kept]

    def _winners(self, merit: Floats) -> Floats:
        """A parent for each child: of two members drawn at random, the one with the lower merit."""
        one, other = self.random.integers(len(self.members), size=(2, self.population))
        return np.asarray(self.members[np.where(merit[one] <= merit[other], one, other)])
