"""ANFIS (Jang 1993): least squares for the consequents and a gradient step for the sets, then a joint refinement."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzyctl.arrays import Floats, Mask
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Fitted, Report, Task
from fuzzyctl.learning.methods.anfis_starts import starting_network
from fuzzyctl.learning.methods.optimisers import LEAST_NOISE, Prior, levenberg_marquardt
from fuzzyctl.learning.methods.sugeno import SET_BOUNDS, Network, Pass

_CAUTION = 1.4
"""The sets are fitted too, which uses up rows that cross-validation of the consequents does not see."""
_SET_SPREAD = 0.4
"""How far a set's slope is expected to move, and in units of its width, its centre and width."""
_FIXED = 1e-9
_REACHED = 0.1
"""The share in some row's output from which a rule is learned."""


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    layout: str | None = None,
    shape: str | None = None,
    order: int | None = None,
    epochs: int = 500,
    refine: int = 300,
    rate: float = 0.1,
    patience: int = 100,
    spread: float = 10.0,
) -> Fitted:
    network = first = starting_network(task, sets, rules, layout, shape, order)
    free, plane = _free(first, task), first.consequents.ravel()
    set_spreads = np.full(first.sets.shape, _SET_SPREAD)
    set_spreads[:, :2] *= first.sets[:, 1:2].clip(0.2, 1.0)
    # The least choices hold a fresh start to its plane. They would hold a controller still, as its sets move.
    choices = spread * 0.7 ** np.arange(12 if task.start else 24)

    def prior(network: Network) -> Prior:
        spreads = np.append(set_spreads, np.full(len(plane), _best_spread(network, task.sample, plane, choices)))
        return Prior(first.values, np.where(free, spreads, _FIXED))

    middle = epochs / max(epochs + 2 * refine, 1)
    hybrid = partial(_hybrid, prior=prior(network), rate=rate)
    network = task.train("hybrid rule", network, hybrid, epochs, patience=patience, share=(0.0, middle))
    refinement = partial(_refine, prior=prior(network))
    network = task.train("refinement", network, refinement, refine, patience=patience, share=(middle, 1.0))
    return Fitted(network.system(task), {"parameters": network.size})


def _free(network: Network, task: Task) -> Mask:
    """Which values may change. A controller's rules that no row reaches stay as written, and so do their sets.

    Their tails would otherwise be used to shave the error elsewhere, at any cost to what they say.
    """
    if not task.start:
        return np.ones(network.size, dtype=bool)
    parts = task.training.chunks(network.size)
    rules = np.max([Pass(network, part.x).shares.max(axis=1) for part in parts], axis=0) >= _REACHED
    if not rules.all():
        task.notes.append(f"No row reaches {np.count_nonzero(~rules)} of the rules, so they keep their conclusions.")
    sets = network.table.uses[rules].any(axis=0)
    return np.concatenate([sets.repeat(network.sets.shape[1]), rules.repeat(network.consequents.shape[1])])


def _best_spread(network: Network, rows: Rows, centre: Floats, spreads: Floats) -> float:
    """How far the consequents should stray from `centre`: the best of `spreads` by generalised cross-validation."""
    resting = replace(network, consequents=centre.reshape(network.consequents.shape))
    (matrix, right), errors, own = resting.normal_equations(rows), resting.errors(rows), slice(network.sets.size, None)
    powers, directions = np.linalg.eigh(matrix[own, own])
    powers, reach = np.maximum(powers, 0.0), (directions.T @ right[own]) ** 2
    noise = np.full(len(spreads), np.mean(errors**2))
    for _ in range(5):
        pulls = (np.maximum(noise, LEAST_NOISE) / spreads**2)[:, None]
        noise = (errors @ errors - ((powers + 2 * pulls) / (powers + pulls) ** 2) @ reach) / len(rows)
    freedom = len(rows) - _CAUTION * (powers / (powers + pulls)).sum(axis=1)
    return float(spreads[np.argmin(np.maximum(noise, LEAST_NOISE) / np.maximum(freedom, 1.0) ** 2)])


class StepSize:
    """Jang's control: a tenth longer after four falls of the error, a tenth shorter after it twice rose and fell."""

    def __init__(self, length: float) -> None:
        self.length = length
        self._last: float | None = None
        self._falls: list[bool] = []

    def after(self, error: float) -> float:
        if self._last is not None:
            self._falls = [*self._falls[-3:], error < self._last]
        self._last = error
        if self._falls in ([True] * 4, [False, True] * 2):
            self.length *= 1.1 if self._falls[0] else 0.9
            self._falls = []
        return self.length


def _hybrid(network: Network, rows: Rows, epochs: int, report: Report[Network], *, prior: Prior, rate: float) -> None:
    step, noise = StepSize(rate), float(np.mean(network.errors(rows) ** 2))
    count = network.sets.size
    free, prior = prior.spread[:count] > _FIXED, Prior(prior.centre[count:], prior.spread[count:])
    for _ in range(epochs):
        network, noise, gradient = network.hybrid_pass(rows, prior, noise)
        gradient *= free.reshape(gradient.shape)
        length = np.linalg.norm(gradient)
        if not report(network, noise) or length == 0:
            return
        sets = network.sets - step.after(noise) * gradient / length
        network = replace(network, sets=np.clip(sets, *SET_BOUNDS[network.shape]))


def _refine(network: Network, rows: Rows, steps: int, report: Report[Network], *, prior: Prior) -> None:
    levenberg_marquardt(
        lambda values: network.with_values(values).errors(rows),
        lambda values: network.with_values(values).normal_equations(rows),
        network.values,
        network.bounds,
        prior,
        steps,
        lambda values, error: report(network.with_values(values), error),
    )
