"""The learning curve: snapshots of a learner, judged on episodes that it never learns from."""

import math
from dataclasses import dataclass

from fuzzyctl.engine import Stepper
from fuzzyctl.sim import Experiment, GymnasiumPlant, Progress, Scenario, episode_seeds

_VALIDATION_STREAM = 72
_EPISODES, _EPISODES_IN_PYTHON = 64, 16


@dataclass(frozen=True)
class Snapshot:
    phase: str
    #: The samples and the failed episodes that the learner has learned from so far.
    samples: int
    falls: int
    #: The mean cost and the count of failures on the validation episodes.
    cost: float
    failures: int

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better. No gain in cost is worth a failure."""
        return self.failures, self.cost


class Judge:
    """Runs every snapshot on the same validation episodes."""

    def __init__(
        self,
        scenario: Scenario,
        episodes: int | None,
        seed: int,
        threads: int | None,
        progress: Progress | None,
    ) -> None:
        self._scenario, self._threads, self._progress = scenario, threads, progress
        self._experiments: dict[tuple[tuple[str, ...], ...], Experiment] = {}
        compiled = scenario.settings.plant.compile and not isinstance(scenario.plant, GymnasiumPlant)
        default = _EPISODES if compiled else _EPISODES_IN_PYTHON
        self.seeds = episode_seeds(episodes or default, seed, _VALIDATION_STREAM)
        self.history: list[Snapshot] = []
        #: A learner sets it when its numbers have ceased to be finite.
        self.overflowed = False
        #: The least cost of a reference that never fails.
        self.reference_cost = math.inf

    @property
    def best(self) -> Snapshot:
        """Of equals, the earliest."""
        return min(self.history, key=lambda snapshot: snapshot.rank)

    def measure(self, stepper: Stepper) -> tuple[float, int]:
        """The mean cost and the count of failures."""
        signals = stepper.controller.input_names, stepper.controller.output_names
        if signals not in self._experiments:
            self._experiments[signals] = Experiment(self._scenario, stepper.controller)
        outcome = self._experiments[signals].run([stepper], self.seeds, self._threads)
        return float(outcome.cost.mean()), int(outcome.failed.sum())

    def score(self, stepper: Stepper, phase: str, samples: int = 0, falls: int = 0, done: float = 0.0) -> Snapshot:
        """Add a snapshot to the history. `done` is the share of the learning that is over."""
        self.history.append(Snapshot(phase, samples, falls, *self.measure(stepper)))
        best = self.best
        if self._progress:
            self._progress(done, f"{phase}: best cost {best.cost:.4g}, {best.failures} failures")
        return self.history[-1]
