"""The plant contract: named signals with units, and the few small functions that relate them."""

import dataclasses
import inspect
import keyword
import math
import re
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

from fuzzyctl.compiler import Function
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Range, distinct, finite, look_up, ordered, positive, settle

PlantEquations = Callable[..., Any]
"""A function of `(state, action, p)`: three named tuples of numbers."""

CLOCK = ("time", "sample_time")
"""What `p` holds besides the plant's parameters, in seconds."""

MAX_SIGNALS = 500


def signal_name(label: str) -> str:
    """A name for a signal that another tool has given this `label`: `tank.level[1]` becomes `tank_level_1`."""
    name = re.sub(r"\W+", "_", label).strip("_")
    if not name.isidentifier():
        return f"v_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in CLOCK else name


@dataclass(frozen=True)
class Quantity:
    """A named signal of a plant. As one of its `outputs`, it is a value that `observe` returns.

    Args:
        name: Its name, by which scenarios and the plant's functions refer to it.
        unit: Its unit, for plots and tables.
    """

    name: str
    unit: str = ""

    def __post_init__(self) -> None:
        name = self.name
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise FuzzyctlError(f"{name!r} cannot name a signal", "Use a Python name such as water_level.")
        if name in CLOCK:
            raise FuzzyctlError(f"the name '{name}' is taken by the simulation's clock", "Rename the signal.")
        if not isinstance(self.unit, str):
            raise FuzzyctlError(f"the unit of '{name}' is {self.unit!r}", 'Give text such as "m/s" after the name.')


@dataclass(frozen=True)
class State(Quantity):
    """A state variable of a plant.

    Args:
        name: Its name, by which scenarios and the plant's functions refer to it.
        unit: Its unit, for plots and tables.
        initial: Its value at the start, unless the scenario gives another.
        bounds: Hard stops, which are applied after every integration step.
    """

    initial: float = 0.0
    _: KW_ONLY
    bounds: Range = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, initial=finite(self.initial, f"the initial value of '{self.name}'"))
        settle(self, bounds=(float(self.bounds[0]), float(self.bounds[1])))
        if not self.bounds[0] <= self.initial <= self.bounds[1]:
            raise FuzzyctlError(f"'{self.name}' starts outside its bounds", "Change the initial value or the bounds.")


@dataclass(frozen=True)
class Action(Quantity):
    """An input of a plant that a controller drives.

    Args:
        name: Its name, by which scenarios and the plant's functions refer to it.
        unit: Its unit, for plots and tables.
        range: Commands are clamped to this range.
        initial: Its value before time 0.
        dead_time: Its delay in seconds, or the name of the parameter that holds the delay.
    """

    range: Range | None = None
    _: KW_ONLY
    initial: float = 0.0
    dead_time: float | str = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, initial=finite(self.initial, f"the initial value of '{self.name}'"))
        if self.range is not None:
            settle(self, range=ordered(self.range, f"the range of '{self.name}'", "range"))
        if not isinstance(self.dead_time, str):
            settle(self, dead_time=positive(self.dead_time, f"the dead time of '{self.name}'", or_zero=True))


@dataclass(frozen=True)
class Parameter(Quantity):
    """A constant or a disturbance. A scenario may set it, draw it for each episode, or move it over time.

    Args:
        name: Its name, by which scenarios and the plant's functions refer to it.
        unit: Its unit, for plots and tables.
        value: Its nominal value.
    """

    value: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, value=finite(self.value, f"the value of '{self.name}'"))


@dataclass(frozen=True, kw_only=True, eq=False)
class PlantSignals:
    """What every kind of plant has, however it moves.

    Args:
        states: The state variables.
        actions: The inputs that a controller drives.
        parameters: The constants and disturbances.
        outputs: The measured values that are not states.
    """

    states: Sequence[State]
    actions: Sequence[Action]
    parameters: Sequence[Parameter] = ()
    outputs: Sequence[Quantity] = ()

    def __post_init__(self) -> None:
        for field, kind in {"states": State, "actions": Action, "parameters": Parameter, "outputs": Quantity}.items():
            given = getattr(self, field)
            if not isinstance(given, list | tuple) or not all(isinstance(signal, kind) for signal in given):
                raise FuzzyctlError(
                    f"the plant's {field} are {repr(given)[:60]}", f"Give a list of {kind.__name__}(…)."
                )
            settle(self, **{field: tuple(given)})
        if not self.actions:
            raise FuzzyctlError("the plant has no actions", "Add the input that a controller drives.")
        signals = (*self.states, *self.outputs, *self.actions, *self.parameters)
        if len(signals) > MAX_SIGNALS:
            raise FuzzyctlError(f"the plant has more than {MAX_SIGNALS} signals", "Use a simpler model.")
        distinct((signal.name for signal in signals), "signals of the plant")
        for action in self.actions:
            if isinstance(action.dead_time, str):
                look_up(action.dead_time, {p.name: p for p in self.parameters}, "a parameter that can be a dead time")

    @cached_property
    def signals(self) -> dict[str, Quantity]:
        return {signal.name: signal for signal in (*self.states, *self.outputs, *self.actions, *self.parameters)}

    @property
    def measurable(self) -> tuple[str, ...]:
        """What a controller may read when the scenario lists no sensors."""
        return tuple(signal.name for signal in (*self.states, *self.outputs))


@dataclass(frozen=True, kw_only=True, eq=False)
class Plant(PlantSignals):
    """A plant given by Python functions, which the library traces, compiles and integrates.

    Each function takes `(state, action, p)`, named tuples in declared order, and returns a tuple of numbers.

    Args:
        states: The state variables.
        actions: The inputs that a controller drives.
        parameters: The constants and disturbances.
        outputs: The measured values that are not states.
        derivative: Gives the rate of change of each state. A plant has either this or `step`.
        step: Gives the states one sample later, for a plant in discrete time.
        observe: Gives the value of each of the `outputs`.
        after_step: Gives the states after events, once a sample. A fourth argument holds the random numbers.
        randoms: How many random numbers `after_step` takes. They are uniform in (0, 1).
        integration_step: The longest Runge-Kutta step in seconds. Without it, one is chosen by trial.
        draw: `draw(canvas, state, action, p)` paints one frame. It runs as ordinary Python.
        graphs: The traced functions, in a copy that is sent to a process which may lack their source.
    """

    derivative: PlantEquations | None = None
    step: PlantEquations | None = None
    observe: PlantEquations | None = None
    after_step: PlantEquations | None = None
    randoms: int = 0
    integration_step: float | None = None
    draw: Callable[..., None] | None = None
    graphs: Mapping[str, Function] | None = dataclasses.field(default=None, repr=False)
    #: Whether numba is worth trying on a function that cannot be traced.
    numba_helps: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("derivative", "step", "observe"):
            _check_function(self, field, "state", "action", "p")
        _check_function(self, "after_step", "state", "action", "p", "random")
        _check_function(self, "draw", "canvas", "state", "action", "p")
        if not self.states:
            raise FuzzyctlError("the plant has no states", "Add one.")
        if (self.derivative is None) == (self.step is None):
            raise FuzzyctlError("the plant needs one way to move", "Give either derivative= or step=.")
        if bool(self.outputs) != (self.observe is not None):
            raise FuzzyctlError("the plant has only one of outputs and observe", "Give both or neither.")
        if not isinstance(self.randoms, Integral) or not 0 <= self.randoms <= MAX_SIGNALS:
            raise FuzzyctlError(f"randoms is {self.randoms!r}", "Give how many random numbers after_step needs.")
        if self.integration_step is not None:
            settle(self, integration_step=positive(self.integration_step, "the integration step"))

    @cached_property
    def tuples(self) -> tuple[Any, Any, Any]:
        """The types of `state`, `action` and `p`."""
        fields = {
            "State": [state.name for state in self.states],
            "Action": [action.name for action in self.actions],
            "Parameters": [*(parameter.name for parameter in self.parameters), *CLOCK],
        }
        state, action, parameters = (namedtuple(name, names) for name, names in fields.items())
        return state, action, parameters

    def arguments(self, **values: float) -> tuple[Any, Any, Any]:
        """The `(state, action, p)` for calling the plant's functions by hand: these `values`, and else the defaults."""
        defaults = {
            **{signal.name: signal.initial for signal in self.states},
            **{signal.name: signal.initial for signal in self.actions},
            **{signal.name: signal.value for signal in self.parameters},
            "time": 0.0,
            "sample_time": self.integration_step or 1.0,
        }
        for name in values:
            look_up(name, defaults, "a state, action or parameter")
        merged = defaults | values
        state, action, parameters = (kind(*(float(merged[name]) for name in kind._fields)) for kind in self.tuples)
        return state, action, parameters


def _check_function(plant: Plant, field: str, *arguments: str) -> None:
    if (function := getattr(plant, field)) is None:
        return
    if not hasattr(function, "__code__"):
        raise FuzzyctlError(f"{field} is {repr(function)[:60]}", "Give a function, without calling it.")
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise FuzzyctlError(f"{field} takes other arguments", f"Let it take ({', '.join(arguments)}).") from None
