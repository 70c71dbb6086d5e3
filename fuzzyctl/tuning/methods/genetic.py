"""Genetic algorithms: on real numbers, on bit strings, and Ishibuchi's for selecting rules."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.engine.stepper import Floats
from fuzzyctl.tuning.genome import Space
from fuzzyctl.tuning.methods.method import Method
from fuzzyctl.tuning.switches import FLIPPED


class RealGA(Method):
    """Tournaments, blend crossover and Gaussian mutation; the best of parents and children survive."""

    def _breed(self) -> Floats:
        mothers, fathers = self._winners(self.scores), self._winners(self.scores)
        shape = mothers.shape
        # Mostly along the line through the parents, which follows a valley that no gene follows alone.
        share = self.random.uniform(-0.5, 1.5, (shape[0], 1)) + self.random.uniform(-0.4, 0.4, shape)
        mutates = self.random.random(shape) < min(2 / shape[1], 0.5)
        size = 10 ** self.random.uniform(-1, 0.3, (shape[0], 1))
        return np.asarray(mothers + share * (fathers - mothers) + mutates * size * self.random.normal(size=shape))


class Ishibuchi(RealGA):
    """A bit for each rule, with uniform crossover and a mutation that more often drops a rule than adds one."""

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

    def _with_bits(self, genes: Floats, on: NDArray[np.bool_]) -> Floats:
        return np.where(self.space.switches != 0, 2 * FLIPPED * (on != (self.space.switches > 0)), genes)


def relative_fitness(scores: Floats) -> Floats:
    """1 for the best and 1/4 for the median, however the scores are scaled and however bad the worst."""
    excess = scores - scores.min()
    return np.asarray(1 / (1 + 3 * excess / (np.median(excess) or excess.max() or 1)))


class BinaryGA(Method):
    """The textbook algorithm: bit strings, roulette reproduction, one-point crossover, mutation and elitism.

    The code n of a gene stands for low + n·(high − low)/(2^bits − 1). `fitness` turns scores into the positive
    numbers to which reproduction is proportional. Unless `scattered`, the first strings lie around the start.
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
        self._places = np.arange(bits)[::-1]

    def codes(self, genes: Floats) -> NDArray[np.int64]:
        return np.asarray(np.rint((genes - self.space.low) / self._step), dtype=np.int64)

    def encode(self, genes: Floats) -> NDArray[np.int64]:
        """A string of bits for each row of genes."""
        codes = self.codes(genes)
        words = codes ^ (codes >> 1) if self.gray else codes
        return np.asarray(words[..., None] >> self._places & 1).reshape(len(genes), -1)

    def decode(self, strings: NDArray[np.int64]) -> Floats:
        bits = strings.reshape(len(strings), -1, self.bits)
        bits = np.bitwise_xor.accumulate(bits, axis=2) if self.gray else bits
        return np.asarray(self.space.low + (bits << self._places).sum(axis=2) * self._step)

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
