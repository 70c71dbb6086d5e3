"""Checking what a user asks to record, cost or plot against a scenario and its controllers."""

from collections.abc import Iterable, Sequence

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.model import Controller
from fuzzyctl.sim.scenarios.inner_signals import INNER, axes_of, inner_groups, inner_signals, is_inner
from fuzzyctl.sim.scenarios.scenario import Scenario


def spelled_out(panels: str | Iterable[str], scenario: Scenario, controllers: Sequence[Controller]) -> list[str]:
    """The `panels` with full names. Each is a signal of the `scenario`, or of at least one of the `controllers`.

    "controller." may be left out where the scenario has no signal of that name. "controller" alone stands for the
    result of every block.
    """
    panels = [panels] if isinstance(panels, str) else list(panels)
    if not panels:
        return []
    groups = {name for one in controllers for name in inner_groups(one)}
    known = [name for one in controllers for name in _names(scenario, one)]
    spellings = {
        INNER + system.name: f"{INNER}{system.name}.strengths" for one in controllers for system in one.systems
    }
    spellings |= {name: name for name in known}
    spellings = {name.removeprefix(INNER): full for name, full in spellings.items()} | spellings

    def full_name(name: str, is_axis: bool) -> str:
        if name not in spellings:
            # Rules and sets are many, and would crowd the signals out of the suggestion.
            near = [one for one in known if one.count(".") <= max(name.count(".") + (not is_inner(name)), 1)]
            near = near if is_inner(name) else [one.removeprefix(INNER) for one in near]
            cause = f"'{name}' is no signal of the scenario or of the controller"
            raise FuzzyctlError(cause, suggest(name, dict.fromkeys(near)))
        if is_axis and spellings[name] in groups:
            raise FuzzyctlError(f"'{name}' stands for several signals", "Give one signal on each side of 'vs'.")
        return spellings[name]

    spelled = []
    for panel in panels:
        if panel == "controller" and panel not in spellings:
            spelled += [INNER + name for one in controllers for name in one.writers if name not in one.output_names]
        else:
            axes = axes_of(panel)
            spelled.append(" vs ".join(full_name(name, len(axes) > 1) for name in axes))
    return list(dict.fromkeys(spelled))


def shares_of(panels: str | Iterable[str], scenario: Scenario, controllers: Sequence[Controller]) -> list[list[str]]:
    """Share out panels among controllers, so that each gets those that it has the signals for.

    Args:
        panels: What `record` names. At least one controller must have each.
        scenario: The scenario in which they run.
        controllers: The controllers.
    """
    spelled = spelled_out(panels, scenario, controllers)
    names = [set(_names(scenario, one) if spelled else ()) for one in controllers]
    return [[panel for panel in spelled if own.issuperset(axes_of(panel))] for own in names]


def _names(scenario: Scenario, controller: Controller) -> list[str]:
    commands = [f"{scenario.wired(name)}.command" for name in controller.output_names]
    return [*scenario.recordable, *commands, *inner_signals(controller), *inner_groups(controller)]


def check_inner_names(scenario: Scenario, controller: Controller, metrics: Iterable[str] = ()) -> None:
    """Refuse an inner signal in a `scenario` or among more `metrics` that is misspelt.

    This `controller` may lack one, as a baseline does, if the scenario's own controller or baseline has it.
    """
    measured = dict.fromkeys(name.rpartition(".")[0] for name in metrics if is_inner(name))
    for name, address in (measured | scenario.inner_names).items():
        if name in inner_signals(controller):
            continue
        known = [controller, *scenario.own_controllers]
        signals = {signal: None for one in known for signal in inner_signals(one)}
        groups = {group: None for one in known for group in inner_groups(one)}
        may_be_group = address and address[0] == "plot" and name in scenario.settings.plot
        if name in signals or (name in groups and may_be_group):
            continue
        if name in groups:
            cause, fix = f"'{name}' stands for several signals", "Name one of them."
        else:
            cause = f"'{name}' is no signal inside the controller '{controller.name}'"
            fix = suggest(name, [one for one in signals | groups if one.count(".") <= name.count(".")])
            if not scenario.settings.controller:
                fix += ' If only another controller has it, name that one with controller = "FILE".'
        line = scenario.document.line(*address) if address else None
        raise FuzzyctlError(cause, fix, file=scenario.document.path, line=line)
