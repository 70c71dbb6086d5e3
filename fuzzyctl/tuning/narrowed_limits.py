"""Tuning against narrower limits than the real ones.

The cheapest controller grazes its limits, and then crosses them in episodes too rare for any search to meet.
"""

import math

import numpy as np

from fuzzyctl.arrays import Integers
from fuzzyctl.model import Controller
from fuzzyctl.sim import Scenario
from fuzzyctl.tuning.scoring import Scorer

_HALVINGS = 3


def with_margins(scenario: Scenario, start: Controller, margin: float, seeds: Integers) -> Scenario:
    """The scenario with each limit narrowed by a share of its size, or by less if the start would then cross it."""
    margins = dict.fromkeys(scenario.limits, margin)
    if not margins or not margin:
        return scenario
    for halvings in range(_HALVINGS + 1):
        outcome = Scorer(_narrowed(scenario, margins), start).run(np.empty((1, 0)), seeds)
        causes = [outcome.causes[cause] for cause in np.unique(outcome.cause[outcome.failed])]
        crossed = [name for name in margins if any(cause.startswith(f"{name} ") for cause in causes)]
        if not crossed:
            break
        margins |= {name: margins[name] / 2 if halvings < _HALVINGS else 0.0 for name in crossed}
    return _narrowed(scenario, margins)


def _narrowed(scenario: Scenario, margins: dict[str, float]) -> Scenario:
    limits = {}
    for name, limit in scenario.limits.items():
        low, high = limit.range
        sizes = [abs(end) for end in (low, high) if math.isfinite(end)]
        room = margins[name] * ((high - low) / 2 if len(sizes) == 2 else sum(sizes))
        limits[name] = {"range": [low + room, high - room], "after": limit.after}
    return scenario.changed({"limits": limits})
