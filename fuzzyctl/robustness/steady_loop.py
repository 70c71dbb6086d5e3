"""The equations of a closed loop at rest."""

import math
from collections.abc import Sequence

import numpy as np

from fuzzyctl.arrays import Floats, Mask
from fuzzyctl.robustness.controller_model import ControllerModel
from fuzzyctl.robustness.newton import Equations
from fuzzyctl.robustness.plant_model import Equilibrium, PlantModel

_ANYWHERE = (-math.inf, math.inf)


class SteadyLoop:
    """The equations of loops at rest. The unknowns are the moving states, the commands and the controller's memory.

    Along its last axis, each signal here holds its value, and then its derivatives by the unknowns if they are wanted.

    Args:
        plant: The plant's model.
        controller: The controller's.
        reads: The scenario's name for each input of the controller.
        driven: The action behind each of its commands.
        ideal: For each loop, the equilibrium that holds its set points. The search starts there.
    """

    def __init__(
        self,
        plant: PlantModel,
        controller: ControllerModel,
        reads: Sequence[str],
        driven: Sequence[str],
        ideal: Sequence[Equilibrium],
    ) -> None:
        self._plant, self._controller, self._reads, self._drives = plant, controller, reads, driven
        conditions = [one.conditions for one in ideal]
        self._values = {key: np.array([[one[key]] for one in conditions]) for key in conditions[0]}
        self._setpoints = {
            name: np.array([[plant.setpoint(name, one)] for one in conditions]) for name in plant.targets
        }
        variables = np.array([[*one.states, *one.actions] for one in ideal])
        self._arguments = plant.arguments(variables, plant.constants(conditions))
        self._driven = [len(plant.states) + plant.actions.index(name) for name in driven]
        self._ends = np.cumsum([len(plant.moving), len(driven)])
        commands = variables[:, self._driven]
        for k, name in enumerate(driven):
            gain, offset = (self._values[f"actuators.{name}.{key}"][:, 0] for key in ("gain", "offset"))
            limits = plant.scenario.actuators[name].limits or _ANYWHERE
            commands[:, k] = np.clip(np.nan_to_num((commands[:, k] - offset) / gain), *limits)
        guess = np.hstack([variables[:, plant.moving], commands])
        _, _, inputs, levels = self._around_plant(guess[:, :, None])
        #: What would reach each channel's limits if the set points were held.
        self.ideal_levels = levels
        self._state = controller.settled(inputs[:, :, 0], commands)
        self._guess = np.hstack([guess, self._state[:, controller.memory]])
        self.controller_scales = controller.scales(self._state)

    def solve(self) -> tuple[Floats, Mask]:
        """Give the unknowns of each loop, and whether they were found."""
        plant, count = self._plant, self._guess.shape[1]
        known = [*plant.moving, *self._driven]
        unit = np.tile(np.eye(count), (len(self._guess), 1, 1))
        equations = Equations(
            lambda unknowns: self._residuals(unknowns[:, :, None])[:, :, 0],
            lambda unknowns: self._residuals(np.concatenate([unknowns[:, :, None], unit], axis=2))[:, :, 1:],
            np.concatenate([plant.scales[known], self.controller_scales[len(self._controller.inputs) :]]),
            np.hstack([plant.bounds[:, known], np.tile(_ANYWHERE, (count - len(known), 1)).T]),
            plant.tolerance,
        )
        unknowns, solved = equations.solve(self._guess)
        if not solved.all():
            # A loop without integral action may rest far from its set points.
            self._guess[:, : len(known)] = plant.start[known]
            other, found = equations.solve(self._guess)
            unknowns[~solved], solved = other[~solved], solved | found
        return unknowns, solved

    def parts(self, unknowns: Floats) -> tuple[Floats, Floats, dict[str, Floats]]:
        """Give the arguments of the plant's equations, the controller's state, and what reaches each channel's limits.

        Args:
            unknowns: Those of each loop.
        """
        arguments, _, inputs, raw = self._around_plant(unknowns[:, :, None])
        return arguments, self._state_with(inputs, unknowns[:, :, None]), raw

    def _state_with(self, inputs: Floats, unknowns: Floats) -> Floats:
        state = self._state.copy()
        state[:, self._controller.inputs] = inputs[:, :, 0]
        state[:, self._controller.memory] = unknowns[:, self._ends[1] :, 0]
        return state

    def _around_plant(self, unknowns: Floats) -> tuple[Floats, Floats, Floats, dict[str, Floats]]:
        """The arguments of the plant's equations, its motion, the controller's inputs, and the channels' levels."""
        plant, scenario, raw = self._plant, self._plant.scenario, {}
        one = np.eye(1, unknowns.shape[2])

        def clamped(table: str, name: str, signal: Floats) -> Floats:
            raw[f"{table}.{name}"] = signal[:, 0]
            inside = np.clip(signal[:, :1], *getattr(scenario, table)[name].limits or _ANYWHERE)
            return np.where(inside == signal[:, :1], signal, inside * one)

        def scaled(table: str, name: str, signal: Floats) -> Floats:
            return np.asarray(
                self._values[f"{table}.{name}.gain"] * signal + self._values[f"{table}.{name}.offset"] * one
            )

        variables = self._arguments[:, : len(plant.scales), None] * one
        variables[:, plant.moving] = unknowns[:, : self._ends[0]]
        for k, name in enumerate(self._drives):
            command = clamped("actuators", name, unknowns[:, self._ends[0] + k])
            variables[:, self._driven[k]] = scaled("actuators", name, command)
        arguments = plant.arguments(variables[:, :, 0], self._arguments[:, len(plant.scales) :])
        motion, signals = plant.signals(arguments, with_slopes=one.size > 1)
        readings = {name: self._values[name] * one for name in (*scenario.setpoints, "time")}
        for name, sensor in scenario.sensors.items():
            if sensor.error_of:
                measured = scenario.sensors[sensor.error_of].signal or sensor.error_of
                signal = self._setpoints[measured] * one - readings[sensor.error_of]
            elif sensor.difference_of:
                signal = 0 * readings[sensor.difference_of]
            else:
                signal = _chained(signals[sensor.signal or name][:, None], variables)[:, 0]
            readings[name] = clamped("sensors", name, scaled("sensors", name, signal))
        return arguments, _chained(motion, variables), np.stack([readings[n] for n in self._reads], axis=1), raw

    def _residuals(self, unknowns: Floats) -> Floats:
        controller = self._controller
        _, motion, inputs, _ = self._around_plant(unknowns)
        state = self._state_with(inputs, unknowns)
        results = controller.step.values(state)[:, :, None]
        if unknowns.shape[2] > 1:
            results = np.concatenate([results, controller.step.slopes(state, self.controller_scales)], axis=2)
        given = np.concatenate([inputs, unknowns[:, self._ends[1] :]], axis=1)
        changes = _chained(results[:, : controller.size], given) - unknowns[:, self._ends[0] :]
        return np.asarray(np.concatenate([motion, changes], axis=1))


def _chained(results: Floats, variables: Floats) -> Floats:
    """Results with their derivatives by the unknowns, from those by some variables and the variables' own."""
    if results.shape[2] == 1:
        return results
    return np.concatenate([results[:, :, :1], results[:, :, 1:] @ variables[:, :, 1:]], axis=2)
