"""A plant's Python functions as graphs.

A function is traced if it can be. One that cannot is compiled by numba, or run as plain Python if the scenario says
so, and its graph is a single call of that.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Function, Routine, Value, call_routine, convert, select, trace_call
from fuzzyctl.sim.plants.plant import Plant, PlantSignals
from fuzzyctl.sim.plants.user_code import evaluate

_ROLES = ("derivative", "step", "after_step", "observe")


def plant_graphs(plant: Plant, sample_time: float, compile: bool = True) -> dict[str, Function]:
    """The graph of each function that a `plant` has, by its field's name.

    A graph's inputs are a flag for the lanes that run, then the states, the actions, the parameters, the time and the
    `sample_time`, and for `after_step` the random numbers. Without `compile`, the functions run as plain Python.
    """
    graphs = {}
    for role, function, samples, count in _functions(plant, sample_time):
        # Python explains a plain mistake better than a compiler does.
        evaluate(function, samples, count)
        graph = ((plant.graphs or {}).get(role) or _traced(function, samples, count)) if compile else None
        otherwise = _by_numba if compile and plant.numba_helps else _in_python
        graphs[role] = graph or _calling(otherwise(function, samples, count), count)
    return graphs


def with_graphs(plant: PlantSignals) -> PlantSignals:
    """The `plant` with its functions traced, so that another process computes the same bits without their source."""
    if not isinstance(plant, Plant) or plant.graphs:
        return plant
    traced = {role: _traced(*rest) for role, *rest in _functions(plant, 1.0)}
    return dataclasses.replace(plant, graphs={role: graph for role, graph in traced.items() if graph})


def _functions(plant: Plant, sample_time: float) -> list[tuple[str, Any, Any, Any]]:
    """Each function with its role, arguments to try it on, and the number of its results."""
    samples = plant.arguments(sample_time=sample_time)
    return [
        (
            role,
            function,
            (*samples, (0.5,) * plant.randoms) if role == "after_step" else samples,
            len(plant.outputs if role == "observe" else plant.states),
        )
        for role in _ROLES
        if (function := getattr(plant, role))
    ]


def _shaped_like(samples: Sequence[tuple[float, ...]], numbers: Sequence[Value]) -> list[Any]:
    items = iter(numbers)
    return [tuple.__new__(type(sample), [next(items) for _ in sample]) for sample in samples]


def _traced(function: Callable[..., Any], samples: Sequence[tuple[float, ...]], count: int) -> Function | None:
    def results(_: Value, *numbers: Value) -> list[Value]:
        returned, raised = trace_call(function, *_shaped_like(samples, numbers))
        values = np.ravel(np.array(returned, dtype=object))
        return [select(raised, math.nan, convert(value, float)) for value in values]

    # Whatever stops the tracer, numba either compiles it or explains it.
    with suppress(Exception), np.errstate(all="ignore"):
        graph = Function.trace(results, 1 + sum(map(len, samples)))
        return graph if len(graph.results) == count else None
    return None


def _calling(routine: Routine, count: int) -> Function:
    return Function.trace(lambda *operands: call_routine(routine, *operands), routine.rows - count)


def _by_numba(function: Callable[..., Any], samples: Sequence[tuple[float, ...]], count: int) -> Routine:
    from fuzzyctl.sim.plants.numba_functions import numba_routine

    return numba_routine(function, samples, count)


def _in_python(function: Callable[..., Any], samples: Sequence[tuple[float, ...]], count: int) -> Routine:
    def run(rows: Floats, _: int) -> None:
        for lane in np.flatnonzero(rows[0]):
            rows[-count:, lane] = evaluate(function, _shaped_like(samples, rows[1:-count, lane].tolist()), count)

    return Routine.in_python(run, 1 + sum(map(len, samples)) + count)
