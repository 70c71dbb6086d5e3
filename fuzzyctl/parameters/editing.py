"""Changing a controller's numbers by their names."""

import math
from collections.abc import Mapping
from dataclasses import replace

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Address, Controller, finite, look_up
from fuzzyctl.parameters.selection import Selection
from fuzzyctl.parameters.space import ParameterSpace


def changed(controller: Controller, changes: Mapping[str, float]) -> Controller:
    """Make a checked copy of a controller with other numbers. This is `Controller.changed`.

    Args:
        controller: The controller.
        changes: The new values, by the names that `tune --list` shows.
    """
    names = list(changes)
    space = ParameterSpace(controller, Selection(names, optional=names), symmetry=False, readable=False)
    kinds = {tunable.name: tunable.kind for tunable in space.tunables}
    numbers: dict[Address, float] = {}
    for name, given in changes.items():
        if look_up(name, kinds, "a number of the controller") == "rules":
            weight = ".weights.".join(name.rsplit(".rules.", 1))
            raise FuzzyctlError(f"'{name}' is a rule, and no number", f"To switch it off, set '{weight}' to 0.")
        value = finite(given, f"the value for '{name}'")
        if name not in space.targets_by_name:
            raise FuzzyctlError(f"'{name}' cannot change on its own", "Edit the controller's file.")
        targets, choices = space.targets_by_name[name]
        if choices:
            places = [place for place in choices if math.isclose(place, value, rel_tol=1e-3, abs_tol=1e-9)]
            if not places:
                fix = f"Give the place of an output set: {', '.join(f'{place:.4g}' for place in choices)}."
                raise FuzzyctlError(f"'{name}' cannot be {value:g}", fix)
            value = choices[min(places, key=lambda place: abs(place - value))]
        numbers |= {target.address: target.offset + target.factor * value for target in targets}
    # A tuner holds the outputs to their first ranges. Here they follow the change, as after an edit of the file.
    return replace(space.controller_with(numbers), outputs=controller.outputs)
