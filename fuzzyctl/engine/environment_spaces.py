"""Between a controller's rows of numbers and the values of an environment's spaces."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from fuzzyctl.engine.batches import as_rows, column_names
from fuzzyctl.engine.environment_signals import EnvironmentNames, width
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller


class Observations:
    """Picks a controller's inputs from an observation, or from a batch of them."""

    def __init__(self, controller: Controller, names: EnvironmentNames) -> None:
        self._controller, self._space, self._names = controller, names.observation_space, names.observations
        self._columns = names.input_columns(controller)

    def __call__(self, observation: Any) -> NDArray[Any]:
        if self._columns is None:
            return as_rows(observation, self._controller)
        if isinstance(self._space, spaces.Dict) and _holds(observation, list(self._space)):
            return _joined(observation, self._space)[..., self._columns]
        if keys := column_names(observation):
            theirs = [self._names[column] for column in self._columns]
            if all(name in keys for name in theirs):
                pairs = zip(self._controller.input_names, theirs, strict=True)
                observation = {ours: observation[name] for ours, name in pairs}
            return as_rows(observation, self._controller)
        try:
            rows = np.ma.filled(np.asanyarray(observation, dtype=float), np.nan)
        except (TypeError, ValueError):
            return as_rows(observation, self._controller)
        shape = self._space.shape
        if shape and rows.shape[-len(shape) :] == shape:
            rows = rows.reshape(*rows.shape[: -len(shape)], len(self._names))
        elif len(self._names) == 1 and rows.ndim <= 1:
            rows = rows[..., None]
        if rows.shape[-1:] != (len(self._names),):
            order = ", ".join(name or "…" for name in self._names)
            fix = f"Give the environment's own: {order}. Or give a dict of the controller's inputs."
            raise FuzzyctlError(f"the observation has shape {rows.shape}", fix)
        return rows[..., self._columns]


def _holds(value: Any, keys: Sequence[str]) -> bool:
    return isinstance(value, Mapping) and all(key in value for key in keys)


def _joined(value: Any, space: Any) -> NDArray[Any]:
    """The numbers of a value side by side, in the space's order."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([_joined(value[key], entry) for key, entry in space.items()], axis=-1)
    array = np.asarray(value, dtype=float)
    return array.reshape(*array.shape[: max(array.ndim - len(space.shape), 0)], width(space))


class Actions:
    """Turns a controller's outputs into an environment's actions.

    Args:
        controller: The controller, whose output ranges decide how a discrete action is counted.
        space: The Gymnasium action space.
        columns: For each number of an action, the index of its output. By default they are in the same order.
    """

    def __init__(self, controller: Controller, space: Any, columns: Sequence[int] | None = None) -> None:
        self.space, self.columns = space, list(range(width(space)) if columns is None else columns)
        if isinstance(space, spaces.Dict):
            pairs = zip(space.items(), self.columns, strict=True)
            self._entries = {key: Actions(controller, entry, [column]) for (key, entry), column in pairs}
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            first = np.ravel(space.start)
            count = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            limits = [controller.limits(controller.output_names[k]) or (-1.0, 1.0) for k in self.columns]
            centred = np.array([low == -high for low, high in limits])
            # What to add before rounding up, and the first and the last action.
            self._shift = np.where(centred, first + (count - 1) / 2, 0.0) - 0.5
            self._first, self._last = first * 1.0, first + count - 1.0
        elif not isinstance(space, spaces.Box):
            raise FuzzyctlError(f"the action space is {space}", "Use a Box, Discrete, MultiDiscrete or Dict one.")

    def __call__(self, outputs: NDArray[Any]) -> Any:
        """The action for one row of `outputs`, or a batch of actions for several rows."""
        space = self.space
        if isinstance(space, spaces.Dict):
            return {key: entry(outputs) for key, entry in self._entries.items()}
        values, shape = outputs[..., self.columns], outputs.shape[:-1] + space.shape
        if isinstance(space, spaces.Box):
            bounded = np.minimum(np.maximum(values.reshape(shape), space.low), space.high)
            return np.asarray(np.rint(bounded) if space.dtype.kind in "iu" else bounded, space.dtype)
        picked = np.minimum(np.maximum(np.ceil(values + self._shift), self._first), self._last)
        return picked.reshape(shape).astype(space.dtype)
