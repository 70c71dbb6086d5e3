"""Scoring a controller's parameters in closed loop, on this machine or on a cluster."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.engine import lower
from fuzzyctl.model import Address, Controller
from fuzzyctl.sim import Experiment, Outcome, Scenario
from fuzzyctl.tuning.objective import Objective, Scores

if TYPE_CHECKING:
    from fuzzyctl.tuning.cluster import Cluster


class Scorer:
    """Scores candidates in closed loop without building a model for each. It can be pickled.

    Args:
        scenario: The loaded scenario.
        controller: The controller of which the candidates are variants.
        addresses: Where the numbers are in which they differ.
        objective: What ranks them. By default it is the mean cost.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller,
        addresses: Sequence[Address] = (),
        objective: Objective | None = None,
    ) -> None:
        self.objective = objective or Objective()
        self.program = lower(controller, addresses)
        self.experiment = Experiment(scenario, controller, self.objective.metrics)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.experiment.scenario, self.program.controller, self.program.addresses, self.objective)

    def run(self, numbers: Floats, seeds: Integers, threads: int | None = None) -> Outcome:
        """How every episode of every candidate went.

        Args:
            numbers: A row for each candidate, with a number for each address.
            seeds: The episodes that every candidate meets, as from `sim.episode_seeds`.
            threads: How many threads run them. By default there is one for each core.
        """
        return self.experiment.run([self.program.stepper(row) for row in numbers], seeds, threads)

    def __call__(
        self, numbers: Floats, seeds: Integers, threads: int | None = None, cluster: "Cluster | None" = None
    ) -> Scores:
        """The candidates' scores.

        Args:
            numbers: A row for each candidate, with a number for each address.
            seeds: The episodes that every candidate meets, as from `sim.episode_seeds`.
            threads: How many threads run them. By default there is one for each core.
            cluster: Where to run the episodes, if not on this machine.
        """
        outcome = cluster.run(self, numbers, seeds) if cluster else self.run(numbers, seeds, threads)
        return self.objective.judge(outcome, self.experiment.scenario)
