"""NSGA-II: a population spread along the trade-off between several objectives."""

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.tuning.methods.method import SearchMethod

_CROSSOVER, _CROSSOVER_INDEX, _MUTATION_INDEX = 0.9, 15, 20


class Nsga2(SearchMethod):
    """NSGA-II. Each score is a row: how far the candidate is from acceptable (0 if it is), then each objective.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    POPULATION = 64

    @property
    def front(self) -> Floats:
        """The members that no other dominates."""
        return np.asarray(self.members[ranks(self.scores) == 0])

    @property
    def best(self) -> Floats:
        """The acceptable member that is best in the first objective."""
        return np.asarray(self.members[np.lexsort(self.scores.T[::-1])[0]])

    def _breed(self) -> Floats:
        """Simulated binary crossover, then polynomial mutation."""
        merit = np.argsort(_order(self.scores)).astype(float)
        mothers, fathers = self._winners(merit), self._winners(merit)
        shape, random = mothers.shape, self.random.random
        u = random(shape)
        spread = np.where(u < 0.5, 2 * u, 0.5 / (1 - u)) ** (1 / (_CROSSOVER_INDEX + 1))
        blends = (mothers + fathers + self.random.choice([-1, 1], shape) * spread * (mothers - fathers)) / 2
        children = np.where((random((shape[0], 1)) < _CROSSOVER) & (random(shape) < 0.5), blends, mothers)
        v = 2 * random(shape) - 1
        shift = np.sign(v) * (1 - (1 - abs(v)) ** (1 / (_MUTATION_INDEX + 1))) * (self.space.high - self.space.low)
        # Such small shifts would hardly ever flip a switch, so those are drawn anew.
        mutants = np.where(
            self.space.switches, self.random.uniform(self.space.low, self.space.high, shape), children + shift
        )
        return np.where(random(shape) < min(2 / shape[1], 0.5), mutants, children)

    def _select(self, genes: Floats, scores: Floats) -> None:
        genes, scores = np.vstack([self.members, genes]), np.vstack([self.scores, scores])
        kept = _order(scores)[: self.population]
        self.members, self.scores = genes[kept], scores[kept]


def ranks(scores: Floats) -> Integers:
    """0 for the rows that no other dominates, 1 for those that only they do, and so on."""
    fault = scores[:, 0]
    no_worse = np.logical_and.reduce([column[:, None] <= column for column in scores.T[1:]])
    dominates = np.where(fault[:, None] == fault, no_worse & ~no_worse.T, fault[:, None] < fault)
    rank, left = np.zeros(len(scores), np.int64), np.ones(len(scores), dtype=bool)
    while left.any():
        left[:] = dominates[left].any(axis=0)
        rank += left
    return rank


def crowding(objectives: Floats) -> Floats:
    """How far apart each row's neighbours are, summed over the objectives; infinite at the ends."""
    distance = np.zeros(len(objectives))
    for column in objectives.T:
        order = np.argsort(column, kind="stable")
        if span := column[order[-1]] - column[order[0]]:
            distance[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / span
            distance[order[[0, -1]]] = np.inf
    return distance


def _order(scores: Floats) -> Integers:
    """Best first: by rank, and within a rank the least crowded."""
    rank, distance = ranks(scores), np.zeros(len(scores))
    for level in np.flatnonzero(np.bincount(rank) > 1):
        distance[rank == level] = crowding(scores[rank == level, 1:])
    return np.lexsort([-distance, rank])
