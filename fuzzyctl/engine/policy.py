"""A controller with its memory, behind the `predict` of Stable-Baselines3."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.arrays import Floats
from fuzzyctl.engine.batches import as_rows, by_name, column_names, warn_of_fallback
from fuzzyctl.engine.evaluator import rebuilt
from fuzzyctl.engine.program import lower
from fuzzyctl.engine.quick_steps import QuickSteps
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import ControllerLike, open_controller

if TYPE_CHECKING:
    import gymnasium


class Policy:
    """Steps a controller on observations, matching signals by name wherever there are names.

    A dict or a data frame has names. So has an `env` with `observation_names`, `action_names` or Dict spaces, as
    every scenario's has. Without names, observations and actions are the inputs and outputs in declared order.

    With an `env`, an action takes the dtype, shape and bounds of its action space. A discrete action is
    the output rounded to the nearest valid one. An output with no range, or one centred on 0, counts
    from the middle action, so that of two actions its sign picks. A state's first column is the last step's `Status`.

    Args:
        controller: A controller or fuzzy system, a file's path, or a built-in name.
        env: The Gymnasium environment, or vector environment, that gives the observations and takes the actions.
    """

    def __init__(
        self,
        controller: ControllerLike,
        env: "gymnasium.Env[Any, Any] | gymnasium.vector.VectorEnv[Any, Any, Any] | None" = None,
    ) -> None:
        self.controller = open_controller(controller)
        program = lower(self.controller)
        self._steps = QuickSteps(program.stepper(), keeps_state=True)
        self._shape = len(self.controller.inputs), len(self.controller.outputs)
        self._state_size = program.memory_end - sum(self._shape)
        self._env = env
        self._inputs: Callable[[Any], NDArray[Any]] = partial(as_rows, controller=self.controller)
        self._actions: Callable[[Floats], Any] | None = None
        self._driven, self._action_names = list(range(self._shape[1])), self.controller.output_names
        if env is not None:
            from fuzzyctl.engine.environment_signals import environment_names
            from fuzzyctl.engine.environment_spaces import Actions, Observations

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
        """Take one step, and return the action and the next state.

        Args:
            observation: One observation, or a batch of them.
            state: The state that the last call returned. None starts afresh.
            episode_start: For each observation, whether its episode starts here, which clears its state.
            deterministic: Ignored, because a controller is always deterministic. Stable-Baselines3 passes it.
        """
        rows = self._inputs(observation)
        state = self._state(rows, state, episode_start)
        outputs = np.empty((*rows.shape[:-1], self._shape[1]))
        if fallbacks := self._advance(self._steps, rows, outputs, state):
            warn_of_fallback(fallbacks, outputs.size // self._shape[1])
        return (outputs if self._actions is None else self._actions(outputs)), state

    def track(self, observation: Any, applied: Any, state: ArrayLike | None = None) -> Floats:
        """Follow one step of manual control, and return the state from which `predict` takes over without a bump.

        Args:
            observation: One observation, or a batch of them.
            applied: The outputs that are being applied by hand, in the form of an action.
            state: The state that the last call returned. None starts afresh.
        """
        rows = self._inputs(observation)
        state = self._state(rows, state, None)
        values = np.asarray(by_name(applied, self._action_names) if column_names(applied) else applied, dtype=float)
        outputs = np.empty((rows.size // self._shape[0], self._shape[1]))
        if values.size != len(outputs) * len(self._driven):
            fix = f"Give {len(self._driven)} for each observation."
            raise FuzzyctlError(f"{values.size} values were applied", fix)
        if len(self._driven) < self._shape[1]:
            # An output that drives nothing keeps the value that the controller gives it.
            self._advance(self._steps, rows, outputs, state.copy())
        outputs[:, self._driven] = values.reshape(len(outputs), len(self._driven))
        self._advance(self._tracker, rows, outputs, state)
        return state

    @cached_property
    def _tracker(self) -> QuickSteps:
        return QuickSteps(lower(self.controller, tracking=True).stepper(), keeps_state=True)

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

    def _advance(self, steps: QuickSteps, rows: Floats, outputs: Floats, state: Floats) -> int:
        return steps.run(np.ascontiguousarray(rows, float), outputs, state, rows.size // self._shape[0])
