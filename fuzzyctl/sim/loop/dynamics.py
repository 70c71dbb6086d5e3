"""How each kind of plant moves in the loop."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fuzzyctl import engine
from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Function, Routine, Value, multiply_add, select, within
from fuzzyctl.model import Controller
from fuzzyctl.sim.loop.integration import runge_kutta
from fuzzyctl.sim.loop.randomness import random_bits, source_key, uniform
from fuzzyctl.sim.loop.rows import CAUSE, FINISHED, LANES, RUNNING, SEED, STEP, TIME, Callee, Lanes, Layout
from fuzzyctl.sim.plants.functions import plant_graphs
from fuzzyctl.sim.plants.gymnasium_plant import GymnasiumPlant
from fuzzyctl.sim.plants.linear import LinearPlant
from fuzzyctl.sim.plants.plant import Plant, Quantity


class Dynamics:
    """A plant in the loop. `rows` has the plant's own signals by name."""

    def __init__(self, rows: Mapping[str, int], sample_time: float) -> None:
        self.rows, self.sample_time = rows, sample_time
        #: The plant's functions, by role.
        self.functions: dict[str, Callee] = {}
        #: Python that works on a whole group's memory after a restart, and after the actuators.
        self.on_restart: Routine | None = None
        self.on_act: Routine | None = None

    @property
    def routines(self) -> list[Routine]:
        """All the code outside the loop's own that the plant calls."""
        called = [routine for function in self.functions.values() for routine in function.traced.routines]
        return [*called, *filter(None, [self.on_restart, self.on_act])]

    def read(self, lanes: Lanes, signals: Iterable[Quantity]) -> list[Value]:
        """The values of some `signals` in these `lanes`."""
        return [lanes[self.rows[signal.name]] for signal in signals]

    def write(self, lanes: Lanes, signals: Iterable[Quantity], values: Iterable[Value]) -> None:
        """Give some `signals` these `values` in these `lanes`."""
        for signal, value in zip(signals, values, strict=True):
            lanes[self.rows[signal.name]] = value

    def move(self, lanes: Lanes, substeps: Value) -> None:
        """Take the states of these `lanes` one sample on, in this many `substeps` if they are integrated."""

    def observe(self, lanes: Lanes) -> None:
        """Bring the outputs of these `lanes` up to date."""


class FunctionDynamics(Dynamics):
    """Of a `plant` that Python functions describe. Without `compile` they run as plain Python."""

    def __init__(self, plant: Plant, rows: Mapping[str, int], sample_time: float, compile: bool) -> None:
        super().__init__(rows, sample_time)
        self._plant = plant
        self.functions = {role: Callee(graph) for role, graph in plant_graphs(plant, sample_time, compile).items()}

    def _call(self, lanes: Lanes, role: str, states: Sequence[Value], time: Value, *randoms: Value) -> Sequence[Value]:
        given = self.read(lanes, [*self._plant.actions, *self._plant.parameters])
        arguments = [lanes[RUNNING], *states, *given, time, self.sample_time, *randoms]
        return lanes.evaluate(self.functions[role], arguments)

    def _bounded(self, states: Sequence[Value]) -> list[Value]:
        return [within(value, *state.bounds) for value, state in zip(states, self._plant.states, strict=True)]

    def integrate(self, lanes: Lanes, substeps: Value) -> Sequence[Value]:
        """The states of these `lanes` after one sample of the derivative, in this many `substeps`."""
        # What the loop over the substeps reads has to be read before it.
        self.read(lanes, [*self._plant.actions, *self._plant.parameters])
        lanes[RUNNING]

        def derivative(states: Sequence[Value], time: Value) -> Sequence[Value]:
            return self._call(lanes, "derivative", states, time)

        start = self.read(lanes, self._plant.states)
        return runge_kutta(derivative, self._bounded, start, lanes[TIME], self.sample_time, substeps)

    def move(self, lanes: Lanes, substeps: Value) -> None:
        plant = self._plant
        if plant.derivative:
            states = self.integrate(lanes, substeps)
        else:
            states = self._call(lanes, "step", self.read(lanes, plant.states), lanes[TIME])
        if plant.after_step:
            keys = [source_key(f"plant.random.{position}") for position in range(plant.randoms)]
            randoms = [uniform(random_bits(lanes[SEED], key, lanes[STEP])) for key in keys]
            states = self._call(lanes, "after_step", states, lanes[TIME], *randoms)
        self.write(lanes, plant.states, self._bounded(states) if plant.step or plant.after_step else states)

    def observe(self, lanes: Lanes) -> None:
        if self._plant.observe:
            outputs = self._call(lanes, "observe", self.read(lanes, self._plant.states), lanes[TIME])
            self.write(lanes, self._plant.outputs, outputs)


class LinearDynamics(Dynamics):
    """Of a linear `plant`, stepped exactly. It keeps its last inputs in rows of the `layout`."""

    def __init__(self, plant: LinearPlant, rows: Mapping[str, int], sample_time: float, layout: Layout) -> None:
        from scipy.linalg import expm

        super().__init__(rows, sample_time)
        self._plant, self._last_inputs = plant, [layout.rows() for _ in plant.actions]
        a, b = plant.a, plant.b
        with np.errstate(all="ignore"):
            held = expm(np.block([[a, b], [np.zeros((b.shape[1], sum(b.shape)))]]) * sample_time)[: len(a)]
        self.functions = {"step": _product(held), "observe": _product(np.hstack([plant.c, plant.d]))}

    def _inputs(self, lanes: Lanes) -> list[Value]:
        rows, names = self.rows, [action.name for action in self._plant.actions]
        return [lanes[rows["gain"]] * lanes[rows[name]] + lanes[rows[f"{name}_load"]] for name in names]

    def move(self, lanes: Lanes, substeps: Value) -> None:
        states, inputs = self._plant.states, self._inputs(lanes)
        for row, value in zip(self._last_inputs, inputs, strict=True):
            lanes[row] = value
        self.write(lanes, states, lanes.evaluate(self.functions["step"], [*self.read(lanes, states), *inputs]))

    def observe(self, lanes: Lanes) -> None:
        plant, pairs = self._plant, zip(self._inputs(lanes), self._last_inputs, strict=True)
        inputs = [select(lanes.is_first_sample, first, lanes[row]) for first, row in pairs]
        outputs = lanes.evaluate(self.functions["observe"], [*self.read(lanes, plant.states), *inputs])
        offsets = [lanes[self.rows[f"{output.name}_offset"]] for output in plant.outputs]
        self.write(lanes, plant.outputs, [value + offset for value, offset in zip(outputs, offsets, strict=True)])


def _product(matrix: Floats) -> Callee:
    def times(*vector: Value) -> list[Value]:
        results = [0.0] * len(matrix)
        for row, column in zip(*np.nonzero(matrix), strict=True):
            results[row] = multiply_add(float(matrix[row, column]), vector[column], results[row])
        return results

    return Callee(Function.trace(times, matrix.shape[1]))


class GymnasiumDynamics(Dynamics):
    """Of a `plant` that is an environment. The `controller` has its outputs in the order of the actions."""

    def __init__(
        self, plant: GymnasiumPlant, rows: Mapping[str, int], sample_time: float, controller: Controller
    ) -> None:
        super().__init__(rows, sample_time)
        #: If termination is a failure, the number of its cause.
        self.cause = 0
        self._plant = plant
        self._action = engine.Actions(controller, plant.own_names.action_space)
        self._envs: dict[tuple[int, int], Any] = {}
        *self._observed, self._reward = (rows[output.name] // LANES for output in plant.outputs)
        self._actions = [rows[action.name] // LANES for action in plant.actions]
        height = 1 + max(rows.values()) // LANES
        self.on_restart, self.on_act = Routine.in_python(self._reset, height), Routine.in_python(self._step, height)

    def _reset(self, rows: Floats, memory: int) -> None:
        for lane in np.flatnonzero((rows[RUNNING // LANES] != 0) & (rows[STEP // LANES] == 0)).tolist():
            if (memory, lane) not in self._envs:
                # The scenario's duration decides when time is up.
                self._envs[memory, lane] = self._plant.make(max_episode_steps=-1)
            env = self._envs[memory, lane]
            rows[self._observed, lane] = self._plant.flattened(env, env.reset(seed=int(rows[SEED // LANES, lane]))[0])

    def _step(self, rows: Floats, memory: int) -> None:
        running = np.flatnonzero((rows[RUNNING // LANES] != 0) & (rows[CAUSE // LANES] == 0))
        for lane, action in zip(running.tolist(), self._action(rows[self._actions][:, running].T), strict=True):
            env = self._envs[memory, lane]
            observation, rows[self._reward, lane], terminated, truncated, _ = env.step(action)
            rows[self._observed, lane] = self._plant.flattened(env, observation)
            if terminated and self.cause:
                rows[CAUSE // LANES, lane] = self.cause
            elif terminated or truncated:
                rows[FINISHED // LANES, lane] = 1.0
