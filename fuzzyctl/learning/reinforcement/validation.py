"""The learning curve: snapshots of a learner, scored on episodes that it never learns from."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from fuzzyctl.engine import Stepper
from fuzzyctl.sim import EpisodeSplit, Experiment, FmuPlant, GymnasiumPlant, Progress, Scenario

_EPISODES, _EPISODES_IN_PYTHON = 64, 16


class Experience(NamedTuple):
    """What a learner has learned from so far."""

    samples: int = 0
    episodes: int = 0
    failures: int = 0


@dataclass(frozen=True)
class Snapshot:
    """A point of the learning curve."""

    phase: str
    #: The samples that the learner has learned from so far, and the training episodes that it has failed.
    samples: int
    falls: int
    #: The mean cost and the number of failures on the validation episodes.
    cost: float
    failures: int

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better. No gain in cost is worth a failure."""
        return self.failures, self.cost


def learning_split(scenario: Scenario, seed: int, validation: int | None, test: int) -> EpisodeSplit:
    """The episodes of a learner, which has had no training episode yet.

    Args:
        scenario: The scenario to learn on.
        seed: Chooses the episodes.
        validation: The number of validation episodes. By default there are fewer for a plant that runs in Python.
        test: The number of test episodes.
    """
    is_compiled = scenario.settings.plant.compile and not isinstance(scenario.plant, FmuPlant | GymnasiumPlant)
    return EpisodeSplit(seed, 0, validation or (_EPISODES if is_compiled else _EPISODES_IN_PYTHON), test)


class Validator:
    """Scores every snapshot on the same validation episodes.

    Args:
        scenario: The scenario to run.
        split: The run's episodes.
        threads: How many threads run them.
        progress: Is told of each snapshot.
    """

    def __init__(self, scenario: Scenario, split: EpisodeSplit, threads: int | None, progress: Progress | None) -> None:
        self._scenario, self._threads, self._progress = scenario, threads, progress
        self._experiments: dict[tuple[tuple[str, ...], ...], Experiment] = {}
        #: Its `training` counts the episodes that the learner has begun so far.
        self.split = split
        self.history: list[Snapshot] = []
        #: A learner sets this when its numbers are no longer finite.
        self.overflowed = False
        #: The least cost of a reference that never fails.
        self.reference_cost = math.inf

    @property
    def best(self) -> Snapshot:
        """The best snapshot so far. Of equal ones it is the earliest."""
        return min(self.history, key=lambda snapshot: snapshot.rank)

    def measure(self, stepper: Stepper) -> tuple[float, int]:
        """The mean cost of a `stepper` on the validation episodes, and the number that it fails."""
        signals = stepper.controller.input_names, stepper.controller.output_names
        if signals not in self._experiments:
            self._experiments[signals] = Experiment(self._scenario, stepper.controller)
        outcome = self._experiments[signals].run([stepper], self.split.validation_seeds, self._threads)
        return float(outcome.cost.mean()), int(outcome.failed.sum())

    def score(self, stepper: Stepper, phase: str, experience: Experience, done: float = 0.0) -> Snapshot:
        """Add a snapshot to the history, and return it.

        Args:
            stepper: The controller as it stands.
            phase: The name of the phase of learning.
            experience: What it has learned from.
            done: The share of the learning that is over.
        """
        self.split = replace(self.split, training=experience.episodes)
        self.history.append(Snapshot(phase, experience.samples, experience.failures, *self.measure(stepper)))
        best = self.best
        if self._progress:
            self._progress(done, f"{phase}: best cost {best.cost:.4g}, {best.failures} failures")
        return self.history[-1]
