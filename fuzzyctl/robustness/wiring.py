"""Joining the linear models of a plant and a controller through the scenario's sensors and actuators.

It follows one sample of the simulation stage by stage. Each signal is a row of weights on the loop's states.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.robustness.conditions import Conditions
from fuzzyctl.robustness.margins import LinearLoop
from fuzzyctl.robustness.obstacles import NoLinearModelError, Obstacle
from fuzzyctl.robustness.plant_model import Linearisation, PlantModel

MAX_ORDER = 500
"""The most states in a loop. Each sample of a delay is one."""


@dataclass(frozen=True, eq=False)
class Side:
    """The loop's parts on one side of any kinks at its equilibrium."""

    plant: Linearisation
    #: The derivatives of the commands and then the next memory, by the controller's inputs and then its memory.
    controller: Floats
    #: Whether each channel passes a change on, by keys such as `sensors.level`. It does not beyond its range.
    passing: Mapping[str, bool]


def check_order(order: float) -> None:
    """Refuse a loop with too many states.

    Args:
        order: The number of its states.
    """
    if order > MAX_ORDER:
        cause = f"the loop has about {order:,.0f} states, counting each sample of delay, and the limit is {MAX_ORDER}"
        fix = "For poles and margins, analyse a copy of the scenario and the controller with a longer sample_time."
        raise NoLinearModelError(Obstacle("too large", cause, fix))


class _Network:
    """A linear system that grows by one state at a time. The first columns are its inputs."""

    def __init__(self, inputs: int, most_states: int, sample_time: float) -> None:
        self.rows = np.zeros((inputs + most_states, inputs + most_states))
        self.size, self._sample_time = inputs, sample_time

    def states(self, count: int) -> tuple[slice, Floats]:
        """Where new states are, and their present values."""
        self.size += count
        return slice(self.size - count, self.size), np.eye(count, len(self.rows), self.size - count)

    def previous(self, signal: Floats) -> Floats:
        at, (value,) = self.states(1)
        self.rows[at] = signal
        return np.asarray(value)

    def delayed(self, signal: Floats, seconds: float) -> Floats:
        """A delay that falls between two samples mixes them."""
        whole, part = divmod(round(seconds / self._sample_time, 9), 1)
        for _ in range(int(whole)):
            signal = self.previous(signal)
        return (1 - part) * signal + part * self.previous(signal) if part else signal

    def lagged(self, signal: Floats, seconds: float) -> Floats:
        if not seconds:
            return signal
        at, (before,) = self.states(1)
        self.rows[at] = after = before - math.expm1(-self._sample_time / seconds) * (signal - before)
        return np.asarray(after)


def close_loop(
    model: PlantModel, side: Side, conditions: Conditions, inputs: Sequence[str], driven: Sequence[str]
) -> LinearLoop:
    """Build the linear loop.

    Args:
        model: The plant's model.
        side: The linear parts.
        conditions: They hold the channels' gains and delays.
        inputs: The scenario's name for each input of the controller.
        driven: The action behind each of its commands.
    """
    scenario, plant, dt = model.scenario, side.plant, model.scenario.sample_time
    delays = sum(value for key, value in conditions.items() if key.endswith(".delay")) + plant.dead_times.sum()
    order = len(model.states) + len(side.controller) + math.ceil(delays / dt)
    check_order(order)
    network = _Network(len(driven), order + 3 * len(scenario.sensors) + 5 * len(model.actions), dt)

    def analogue(table: str, name: str, signal: Floats) -> Floats:
        signal = network.delayed(signal, conditions[f"{table}.{name}.delay"])
        return conditions[f"{table}.{name}.gain"] * network.lagged(signal, getattr(scenario, table)[name].lag)

    plant_at, states = network.states(len(model.moving))
    arrived_at, arrived_before = network.states(len(model.actions))
    applied_at, applied_before = network.states(len(model.actions))
    memory_at, memory = network.states(len(side.controller) - len(driven))
    nothing = np.zeros(len(network.rows))
    signals = dict(zip((model.states[k] for k in model.moving), states, strict=True))
    signals |= dict(zip(model.outputs, plant.c[:, model.moving] @ states + plant.d @ arrived_before, strict=True))
    signals |= dict(zip(model.actions, applied_before, strict=True))
    readings: dict[str, Floats] = {}
    for name, sensor in scenario.sensors.items():
        if sensor.error_of:
            signal = -readings[sensor.error_of]
        elif sensor.difference_of:
            signal = (readings[sensor.difference_of] - network.previous(readings[sensor.difference_of])) / dt
        else:
            signal = signals.get(sensor.signal or name, nothing)
        readings[name] = side.passing[f"sensors.{name}"] * analogue("sensors", name, signal)
    results = side.controller @ np.vstack([*(readings.get(name, nothing) for name in inputs), memory])
    commands, network.rows[memory_at] = np.split(results, [len(driven)])
    for name, command in zip(driven, commands + np.eye(*commands.shape), strict=True):
        k = model.actions.index(name)
        applied = analogue("actuators", name, side.passing[f"actuators.{name}"] * command)
        network.rows[applied_at.start + k] = applied
        network.rows[arrived_at.start + k] = network.delayed(applied, plant.dead_times[k])
    moving = np.ix_(model.moving, model.moving)
    network.rows[plant_at] = plant.a[moving] @ states + plant.b[model.moving] @ network.rows[arrived_at]

    # A memory that has no effect on the plant, such as an integrator behind a limit, is no part of the loop.
    matters, count = np.zeros(len(network.rows), bool), -1
    matters[plant_at] = True
    while count < (count := int(matters.sum())):
        matters |= network.rows[matters].any(axis=0)
    kept = np.flatnonzero(matters[len(driven) :]) + len(driven)
    return LinearLoop(network.rows[np.ix_(kept, kept)], network.rows[kept, : len(driven)], commands[:, kept], dt)
