"""The methods by name, and the checks on their options. A new method is a module with `train`, and a line here."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.methods.grid_shapes import GRID_SHAPES
from fuzzyctl.model import finite, look_up, positive

MAX_SETS = 99
MAX_RULES = 5_000


@dataclass(frozen=True)
class FitMethod:
    """What `fit` needs to know about a method before it loads the method's module."""

    name: str
    #: It has a `Learner` that takes rows as they come, in place of `train`.
    online: bool = False
    #: It improves over epochs, so that validation rows can choose the best one.
    iterates: bool = True
    #: It can start from a controller.
    continues: bool = False
    classifies: bool = False
    #: How far beyond the rows its inputs' ranges reach, in half ranges. A linear consequent holds a little way out.
    margin: float = 0.0

    @property
    def module(self) -> ModuleType:
        """The module that implements it."""
        return import_module(f"fuzzyctl.learning.methods.{self.name.replace('-', '_')}")

    @property
    def options(self) -> list[str]:
        """The names of its options."""
        signature = inspect.signature(self.module.Learner if self.online else self.module.train)
        return [name for name, option in signature.parameters.items() if option.kind is option.KEYWORD_ONLY]

    def checked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The `options` that were given, each checked. None stands for the default, and is left out."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in given:
            if name not in self.options:
                raise FuzzyctlError(f"{self.name} has no option '{name}'", f"It takes: {', '.join(self.options)}.")
        return {name: _CHECKS[name](value, f"'{name}'") for name, value in given.items()}


METHODS = {
    method.name: method
    for method in (
        FitMethod("anfis", continues=True, margin=0.1),
        FitMethod("five-layer", continues=True),
        FitMethod("wang-mendel", iterates=False, continues=True),
        FitMethod("nefprox"),
        FitMethod("falcon"),
        FitMethod("sonfin", online=True, iterates=False, margin=0.1),
        FitMethod("efunn", online=True, iterates=False),
        FitMethod("finest", continues=True),
        FitMethod("fun", continues=True),
        FitMethod("nefclass", classifies=True),
    )
}


def find_method(name: str) -> FitMethod:
    """The fitting method with this `name`, in any letter case, and with _ for -."""
    return look_up(str(name).lower().replace("_", "-"), METHODS, "a fitting method")


OptionCheck = Callable[[Any, str], Any]
"""Takes an option's value and the words that name it in an error, and returns the checked value."""


def whole(least: int, most: int = 10**9) -> OptionCheck:
    """A check for a whole number from `least` to `most`."""

    def check(value: Any, what: str) -> int:
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            span = f"of {least:,} or more" if most == 10**9 else f"from {least:,} to {most:,}"
            raise FuzzyctlError(f"{what} is {value!r}", f"Give a whole number {span}.")
        return int(value)

    return check


def share(value: Any, what: str) -> float:
    """Check that a `value` is 0 or more, and below 1. `what` names it in the error."""
    if not 0 <= finite(value, what) < 1:
        raise FuzzyctlError(f"{what} is {value!r}", "Give a share: 0 or more, and below 1.")
    return float(value)


def _sets(value: Any, what: str) -> int | tuple[int, ...]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple(whole(2, MAX_SETS)(count, what) for count in value)
    count: int = whole(2, MAX_SETS)(value, what)
    return count


def _one_of(*names: str) -> OptionCheck:
    return lambda value, what: look_up(str(value).lower(), {name: name for name in names}, f"a choice for {what}")


_CHECKS: dict[str, OptionCheck] = {
    "sets": _sets,
    "rules": whole(1, MAX_RULES),
    "nodes": whole(2, MAX_RULES),
    "layout": _one_of("grid", "clusters"),
    "shape": _one_of(*GRID_SHAPES, "keep"),
    "order": whole(0, 1),
    "epochs": whole(0),
    "refine": whole(0),
    "patience": whole(1),
    "rate": positive,
    "spread": positive,
    "prune": share,
    "threshold": share,
    "tolerance": share,
    "forgetting": share,
}
