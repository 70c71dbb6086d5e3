"""From the episodes of each candidate to the one number by which candidates are ranked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.sim import Outcome, Scenario, split_metric

_WORDS = ("cost", "error", "effort", "rules")


@dataclass(frozen=True, eq=False)
class Scores:
    """How some candidates did. `table` has a row for each, whose columns the properties name."""

    table: Floats
    #: For each episode, how many candidates failed it.
    difficulty: Floats

    @property
    def score(self) -> Floats:
        """Lower is better: the objective, or something worse than any objective if a constraint is broken."""
        return self.table[:, 0]

    @property
    def failures(self) -> Floats:
        """How many episodes each candidate failed."""
        return self.table[:, 1]

    @property
    def violation(self) -> Floats:
        """0 if no episode failed and every constraint holds."""
        return self.table[:, 2]

    @property
    def trade_offs(self) -> Floats:
        """Each candidate's value for each of the objective's `trade_offs`."""
        return self.table[:, 3:]


@dataclass(frozen=True)
class Objective:
    """What ranks candidates: the mean cost of their episodes. The scenario's cost charges more for an earlier failure.

    Args:
        tail: The share of the episodes, from the worst, over which means are taken.
        constraints: The most that the mean of each of these metrics may be.
        margin: By how many of its standard deviations a metric must meet its constraint.
        trade_offs: Further measures of each candidate. Each is a weighted sum of metrics, of which "cost" is one.
    """

    tail: float = 1.0
    constraints: Mapping[str, float] = field(default_factory=dict)
    margin: float = 0.0
    trade_offs: Sequence[Mapping[str, float]] = ()

    @property
    def metrics(self) -> list[str]:
        """The metrics that the episodes must compute."""
        names = [*self.constraints, *(name for weights in self.trade_offs for name in weights)]
        return [name for name in dict.fromkeys(names) if name != "cost"]

    def statistic(self, values: Floats) -> Floats:
        """The mean of the worst `tail` of each row. NaN is left out, and a row of nothing else gives 0.

        Args:
            values: A row for each candidate, and a column for each episode.
        """
        known = ~np.isnan(values)
        counts = np.maximum(np.ceil(self.tail * known.sum(axis=1) - 1e-9), 1)
        if self.tail < 1:
            values = -np.sort(-values, axis=1)
            known = ~np.isnan(values) & (np.arange(values.shape[1]) < counts[:, None])
        return np.asarray(np.where(known, values, 0.0).sum(axis=1) / counts)

    def judge(self, outcome: Outcome, scenario: Scenario) -> Scores:
        """The scores of some candidates.

        Args:
            outcome: How their episodes went.
            scenario: The scenario that they ran in.
        """
        # A rise or settling time that never came counts as the whole episode.
        metrics = {name: np.where(np.isinf(x), scenario.duration, x) for name, x in outcome.metrics.items()}
        metrics["cost"] = outcome.cost
        score, failures = self.statistic(outcome.cost), outcome.failed.sum(axis=1)
        excess = np.zeros(len(score))
        for name, most in self.constraints.items():
            spread = np.ma.masked_invalid(metrics[name]).std(axis=1).filled(0.0)
            excess += np.maximum(self.statistic(metrics[name]) + self.margin * spread - most, 0) / (abs(most) or 1)
        # Failures come first, since a failed episode has no metric to break a constraint with.
        violation = failures + excess / (1 + excess)
        if self.constraints:
            score = np.where(violation > 0, score + 2 * scenario.failure_cost * (1 + violation), score)
        sums = [np.sum([w * metrics[name] for name, w in weights.items()], axis=0) for weights in self.trade_offs]
        return Scores(
            np.column_stack([score, failures, violation, *map(self.statistic, sums)]),
            outcome.failed.sum(axis=0, dtype=float),
        )


def safety_margin(episodes: int) -> float:
    """Three standard errors of a mean over this many episodes."""
    return 3 / math.sqrt(episodes)


def trade_off(name: str, scenario: Scenario) -> dict[str, float]:
    """An objective as weights of metrics. Effort is the part of the cost that is on actions, and error the rest."""
    on_actions = {f"{s}.{measure}": w for (s, measure), w in scenario.cost.items() if s in scenario.actuators}
    if name == "effort":
        return on_actions or {f"{action}.effort": 1.0 for action in scenario.actuators}
    if name == "error":
        return {"cost": 1.0} | {metric: -weight for metric, weight in on_actions.items()}
    if "." not in name and name != "cost":
        fix = f"{suggest(name, _WORDS)} A metric, such as angle.peak, serves too."
        raise FuzzyctlError(f"'{name}' is not an objective", fix)
    return {checked_metric(name, scenario): 1.0}


def checked_metric(name: str, scenario: Scenario) -> str:
    return name if name == "cost" else ".".join(split_metric(name, scenario.units, scenario.goals))
