"""FUN without data: the same search, scored by a scenario's cost in closed loop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import Displayed
from fuzzyctl.engine import lower
from fuzzyctl.formats import ControllerLike
from fuzzyctl.learning.methods.fun import RandomSearch, changed_rules, rule_notes
from fuzzyctl.learning.methods.registry import whole
from fuzzyctl.learning.methods.variants import tidy_controller
from fuzzyctl.model import Controller
from fuzzyctl.sim import Experiment, Progress, ScenarioLike, episode_seeds, load_scenario, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SEARCH_STREAM, _VALIDATION_STREAM = 31, 32
_UNSEEN_EPISODES = 200
_LEAST_RULE_GAIN = 0.02
"""A few episodes are a noisier judge than rows of data, so a rule is rewritten only for a clear gain."""


@dataclass(frozen=True, repr=False)
class Repair(Displayed):
    controller: Controller = field(repr=False)
    start: Controller = field(repr=False)
    changed_rules: tuple[Mapping[str, str], ...]
    #: Mean costs and counts of failures, on `episodes` that the search never saw.
    cost: float
    failures: int
    start_cost: float
    start_failures: int
    episodes: int
    #: The mean cost on the search's and on the validation episodes: at the start, then after each epoch.
    history: tuple[tuple[float, float], ...] = field(repr=False)

    @property
    def succeeded(self) -> bool:
        """Whether it never fails, or at least fails less than it did."""
        return self.failures == 0 or self.failures < self.start_failures

    @property
    def fault(self) -> tuple[str, str] | None:
        """Why the search did not succeed, and what to try."""
        return None if self.succeeded else ("the controller fails as often as before", "Try fuzzyctl tune.")

    def summary(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("controller", "start", "history")}
        return {"method": "fun", "succeeded": self.succeeded, **plain}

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
    """Find the rules that harm a controller, and nudge its sets. One epoch tries the rules alone.

    Every trial meets the same `episodes`. Others choose the epoch to keep, and a third set gives the result's score.
    """
    epochs, scenario = whole(1)(epochs, "'epochs'"), load_scenario(scenario)
    start = scenario.open_controller(controller)
    own, others = episode_seeds(episodes, seed, _SEARCH_STREAM), episode_seeds(4 * episodes, seed, _VALIDATION_STREAM)
    experiment, search = Experiment(scenario, start), RandomSearch(start, np.random.default_rng(seed), _LEAST_RULE_GAIN)

    space = search.space
    program = lower(space.start, space.addresses)

    def cost(values: Floats, seeds: Any = own) -> float:
        stepper = program.stepper(space.numbers(values))
        return float(experiment.run([stepper], seeds, threads).cost.mean())

    best = first = space.values
    history = [(cost(first), cost(first, others))]
    for values, searched in islice(search.epochs(first, cost, survey=True), epochs):
        validated = cost(values, others)
        if validated < min(earlier for _, earlier in history):
            best = values
        history.append((searched, validated))
        if progress:
            progress((len(history) - 1) / epochs, f"cost {searched:.4g}")
    found = tidy_controller(space, best)
    before, after = (
        simulate(scenario, one, episodes=_UNSEEN_EPISODES, seed=seed, threads=threads) for one in (start, found)
    )
    changes = tuple(changed_rules(start.systems, found.systems))
    scores = (after.cost, after.failures, before.cost, before.failures)
    return Repair(found, start, changes, *scores, _UNSEEN_EPISODES, tuple(history))
