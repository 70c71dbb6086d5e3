"""What the online methods have in common: a learner that takes rows as they come."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Epoch, Fitted, Task
from fuzzyctl.learning.methods.registry import FitMethod

_CURVE_POINTS = 50
MOST_ROWS_AT_ONCE = 20_000
"""Compiled code cannot be interrupted, so it is never given more."""


class Learner(Protocol):
    """The state of an online method."""

    def learn(self, rows: Rows) -> Floats:
        """Learn the `rows` in order, and return the error on each just before it was learned."""

    def rescale(self, gains: Floats, shifts: Floats) -> None:
        """Follow a change of scale. `gains` and `shifts` map each input, and then the target, to gain × x + shift."""

    def fitted(self, task: Task) -> Fitted:
        """The rules as they stand, with the names and scales of the `task`."""


def trainer(method: FitMethod) -> Callable[..., Fitted]:
    """A `train` function for an online `method`, which makes one pass over a task's rows."""

    def train(task: Task, **options: Any) -> Fitted:
        learner: Learner = method.module.Learner(len(task.inputs), **options)
        rows = task.training
        size = int(np.clip(len(rows) // _CURVE_POINTS, 10, MOST_ROWS_AT_ONCE))
        for first in range(0, len(rows), size):
            error = task.in_units(float(np.mean(learner.learn(rows[first : first + size]) ** 2)))
            task.history.append(Epoch("rows not yet learned", error, None))
            task.progress(min((first + size) / len(rows), 1.0), f"error {error:.3g}")
        return learner.fitted(task)

    return train
