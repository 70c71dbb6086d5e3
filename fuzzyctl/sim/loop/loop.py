"""A scenario as one traced sample: everything around the controller."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fuzzyctl.compiler import Value, select
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller
from fuzzyctl.sim.loop.channels import Channels, Stage, through
from fuzzyctl.sim.loop.dynamics import Dynamics, FunctionDynamics, GymnasiumDynamics, LinearDynamics
from fuzzyctl.sim.loop.fmu_dynamics import FmuDynamics
from fuzzyctl.sim.loop.profiles import Profiles
from fuzzyctl.sim.loop.rows import CAUSE, RUNNING, STEP, TICKS, TIME, Lanes, Layout
from fuzzyctl.sim.loop.scores import EpisodeScores, FailureCheck, first_cause
from fuzzyctl.sim.loop.script import Script
from fuzzyctl.sim.plants.fmu import FmuPlant
from fuzzyctl.sim.plants.gymnasium_plant import GymnasiumPlant
from fuzzyctl.sim.plants.linear import LinearPlant
from fuzzyctl.sim.plants.plant import Plant
from fuzzyctl.sim.scenarios.inner_signals import INNER, is_inner
from fuzzyctl.sim.scenarios.measures import split_metric
from fuzzyctl.sim.scenarios.panels import check_inner_names
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.scenarios.values import constant, read_value
from fuzzyctl.sim.scenarios.wiring import connections


class _Actuation(NamedTuple):
    """The rows and the stages of one action."""

    #: What the action was before the episode began.
    before: int
    #: The value that a manual actuator holds, else the command.
    source: int
    command: int
    stages: list[Stage]
    #: Costs and plots show what the actuator does, and not what has come through the plant's dead time.
    applied: int
    dead_time: list[Stage]
    arrived: int


class Loop:
    """The rows of a scenario's signals, and how `sense` and `act` change them. Nothing is compiled here.

    Args:
        scenario: The scenario.
        controller: It decides the inputs and outputs. Without one, the inputs are all sensors and set points, and
            the outputs all actions that are not manual.
        metrics: The names of the metrics to measure, besides the cost.
        record: The signals inside the controller to keep in rows, besides those that are measured.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller | None = None,
        metrics: Sequence[str] = (),
        record: Sequence[str] = (),
    ) -> None:
        self.scenario = scenario
        #: The scenario's name for each input and output of the controller.
        self.input_names, self.output_names = connections(scenario, controller)
        if controller:
            check_inner_names(scenario, controller, metrics)
        self.layout = layout = Layout()
        self.profiles = Profiles(layout, scenario.sample_time)
        self._channels = Channels(layout, self.profiles, scenario.sample_time)
        #: The row of each signal: the plant's, the set points, `NAME.measured` and `NAME.command`.
        self.signals = {name: layout.rows() for name in scenario.plant.signals}
        self.units = dict(scenario.units)
        with scenario.document.at():
            self.dynamics = self._new_dynamics(controller)
            self._fill_values()
            self._scores = EpisodeScores(layout, self.profiles, scenario, self.signals | {"time": TIME})
            if isinstance(self.dynamics, GymnasiumDynamics) and scenario.settings.plant.terminated == "failure":
                self.dynamics.cause = self._scores.cause("the environment terminated")
            if isinstance(self.dynamics, FmuDynamics):
                self.dynamics.cause = self._scores.cause("the FMU stopped, or failed a step")
            self._script = Script(scenario.events, layout, self.profiles, scenario.sample_time)
            self._sensors = {name: self._add_sensor(name) for name in scenario.sensors}
            self._command_checks: list[FailureCheck] = []
            self._actuations = self._add_actuators()
            manual = [event.target for event in scenario.events if event.kind == "manual"]
            #: The operator's commands, or NaN, in rows that follow each other: first for each output of the controller.
            self.by_hand = {name: layout.rows() for name in dict.fromkeys([*self.output_names, *manual]) if manual}
            #: Whether an operator takes over an output of the controller.
            self.is_tracked = bool(set(manual) & set(self.output_names))
            measured = [*(name for name, _ in scenario.cost), *(name.rpartition(".")[0] for name in metrics)]
            #: The signals inside the controller, in rows that follow each other. They are NaN until it writes them.
            self.inner = self._add_inner([name for name in (*record, *measured) if is_inner(name)], controller)
            #: The row of each metric asked for.
            self.metrics = self._add_scores(metrics)
        #: Why an episode failed, by the number in the row `CAUSE`.
        self.causes = tuple(self._scores.causes)
        readable = self.signals | {name: self.signals[f"{name}.measured"] for name in scenario.sensors} | {"time": TIME}
        #: The rows to read after `sense`, and those to write before `act`.
        self.inputs = np.array([readable[name] for name in self.input_names], np.int64)
        self.outputs = np.array([self._output_row(name) for name in self.output_names], np.int64)

    @property
    def calls_python(self) -> bool:
        """Whether the plant holds Python's global lock, so that more threads do not help."""
        return any(routine.calls_python for routine in self.dynamics.routines)

    def sense(self, lanes: Lanes) -> None:
        """The first half of a sample in these `lanes`: observe the plant, judge the episode, and read the sensors."""
        self.profiles.follow(lanes)
        self.dynamics.observe(lanes)
        undropped: dict[str, Value] = {}
        for name, sensor in self.scenario.sensors.items():
            if sensor.error_of:
                goal = self._scores.goals[self.scenario.sensors[sensor.error_of].signal or sensor.error_of]
                signal = lanes[goal] - undropped[sensor.error_of]
            else:
                signal = (
                    undropped[sensor.difference_of]
                    if sensor.difference_of
                    else lanes[self.signals[sensor.signal or name]]
                )
            stages, dropping = self._sensors[name]
            undropped[name] = through(stages, lanes, signal)
            reading = self._script.dropped(self.scenario.sources_of(name), lanes, undropped[name])
            lanes[self.signals[f"{name}.measured"]] = through(dropping, lanes, reading)
        for name, row in self.by_hand.items():
            lanes[row] = self._script.by_hand(name, lanes, lanes[self.signals[f"{name}.command"]])
        self._scores.judge(lanes)

    def act(self, lanes: Lanes, substeps: Value) -> None:
        """The second half in these `lanes`: apply the commands, and move the plant on in this many `substeps`."""
        for each in self._actuations:
            if each.source != each.command:
                lanes[each.command] = lanes[each.source]
        for name, row in self.by_hand.items():
            command = self.signals[f"{name}.command"]
            lanes[command] = select(lanes[row] == lanes[row], lanes[row], lanes[command])
        lanes[CAUSE] = select(lanes[RUNNING] > 0.0, first_cause(self._command_checks, lanes), lanes[CAUSE])
        for each in self._actuations:
            lanes[each.applied] = through(each.stages, lanes, lanes[each.command], lanes[each.before])
            lanes[each.arrived] = through(each.dead_time, lanes, lanes[each.applied], lanes[each.before])
        self.dynamics.move(lanes, substeps)
        lanes[STEP] += lanes[RUNNING]
        lanes[TIME] = lanes[STEP] * self.scenario.sample_time
        lanes[TICKS] += 1.0

    def _new_dynamics(self, controller: Controller | None) -> Dynamics:
        scenario, plant = self.scenario, self.scenario.plant
        common = dict(self.signals), scenario.sample_time
        if isinstance(plant, Plant):
            return FunctionDynamics(plant, *common, scenario.settings.plant.compile)
        if isinstance(plant, LinearPlant):
            return LinearDynamics(plant, *common, self.layout)
        if isinstance(plant, FmuPlant):
            return FmuDynamics(plant, dict(self.signals), scenario)
        assert isinstance(plant, GymnasiumPlant)
        if controller is None or not set(scenario.actuators) <= set(self.output_names):
            raise FuzzyctlError("the plant is a Gymnasium environment", "Drive all of its actions with a controller.")
        outputs = tuple(controller.outputs[self.output_names.index(name)] for name in scenario.actuators)
        return GymnasiumDynamics(plant, *common, replace(controller, outputs=outputs))

    def _fill_values(self) -> None:
        for name, draw in self.scenario.start.items():
            self.profiles.start_at(self.signals[name], draw)
        for name, value in self.scenario.parameters.items():
            self.profiles.fill(self.signals[name], value)
        self.signals |= {name: self.profiles.row(value) for name, value in self.scenario.setpoints.items()}

    def _add_sensor(self, name: str) -> tuple[list[Stage], list[Stage]]:
        self.signals[f"{name}.measured"] = self.layout.rows()
        self.units[f"{name}.measured"] = self.scenario.sensor_unit(name)
        return self._channels.sensor(name, self.scenario.sensors[name], self._script.sticking(name))

    def _add_actuators(self) -> list[_Actuation]:
        scenario, actuations = self.scenario, []
        for action in scenario.plant.actions:
            name, actuator = action.name, scenario.actuators[action.name]
            source = command = self._output_row(name)
            self.units[f"{name}.command"] = action.unit
            if name in self.output_names:
                words = f"the controller's {name} is not a finite number"
                self._command_checks.append(self._scores.finiteness(command, words))
            else:
                source = self.profiles.row(read_value(actuator.manual, ("actuators", name, "manual"), action.initial))
            stages = self._channels.actuator(name, actuator)
            if isinstance(action.dead_time, str):
                seconds, row = scenario.parameters[action.dead_time], self.signals[action.dead_time]
                dead_time = self._channels.delay(seconds, row, ("parameters", action.dead_time))
            else:
                dead_time = self._channels.delay(constant(action.dead_time), None, ("plant",))
            before, arrived, applied = self.profiles.row(scenario.start[name]), self.signals[name], self.layout.rows()
            self.profiles.start_at(applied, scenario.start[name])
            if any(event.kind == "manual" for event in scenario.events):
                # An operator who keeps the last command may do so from time 0.
                self.profiles.start_at(command, scenario.start[name])
            self.signals[name] = applied
            actuations.append(_Actuation(before, source, command, stages, applied, dead_time, arrived))
        return actuations

    def _add_inner(self, names: Sequence[str], controller: Controller | None) -> dict[str, int]:
        rows = {name: self.layout.rows() for name in dict.fromkeys(names)}
        for name, row in rows.items():
            self.profiles.start_at(row, constant(math.nan))
            self.signals[name], self.units[name] = row, controller.unit(name.removeprefix(INNER)) if controller else ""
        return rows

    def _add_scores(self, metrics: Sequence[str]) -> dict[str, int]:
        scenario, scores = self.scenario, self._scores
        scores.signals |= self.signals
        for signal_name, measure in scenario.cost:
            scores.measure(signal_name, measure)
        rows = {}
        for name in metrics:
            signal_name, measure = split_metric(name, scenario.units, scenario.goals)
            rows[name], self.units[name] = scores.measure(signal_name, measure), measure.unit(self.units[signal_name])
        scores.add_endings()
        return rows

    def _output_row(self, name: str) -> int:
        """An output that drives nothing is still recorded."""
        if f"{name}.command" not in self.signals:
            self.signals[f"{name}.command"] = self.layout.rows()
        return self.signals[f"{name}.command"]
