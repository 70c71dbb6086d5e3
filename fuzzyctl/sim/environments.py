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

from fuzzyctl.engine.jit import helper, kernel
from fuzzyctl.engine.stepper import Floats, aligned_zeros
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Range
from fuzzyctl.sim.experiment import Integers
from fuzzyctl.sim.loop import Loop
from fuzzyctl.sim.program import CAUSE, COST, FINISHED, LANES, RUNNING, SEED, STARTING, STEP, TIME, act, restart, sense
from fuzzyctl.sim.randomness import SEEDS, later_seed
from fuzzyctl.sim.scenario import ScenarioLike, load_scenario

Options = dict[str, Any] | None

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 50}


class _Episodes:
    """What both kinds of environment hold: a loop, its spaces, and a block of memory for each group of lanes."""

    def __init__(self, scenario: ScenarioLike, count: int, render_mode: str | None) -> None:
        if render_mode not in (None, *_METADATA["render_modes"]):  # type: ignore[misc]
            raise FuzzyctlError(f"the render mode is {render_mode!r}", "Use 'rgb_array'.")
        if count < 1:
            raise FuzzyctlError(f"num_envs is {count}", "Give 1 or more.")
        self.count, self.scenario = count, load_scenario(scenario)
        self.loop = loop = Loop(self.scenario)
        self.observation_space = _box([self._observed_range(name) for name in loop.input_names])
        self.action_space = _box([self.scenario.actuators[name].limits for name in loop.output_names])
        self.rows = aligned_zeros(math.ceil(count / LANES) * len(loop.memory())).reshape(-1, len(loop.memory()))
        self.arrays = loop.code, loop.table, loop.inputs, loop.outputs, self.rows
        self.seeds: Integers | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The addresses in a program hold for one process only."""
        return _Episodes, (self.scenario, self.count, None), (self.rows, self.seeds)

    def __setstate__(self, state: tuple[Floats, Integers | None]) -> None:
        self.rows[:], self.seeds = state

    def _observed_range(self, name: str) -> Range | None:
        if name in self.scenario.sensors:
            return self.scenario.sensors[name].limits
        low, high = self.scenario.setpoints[name].bounds
        margin = 0.01 * (high - low) or max(1.0, abs(low))
        return low - margin, high + margin

    def reset(self, seeds: Sequence[int | None], options: Options, generator: np.random.Generator) -> Floats:
        """A lane without a seed goes on to its next episode."""
        if options:
            fix = "Leave it out. The scenario's [start] and [parameters] set an episode's values."
            raise FuzzyctlError(f"reset() has no option '{next(iter(options))}'", fix)
        following = generator.integers(2**40, size=self.count) if self.seeds is None else later_seed(self.seeds, 1)
        pairs = zip(seeds, following, strict=True)
        self.seeds = np.array([later if seed is None else seed % SEEDS for seed, later in pairs], np.int64)
        observations = np.empty((self.count, len(self.loop.inputs)))
        _reset(*self.arrays, self.seeds, observations)
        self.loop.check()
        return observations

    def actions(self, actions: ArrayLike) -> Floats:
        if self.seeds is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        flat = np.asarray(actions, dtype=float).ravel()
        if len(flat) != self.count * len(self.loop.outputs):
            fix = f"Give {', '.join(self.loop.output_names)} for each of {self.count} environments."
            raise FuzzyctlError(f"the action has shape {np.shape(actions)}", fix)
        return flat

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
    """

    metadata = _METADATA
    _spec: EnvSpec | None = None

    def __init__(self, scenario: ScenarioLike, render_mode: str | None = None) -> None:
        self._episodes = episodes = _Episodes(scenario, 1, render_mode)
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
        reward, terminated, truncated = _step_one(*episodes.arrays, episodes.actions(action), observation)
        episodes.loop.check()
        info = {"failure": episodes.failure(0)} if terminated and episodes.failure(0) else {}
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._episodes.frame(0) if self.render_mode else None


class ScenarioVectorEnv(VectorEnv[Floats, Floats, Any]):
    """`num_envs` of `ScenarioEnv` in one compiled call. An episode that has ended restarts in the next step."""

    metadata: ClassVar[dict[str, Any]] = {**_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        scenario: ScenarioLike,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self._episodes = episodes = _Episodes(scenario, num_envs, render_mode)
        self.max_episode_steps = max_episode_steps
        self.scenario, self.render_mode, self.num_envs = episodes.scenario, render_mode, num_envs
        self.observation_names, self.action_names = episodes.loop.input_names, episodes.loop.output_names
        self.single_observation_space, self.single_action_space = episodes.observation_space, episodes.action_space
        self.observation_space = batch_space(episodes.observation_space, num_envs)
        self.action_space = batch_space(episodes.action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Options = None
    ) -> tuple[Floats, dict[str, Any]]:
        """One seed s stands for s, s + 1, … as in Gymnasium's own vector environments."""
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
        flat = episodes.actions(actions)
        _step_many(*episodes.arrays, episodes.seeds, flat, observations, rewards, terminated, truncated)
        episodes.loop.check()
        if self.max_episode_steps:
            truncated |= episodes.stop_after(self.max_episode_steps)
        return observations, rewards, terminated, truncated, episodes.failure_infos() if terminated.any() else {}

    def render(self) -> Any:
        return tuple(map(self._episodes.frame, range(self.num_envs))) if self.render_mode else None


@helper
def _ending(rows: Floats, lane: int) -> tuple[bool, bool]:
    terminated = rows[CAUSE + lane] != 0 or rows[FINISHED + lane] != 0
    return terminated, rows[RUNNING + lane] == 0 and not terminated


@helper
def _observe(code: Any, table: Any, inputs: Any, rows: Any, lanes: int, first: int, observations: Any) -> None:
    sense(code, table, rows, lanes)
    for lane in range(lanes):
        for k in range(len(inputs)):
            observations[first + lane, k] = rows[inputs[k] + lane]


@kernel
def _reset(code: Any, table: Any, inputs: Any, outputs: Any, groups: Any, seeds: Any, observations: Any) -> None:
    for first in range(0, len(seeds), LANES):
        rows, lanes = groups[first // LANES], min(LANES, len(seeds) - first)
        for lane in range(lanes):
            rows[SEED + lane], rows[STARTING + lane] = seeds[first + lane], 1.0
        restart(code, table, rows, lanes)
        _observe(code, table, inputs, rows, lanes, first, observations)


@kernel
def _step_one(
    code: Any, table: Any, inputs: Any, outputs: Any, groups: Any, action: Any, observation: Any
) -> tuple[float, bool, bool]:
    rows = groups[0]
    cost = rows[COST]
    for k in range(len(outputs)):
        rows[outputs[k]] = action[k]
    act(code, table, rows, 1)
    sense(code, table, rows, 1)
    for k in range(len(inputs)):
        observation[k] = rows[inputs[k]]
    terminated, truncated = _ending(rows, 0)
    return cost - rows[COST], terminated, truncated


@kernel
def _step_many(
    code: Any,
    table: Any,
    inputs: Any,
    outputs: Any,
    groups: Any,
    seeds: Any,
    actions: Any,
    observations: Any,
    rewards: Any,
    terminated: Any,
    truncated: Any,
) -> None:
    for first in range(0, len(seeds), LANES):
        rows, lanes, restarting = groups[first // LANES], min(LANES, len(seeds) - first), False
        for lane in range(lanes):
            index = first + lane
            rewards[index] = rows[COST + lane]
            for k in range(len(outputs)):
                rows[outputs[k] + lane] = actions[index * len(outputs) + k]
            if rows[RUNNING + lane] == 0:
                seeds[index] = later_seed(seeds[index], 1)
                rows[SEED + lane], rows[STARTING + lane], rewards[index], restarting = seeds[index], 1.0, 0.0, True
        act(code, table, rows, lanes)
        if restarting:
            restart(code, table, rows, lanes)
        _observe(code, table, inputs, rows, lanes, first, observations)
        for lane in range(lanes):
            rewards[first + lane] -= rows[COST + lane]
            terminated[first + lane], truncated[first + lane] = _ending(rows, lane)
