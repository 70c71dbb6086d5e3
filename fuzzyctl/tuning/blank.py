"""A controller without rules, for a scenario that names none."""

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Block, Controller, FuzzySystem, Output, Signal, Sum, Term, Variable, partition
from fuzzyctl.parameters import significant
from fuzzyctl.sim import EpisodeSplit, GymnasiumPlant, Scenario, connections, simulate

_MOST_INPUTS = 9


def blank_controller(scenario: Scenario) -> Controller:
    """One fuzzy system from the sensors to the actions. It reads a sensor that follows a set point as an error.

    Its inputs' ranges are those that the signals take while every action rests in the middle of its range.
    """
    readable, actions = connections(scenario, None)
    if len(scenario.sensors) > _MOST_INPUTS:
        fix = "List fewer under [sensors], or give a controller that chains smaller systems."
        raise FuzzyctlError(f"{len(scenario.sensors)} sensors are too many for one rule grid", fix)
    outputs = [_output(scenario, action) for action in actions]
    resting = [Sum(output.name, {readable[0]: 0.0}, output.fallback_value) for output in outputs]
    idle = Controller("idle", resting, inputs=readable, outputs=actions)
    (first,) = EpisodeSplit(seed=0, training=8, validation=1, test=1).training_seeds(1)
    seen = dict(zip(readable, simulate(scenario, idle, episodes=8, seed=int(first)).controller_inputs().T, strict=True))
    blocks: list[Block] = []
    inputs = []
    for name, sensor in scenario.sensors.items():
        goal = scenario.goals.get(sensor.signal or name) if not sensor.difference_of else None
        signal, values = name, seen[name]
        if goal and isinstance(goal.setpoint, str):
            signal, values = f"{name}_error", seen[goal.setpoint] - values
            blocks.append(Sum(signal, {goal.setpoint: 1, name: -1}))
        low, high = min(values.min(), 0.0) if signal != name else values.min(), values.max()
        centre, reach = (0.0, max(-low, high)) if low <= 0 <= high or signal != name else ((low + high) / 2, high - low)
        centre, reach = significant(np.array([centre, reach or abs(centre) or 1.0]), 2)
        unit = scenario.sensor_unit(name)
        inputs.append(Variable(signal, (-1, 1), partition(["N", "P"]), scale=reach, offset=centre, unit=unit))
    blocks.append(FuzzySystem.from_rules("rules", inputs, outputs, []))
    signals = [Signal(name, _range(scenario, name), unit=scenario.units.get(name, "")) for name in readable]
    return Controller("blank", blocks, inputs=signals, outputs=[Signal(o.name, o.limits, unit=o.unit) for o in outputs])


def _range(scenario: Scenario, name: str) -> tuple[float, float] | None:
    """The range of a sensor, or for a set point that of the sensor which follows it."""
    followers = [signal for signal, goal in scenario.goals.items() if goal.setpoint == name]
    return next((scenario.sensors[s].limits for s in (name, *followers) if s in scenario.sensors), None)


def _output(scenario: Scenario, action: str) -> Output:
    # Gymnasium's discrete actions are chosen by an output around 0.
    unbounded = (-1.0, 1.0) if isinstance(scenario.plant, GymnasiumPlant) else None
    if not (limits := scenario.actuators[action].limits or unbounded):
        fix = f"Add {action} = {{ range = [low, high] }} under [actuators]."
        raise FuzzyctlError(f"the action '{action}' has no range", fix, file=scenario.document.path)
    middle = Term("middle", "constant", (sum(limits) / 2,))
    return Output(action, limits, [middle], unit=scenario.units[action])
