"""ANFIS (Jang 1993): least squares for the consequents and a gradient step for the sets, then a joint refinement."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzyctl.arrays import Floats, Mask
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import EpochReport, Fitted, Task
from fuzzyctl.learning.methods.anfis_starts import starting_network
from fuzzyctl.learning.methods.optimisers import LEAST_NOISE, Prior, levenberg_marquardt
from fuzzyctl.learning.methods.sugeno import AnfisNetwork

_EXTRA_FREEDOM = 1.4
"""Cross-validation counts only the consequents' degrees of freedom. This factor allows for those of the sets."""
_SET_SPREAD = 0.4
"""How far the values of a set are expected to move, as a share of their `set_scales`."""
_FIXED = 1e-9
"""The spread of a value that must not move."""
_LEAST_SHARE = 0.1
"""A controller's rule is learned only if it has at least this share in the output of some row."""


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
    """Train by the hybrid rule, and then refine all parameters together.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        layout: "grid" or "clusters".
        shape: The shape of the input sets, or "keep" for those of the controller that the task starts from.
        order: 0 for constant consequents, and 1 for linear ones.
        epochs: The most epochs of the hybrid rule.
        refine: The most Levenberg-Marquardt steps.
        rate: The length of the hybrid rule's first step.
        patience: A phase stops after this many epochs without a new best.
        spread: The most that consequents are expected to stray from their start, in half ranges.
    """
    network = first = starting_network(task, sets, rules, layout, shape, order)
    free, plane = _free(first, task), first.consequents.ravel()
    # The smallest spreads hold a fresh start to its plane. A controller needs larger ones to follow its moving sets.
    choices = spread * 0.7 ** np.arange(12 if task.start else 24)

    def prior(network: AnfisNetwork) -> Prior:
        best = _best_spread(network, task.sample, plane, choices)
        spreads = np.append(_SET_SPREAD * first.set_scales, np.full(len(plane), best))
        return Prior(first.values, np.where(free, spreads, _FIXED))

    middle = epochs / max(epochs + 2 * refine, 1)
    hybrid = partial(_hybrid, prior=prior(network), rate=rate)
    network = task.train("hybrid rule", network, hybrid, epochs, patience=patience, share=(0.0, middle))
    refinement = partial(levenberg_marquardt, prior=prior(network))
    network = task.train("refinement", network, refinement, refine, patience=patience, share=(middle, 1.0))
    return Fitted(network.system(task), {"parameters": network.size})


def _free(network: AnfisNetwork, task: Task) -> Mask:
    """Which values may change. A controller's rules that no row reaches stay as written, and so do their sets.

    Otherwise the fit would use their faint tails to lower the error elsewhere, and ruin what they say.
    """
    if not task.start:
        return np.ones(network.size, dtype=bool)
    parts = task.training.chunks(network.size)
    rules = np.max([network.layers(part.x).shares.max(axis=1) for part in parts], axis=0) >= _LEAST_SHARE
    if not rules.all():
        task.notes.append(f"No row reaches {np.count_nonzero(~rules)} of the rules, so they keep their conclusions.")
    sets = network.table.uses[rules].any(axis=0)
    return np.concatenate([sets[network.set_of_value], rules.repeat(network.consequents.shape[1])])


def _best_spread(network: AnfisNetwork, rows: Rows, centre: Floats, spreads: Floats) -> float:
    """How far the consequents should stray from `centre`: the best of `spreads` by generalised cross-validation."""
    centred = replace(network, consequents=centre.reshape(network.consequents.shape))
    (matrix, right), errors, own = centred.normal_equations(rows), centred.errors(rows), slice(network.sets.size, None)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix[own, own])
    eigenvalues, projections = np.maximum(eigenvalues, 0.0), (eigenvectors.T @ right[own]) ** 2
    # The ridge depends on the noise that it leaves, so the two are iterated.
    noise = np.full(len(spreads), np.mean(errors**2))
    for _ in range(5):
        ridges = (np.maximum(noise, LEAST_NOISE) / spreads**2)[:, None]
        noise = (errors @ errors - ((eigenvalues + 2 * ridges) / (eigenvalues + ridges) ** 2) @ projections) / len(rows)
    freedom = len(rows) - _EXTRA_FREEDOM * (eigenvalues / (eigenvalues + ridges)).sum(axis=1)
    return float(spreads[np.argmin(np.maximum(noise, LEAST_NOISE) / np.maximum(freedom, 1.0) ** 2)])


class StepSize:
    """Jang's rule: the step grows by a tenth after four falls of the error, and shrinks after two rises and falls.

    Args:
        length: The length of the first step.
    """

    def __init__(self, length: float) -> None:
        self.length = length
        self._last: float | None = None
        self._falls: list[bool] = []

    def after(self, error: float) -> float:
        """The length of the next step, after an epoch with this `error`."""
        if self._last is not None:
            self._falls = [*self._falls[-3:], error < self._last]
        self._last = error
        if self._falls in ([True] * 4, [False, True] * 2):
            self.length *= 1.1 if self._falls[0] else 0.9
            self._falls = []
        return self.length


def _hybrid(
    network: AnfisNetwork, rows: Rows, epochs: int, report: EpochReport[AnfisNetwork], *, prior: Prior, rate: float
) -> None:
    step, noise = StepSize(rate), float(np.mean(network.errors(rows) ** 2))
    count = network.sets.size
    free, prior = prior.spread[:count] > _FIXED, Prior(prior.centre[count:], prior.spread[count:])
    for _ in range(epochs):
        network, noise, gradient = network.hybrid_pass(rows, prior, noise)
        gradient *= free
        length = np.linalg.norm(gradient)
        if not report(network, noise) or length == 0:
            return
        values = network.values
        values[:count] -= step.after(noise) * gradient / length
        network = network.with_values(values)
