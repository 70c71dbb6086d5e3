"""Connecting a controller to a scenario, by name."""

import math
from collections.abc import Sequence

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.model import Controller
from fuzzyctl.sim.plants.gymnasium_plant import GymnasiumPlant
from fuzzyctl.sim.scenarios.scenario import Scenario


def connections(scenario: Scenario, controller: Controller | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The name in the `scenario` of each input and each output of a `controller`, which has to fit it.

    Without a controller: all sensors and set points, and all actions that have no manual value.
    """
    readable = [*scenario.sensors, *scenario.setpoints]
    needed = [name for name, actuator in scenario.actuators.items() if actuator.manual is None]
    if controller is None:
        return tuple(readable), tuple(needed)
    inputs = _wired(scenario, controller, controller.input_names, readable, "outputs")
    outputs = _wired(scenario, controller, controller.output_names, needed, "actions")
    if fault := _input_fault(inputs, readable) or _output_fault(outputs, needed, list(scenario.actuators)):
        raise FuzzyctlError(f"the controller '{controller.name}' {fault[0]}", fault[1], file=scenario.document.path)
    if controller.sample_time and not math.isclose(controller.sample_time, scenario.sample_time):
        raise FuzzyctlError(
            f"the controller '{controller.name}' samples every {controller.sample_time:g} s,"
            f" and the scenario every {scenario.sample_time:g} s",
            "Give both the same sample_time.",
            file=scenario.document.path,
            line=scenario.document.line("sample_time"),
        )
    return inputs, outputs


def _wired(
    scenario: Scenario, controller: Controller, names: Sequence[str], ends: Sequence[str], key: str
) -> tuple[str, ...]:
    """An environment's signals are matched as with `Policy`, unless this key of [plant] names them."""
    wired, plant = tuple(map(scenario.wired, names)), scenario.plant
    if not isinstance(plant, GymnasiumPlant) or getattr(scenario.settings.plant, key) is not None:
        return wired
    if set(wired) <= {*ends, "time"} or (len(names) != len(ends) and set(wired) & set(ends)):
        return wired
    if key == "outputs" and (columns := plant.own_names.input_columns(controller)) is not None:
        return tuple(plant.outputs[column].name for column in columns)
    if key == "actions" and plant.own_names.actions:
        driven = dict(zip(plant.own_names.output_columns(controller), plant.actions, strict=True))
        return tuple(driven[k].name if k in driven else name for k, name in enumerate(wired))
    if len(names) != len(ends):
        raise FuzzyctlError(
            f"the environment has {len(ends)} {key}, and the controller {len(names)} signals for them",
            f"Give it one for each, in order; or name them under [plant] with {key} = [...].",
            file=scenario.document.path,
        )
    return tuple(ends)


def _input_fault(inputs: Sequence[str], readable: Sequence[str]) -> tuple[str, str] | None:
    for name in inputs:
        if name not in (*readable, "time"):
            fix = f'{suggest(name, readable)} Rename the input, or connect it under [wiring] with {name} = "…".'
            return f"reads '{name}', which is no sensor or set point of this scenario", fix
    return None


def _output_fault(outputs: Sequence[str], needed: Sequence[str], actions: Sequence[str]) -> tuple[str, str] | None:
    spare = next((output for output in outputs if output not in actions), None)
    for name in actions:
        if outputs.count(name) > 1:
            return f"drives '{name}' twice", "Connect one output to it under [wiring]."
        if name in needed and name not in outputs:
            wire = f'Rename its output, or connect it under [wiring] with {spare} = "{name}".'
            return (
                f"does not drive '{name}'",
                wire if spare else "Add that output, or give the actuator a manual value.",
            )
    if not set(outputs) & set(actions):
        return "drives no action", f"Name an output after one of: {', '.join(actions)}."
    return None
