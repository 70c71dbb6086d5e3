"""Firmware in the loop: the twin, the compiled C or an emulated chip in place of the floating-point controller."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from fuzzyctl.engine import Stepper
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.firmware.evidence import controller_hash
from fuzzyctl.firmware.exporting import quantise
from fuzzyctl.firmware.quantisation_cost import FirmwareComparison, FirmwareSimulation
from fuzzyctl.firmware.targets import TARGETS, Build, Sources, build
from fuzzyctl.formats import ControllerLike, open_controller
from fuzzyctl.model import Controller
from fuzzyctl.model.checks import look_up
from fuzzyctl.sim import ScenarioLike, Simulation, load_scenario, simulate
from fuzzyctl.sim.comparison import contestants
from fuzzyctl.sim.experiment import Progress
from fuzzyctl.sim.simulation import DEFAULT_EPISODES

FIRMWARES = {"twin": None, "c": TARGETS["host"], **TARGETS}
"""What can run in the loop, and the target that it is built for."""


def firmware_stepper(
    controller: ControllerLike,
    scenario: ScenarioLike | None = None,
    firmware: str = "twin",
    exported: PathLike | None = None,
) -> Stepper:
    """The controller in integers: as its "twin", as "c" compiled for this computer, or on a target's emulator.

    It is quantised as `export` does by default, with the scenario's ADC and PWM codes. `exported` is the
    NAME.json of an earlier export, whose C then runs as it is.
    """
    target = look_up(firmware.lower(), FIRMWARES, "a firmware to run")
    model = open_controller(controller)
    if target is None:
        if exported is not None:
            raise FuzzyctlError("the files of an export hold no twin", "Run them with --firmware c, or on a target.")
        return quantise(model, scenario).stepper
    target.require()
    if exported is None:
        quantised = quantise(model, scenario, target=target.name)
        return build(quantised.sources, target).stepper(quantised.controller)
    sources, model = _read_export(Path(exported), model)
    return build(sources, target).stepper(model)


def _read_export(path: Path, controller: Controller) -> tuple[Sources, Controller]:
    if path.suffix.lower() not in (".json", ".c", ".h"):
        raise FuzzyctlError("this is not a file of an export", "Give its NAME.json.", file=path)
    sources = Sources.read(path.parent, path.stem)
    # A controller without memory takes its sample time from the scenario that it is exported for.
    controller = replace(controller, sample_time=controller.sample_time or sources.interface.get("sample_time"))
    if sources.interface.get("hash") != controller_hash(controller):
        cause = f"this was not exported from the controller '{controller.name}' as it is now"
        raise FuzzyctlError(cause, "Export again, or name its controller with --controller.", file=path)
    return sources, controller


def simulate_firmware(
    scenario: ScenarioLike,
    controller: ControllerLike | None = None,
    firmware: str = "twin",
    *,
    exported: PathLike | None = None,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> FirmwareSimulation:
    """As `simulate`, with the controller of `firmware_stepper`, and floating point beside it on the same episodes."""
    scenario = load_scenario(scenario)
    model = scenario.open_controller(controller)
    run = partial(simulate, scenario, episodes=episodes, seed=seed, threads=threads)
    floating = run(model)
    stepper = firmware_stepper(model, scenario, firmware, exported)
    result = _interruptible(partial(run, stepper, progress=progress), stepper)
    return FirmwareSimulation.of(result, firmware.lower(), floating)


def _interruptible(work: Callable[[], Simulation], stepper: Stepper) -> Simulation:
    """An emulated chip stays in compiled code for seconds. This thread waits outside it, to stop it at Ctrl-C."""
    built = stepper.keep
    if not isinstance(built, Build) or not built.target.time_unit:
        return work()
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work)
            # On Windows, Ctrl-C does not end a wait that has no time limit.
            while not future.done():
                wait([future], timeout=0.1)
            return future.result()
        finally:
            built.driver.stop()


def compare_firmware(
    scenario: ScenarioLike,
    controllers: Sequence[ControllerLike] | Mapping[str, ControllerLike] = (),
    firmware: str = "twin",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> FirmwareComparison:
    """As `compare`, with every controller in integers, and what that costs each of them."""
    scenario = load_scenario(scenario)
    models = {}
    for label, one in contestants(scenario, controllers).items():
        if isinstance(one, Stepper):
            raise FuzzyctlError("a stepper cannot be quantised", "Give its controller.")
        models[label] = open_controller(one)

    def report(position: int, label: str, share: float, _: str) -> None:
        if progress:
            progress((position + share) / len(models), label)

    run = partial(simulate_firmware, scenario, firmware=firmware, episodes=episodes, seed=seed, threads=threads)
    return FirmwareComparison(
        {label: run(model, progress=partial(report, k, label)) for k, (label, model) in enumerate(models.items())}
    )
