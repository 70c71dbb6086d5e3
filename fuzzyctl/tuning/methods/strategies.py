"""CMA-ES, differential evolution and particle swarms."""

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.tuning.genome import Space
from fuzzyctl.tuning.methods.method import SearchMethod

_MOST_COUPLED = 120
"""With more genes, a full covariance takes longer to learn and to factor than the episodes take to run."""


class CmaEs(SearchMethod):
    """CMA-ES from the `cmaes` library. It restarts from the best so far whenever it has converged.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    POPULATION = 24
    KEEPS_SCORES = False

    def __init__(self, space: Space, seed: int = 0, population: int | None = None) -> None:
        super().__init__(space, seed, population)
        self._restart(np.zeros(len(space)))
        self._samples = self.members

    def _restart(self, genes: Floats) -> None:
        from cmaes import CMA, SepCMA

        kind = CMA if len(genes) <= _MOST_COUPLED else SepCMA
        self._strategy = kind(genes, 1.0, seed=int(self.random.integers(2**32)), population_size=self.population)

    def _first(self) -> Floats:
        return self._breed()

    def _breed(self) -> Floats:
        # The strategy keeps the samples as it drew them, and never learns of the box.
        self._samples = np.array([self._strategy.ask() for _ in range(self.population)])
        return self._samples

    def tell(self, scores: Floats) -> None:
        """Take in how the candidates of the last `ask` did.

        Args:
            scores: A score for each candidate. Lower is better.
        """
        self._strategy.tell(list(zip(self._samples, scores.tolist(), strict=True)))
        self.members, self.scores = self._asked, scores
        spread = self._samples.std(axis=0)
        if spread.max() < 1e-2 or spread.min() > 1e3 or spread.max() > 1e6:
            self._restart(self.best)

    @property
    def best(self) -> Floats:
        """The mean, which is steadier than any one sample."""
        return self.space.fold(np.array(self._strategy.mean))


class DifferentialEvolution(SearchMethod):
    """Each member moves towards one of the best and along the difference of two others, if that is no worse.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    def _breed(self) -> Floats:
        members, count = self.members, self.population
        leaders = members[self.random.choice(np.argsort(self.scores, kind="stable")[: max(count // 8, 1)], count)]
        one = self.random.integers(count, size=count)
        other = (one + self.random.integers(1, count, count)) % count
        mutants = members + self.random.uniform(0.4, 0.9, (count, 1)) * (
            leaders - members + members[one] - members[other]
        )
        taken = self.random.random(members.shape) < 0.9
        taken[np.arange(count), self.random.integers(members.shape[1], size=count)] = True
        return np.where(taken, mutants, members)

    def _select(self, genes: Floats, scores: Floats) -> None:
        better = scores <= self.scores
        self.members[better], self.scores[better] = genes[better], scores[better]


class ParticleSwarm(DifferentialEvolution):
    """Particles with inertia, drawn to their own best point and to the swarm's. `members` holds those best points.

    Args:
        space: The box to search.
        seed: The same seed and scores give the same candidates.
        population: The number of candidates in a generation. By default it is `POPULATION`.
    """

    _INERTIA, _PULL, _FASTEST = 0.65, 1.5, 2.0

    def __init__(self, space: Space, seed: int = 0, population: int | None = None) -> None:
        super().__init__(space, seed, population)
        self._before = self.members

    def _breed(self) -> Floats:
        own, shared = self._PULL * self.random.random((2, *self._asked.shape))
        pull = own * (self.members - self._asked) + shared * (self.best - self._asked)
        # The last move as it was made, after any bounce off the box.
        velocity = self._asked - self._before if len(self._before) else 0.0
        self._before = self._asked
        return np.asarray(self._asked + np.clip(self._INERTIA * velocity + pull, -self._FASTEST, self._FASTEST))
