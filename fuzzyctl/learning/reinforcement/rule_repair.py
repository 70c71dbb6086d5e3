"""FUN without data: the same search, scored by a scenario's cost in closed loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.engine import lower
from fuzzyctl.formats import ControllerLike
from fuzzyctl.learning.methods.fun import RandomSearch, changed_rules, rule_notes
from fuzzyctl.learning.methods.registry import whole
from fuzzyctl.learning.methods.variants import tidy_controller
from fuzzyctl.model import Controller
from fuzzyctl.sim import EpisodeSplit, Experiment, Progress, ScenarioLike, TrainingResult, load_scenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEST_EPISODES = 200
_LEAST_RULE_GAIN = 0.02
"""A few episodes give a noisier score than rows of data, so a rule is rewritten only for a clear gain."""


@dataclass(frozen=True, eq=False, repr=False)
class Repair(TrainingResult):
    """The result of `repair`. Its `test` has the labels "start" and "repaired"."""

    start: Controller
    #: The sentences of each changed rule, as "was" and "now".
    changed_rules: tuple[Mapping[str, str], ...]
    #: The mean cost on the training and on the validation episodes: at the start, and then after each epoch.
    history: tuple[tuple[float, float], ...]

    @property
    def start_cost(self) -> float:
        """The start's mean cost on the test episodes."""
        return self.test["start"].cost

    @property
    def start_failures(self) -> int:
        """How many of the test episodes the start fails."""
        return self.test["start"].failures

    @property
    def episodes(self) -> int:
        """The number of test episodes."""
        return self.split.test

    @property
    def succeeded(self) -> bool:
        """Whether it never fails, or at least fails less than it did."""
        return self.failures == 0 or self.failures < self.start_failures

    @property
    def fault(self) -> tuple[str, str] | None:
        """Why the search did not succeed, and what to try."""
        return None if self.succeeded else ("the controller fails as often as before", "Try fuzzyctl tune.")

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        own = {"succeeded": self.succeeded, "episodes": self.episodes, "changed_rules": self.changed_rules}
        return super().summary() | own

    def plot(self) -> "Figure":
        """The cost over the epochs, and the sets before and after."""
        from fuzzyctl.learning.figures import plot_repair

        return plot_repair(self)

    def __str__(self) -> str:
        lines = [
            f"fun: {self.controller.name}, on {self.episodes} episodes that the search never saw",
            f"  start:   cost {self.start_cost:.4g}, {self.start_failures} failures",
            f"  result:  cost {self.cost:.4g}, {self.failures} failures",
        ]
        if self.controller == self.start:
            lines.append("Nothing beat the start, which is returned as it was.")
        return "\n".join(lines + rule_notes(self.changed_rules))


def repair(
    scenario: ScenarioLike,
    controller: ControllerLike | None = None,
    *,
    episodes: int = 32,
    epochs: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Repair:
    """Mend the rules that harm a controller in closed loop, and adjust its sets.

    Args:
        scenario: A scenario, its file or a built-in name.
        controller: The controller to mend. By default it is the scenario's own.
        episodes: How many training episodes score each trial. Four times as many choose the best epoch.
        epochs: The number of epochs. The first changes only rules, and each later one makes 100 trials.
        seed: The same seed gives the same result.
        threads: How many threads run episodes. By default there is one for each core.
        progress: Called with the share of the work that is done, and a short remark.
    """
    epochs, episodes = whole(1)(epochs, "'epochs'"), whole(1)(episodes, "'episodes'")
    split, scenario = EpisodeSplit(seed, episodes, 4 * episodes, _TEST_EPISODES), load_scenario(scenario)
    start, training = scenario.open_controller(controller), split.training_seeds(episodes)
    search = RandomSearch(start, np.random.default_rng(seed), _LEAST_RULE_GAIN)
    space, experiment = search.space, Experiment(scenario, start)
    program = lower(space.start, space.addresses)

    def cost(values: Floats, seeds: Integers = training) -> float:
        return float(experiment.run([program.stepper(space.numbers(values))], seeds, threads).cost.mean())

    best, history = space.values, [(cost(space.values), cost(space.values, split.validation_seeds))]
    for values, training_cost in islice(search.epochs(space.values, cost, survey=True), epochs):
        validation_cost = cost(values, split.validation_seeds)
        if validation_cost < min(earlier for _, earlier in history):
            best = values
        history.append((training_cost, validation_cost))
        if progress:
            progress((len(history) - 1) / epochs, f"cost {training_cost:.4g}")
    found = tidy_controller(space, best)
    test = split.compare(scenario, {"start": start, "repaired": found}, threads=threads)
    return Repair("fun", found, start, test, split, tuple(changed_rules(start.systems, found.systems)), tuple(history))
