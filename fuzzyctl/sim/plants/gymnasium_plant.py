"""Any Gymnasium environment as a plant. The loop calls back into Python for its `reset` and `step`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.sim.plants.linear import signal_names, signal_units
from fuzzyctl.sim.plants.plant import MAX_SIGNALS, Action, PlantSignals, Quantity
from fuzzyctl.sim.scenarios.schema import PlantTable

# Every scenario imports this module, and Gymnasium is slow to load, so each function imports what it needs of it.
if TYPE_CHECKING:
    import gymnasium

    from fuzzyctl.engine import EnvironmentNames


@dataclass(frozen=True, kw_only=True, eq=False)
class GymnasiumPlant(PlantSignals):
    """A Gymnasium environment as a plant. Its outputs are the flattened observation, then the last `reward`."""

    #: The registration, so that another process can make the environment.
    spec: Any
    #: The environment's `dt` or `tau`, in seconds, or else 1.
    sample_time: float
    #: The environment's own limit on an episode; 0 if it has none.
    steps: int
    #: What the environment itself calls its signals, by which a controller is connected.
    own_names: "EnvironmentNames"

    @property
    def measurable(self) -> tuple[str, ...]:
        return super().measurable[:-1]

    def make(self, **options: Any) -> "gymnasium.Env[Any, Any]":
        """Make a new copy of the environment, passing the `options` to `gymnasium.make`."""
        import gymnasium

        return gymnasium.make(self.spec, disable_env_checker=True, **options)

    @staticmethod
    def flattened(env: "gymnasium.Env[Any, Any]", observation: Any) -> Floats:
        """An `observation` of an `env` as one row of numbers."""
        import gymnasium

        return np.asarray(gymnasium.spaces.flatten(env.observation_space, observation))


def gymnasium_plant(table: PlantTable) -> GymnasiumPlant:
    import gymnasium
    from gymnasium import spaces
    from gymnasium.wrappers import FlattenObservation

    from fuzzyctl.engine import environment_names

    name = table.gymnasium or ""
    try:
        env = gymnasium.make(name, disable_env_checker=True, **table.options)
    except Exception as error:
        unknown = isinstance(error, gymnasium.error.UnregisteredEnv)
        fix = suggest(name, gymnasium.registry) if unknown else "Check the id, its options and what it needs installed."
        reason = "" if unknown else f" ({str(error).rstrip('.')[:200]})"
        raise FuzzyctlError(f"Gymnasium cannot make '{name}'{reason}", fix, address=("gymnasium",)) from None
    with env:
        seen, taken = env.observation_space, env.action_space
        own_names = environment_names(FlattenObservation(env) if seen.is_np_flattenable else env)
        sample_time = getattr(env.unwrapped, "dt", None) or getattr(env.unwrapped, "tau", 1.0)
    if not isinstance(taken, spaces.Box | spaces.Discrete | spaces.MultiDiscrete):
        raise FuzzyctlError(f"the action space is {taken}", "Use a Box, Discrete or MultiDiscrete one.")
    if not seen.is_np_flattenable or spaces.flatdim(seen) > MAX_SIGNALS:
        raise FuzzyctlError(f"the observation space is {seen}", f"Use one of at most {MAX_SIGNALS} numbers.")
    outputs = signal_names(table, "outputs", "y", spaces.flatdim(seen))
    actions = signal_names(table, "actions", "u", math.prod(taken.shape or ()))
    units = signal_units(table, [*outputs, *actions])
    ranges: list[tuple[float, float] | None] = [None] * len(actions)
    if isinstance(taken, spaces.Box):
        ends = zip(taken.low.ravel().tolist(), taken.high.ravel().tolist(), strict=True)
        ranges = [(low, high) if 0 < high - low < math.inf else None for low, high in ends]
    return GymnasiumPlant(
        states=[],
        actions=[Action(name, units[name], limits) for name, limits in zip(actions, ranges, strict=True)],
        outputs=[*(Quantity(name, units[name]) for name in outputs), Quantity("reward")],
        spec=env.spec,
        sample_time=float(sample_time),
        steps=(env.spec and env.spec.max_episode_steps) or 0,
        own_names=own_names,
    )
