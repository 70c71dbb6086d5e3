"""Any scenario as a Gymnasium `Env` or `VectorEnv`. They step the very program that `simulate` runs."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import aligned_zeros
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Range
from fuzzyctl.sim.gym.stepping import TERMINATED, TRUNCATED, stepping
from fuzzyctl.sim.loop.loop import Loop
from fuzzyctl.sim.loop.machine import machine_for, width_for
from fuzzyctl.sim.loop.randomness import SEEDS, later_seed
from fuzzyctl.sim.loop.rows import CAUSE, LANES, RUNNING, STARTING, STEP, TIME
from fuzzyctl.sim.scenarios.scenario import ScenarioLike, load_scenario

Options = dict[str, Any] | None

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 50}


class _Episodes:
    """What both kinds of environment hold: a loop, its spaces, and a block of memory for each group of lanes."""

    def __init__(self, scenario: ScenarioLike, count: int, render_mode: str | None, restarts: bool) -> None:
        if render_mode not in (None, *_METADATA["render_modes"]):  # type: ignore[misc]
            raise FuzzyctlError(f"the render mode is {render_mode!r}", "Use 'rgb_array'.")
        if count < 1:
            raise FuzzyctlError(f"num_envs is {count}", "Give 1 or more.")
        self.count, self.scenario = count, load_scenario(scenario)
        self.loop = loop = Loop(self.scenario)
        self.observation_space = _box([self._observed_range(name) for name in loop.input_names])
        self.action_space = _box([self.scenario.actuators[name].limits for name in loop.output_names])
        self.machine = machine_for(loop)
        size = len(self.machine.memory())
        self.rows = aligned_zeros(math.ceil(count / LANES) * size).reshape(-1, size)
        #: The seed of each lane's episode, and whether there has been one.
        self.seeds, self.has_started = np.zeros(count, np.int64), False
        #: For a single environment: what `step` writes besides the observation.
        self.reward = np.zeros(1)
        self.start, self.step = stepping(self.machine.halves(width_for(count)), self.rows, self.seeds, restarts)
        self._restarts, self.calls_python = restarts, loop.calls_python

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code belongs to one process."""
        return _Episodes, (self.scenario, self.count, None, self._restarts), (self.rows, self.seeds, self.has_started)

    def __setstate__(self, state: tuple[Floats, Integers, bool]) -> None:
        self.rows[:], self.seeds[:], self.has_started = state

    def _observed_range(self, name: str) -> Range | None:
        if name in self.scenario.sensors:
            return self.scenario.sensors[name].limits
        low, high = self.scenario.setpoints[name].bounds
        margin = 0.01 * (high - low) or max(1.0, abs(low))
        return low - margin, high + margin

    def reset(self, seeds: Sequence[int | None], options: Options, generator: np.random.Generator) -> Floats:
        """A lane without a seed goes on to its next episode, and one outside the `reset_mask` stays as it is."""
        options = dict(options or {})
        mask = self._mask(options.pop("reset_mask")) if self._restarts and "reset_mask" in options else None
        if options:
            fix = "Leave it out. The scenario's [start] and [parameters] set an episode's values."
            raise FuzzyctlError(f"reset() has no option '{next(iter(options))}'", fix)
        following = later_seed(self.seeds, 1) if self.has_started else generator.integers(2**40, size=self.count)
        chosen = [later if seed is None else int(seed) % SEEDS for seed, later in zip(seeds, following, strict=True)]
        self.seeds[:] = chosen if mask is None else np.where(mask, chosen, self.seeds)
        # Sensing a lane again would charge it twice, so those that go on are put back afterwards.
        kept = {} if mask is None else {k: self._episode_rows(k).copy() for k in np.flatnonzero(~mask).tolist()}
        starting = np.zeros(len(self.rows) * LANES)
        starting[: self.count] = 1.0 if mask is None else mask
        self.rows[:, STARTING : STARTING + LANES] = starting.reshape(-1, LANES)
        self.has_started = True
        observations = np.empty((self.count, len(self.loop.inputs)))
        self.start(observations)
        for index, rows in kept.items():
            self._episode_rows(index)[:] = rows
            observations[index] = self.column(index)[self.loop.inputs]
        self.machine.check()
        return observations

    def _mask(self, given: ArrayLike) -> np.ndarray:
        mask = np.asarray(given)
        if mask.shape != (self.count,) or mask.dtype != bool:
            cause = f"reset_mask has shape {mask.shape} and type {mask.dtype}"
            raise FuzzyctlError(cause, f"Give True or False for each of {self.count} environments.")
        if not self.has_started and not mask.all():
            raise gymnasium.error.ResetNeeded("Reset all environments once before resetting only some.")
        return mask

    def _episode_rows(self, index: int) -> Floats:
        return self.column(index)[: self.loop.layout.size : LANES]

    def actions(self, actions: ArrayLike) -> Floats:
        if not self.has_started:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        values = np.asarray(actions, dtype=float, order="C")
        if values.size != self.count * len(self.loop.outputs):
            fix = f"Give {', '.join(self.loop.output_names)} for each of {self.count} environments."
            raise FuzzyctlError(f"the action has shape {np.shape(actions)}", fix)
        return values

    def column(self, index: int) -> Floats:
        """One episode's memory, which the offset of a row indexes."""
        return np.asarray(self.rows[index // LANES, index % LANES :])

    def failure(self, index: int) -> str:
        return self.loop.causes[int(self.column(index)[CAUSE])]

    def failure_infos(self) -> dict[str, np.ndarray]:
        """As Gymnasium batches `info`: a value for each lane, and which lanes have one."""
        causes = self.rows[:, CAUSE : CAUSE + LANES].ravel()[: self.count].astype(int)
        words = np.array([None, *self.loop.causes[1:]])
        return {"failure": words[causes], "_failure": causes != 0} if causes.any() else {}

    def stop_after(self, steps: int) -> np.ndarray:
        """End the episodes that are this old, and tell which they are."""
        due = self.rows[:, STEP : STEP + LANES] >= steps
        self.rows[:, RUNNING : RUNNING + LANES][due] = 0
        return np.asarray(due.ravel()[: self.count])

    def frame(self, index: int) -> np.ndarray:
        from fuzzyctl.sim.figures import draw_frame

        column = self.column(index)
        values = {name: float(column[row]) for name, row in (self.loop.signals | {"time": TIME}).items()}
        return np.array(draw_frame(self.scenario, values))


def _box(ranges: Sequence[Range | None]) -> Any:
    low, high = np.array([ends or (-math.inf, math.inf) for ends in ranges]).T
    return spaces.Box(low, high, dtype=np.float64)


class ScenarioEnv(gymnasium.Env[Floats, Floats]):
    """Observes the sensors and then the set points, in the scenario's order. The rewards add up to minus the cost.

    `reset(seed=s)` starts the episode that `simulate(seed=s)` starts with, and each later `reset()` its next one.
    After a failure, `info["failure"]` says why.

    Args:
        scenario: A scenario, a file's path, or a built-in name.
        render_mode: "rgb_array" to let `render` return frames.
    """

    metadata = _METADATA
    _spec: EnvSpec | None = None

    def __init__(self, scenario: ScenarioLike, render_mode: str | None = None) -> None:
        self._episodes = episodes = _Episodes(scenario, 1, render_mode, restarts=False)
        self.scenario, self.render_mode = episodes.scenario, render_mode
        self.observation_names, self.action_names = episodes.loop.input_names, episodes.loop.output_names
        self.observation_space, self.action_space = episodes.observation_space, episodes.action_space
        #: Seconds in a step.
        self.dt = self.scenario.sample_time

    @property
    def spec(self) -> EnvSpec | None:
        """Wrappers and learners read an episode's length here. It depends on the scenario, so no id can state it."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self.scenario.steps)

    def reset(self, *, seed: int | None = None, options: Options = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        return self._episodes.reset([seed], options, self.np_random)[0], {}

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        episodes, observation = self._episodes, np.empty(len(self.observation_names))
        ending = episodes.step(episodes.actions(action), observation, episodes.reward)
        if episodes.calls_python:
            episodes.machine.check()
        info = {"failure": episodes.failure(0)} if ending & TERMINATED and episodes.failure(0) else {}
        return observation, episodes.reward.item(), bool(ending & TERMINATED), bool(ending & TRUNCATED), info

    def render(self) -> Any:
        return self._episodes.frame(0) if self.render_mode else None


class ScenarioVectorEnv(VectorEnv[Floats, Floats, Any]):
    """Many `ScenarioEnv`s, stepped in one compiled call. An episode that has ended restarts in the next step.

    Args:
        scenario: A scenario, a file's path, or a built-in name.
        num_envs: How many environments run side by side.
        render_mode: "rgb_array" to let `render` return frames.
        max_episode_steps: Truncate each episode after this many steps, if that is before the scenario's end.
    """

    metadata: ClassVar[dict[str, Any]] = {**_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        scenario: ScenarioLike,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self._episodes = episodes = _Episodes(scenario, num_envs, render_mode, restarts=True)
        self.max_episode_steps = max_episode_steps
        self.scenario, self.render_mode, self.num_envs = episodes.scenario, render_mode, num_envs
        self.observation_names, self.action_names = episodes.loop.input_names, episodes.loop.output_names
        self.single_observation_space, self.single_action_space = episodes.observation_space, episodes.action_space
        self.observation_space = batch_space(episodes.observation_space, num_envs)
        self.action_space = batch_space(episodes.action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Options = None
    ) -> tuple[Floats, dict[str, Any]]:
        """One seed s stands for s, s + 1, … as in Gymnasium's own vector environments.

        With `options={"reset_mask": mask}`, only the environments where the mask is true start again.
        """
        if isinstance(seed, int | np.integer):
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else seed
        if len(seeds) != self.num_envs:
            raise FuzzyctlError(f"{len(seeds)} seeds are given", f"Give one, or {self.num_envs}.")
        super().reset(seed=None if seeds[0] is None else int(seeds[0]))
        return self._episodes.reset(seeds, options, self.np_random), {}

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Any, Any, dict[str, Any]]:
        episodes, count = self._episodes, self.num_envs
        observations, rewards = np.empty((count, len(self.observation_names))), np.empty(count)
        terminated, truncated = np.empty(count, bool), np.empty(count, bool)
        endings = episodes.step(episodes.actions(actions), observations, rewards, terminated, truncated)
        episodes.machine.check()
        if self.max_episode_steps:
            truncated |= episodes.stop_after(self.max_episode_steps)
        return observations, rewards, terminated, truncated, episodes.failure_infos() if endings & TERMINATED else {}

    def render(self) -> Any:
        return tuple(map(self._episodes.frame, range(self.num_envs))) if self.render_mode else None
