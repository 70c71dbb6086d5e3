"""A controller with its memory, behind the `predict` of Stable-Baselines3."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.engine.batches import FELL_BACK, as_rows, by_name, column_names, warn_of_fallback
from fuzzyctl.engine.environment_names import environment_names
from fuzzyctl.engine.environment_spaces import Actions, Observations
from fuzzyctl.engine.evaluator import rebuilt
from fuzzyctl.engine.jit import quick_entry
from fuzzyctl.engine.program import lower
from fuzzyctl.engine.stepper import Floats, Stepper, call_step, padded
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import ControllerLike, open_controller

if TYPE_CHECKING:
    import gymnasium

_GROUP = 64


class Policy:
    """Steps a controller on observations, matching signals by name wherever there are names.

    A dict or a data frame has names. So has an `env` with `observation_names`, `action_names` or Dict spaces, as
    every scenario's has. Without names, observations and actions are the inputs and outputs in declared order.

    With an `env`, an action takes the dtype, shape and bounds of its action space. A discrete action is
    the output rounded to the nearest valid one. An output with no range, or one centred on 0, counts
    from the middle action, so that of two actions its sign picks. A state's first column is the last step's `Status`.
    """

    def __init__(
        self,
        controller: ControllerLike,
        env: "gymnasium.Env[Any, Any] | gymnasium.vector.VectorEnv[Any, Any, Any] | None" = None,
    ) -> None:
        self.controller = open_controller(controller)
        program = lower(self.controller)
        self._stepper = program.stepper()
        self._memory = self._stepper.memory(_GROUP)
        self._state_size = program.memory_end - self._stepper.status_row
        self._shape = len(self.controller.inputs), len(self.controller.outputs)
        self._env = env
        self._inputs: Callable[[Any], NDArray[Any]] = partial(as_rows, controller=self.controller)
        self._actions: Actions | None = None
        self._driven, self._action_names = list(range(self._shape[1])), self.controller.output_names
        if env is not None:
            names = environment_names(env)
            self._inputs, self._driven = Observations(self.controller, names), names.output_columns(self.controller)
            self._actions = Actions(self.controller, names.action_space, self._driven)
            self._action_names = tuple(filter(None, names.actions)) or self._action_names

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuilt, (type(self), self.controller, {"env": self._env})

    def predict(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, Floats]:
        """The action and the next state, for one observation or a batch. `state=None` starts afresh."""
        rows = self._inputs(observation)
        state = self._state(rows, state, episode_start)
        outputs = np.empty((*rows.shape[:-1], self._shape[1]))
        if fallbacks := self._advance(self._stepper, self._memory, rows, outputs, state):
            warn_of_fallback(fallbacks, outputs.size // self._shape[1])
        return (outputs if self._actions is None else self._actions(outputs)), state

    def track(self, observation: Any, applied: Any, state: ArrayLike | None = None) -> Floats:
        """The next state when the outputs are applied by hand, so that `predict` takes over without a bump."""
        rows = self._inputs(observation)
        state = self._state(rows, state, None)
        values = np.asarray(by_name(applied, self._action_names) if column_names(applied) else applied, dtype=float)
        outputs = np.empty((rows.size // self._shape[0], self._shape[1]))
        if values.size != len(outputs) * len(self._driven):
            fix = f"Give {len(self._driven)} for each observation."
            raise FuzzyctlError(f"{values.size} values were applied", fix)
        if len(self._driven) < self._shape[1]:
            # An output that drives nothing keeps the value that the controller gives it.
            self._advance(self._stepper, self._memory, rows, outputs, state.copy())
        outputs[:, self._driven] = values.reshape(len(outputs), len(self._driven))
        self._advance(self._tracker, self._tracker.memory(_GROUP), rows, outputs, state)
        return state

    @cached_property
    def _tracker(self) -> Stepper:
        return lower(self.controller, tracking=True).stepper()

    def _state(self, rows: Floats, state: ArrayLike | None, episode_start: ArrayLike | None) -> Floats:
        shape = (*rows.shape[:-1], self._state_size)
        if state is None:
            return np.zeros(shape)
        copy = np.array(state, dtype=float, order="C")
        if copy.shape != shape:
            raise FuzzyctlError(f"the state has shape {copy.shape}, not {shape}", "Pass back the last state, or None.")
        if episode_start is not None:
            copy[np.asarray(episode_start, dtype=bool).reshape(shape[:-1])] = 0.0
        return copy

    def _advance(self, stepper: Stepper, memory: Floats, rows: Floats, outputs: Floats, state: Floats) -> int:
        sizes = (*self._shape, self._state_size)
        return _steps(
            stepper.function,
            stepper.code,
            stepper.table,
            memory,
            np.asarray(rows, float).ravel(),
            outputs.ravel(),
            state.ravel(),
            *sizes,
        )


@quick_entry(types.int64, types.int64[::1], *[types.float64[::1]] * 5, *[types.int64] * 3)
def _steps(
    function: int,
    code: NDArray[np.int64],
    table: Floats,
    memory: Floats,
    rows: Floats,
    outputs: Floats,
    state: Floats,
    input_count: int,
    output_count: int,
    state_size: int,
) -> int:
    """Advance every lane's state, and give how many fell back. The GIL guards the memory."""
    count, status_row, fallbacks = len(rows) // input_count, input_count + output_count, 0
    for start in range(0, count, _GROUP):
        lanes = count - start if count - start < _GROUP else _GROUP
        stride = padded(lanes)
        for lane in range(lanes):
            for k in range(input_count):
                memory[k * stride + lane] = rows[(start + lane) * input_count + k]
            for k in range(output_count):
                memory[(input_count + k) * stride + lane] = outputs[(start + lane) * output_count + k]
            for k in range(state_size):
                memory[(status_row + k) * stride + lane] = state[(start + lane) * state_size + k]
        call_step(function, code, table, memory, lanes)
        for lane in range(lanes):
            for k in range(output_count):
                outputs[(start + lane) * output_count + k] = memory[(input_count + k) * stride + lane]
            for k in range(state_size):
                state[(start + lane) * state_size + k] = memory[(status_row + k) * stride + lane]
            fallbacks += int(memory[status_row * stride + lane]) & FELL_BACK != 0
    return fallbacks
