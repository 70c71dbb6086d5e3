"""What the online methods have in common: a learner that takes rows as they come."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Epoch, Fitted, Task
from fuzzyctl.learning.methods.registry import Method

_CURVE_POINTS = 50
MOST_ROWS_AT_ONCE = 20_000
"""Compiled code cannot be interrupted, so it is never given more."""


class Learner(Protocol):
    def learn(self, rows: Rows) -> Floats:
        """Take the rows in order. Gives the error on each just before it was learned."""

    def rescale(self, gains: Floats, shifts: Floats) -> None:
        """Keep what was learned while each input, and last the target, moves to gain × place + shift."""

    def fitted(self, task: Task) -> Fitted: ...


def trainer(method: Method) -> Callable[..., Fitted]:
    """One pass over a task's rows, as a method's `train`."""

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
