"""The names that a Gymnasium environment gives its observations and actions, and a controller's signals among them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.model import Controller

ColumnNames = tuple[str | None, ...]
"""A name for each column of a space, or None for a column that has none."""


@dataclass(frozen=True)
class EnvironmentNames:
    """What an environment calls its observations and actions."""

    #: That of a single environment, also for a vector environment.
    observation_space: Any
    #: That of a single environment, also for a vector environment.
    action_space: Any
    #: A name for each column of an observation. It is empty if the environment gives no names.
    observations: ColumnNames
    #: A name for each column of an action. It is empty if the environment gives no names.
    actions: ColumnNames
    #: The environment's name for a controller's signal, where a scenario's [wiring] gives another.
    wiring: Mapping[str, str]
    #: The actuators that a scenario holds at a manual value, which are no actions of its environment.
    manual: tuple[str, ...]

    def input_columns(self, controller: Controller) -> list[int] | None:
        """The observation's column for each input of the `controller`, or None if they are matched by order."""
        wanted = [self.wiring.get(name, name) for name in controller.input_names]
        columns = [_position(name, self.observations) for name in wanted]
        partly_named = None in self.observations and not isinstance(self.observation_space, spaces.Dict)
        if not self.observations or (partly_named and set(columns) == {None}):
            return None
        if None in columns:
            name = wanted[columns.index(None)]
            cause = f"the controller '{controller.name}' reads '{name}', which the environment does not observe"
            if not any(self.observations):
                raise FuzzyctlError(cause, "Wrap it in FlattenObservation, so that the inputs go by position.")
            fix = "Rename the input, or set env.observation_names to the controller's names in the observation's order."
            raise FuzzyctlError(cause, f"{suggest(name, filter(None, self.observations))} {fix}")
        return [column for column in columns if column is not None]

    def output_columns(self, controller: Controller) -> list[int]:
        """For each column of the action, the index of the output of the `controller` that drives it."""
        given = [self.wiring.get(name, name) for name in controller.output_names]
        if not self.actions:
            if (count := width(self.action_space)) != len(given):
                cause = f"the environment takes {count} actions, and the controller gives {len(given)}"
                raise FuzzyctlError(cause, "Give the controller one output for each action.")
            return list(range(count))
        for name in given:
            if name in self.manual:
                cause = f"the controller '{controller.name}' drives '{name}', which the environment sets by hand"
                raise FuzzyctlError(cause, "Remove that actuator's manual value from the scenario.")
        columns = []
        for action in self.actions:
            if action is None:
                raise FuzzyctlError(f"the action space is {self.action_space}", "Give each key a single number.")
            if (column := _position(action, given)) is None or given.count(action) > 1:
                fault = f"does not drive '{action}'" if column is None else f"drives '{action}' twice"
                fix = "Name one output so, or set env.action_names to the controller's names in the action's order."
                raise FuzzyctlError(f"the controller '{controller.name}' {fault}", fix)
            columns.append(column)
        return columns


def environment_names(env: Any) -> EnvironmentNames:
    """Find what the environment `env` calls its signals.

    Names come from `observation_names` and `action_names`, or from a Dict space's keys. The outermost wrapper that has
    names decides.
    """
    layers = list(_layers(env))
    scenario = getattr(layers[-1], "scenario", None)
    wiring = getattr(getattr(scenario, "settings", None), "wiring", {})
    manual = tuple(name for name, actuator in getattr(scenario, "actuators", {}).items() if actuator.manual is not None)
    observed, taken = _space(env, "observation"), _space(env, "action")
    return EnvironmentNames(observed, taken, _names(layers, "observation"), _names(layers, "action"), wiring, manual)


def width(space: Any) -> int:
    """How many numbers a value of this space holds."""
    if isinstance(space, spaces.Dict):
        return sum(map(width, space.values()))
    return math.prod(space.shape or ())


def _layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper inwards, and through a vector environment into its first member."""
    while env is not None:
        yield env
        own = getattr(env, "__dict__", {})
        if "env_fns" in own and "envs" not in own:
            # The members live in other processes. Gymnasium makes such a spare one too, to read its spaces.
            env = env.env_fns[0]()
            env.close()
        elif own.get("envs"):
            env = env.envs[0]
        elif "remotes" in own and hasattr(env, "has_attr") and env.has_attr("observation_names"):
            # Stable-Baselines3's SubprocVecEnv can send a copy of a member.
            env = env.get_attr("unwrapped", 0)[0]
        else:
            # Stable-Baselines3's wrappers call theirs venv.
            inner = own.get("env", own.get("venv"))
            env = inner if hasattr(inner, "observation_space") else None


def _space(env: Any, kind: str) -> Any:
    single = getattr(env, f"single_{kind}_space", None)
    return getattr(env, f"{kind}_space") if single is None else single


def _names(layers: Sequence[Any], kind: str) -> ColumnNames:
    outer = _space(layers[0], kind)
    for layer in layers:
        space = _space(layer, kind)
        if (stated := getattr(layer, f"{kind}_names", None)) is not None:
            if len(stated) != width(outer):
                cause = f"the environment names {len(stated)} {kind}s ({', '.join(stated)}) and has {width(outer)}"
                raise FuzzyctlError(cause, f"Set {kind}_names on the wrapper that changes them: one name for each.")
            return tuple(stated)
        if isinstance(space, spaces.Dict):
            # Flattening turns a discrete entry into a column for each of its values.
            size = width if space is outer else spaces.flatdim
            sizes = {key: size(entry) for key, entry in space.items()} if space.is_np_flattenable else {}
            names = tuple(key if count == 1 else None for key, count in sizes.items() for _ in range(count))
            return names if len(names) == width(outer) else ()
    return ()


def _position(name: str, names: Sequence[str | None]) -> int | None:
    """Letter case counts only where it tells two names apart."""
    if name in names:
        return names.index(name)
    alike = [k for k, other in enumerate(names) if other and other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
