"""A co-simulation FMU as a plant: its description. `loop.fmu_dynamics` runs it."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import look_up
from fuzzyctl.sim.plants.linear import signal_units
from fuzzyctl.sim.plants.plant import Action, Parameter, PlantSignals, Quantity, signal_name
from fuzzyctl.sim.scenarios.schema import PlantTable

MAX_UNPACKED = 2**31
"""The most bytes in an FMU's files."""


class FmuVariable(NamedTuple):
    """A number in an FMU."""

    reference: int
    #: What follows "get" and "set" in the names of its functions, such as "Real".
    type: str
    unit: str
    start: float
    #: Whether it may change while an episode runs.
    can_change: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class FmuPlant(PlantSignals):
    """A Functional Mock-up Unit as a plant. It holds the file's bytes, so that a worker does not need the file."""

    #: Where the FMU was read from.
    path: Path
    #: The bytes of that file.
    contents: bytes = field(repr=False)
    #: The FMU's variables, by name.
    variables: Mapping[str, FmuVariable] = field(repr=False)
    #: The FMU's parameters, and the inputs that are no actions.
    settable: Mapping[str, FmuVariable] = field(repr=False)

    def with_parameters(self, names: Iterable[str]) -> Self:
        """The plant with the parameters of these `names`. A model may have thousands, and the others stay inside."""
        found = {name: look_up(name, self.settable, "a parameter of the FMU", "parameters", name) for name in names}
        return replace(self, parameters=[Parameter(name, one.unit, one.start) for name, one in found.items()])


def import_fmpy() -> Any:
    """The library that loads FMUs."""
    try:
        import fmpy
    except ImportError:
        raise FuzzyctlError("an FMU needs FMPy", 'pip install "fuzzyctl[fmu]"', address=("fmu",)) from None
    return fmpy


def fmu_plant(table: PlantTable, folder: Path) -> FmuPlant:
    """The plant for the FMU that a scenario's `table` names in its `folder`. None of its code runs yet."""
    path = folder / str(table.fmu)
    contents, description = _described(path)
    numbers = [
        one
        for one in description.modelVariables
        if one.type not in ("String", "Binary", "Clock") and not one.dimensions and one.causality != "independent"
    ]
    by_name = {signal_name(one.name): one for one in numbers}
    enumeration = "Integer" if description.fmiVersion == "2.0" else "Int64"
    variables = {name: _variable(one, enumeration) for name, one in by_name.items()}

    def chosen(key: str, causality: str, allowed: Mapping[str, Any]) -> list[str]:
        names = [signal_name(name) for name in getattr(table, key) or ()]
        names = names or [name for name, one in by_name.items() if one.causality == causality]
        if not names:
            raise FuzzyctlError(f"the FMU has no {causality}s", "Export it with some.", address=("fmu",))
        for name in names:
            look_up(name, allowed, f"a variable of the FMU that can be among the {key}", key)
            if len(same := [one.name for one in numbers if signal_name(one.name) == name]) > 1:
                cause = f"the FMU's '{same[0]}' and '{same[1]}' would both be called '{name}'"
                raise FuzzyctlError(cause, "Rename one in the model.", address=("fmu",))
        return names

    settable = {name: variables[name] for name, one in by_name.items() if one.causality in ("input", "parameter")}
    actions = chosen("actions", "input", {name: one for name, one in settable.items() if one.can_change})
    outputs = chosen("outputs", "output", variables)
    stated = signal_units(table, [*actions, *outputs])
    units = {name: unit or variables[name].unit for name, unit in stated.items()}
    return FmuPlant(
        states=[],
        actions=[
            Action(name, units[name], _range(by_name[name]), initial=variables[name].start, dead_time=table.dead_time)
            for name in actions
        ],
        outputs=[Quantity(name, units[name]) for name in outputs],
        path=path,
        contents=contents,
        variables=variables,
        settable={name: one for name, one in settable.items() if name not in (*actions, *outputs)},
    )


def _described(path: Path) -> tuple[bytes, Any]:
    def refusal(cause: str, fix: str) -> FuzzyctlError:
        return FuzzyctlError(f"{path.name} {cause}", fix, address=("fmu",))

    fmpy = import_fmpy()
    if not path.is_file():
        raise refusal(f"is not a file in {path.parent}", "Give its path from the scenario's folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        contents = path.read_bytes() if size <= MAX_UNPACKED else b""
        description: Any = contents and fmpy.read_model_description(io.BytesIO(contents), validate=False)
    except Exception as error:  # FMPy raises no narrower type.
        raise refusal(f"cannot be read as an FMU ({str(error)[:200]})", "Export it again.") from None
    if not contents:
        raise refusal(f"unpacks to more than {MAX_UNPACKED // 2**30} GiB", "Export it with fewer resources.")
    if description.coSimulation is None or description.fmiVersion == "1.0":
        raise refusal("is not a co-simulation FMU of FMI 2 or 3", "Export it as one, with its solver included.")
    if fmpy.platform not in (platforms := fmpy.supported_platforms(str(path))):
        fix = "Export it for this system" + (", or run `fmpy compile` on it." if "c-code" in platforms else ".")
        raise refusal(f"has no binary for {fmpy.platform}, only: {', '.join(platforms) or 'none'}", fix)
    return contents, description


def _stated(variable: Any, key: str) -> Any:
    """A variable may leave its unit and its limits to its declared type."""
    return getattr(variable, key) or getattr(variable.declaredType, key, None)


def _variable(variable: Any, enumeration: str) -> FmuVariable:
    start = {"true": 1.0, "false": 0.0}.get(variable.start, variable.start or 0.0)
    kind = enumeration if variable.type == "Enumeration" else variable.type
    can_change = variable.causality == "input" or variable.variability == "tunable"
    return FmuVariable(variable.valueReference, kind, _stated(variable, "unit") or "", float(start), can_change)


def _range(variable: Any) -> tuple[float, float] | None:
    if variable.type == "Boolean":
        return 0.0, 1.0
    low, high = (float(_stated(variable, key) or "nan") for key in ("min", "max"))
    # Some tools write the largest float for an open end.
    return (low, high) if 0 < high - low < 1e30 else None
