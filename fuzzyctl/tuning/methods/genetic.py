"""Genetic algorithms: on real numbers, on bit strings, and Ishibuchi's for selecting rules."""

from collections.abc import Callable

import numpy as np

from fuzzyctl.arrays import Floats, Integers, Mask
from fuzzyctl.tuning.genome import Space
from fuzzyctl.tuning.methods.method import SearchMethod
from fuzzyctl.tuning.switches import FLIPPED


class RealGA(SearchMethod):
    """A genetic algorithm on real numbers, with tournaments, blend crossover, Gaussian mutation and elitism.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    def _breed(self) -> Floats:
        mothers, fathers = self._winners(self.scores), self._winners(self.scores)
        shape = mothers.shape
        # Mostly along the line through the parents, which follows a valley that no gene follows alone.
        share = self.random.uniform(-0.5, 1.5, (shape[0], 1)) + self.random.uniform(-0.4, 0.4, shape)
        mutates = self.random.random(shape) < min(2 / shape[1], 0.5)
        size = 10 ** self.random.uniform(-1, 0.3, (shape[0], 1))
        return np.asarray(mothers + share * (fathers - mothers) + mutates * size * self.random.normal(size=shape))


class Ishibuchi(RealGA):
    """Ishibuchi's rule selection: a bit for each rule, with a mutation that more often drops a rule than adds one.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    def _first(self) -> Floats:
        on = np.tile(self.space.switches > 0, (self.population, 1))
        on[1:] &= self.random.random(on[1:].shape) > np.linspace(0.1, 0.6, self.population - 1)[:, None]
        return self._with_bits(super()._first(), on)

    def _breed(self) -> Floats:
        mothers, fathers = self._winners(self.scores), self._winners(self.scores)
        genes = np.where(self.random.random(mothers.shape) < 0.5, mothers, fathers)
        on = (genes > FLIPPED) != (self.space.switches > 0)
        rate = 1 / max(int(np.count_nonzero(self.space.switches)), 4)
        return self._with_bits(super()._breed(), on != (self.random.random(on.shape) < np.where(on, 3 * rate, rate)))

    def _with_bits(self, genes: Floats, on: Mask) -> Floats:
        return np.where(self.space.switches != 0, 2 * FLIPPED * (on != (self.space.switches > 0)), genes)


def relative_fitness(scores: Floats) -> Floats:
    """A fitness of 1 for the best score and 1/4 for the median, whatever their scale and however bad the worst."""
    excess = scores - scores.min()
    return np.asarray(1 / (1 + 3 * excess / (np.median(excess) or excess.max() or 1)))


class BinaryGA(SearchMethod):
    """The textbook algorithm: bit strings, roulette reproduction, one-point crossover, mutation and elitism.

    The code n of a gene stands for low + n·(high − low)/(2^bits − 1).

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
        bits: The number of bits for each gene.
        gray: Write the codes in Gray code, so that neighbouring values differ in one bit.
        crossover: The chance that two parents are crossed.
        mutation: The chance that a bit flips. By default it is 0.005, or more for short strings.
        fitness: Turns scores into the positive numbers to which reproduction is proportional.
        scattered: Draw the first strings from the whole box, rather than around the start.
    """

    POPULATION = 50

    def __init__(
        self,
        space: Space,
        seed: int = 0,
        population: int | None = None,
        *,
        bits: int = 8,
        gray: bool = True,
        crossover: float = 0.8,
        mutation: float | None = None,
        fitness: Callable[[Floats], Floats] = relative_fitness,
        scattered: bool = False,
    ) -> None:
        super().__init__(space, seed, population)
        self.bits, self.gray, self.crossover = bits, gray, crossover
        # At the usual rate, a population of short strings would soon be all the same.
        self.mutation = max(0.005, 0.4 / (bits * len(space))) if mutation is None else mutation
        self.fitness, self.scattered = fitness, scattered
        self._step = (space.high - space.low) / (2**bits - 1)
        self._shifts = np.arange(bits)[::-1]

    def codes(self, genes: Floats) -> Integers:
        """The whole number that stands for each gene.

        Args:
            genes: One vector of genes, or rows of them.
        """
        return np.asarray(np.rint((genes - self.space.low) / self._step), dtype=np.int64)

    def encode(self, genes: Floats) -> Integers:
        """A string of bits for each candidate.

        Args:
            genes: A row of genes for each candidate.
        """
        codes = self.codes(genes)
        words = codes ^ (codes >> 1) if self.gray else codes
        return np.asarray(words[..., None] >> self._shifts & 1).reshape(len(genes), -1)

    def decode(self, strings: Integers) -> Floats:
        """A row of genes for each string.

        Args:
            strings: A row of bits for each candidate.
        """
        bits = strings.reshape(len(strings), -1, self.bits)
        bits = np.bitwise_xor.accumulate(bits, axis=2) if self.gray else bits
        return np.asarray(self.space.low + (bits << self._shifts).sum(axis=2) * self._step)

    def _first(self) -> Floats:
        if self.scattered:
            return self.decode(self.random.integers(2, size=(self.population, len(self.space) * self.bits)))
        return self.decode(self.encode(self.space.fold(super()._first())))

    def _breed(self) -> Floats:
        fitness = np.maximum(self.fitness(self.scores), 0)
        chances = fitness / fitness.sum() if fitness.any() else None
        pairs, strings = (self.population + 1) // 2, self.encode(self.members)
        mothers, fathers = strings[self.random.choice(len(strings), (2, pairs), p=chances)]
        length = strings.shape[1]
        cuts = np.where(self.random.random(pairs) < self.crossover, self.random.integers(1, length, pairs), length)
        swapped = np.arange(length) >= cuts[:, None]
        children = np.vstack([np.where(swapped, fathers, mothers), np.where(swapped, mothers, fathers)])
        return self.decode(children ^ (self.random.random(children.shape) < self.mutation))[: self.population]

    def _select(self, genes: Floats, scores: Floats) -> None:
        """The children replace their parents, but the best parent replaces the worst child."""
        elite, elite_score, worst = self.best, self.scores.min(), scores.argmax()
        self.members, self.scores = genes.copy(), np.array(scores, dtype=float)
        self.members[worst], self.scores[worst] = elite, elite_score
