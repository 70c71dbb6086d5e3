"""Inputs that a scenario derives with `difference_of` or `error_of`, as blocks in front of the controller.

The C then takes what the chip really measures, and the bit-exact check covers the step in between.
"""

import math
from dataclasses import replace

from fuzzyctl.model import Controller, Difference, Limit, LowPass, Operation, Range, Reading, Signal, Sum
from fuzzyctl.sim import Scenario, connections

_ARITHMETIC = {"difference_of", "error_of", "lag", "gain", "offset", "range"}
"""The keys of a sensor that a chip can compute. Any other, such as noise, describes hardware of its own."""

_Steps = tuple[list[Signal], list[Operation]]
"""The inputs that a value needs, and the blocks that compute it. The last block's result is the value."""


def with_derived_inputs(controller: Controller, scenario: Scenario) -> Controller:
    """This `controller`, computing for itself each input that the `scenario` derives by arithmetic alone."""
    wired = connections(scenario, controller)[0]
    if wired != tuple(map(scenario.wired, controller.input_names)):
        # An environment's signals are matched by position, which fewer inputs would upset.
        return controller
    deriver = _Deriver(controller, scenario)
    kept, needed, blocks = [], [], []
    for signal, sensor in zip(controller.inputs, wired, strict=True):
        if (steps := deriver.derived(sensor)) is None:
            kept.append(signal)
            continue
        last = steps[1][-1].name
        needed += steps[0]
        blocks += [*steps[1], Limit(signal.name, last, signal.range) if signal.range else Sum(signal.name, {last: 1})]
    if not blocks:
        return controller
    inputs = dict.fromkeys([*kept, *needed])
    return replace(controller, inputs=tuple(inputs), blocks=(*dict.fromkeys(blocks), *controller.blocks), source=None)


class _Deriver:
    def __init__(self, controller: Controller, scenario: Scenario) -> None:
        self._controller, self._scenario = controller, scenario
        self._taken = {*controller.input_names, *controller.writers, *(block.name for block in controller.blocks)}

    def derived(self, name: str) -> _Steps | None:
        """How to compute the sensor with this `name`. None if it is not derived, or if a chip could not do so."""
        scenario, sensor = self._scenario, self._scenario.sensors.get(name)
        if sensor is None or not (source := sensor.difference_of or sensor.error_of):
            return None
        numbers = all(isinstance(value, int | float) for value in (sensor.gain, sensor.offset))
        stated = {key for key, value in sensor if value != type(sensor).model_fields[key].default}
        if not numbers or not stated <= _ARITHMETIC or any(event.target == name for event in scenario.events):
            return None
        if (steps := self.derived(source) or self._measured(source, scenario.sensors[source].limits)) is None:
            return None
        (inputs, blocks), x = steps, steps[1][-1].name
        if sensor.difference_of:
            blocks.append(Difference(self._free(f"{name} change"), x, self._time_constant(sensor.lag)))
        else:
            goal = scenario.goals[scenario.sensors[source].signal or source].setpoint
            if isinstance(goal, int | float):
                blocks.append(Sum(self._free(f"{name} error"), {x: -1}, goal))
            elif isinstance(goal, str) and (setpoint := self._setpoint(goal)):
                inputs += setpoint[0]
                blocks += [*setpoint[1], Sum(self._free(f"{name} error"), {setpoint[1][-1].name: 1, x: -1})]
            else:
                return None
            if sensor.lag:
                blocks.append(LowPass(self._free(f"{name} lag"), blocks[-1].name, self._time_constant(sensor.lag)))
        if (sensor.gain, sensor.offset) != (1, 0):
            blocks.append(Sum(self._free(f"{name} scaled"), {blocks[-1].name: sensor.gain}, sensor.offset))
        if sensor.limits:
            blocks.append(Limit(self._free(f"{name} held"), blocks[-1].name, sensor.limits))
        return inputs, blocks

    def _setpoint(self, name: str) -> _Steps | None:
        """A set point takes the codes of its sensor, so it has to lie in that sensor's range."""
        sensor, (low, high) = self._scenario.sensor_for(name), self._scenario.setpoints[name].bounds
        limits = sensor.limits if sensor else None
        return self._measured(name, limits) if limits and limits[0] <= low and high <= limits[1] else None

    def _measured(self, name: str, limits: Range | None) -> _Steps | None:
        """The sensor or set point with this `name` as an input. Without `limits`, it would have no codes."""
        scenario = self._scenario
        signal = next((own for own in self._controller.inputs if scenario.wired(own.name) == name), None)
        if signal is None and name not in self._taken and scenario.wired(name) == name:
            signal = Signal(name, unit=scenario.sensor_unit(name) if name in scenario.sensors else "")
        if signal is None or limits is None:
            return None
        return [signal], [Reading(self._free(f"{name} reading"), signal.name, limits)]

    def _time_constant(self, lag: float) -> float:
        """With this time constant, a block's steps are those of a sensor's continuous `lag`."""
        share = -math.expm1(-self._scenario.sample_time / lag) if lag else 1.0
        return self._scenario.sample_time * (1 - share) / share

    def _free(self, name: str) -> str:
        return self._free(name + "_") if name in self._taken else name
