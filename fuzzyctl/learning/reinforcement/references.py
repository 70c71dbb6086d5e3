"""The controllers that a learned one is compared with, and the most that it may cost and still be a success."""

from collections.abc import Mapping
from dataclasses import replace

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.reinforcement.fuzzy_error import error_blocks
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.settings import LearningSettings, NefconSettings
from fuzzyctl.model import Controller, Limit, Sum
from fuzzyctl.sim import Scenario, Simulation, connections

LEARNER_RATIO, STUDENT_RATIO = 3.0, 1.5
"""A success costs at most this many times as much as its reference. A student, who has a teacher, is allowed less."""
ERROR_LAW = "error_law"


def cost_limit(reference: float, ratio: float) -> float:
    """`ratio` times the cost of a `reference`. A negative cost, such as a negated return, may rise by as much."""
    return reference + (ratio - 1) * abs(reference)


def excess_cost(result: Simulation, references: Mapping[str, Simulation], ratio: float) -> str | None:
    """A sentence that says that a result costs too much, or None if it does not.

    Args:
        result: The result's run.
        references: Other runs on the same episodes, by label. The cheapest that fails no more often sets the limit.
        ratio: How many times as much the result may cost.
    """
    costs = {label: one.cost for label, one in references.items() if one.failures <= result.failures}
    if not costs:
        return None
    label = min(costs, key=costs.__getitem__)
    if result.cost <= (limit := cost_limit(costs[label], ratio)):
        return None
    theirs = f"the {label.replace('_', ' ')}'s {costs[label]:.4g}"
    return f"it costs {result.cost:.4g} against {theirs}, and a success may cost {limit:.4g} at most"


def open_references(
    scenario: Scenario, start: LearnedBlock, settings: LearningSettings, notes: list[str]
) -> dict[str, Controller]:
    """By label: the stated reference, or else the scenario's controller and baseline; and NEFCON's error law.

    Args:
        scenario: The scenario to learn on.
        start: The start, which is left out.
        settings: May state a reference.
        notes: Gets a note for each of the scenario's controllers that cannot run.
    """
    found: dict[str, Controller] = {}
    if settings.reference is not None:
        try:
            found["reference"] = _runnable(scenario, settings.reference)
        except FuzzyctlError as error:
            raise FuzzyctlError(error.cause, error.fix, address=("reference",)) from None
    else:
        named = {"expert": scenario.settings.controller, "baseline": scenario.settings.baseline}
        for label, name in ((label, name) for label, name in named.items() if name is not None):
            try:
                controller = _runnable(scenario, name)
            except FuzzyctlError as error:
                # The scenario may well name the file that this run is about to write.
                notes.append(f"The scenario's {label} is left out of the comparison: {error.cause}.")
                continue
            if controller != start.controller and all(system.rules for system in controller.systems):
                found[label] = controller
    if isinstance(settings, NefconSettings) and (law := error_law(scenario, start, settings)):
        found[ERROR_LAW] = law
    return found


def _runnable(scenario: Scenario, name: str) -> Controller:
    """A built-in controller, or a file from the scenario's folder."""
    controller = scenario.changed({"baseline": name}).open_baseline()
    assert controller is not None
    connections(scenario, controller)
    return controller


def error_law(scenario: Scenario, start: LearnedBlock, settings: NefconSettings) -> Controller | None:
    """A controller in which the fuzzy error itself drives the output, with −1 to 1 spread over the output's range.

    For a goodness measure that is the sum of deviation / width, which with a deviation and its slope is a PD law.
    There is no such law if the error reads a signal that is computed from the output.

    Args:
        scenario: Gives the goals from which deviations count.
        start: The controller whose learning system the law replaces.
        settings: State the fuzzy error.
    """
    controller, output = start.controller, start.output
    errors = error_blocks(scenario, controller, settings)
    before, after = controller.blocks[: start.position], controller.blocks[start.position + 1 :]
    later = {name for block in controller.blocks[start.position :] for name in block.writes}
    if later.intersection(name for block in errors for name in block.reads):
        return None
    low, high = output.limits
    gains = {block.name: (high - low) / 2 for block in errors if isinstance(block, Sum)}
    law = Sum("fuzzy error/action", gains, (low + high) / 2), Limit(output.name, "fuzzy error/action", (low, high))
    return replace(controller, name=ERROR_LAW, blocks=(*before, *errors, *law, *after))
