"""NEFCON's fuzzy error: how bad a state is, from 0 to 1, with the sign of the action that would help."""

import copy
from dataclasses import replace

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import read_system
from fuzzyctl.learning.reinforcement.actions import action_range
from fuzzyctl.learning.reinforcement.settings import NefconSettings
from fuzzyctl.model import Block, Controller, FuzzySystem, Output, RuleBase, Sum, Variable, look_up, partition
from fuzzyctl.sim import Scenario

_INPUT_LABELS, _OUTPUT_LABELS = "NB NS ZO PS PB", "NB NM NS ZO PS PM PB"


@branching
def fuzzy_error(memory: Floats, deviations: Integers) -> float:
    """The fuzzy error, from −1 to 1, of the scaled deviations at these offsets (`deviations`) in the `memory`.

    If all deviations have one sign, it is the largest of them. Otherwise the state is on its way back, and the error
    is their sum.
    """
    total = lowest = highest = 0.0
    for k in range(len(deviations)):
        deviation = memory[deviations[k]]
        total, lowest, highest = total + deviation, min(lowest, deviation), max(highest, deviation)
    error = total if lowest < 0 < highest else lowest + highest
    return min(max(error, -1.0), 1.0)


def error_blocks(scenario: Scenario, controller: Controller, settings: NefconSettings) -> list[Block]:
    """Blocks that compute the fuzzy error. The sums among them give the scaled deviations for `fuzzy_error`.

    Args:
        scenario: Gives the goals from which deviations count.
        controller: The controller whose signals the blocks read.
        settings: State the fuzzy error.
    """
    signals = dict.fromkeys((*controller.input_names, *controller.writers))
    what = f"a signal of the controller '{controller.name}'"
    if settings.error is not None:
        rules = _error_rules(scenario, settings)
        for name in rules.reads:
            look_up(name, signals, what, "error", "inputs", name)
        (name,), (low, high) = rules.writes, rules.outputs[0].limits
        if name in signals:
            cause = f"the fuzzy error's output '{name}' is also {what}"
            raise FuzzyctlError(cause, "Rename it.", address=("error", "outputs", name))
        return [rules, Sum("fuzzy error/scaled", {name: 2 / (high - low)}, (low + high) / (low - high))]
    blocks: list[Block] = []
    for name, width in _widths(settings).items():
        look_up(name, signals, what, "goodness", name)
        deviation = _deviation(scenario, name, f"fuzzy error/{name}", 1 / width)
        for signal in deviation.reads:
            look_up(signal, signals, what, "goodness", name)
        blocks.append(deviation)
    return blocks


def check_stated(settings: NefconSettings) -> None:
    """Raise an error unless the `settings` state the fuzzy error in exactly one way."""
    if settings.goodness and settings.error is not None:
        raise FuzzyctlError("the fuzzy error is stated twice", "Keep 'goodness' or 'error'.", address=("error",))
    if not settings.goodness and settings.error is None:
        raise FuzzyctlError(
            "the scenario states no fuzzy error for NEFCON",
            "Add [learning.nefcon] with goodness = { SIGNAL = WIDTH, … }: for each signal, the deviation that is"
            " wholly bad, and negative if a positive deviation calls for less action.",
            address=("goodness",),
        )


def _widths(settings: NefconSettings) -> dict[str, float]:
    for name, width in (settings.goodness or {}).items():
        if width == 0:
            fix = "Give the deviation that is wholly bad."
            raise FuzzyctlError(f"the width of '{name}' is 0", fix, address=("goodness", name))
    return settings.goodness or {}


def _error_rules(scenario: Scenario, settings: NefconSettings) -> FuzzySystem:
    # The rules may have come as an option, so they are read from the settings and not from the file.
    document = copy.copy(scenario.document)
    document.data = {"learning": {"nefcon": {"error": settings.error}}}
    rules = replace(read_system(document, "learning", "nefcon", "error"), name="fuzzy error/rules")
    if len(rules.outputs) > 1:
        raise FuzzyctlError("the fuzzy error has several outputs", "Keep one.", address=("error", "outputs"))
    return rules


def _deviation(scenario: Scenario, signal: str, name: str, gain: float) -> Sum:
    """gain × (signal − its goal), where a signal without a goal should be 0."""
    goal = scenario.goals.get(scenario.wired(signal))
    target = goal.setpoint if goal else 0.0
    if isinstance(target, str):
        own_names = {wired: own for own, wired in scenario.settings.wiring.items()}
        return Sum(name, {signal: gain, own_names.get(target, target): -gain})
    if not isinstance(target, int | float):
        cause = f"the goal of '{signal}' is drawn at random, so no controller can know it"
        raise FuzzyctlError(cause, "Make it a set point.", address=("goodness", signal))
    return Sum(name, {signal: gain}, -gain * target)


def blank_controller(scenario: Scenario, settings: NefconSettings) -> Controller:
    """A start for a `scenario` that has no controller.

    It has no rules, and even sets on the action and on each signal that the fuzzy error in the `settings` reads.
    """
    actions = [name for name, actuator in scenario.actuators.items() if actuator.manual is None]
    if len(actions) != 1:
        fix = "Give a controller that drives them all with --controller; the system to learn may have no rules."
        raise FuzzyctlError(f"the plant has {len(actions)} actions to drive, and NEFCON learns one", fix)
    blocks: list[Block] = []
    inputs = list(_error_rules(scenario, settings).inputs) if settings.error is not None else []
    for name, width in _widths(settings).items():
        look_up(name, scenario.sensors, "a sensor", "goodness", name)
        deviation = _deviation(scenario, name, f"{name}_deviation", 1.0)
        if len(deviation.gains) > 1 or deviation.bias:
            blocks.append(deviation)
        read = deviation.name if deviation in blocks else name
        sets = partition(_INPUT_LABELS.split())
        inputs.append(Variable(read, (-1, 1), sets, scale=abs(width), unit=scenario.sensor_unit(name)))
    (action,) = actions
    if (limits := action_range(scenario, action)) is None:
        raise FuzzyctlError(f"'{action}' has no range", f"Add {action} = {{ range = [low, high] }} under [actuators].")
    low, high = limits
    output = Output(
        action,
        (-1, 1),
        partition(_OUTPUT_LABELS.split()),
        scale=(high - low) / 2,
        offset=(low + high) / 2,
        unit=scenario.units[action],
        defuzzifier="weighted-average",
    )
    system = FuzzySystem("rules", tuple(inputs), (output,), (RuleBase([]),))
    return Controller("nefcon", [*blocks, system])
