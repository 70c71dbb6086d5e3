"""The `[tuning]` table of a scenario, whose keys are also the options of `tune`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from fuzzyctl.arrays import plain_numbers
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import Document, OneOrMore, Section
from fuzzyctl.model import Controller, Range
from fuzzyctl.parameters import ParameterSpace, Selection
from fuzzyctl.sim import NotNegative, Number, Positive, Scenario
from fuzzyctl.tuning.methods.registry import DEFAULT_METHOD, METHODS, method_name

MAX_EPISODES = 1_000_000
MAX_POPULATION = 5_000

Episodes = Annotated[int, Field(strict=True, ge=1, le=MAX_EPISODES)]


def _dotted(table: Any) -> Any:
    """Flattens nested tables into dotted keys, since TOML reads `a.b = 1` as a table within a table."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _dotted(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{key}.{rest}".rstrip("."): item for rest, item in inner.items()}
    return flat


def _bounds(ends: list[float]) -> list[float]:
    if len(ends) != 2:
        raise FuzzyctlError("bounds are two numbers", "Give [low, high], or on the command line NAME=LOW:HIGH.")
    if ends[0] >= ends[1]:
        fix = "Give [low, high] with low below high; to hold a number still, freeze it."
        raise FuzzyctlError(f"the bounds [{ends[0]:g}, {ends[1]:g}] are empty", fix)
    return ends


def _several(names: list[str]) -> list[str]:
    if len(set(names)) != len(names) or len(names) < 2:
        raise FuzzyctlError("a trade-off needs two or more different objectives", "Give them like error, effort.")
    return names


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple | set) else value


def _switched(value: Any) -> Any:
    """True stands for a table of defaults, and false for none."""
    if isinstance(value, bool):
        return {} if value else None
    return value


Names = Annotated[OneOrMore[str], BeforeValidator(_listed)]


class Parts(Section):
    """What is tuned."""

    parts: Names = Field(default=["default"])
    freeze: Names = Field(default=[])
    bounds: Annotated[dict[str, Annotated[list[Number], AfterValidator(_bounds)]], BeforeValidator(_dotted)] = Field(
        default={}
    )

    def selection(self, optional: Iterable[str] = ()) -> Selection:
        bounds: dict[str, Range] = {name: (low, high) for name, (low, high) in self.bounds.items()}
        return Selection(self.parts, self.freeze, bounds, tuple(optional))


class Settings(Parts):
    method: Annotated[str, AfterValidator(method_name)] = DEFAULT_METHOD
    symmetry: bool = True
    #: Whether surfaces stay monotone, and sets apart and within their signals' physical ranges.
    readable: bool = True
    # The budget. With both, whichever runs out first.
    evaluations: Annotated[int, Field(strict=True, ge=1)] | None = None
    seconds: Positive | None = None
    population: Annotated[int, Field(strict=True, ge=4, le=MAX_POPULATION)] | None = None
    #: The size of the first steps: more explores, and less polishes.
    step: Annotated[Number, Field(ge=0.01, le=10)] = 1.0
    # Episodes for each candidate, for choosing the result, and for reporting it.
    episodes: Episodes | None = None
    validation: Episodes | None = None
    test: Episodes | None = None
    #: The share of the episodes, from the worst, whose mean is the objective.
    tail: Annotated[Number, Field(gt=0, le=1)] = 1.0
    #: The most that each metric may be.
    constraints: Annotated[dict[str, Number], BeforeValidator(_dotted)] = Field(default={})
    #: The share by which the scenario's limits are drawn in while tuning.
    margin: Annotated[Number, Field(ge=0, le=0.5)] = 0.1
    objectives: Annotated[Names, AfterValidator(_several)] = Field(default=["error", "effort"])
    #: The share by which as many rules as the start has raise the score.
    rule_cost: NotNegative = 0.0
    quantised: bool = False
    #: What is tuned of the scenario's baseline; false leaves it out.
    baseline: Annotated[Parts | None, BeforeValidator(_switched)] = Parts()


def _checked(options: Mapping[str, Any]) -> Settings:
    arguments = Document("", text="")
    arguments.data = {key: plain_numbers(value) for key, value in options.items() if value is not None}
    try:
        return arguments.validate(Settings)
    except FuzzyctlError as error:
        raise FuzzyctlError(error.cause, error.fix) from None


def _stated(scenario: Scenario) -> Settings:
    return scenario.document.validate(Settings, "tuning") if scenario.settings.tuning else Settings()


def space_options(scenario: Scenario, settings: Settings) -> dict[str, Any]:
    """The arguments of `ParameterSpace` that follow from the scenario and the settings."""
    ranges = {name: sensor.limits for name, sensor in scenario.sensors.items() if sensor.limits}
    for signal, goal in scenario.goals.items():
        if isinstance(goal.setpoint, str) and signal in ranges and not scenario.sensors[signal].counts:
            ranges.setdefault(goal.setpoint, ranges[signal])
    return {
        "symmetry": settings.symmetry,
        "readable": settings.readable,
        "setpoints": scenario.setpoints,
        "ranges": ranges,
    }


def chosen_method(scenario: Scenario, method: str | None) -> str:
    """The name of the search method: `method` if it is given, and else the one that the `scenario` states."""
    return _stated(scenario).method if method is None else method_name(method)


def _stated_parts(scenario: Scenario, stated: Settings, controller: Controller) -> Parts:
    """What the table says to tune of this controller."""
    if stated.baseline and controller == scenario.open_baseline():
        return stated.baseline
    if stated.model_fields_set & set(Parts.model_fields):
        # The table's names are those of the scenario's own controller. Another need not have them all.
        checked = scenario.open_controller() if scenario.settings.controller else controller
        with scenario.document.at("tuning"):
            ParameterSpace(checked, stated.selection(), readable=False)
    return stated


def read_settings(scenario: Scenario, controller: Controller, options: Mapping[str, Any]) -> tuple[Settings, Selection]:
    """The scenario's [tuning] table, overridden by the options that are not None, and what they select.

    Options add to what the table freezes, bounds and constrains, rather than replace it.
    """
    stated, given = _stated(scenario), _checked(options)
    own = _stated_parts(scenario, stated, controller)
    method = chosen_method(scenario, options.get("method"))
    if method != "nsga2" and "objectives" in given.model_fields_set:
        raise FuzzyctlError(f"{method} has only one objective, the cost", "Use the method nsga2 for several.")

    # The table's parts are meant for the table's method, so another method brings its own.
    entry, parts_stated = METHODS[method], "parts" in own.model_fields_set and method == stated.method
    changes: dict[str, Any] = {"parts": own.parts if parts_stated or not entry.parts else list(entry.parts)}
    if "rule_cost" not in stated.model_fields_set:
        changes["rule_cost"] = entry.rule_cost
    if given.evaluations or given.seconds:
        changes |= {"evaluations": None, "seconds": None}
    changes |= {key: getattr(given, key) for key in given.model_fields_set}
    changes |= {
        "freeze": [*own.freeze, *given.freeze],
        "bounds": own.bounds | given.bounds,
        "constraints": stated.constraints | given.constraints,
    }
    if options.get("baseline") is True and stated.baseline:
        changes["baseline"] = stated.baseline
    settings = stated.model_copy(update=changes)
    if method == "nsga2" and "rules" in settings.objectives:
        settings = settings.model_copy(update={"parts": [*settings.parts, "rules"]})
    return settings, settings.selection(optional=[*own.parts, *own.freeze, *own.bounds])
