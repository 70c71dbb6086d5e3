"""Systems of the python-control library as plants. The library is imported only by whoever made the system."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.sim.plants.linear import MAX_ORDER, from_matrices, realisation, signal_names, signal_units
from fuzzyctl.sim.plants.plant import Action, Parameter, Plant, PlantSignals, Quantity, State, signal_name
from fuzzyctl.sim.scenarios.schema import PlantTable


@dataclass(frozen=True, kw_only=True, eq=False)
class SystemPlant(Plant):
    """A nonlinear or a discrete system. What cannot be traced runs as plain Python."""

    #: The sample time that a discrete system states.
    period: float | None = None

    numba_helps = False


def is_system(model: Any) -> bool:
    """Whether a `model` is a system of python-control."""
    return any(kind.__module__ == "control.iosys" for kind in type(model).__mro__)


def system_plant(system: Any, table: PlantTable) -> PlantSignals:
    """The plant for a `system`. The scenario's `table` may rename its signals, and add units and a dead time."""
    is_linear = hasattr(system, "A") or hasattr(system, "den")
    if not (is_linear or hasattr(system, "updfcn")):
        raise FuzzyctlError(f"a {type(system).__name__} cannot be simulated", "Give a tf, an ss or an nlsys.")
    matrices = _matrices(system) if is_linear else None
    order = len(matrices[0]) if matrices else system.nstates
    if not (order and system.ninputs and order <= MAX_ORDER):
        fix = f"Give one with inputs, and 1 to {MAX_ORDER} states."
        raise FuzzyctlError(f"the system has {system.ninputs or 0} inputs and {order or 0} states", fix)
    labels = {"actions": system.input_labels, "outputs": system.output_labels, "states": system.state_labels}
    # The library's own labels are like u[0].
    own = {key: [*map(signal_name, names)] for key, names in labels.items() if names and "[" not in "".join(names)}
    shows_states = not is_linear and system.outfcn is None and not table.outputs
    shows_states = shows_states and own.get("outputs", own.get("states")) == own.get("states")
    if not shows_states and "states" in own:
        own["states"] = [f"{name}_state" if name in own.get("outputs", ()) else name for name in own["states"]]
    table = table.model_copy(update={key: names for key, names in own.items() if getattr(table, key) is None})
    if matrices and not system.dt:
        return from_matrices(table, *matrices)
    if matrices and matrices[3].any():
        fix = "Add a sample of delay: a controller cannot read an output that depends on its own next action."
        raise FuzzyctlError("the discrete system feeds its input straight through", fix)
    return _stepped(system, table, order, 0 if shows_states else system.noutputs or order, matrices)


def _matrices(system: Any) -> tuple[Floats, Floats, Floats, Floats]:
    """Each entry of a matrix of transfer functions gets states of its own."""
    if hasattr(system, "A"):
        a, b, c, d = (np.array(matrix, dtype=float) for matrix in (system.A, system.B, system.C, system.D))
        return a, b, c, d
    d, parts = np.zeros((system.noutputs, system.ninputs)), []
    for row, column in np.ndindex(d.shape):
        top, bottom = (np.trim_zeros(np.array(part[row][column], float), "f") for part in (system.num, system.den))
        if len(top) and len(bottom) == len(top) == 1:
            d[row, column] = top[0] / bottom[0]
        elif len(top):
            parts.append((row, column, realisation(top, bottom)))
    order, first = sum(len(part[0]) for *_, part in parts), 0
    a, b, c = np.zeros((order, order)), np.zeros((order, system.ninputs)), np.zeros((system.noutputs, order))
    for row, column, part in parts:
        own = slice(first, first := first + len(part[0]))
        a[own, own], b[own, column], c[row, own], d[row, column] = part[0], part[1][:, 0], part[2][0], part[3].item()
    return a, b, c, d


def _stepped(system: Any, table: PlantTable, order: int, count: int, matrices: Sequence[Floats] | None) -> Plant:
    states, actions = signal_names(table, "states", "x", order), signal_names(table, "actions", "u", system.ninputs)
    outputs = signal_names(table, "outputs", "y", count) if count else []
    given = {} if matrices else system.params
    numbers = {key: value for key, value in given.items() if isinstance(value, Real) and not isinstance(value, bool)}
    units = signal_units(table, [*states, *actions, *outputs, *map(signal_name, numbers)])

    def adapted(function: Callable[..., Any] | None, linear: Sequence[Floats]) -> Callable[..., Any]:
        def equations(state: Any, action: Any, p: Any) -> Any:
            x, u = np.array(state), np.array(action)
            if linear:
                return linear[0] @ x + linear[1] @ u
            return function(p.time, x, u, given | dict(zip(numbers, p, strict=False))) if function else x

        return equations

    if matrices:
        move, observe = adapted(None, matrices[:2]), adapted(None, matrices[2:])
    elif hasattr(system, "syslist"):
        # The parts of an interconnection get their parameters only through these methods.
        move, observe = adapted(system.dynamics, ()), adapted(system.output, ())
    else:
        move, observe = adapted(system.updfcn, ()), adapted(system.outfcn, ())
    return SystemPlant(
        states=[State(name, units[name]) for name in states],
        actions=[Action(name, units[name], dead_time=table.dead_time) for name in actions],
        outputs=[Quantity(name, units[name]) for name in outputs],
        parameters=[Parameter(signal_name(key), units[signal_name(key)], float(x)) for key, x in numbers.items()],
        derivative=None if system.dt else move,
        step=move if system.dt else None,
        observe=observe if outputs else None,
        period=None if system.dt is True else system.dt or None,
    )
