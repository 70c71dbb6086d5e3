"""A scenario's [learning] table, which has a table for each method."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from fuzzyctl.arrays import plain_numbers
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import Document, Section, plain_key
from fuzzyctl.sim import Chance, NotNegative, Number, Positive, Scenario

Steps = Annotated[int, Field(strict=True, ge=0, le=10**9)]


class LearningSettings(Section):
    """The keys that both methods take."""

    #: The fuzzy output whose system learns; by default the controller's last.
    output: str | None = None
    #: How many validation episodes score each snapshot.
    validation: Annotated[int, Field(strict=True, ge=1, le=100_000)] | None = None
    #: The controller to compare the result with; by default the scenario's own and its baseline.
    reference: str | None = None
    #: Keys of the scenario that differ while the learner practises.
    practice: dict[str, Any] = Field(default={})


class NefconSettings(LearningSettings):
    """The keys of [learning.nefcon], which docs/learning.md describes."""

    goodness: dict[str, Number] | None = None
    error: dict[str, Any] | None = None
    rules: Literal["incremental", "decremental", "given"] = "incremental"
    first_steps: Steps = 20_000
    second_steps: Steps = 20_000
    set_steps: Steps = 30_000
    rule_rate: Positive = 0.01
    set_rate: Positive = 0.002
    rare: Chance = 0.0
    fill: bool = True


class GaricSettings(LearningSettings):
    """The keys of [learning.garic], which docs/learning.md describes."""

    steps: Steps = 2_000_000
    rate: Positive = 0.004
    input_rate: NotNegative = 0.001
    critic_rate: Positive = 0.1
    exploration: Positive = 0.16
    discount: Chance = 0.99
    trace: Chance = 0.97


class _LearningTable(Section):
    nefcon: NefconSettings = Field(default_factory=NefconSettings)
    garic: GaricSettings = Field(default_factory=GaricSettings)


AnySettings = TypeVar("AnySettings", bound=LearningSettings)


def read_settings(scenario: Scenario, method: str, kind: type[AnySettings], options: Mapping[str, Any]) -> AnySettings:
    """A method's settings.

    Args:
        scenario: Its [learning] table gives the defaults.
        method: The method's name.
        kind: The class of its settings.
        options: Replace the table's keys, unless they are None.
    """
    table = scenario.document.validate(_LearningTable, "learning") if scenario.settings.learning else _LearningTable()
    given = Document("", text="")
    given.data = {key: plain_numbers(value) for key, value in options.items() if value is not None}
    try:
        checked = given.validate(kind)
    except FuzzyctlError as error:
        raise FuzzyctlError(error.cause.replace("a key of this table", f"an option of {method}"), error.fix) from None
    changes = {key: getattr(checked, key) for key in checked.model_fields_set}
    if changes.keys() & {"goodness", "error"}:
        changes = {"goodness": None, "error": None} | changes
    settings: AnySettings = getattr(table, method).model_copy(update=changes)
    return settings


@contextmanager
def errors_located_in_table(scenario: Scenario, method: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Add the `scenario`'s file and line to an error about a key of a `method`'s table, unless `options` set it."""
    try:
        yield
    except FuzzyctlError as error:
        if error.address and options.get(str(error.address[0])) is None:
            error.at(scenario.document.path, scenario.document.line("learning", method, *error.address))
        raise


def practice_scenario(scenario: Scenario, settings: LearningSettings) -> Scenario:
    """The `scenario` with the changes under `practice` in the `settings`. A table changes only the keys it names."""
    changes: dict[str, Any] = {}
    for key, value in settings.practice.items():
        inner = {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
        changes |= inner
        if plain_key(key) in ("sample_time", "wiring"):
            raise FuzzyctlError(f"practice cannot change '{key}'", "Remove it.", address=("practice", key))
    duration = next((value for key, value in changes.items() if plain_key(key) == "duration"), None)
    if isinstance(duration, int | float):
        # A limit that begins after a shorter episode has ended is no mistake here.
        late = [name for name, limit in scenario.limits.items() if limit.after != "end" and limit.after > duration]
        changes = {f"limits.{name}": None for name in late} | changes
    try:
        return scenario.changed(changes)
    except FuzzyctlError as error:
        raise FuzzyctlError(error.cause, error.fix, address=("practice", *error.address)) from None
