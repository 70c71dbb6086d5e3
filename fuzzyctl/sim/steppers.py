"""Turning whatever is given as the controller of a simulation into a stepper."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from fuzzyctl.engine import Stepper, lower
from fuzzyctl.formats import ControllerLike
from fuzzyctl.model import Controller
from fuzzyctl.sim.loop.python_controllers import function_stepper
from fuzzyctl.sim.scenarios.scenario import Scenario

Contestant = ControllerLike | Stepper | Callable[..., Any]
"""Anything that can be the controller in a simulation."""


def _stepper(controller: Controller) -> Stepper:
    is_small = sum(len(system.rules) for system in controller.systems) <= _MOST_RULES_KEPT
    return replace((_lowered if is_small else lower)(controller).stepper(), controller=controller)


# Tracing takes as long as a few hundred episodes, and sweeps and reports simulate one controller many times.
_MOST_RULES_KEPT = 2_000
_lowered = lru_cache(maxsize=16)(lower)


def open_stepper(scenario: Scenario, controller: Contestant | None) -> Stepper:
    """Compile a controller for the closed loop.

    Args:
        scenario: The scenario.
        controller: A controller in any form, a function or a stepper. None is the scenario's own.
    """
    if callable(controller):
        return function_stepper(controller, scenario)
    return controller if isinstance(controller, Stepper) else _stepper(scenario.open_controller(controller))
