"""Plants given as a transfer function or a state-space model. They are stepped exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import look_up
from fuzzyctl.sim.plants.plant import Action, Parameter, PlantSignals, Quantity, State
from fuzzyctl.sim.scenarios.schema import PlantTable

MAX_ORDER = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearPlant(PlantSignals):
    """dx/dt = A·x + B·v and y = C·x + D·v + offset, where v = gain·u + load and u is the delayed action."""

    #: The state matrix A.
    a: Floats
    #: The input matrix B.
    b: Floats
    #: The output matrix C.
    c: Floats
    #: The feedthrough matrix D.
    d: Floats
    #: Whether a controller reads the states too, when the scenario lists no sensors.
    states_measurable: bool

    @property
    def measurable(self) -> tuple[str, ...]:
        return super().measurable if self.states_measurable else tuple(output.name for output in self.outputs)


def linear_plant(table: PlantTable) -> LinearPlant:
    return from_matrices(table, *(_transfer_function(table) if table.A is None else _state_space(table)))


def from_matrices(table: PlantTable, a: Floats, b: Floats, c: Floats, d: Floats) -> LinearPlant:
    """The plant with the matrices `a`, `b`, `c` and `d`, and the names, units and dead time in a scenario's `table`."""
    states = signal_names(table, "states", "x", len(a))
    actions, outputs = signal_names(table, "actions", "u", b.shape[1]), signal_names(table, "outputs", "y", len(c))
    units = signal_units(table, [*states, *actions, *outputs])
    return LinearPlant(
        states=[State(name, units[name]) for name in states],
        actions=[Action(name, units[name], dead_time="dead_time") for name in actions],
        outputs=[Quantity(name, units[name]) for name in outputs],
        parameters=[
            Parameter("gain", "", 1.0),
            Parameter("dead_time", "s", table.dead_time),
            *(Parameter(f"{name}_load", units[name]) for name in actions),
            *(Parameter(f"{name}_offset", units[name]) for name in outputs),
        ],
        a=a,
        b=b,
        c=c,
        d=d,
        states_measurable=table.states is not None,
    )


def signal_names(table: PlantTable, key: str, stem: str, count: int) -> list[str]:
    """As the scenario lists them, else `u` for one signal and `u1`, `u2`… for several."""
    names: list[str] | None = getattr(table, key)
    if names is None:
        return [stem] if count == 1 else [f"{stem}{position + 1}" for position in range(count)]
    if len(names) != count:
        raise FuzzyctlError(f"{len(names)} {key} are named", f"The plant has {count}: name each.", address=(key,))
    return names


def signal_units(table: PlantTable, names: Sequence[str]) -> dict[str, str]:
    units = dict.fromkeys(names, "")
    for name in table.units:
        look_up(name, units, "a signal of the plant", "units", name)
    return units | table.units


def _transfer_function(table: PlantTable) -> tuple[Floats, Floats, Floats, Floats]:
    return realisation(*(np.trim_zeros(np.array(part or []), "f") for part in (table.numerator, table.denominator)))


def realisation(numerator: Floats, denominator: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A, B, C and D for a `numerator` and a `denominator` without leading zeros.

    It is the observable canonical form, whose first state is the output when nothing feeds through.
    """
    order = len(denominator) - 1
    if not len(numerator) or not 1 <= order <= MAX_ORDER:
        fix = f"Give an order of 1 to {MAX_ORDER}: 2/(30s + 1) is numerator = [2], denominator = [30, 1]."
        raise FuzzyctlError("the transfer function is incomplete", fix, address=("denominator",))
    if len(numerator) > len(denominator):
        fix = "Give a numerator of at most the denominator's order."
        raise FuzzyctlError("the transfer function is improper", fix, address=("numerator",))
    top, bottom = np.pad(numerator, (order + 1 - len(numerator), 0)) / denominator[0], denominator / denominator[0]
    a = np.eye(order, k=1)
    a[:, 0] -= bottom[1:]
    return a, (top[1:] - top[0] * bottom[1:])[:, None], np.eye(1, order), top[:1, None]


def _state_space(table: PlantTable) -> tuple[Floats, Floats, Floats, Floats]:
    def matrix(key: str, height: int | None, width: int | None) -> Floats:
        rows = getattr(table, key) or [[]]
        if key in "CD" and height in (None, 1) and len(rows) == width and all(len(row) == 1 for row in rows):
            rows = [[row[0] for row in rows]]
        height, width = height or len(rows), width or len(rows[0]) or 1
        if len(rows) != height or any(len(row) != width for row in rows):
            fix = f"Give {height} rows of {width} numbers, such as [[0, 1], [-2, -3]]."
            raise FuzzyctlError(f"the matrix {key} is missing or has the wrong shape", fix, address=(key,))
        return np.array(rows, dtype=float)

    order = len(table.A or [])
    if not 1 <= order <= MAX_ORDER:
        raise FuzzyctlError(f"A has {order} rows", f"Give 1 to {MAX_ORDER}.", address=("A",))
    a, b, c = matrix("A", order, order), matrix("B", order, None), matrix("C", None, order)
    return a, b, c, np.zeros((len(c), b.shape[1])) if table.D in (None, [[0]]) else matrix("D", len(c), b.shape[1])
