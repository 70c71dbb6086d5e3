"""From a controller to verified C: choose the forms, check the budgets on the target, and write the files."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.firmware.evidence import ErrorPlanner, MaxError, OverBudget, TargetBudget, manifest_of, verify
from fuzzyctl.firmware.folder import check_folder, write_folder
from fuzzyctl.firmware.forms import FORMS, interface_of
from fuzzyctl.firmware.identifiers import prefix_for
from fuzzyctl.firmware.printers import arduino_library, cmake_target, self_test_files
from fuzzyctl.firmware.result import Export
from fuzzyctl.firmware.targets import find_target
from fuzzyctl.formats import ControllerLike, open_controller
from fuzzyctl.model import Range
from fuzzyctl.model.checks import look_up
from fuzzyctl.sim.experiment import Progress
from fuzzyctl.sim.scenario import ScenarioLike, load_scenario

MAX_TABLE_BYTES = 1 << 18
_MOST_MIXES = 16
_BUDGET_TARGET = "atmega328p"
"""Where budgets of flash and time are measured unless a chip is named: the slowest of the targets."""


def export(
    controller: ControllerLike,
    out: PathLike | None = None,
    *,
    name: str | None = None,
    form: str = "auto",
    max_error: float | str | None = None,
    target: str | None = None,
    scenario: ScenarioLike | None = None,
    input_bits: int | None = None,
    output_bits: int | None = None,
    max_flash: int | None = None,
    max_cycles: int | None = None,
    tunable: Mapping[str, Range] | Iterable[str] = (),
    self_test: bool = False,
    arduino: bool = False,
    cmake: bool = False,
    tables: bool = False,
    check: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Write NAME.h, NAME.c and NAME.json into the folder `out`, or only return them.

    `max_error` is in the outputs' units, or a percentage of their ranges such as "0.5%", the default.
    The C is compiled and compared with the twin on the host and on the `target`, unless `check` is false.
    If a budget of error, flash or time cannot be met, nothing is written, and the error says what is reachable.
    """
    budgeted = max_flash is not None or max_cycles is not None
    limits = TargetBudget(find_target(target or (_BUDGET_TARGET if budgeted else "host")), max_flash, max_cycles)
    steps = itertools.count(1)

    def report(remark: str) -> None:
        if progress:
            progress(1 - 0.75 ** next(steps), remark)

    request = _Request(
        _planner(controller, name, scenario, input_bits, output_bits, tunable, limits, True, report),
        look_up(form, FORMS, "a form"),
        MaxError.read(max_error),
    )
    folder = None if out is None else Path(out)
    if folder:
        check_folder(folder, request.planner.prefix, force)
    result = _first_that_fits(request, limits) if check or budgeted else next(request.candidates())
    vectors = result.vectors(500) if self_test or arduino else None
    extras: dict[str, str | bytes] = result.table_files() if tables else {}
    if tables and not extras:
        raise FuzzyctlError("this export has no table to write", "Add --form table, or leave out --tables.")
    if vectors and self_test:
        extras |= self_test_files(result.sources, vectors)
    if arduino:
        extras |= arduino_library(result.sources, vectors)
    if cmake:
        extras |= cmake_target(result.sources)
    result = replace(result, extras=extras)
    if folder:
        result = replace(result, written=write_folder(folder, result.name, result.files, force))
    if progress:
        progress(1.0, "")
    return result


def quantise(
    controller: ControllerLike,
    scenario: ScenarioLike | None = None,
    *,
    form: str = "auto",
    max_error: float | str | None = None,
    target: str | None = None,
    input_bits: int | None = None,
    output_bits: int | None = None,
) -> Export:
    """As `export`, but quickly: errors are only sampled, and nothing is compiled or written."""
    limits = TargetBudget(find_target(target or "host"), None, None)
    planner = _planner(controller, None, scenario, input_bits, output_bits, (), limits, False, lambda remark: None)
    return next(_Request(planner, look_up(form, FORMS, "a form"), MaxError.read(max_error)).candidates())


def check_export_options(target: str | None = None, form: str = "auto", max_error: float | str | None = None) -> None:
    """Raise the error that `export` would give for these options, so that a longer job can fail before it begins.

    Args:
        target: As for `export`. Its compiler and emulator must be installed.
        form: As for `export`.
        max_error: As for `export`.
    """
    if target:
        find_target(target).require()
    look_up(form, FORMS, "a form")
    MaxError.read(max_error)


def _planner(
    controller: ControllerLike,
    name: str | None,
    scenario: ScenarioLike | None,
    input_bits: int | None,
    output_bits: int | None,
    tunable: Mapping[str, Range] | Iterable[str],
    limits: TargetBudget,
    thorough: bool,
    report: Callable[[str], None],
) -> ErrorPlanner:
    model = open_controller(controller)
    hardware = None if scenario is None else load_scenario(scenario)
    if hardware and model.sample_time is None:
        model = replace(model, sample_time=hardware.sample_time)
    interface = interface_of(model, hardware, input_bits, output_bits, tunable)
    max_bytes = min(filter(None, (MAX_TABLE_BYTES, limits.target.flash)))
    return ErrorPlanner(model, prefix_for(model.name if name is None else name), interface, max_bytes, thorough, report)


@dataclass(frozen=True)
class _Request:
    planner: ErrorPlanner
    styles: tuple[str, ...]
    max_error: MaxError

    def candidates(self) -> Iterator[Export]:
        """Exports that keep the error: the preferred one, then those with other styles for some fuzzy outputs."""
        planner, seen = self.planner, set()
        names = [name for system in planner.controller.systems for name in system.writes]
        alike = [(style,) * len(names) for style in self.styles]
        mixes = itertools.chain(alike, itertools.product(self.styles[1:], repeat=len(names)))
        for attempt, mix in enumerate(dict.fromkeys(itertools.islice(mixes, _MOST_MIXES))):
            try:
                lowered, bounds = planner.within(self.max_error, dict(zip(names, mix, strict=True)))
            except FuzzyctlError:
                if attempt == 0:
                    raise
                continue
            if (
                forms := tuple(realisation.form.description for realisation in lowered.realisations.values())
            ) not in seen:
                seen.add(forms)
                manifest = manifest_of(planner.controller, planner.prefix, planner.interface, lowered, bounds)
                yield Export(planner.controller, manifest, lowered)


def _first_that_fits(request: _Request, limits: TargetBudget) -> Export:
    if limits.target.name != "host":
        limits.target.require()
    misses = []
    for candidate in request.candidates():
        request.planner.report("compiling and comparing the C")
        try:
            return replace(
                candidate, manifest={**candidate.manifest, **verify(candidate.sources, candidate.vectors, limits)}
            )
        except OverBudget as miss:
            misses.append(str(miss))
    cause = f"no form of '{request.planner.controller.name}' keeps its error within {limits}. Within reach: "
    raise FuzzyctlError(
        cause + "; ".join(misses), "Raise one of the budgets: a larger --max-error makes a table smaller."
    )
