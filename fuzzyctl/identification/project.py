"""From an identified model to files that run: a scenario, a starting fuzzy PI and a PID."""

import json
import keyword
import math
import re
import tomllib
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import write_files
from fuzzyctl.identification.lag_model import LagModel
from fuzzyctl.identification.logs import Log
from fuzzyctl.model import Range, finite, ordered, positive, settle
from fuzzyctl.sim import Loop, load_scenario

MAX_BITS = 16

# The names that the templates, and the transfer function's plant, use themselves.
_RESERVED_NAMES = {
    "time",
    "sample_time",
    "x",
    "gain",
    "dead_time",
    "setpoint",
    "error",
    "slope",
    "rules",
    "change",
    "push",
}


class ProjectPaths(NamedTuple):
    """The three files that `Identification.write` writes."""

    scenario: Path
    fuzzy_pi: Path
    pid: Path


def project_paths(out: Path) -> ProjectPaths:
    """Where the files go.

    Args:
        out: A folder, or the scenario's own name if it ends in .toml.
    """
    if out.suffix.lower() == ".toml":
        return ProjectPaths(out, out.with_name(f"{out.stem}_fuzzy_pi.toml"), out.with_name(f"{out.stem}_pid.toml"))
    if out.is_file():
        raise FuzzyctlError("this is a file", "Give a folder, or a scenario's name that ends in .toml.", file=out)
    return ProjectPaths(*(out / f"{name}.toml" for name in ProjectPaths._fields))


@dataclass(frozen=True)
class Hardware:
    """What the user states about the board. None leaves a choice to the log."""

    sample_time: float | None = None
    sensor_range: Range | None = None
    adc_bits: int | None = None
    actuator_range: Range | None = None
    pwm_bits: int | None = None

    def __post_init__(self) -> None:
        if self.sample_time is not None:
            settle(self, sample_time=positive(self.sample_time, "the sample time"))
        settle(
            self,
            sensor_range=_checked_range("ADC", self.adc_bits, "sensor", self.sensor_range),
            actuator_range=_checked_range("PWM", self.pwm_bits, "actuator", self.actuator_range),
        )


def _checked_range(kind: str, bits: int | None, channel: str, ends: Range | None) -> Range | None:
    if bits is not None and bits not in range(1, MAX_BITS + 1):
        raise FuzzyctlError(f"the {kind} has {bits} bits", f"Give 1 to {MAX_BITS}.")
    # A guessed range would scale the firmware's counts wrongly, and no simulation could show it.
    if bits is not None and ends is None:
        raise FuzzyctlError(
            f"the {kind} has bits but no range",
            f"Add --{channel}-range LOW:HIGH: what a count of 0 and full scale stand for, in the log's units.",
        )
    return None if ends is None else ordered(ends, f"the {channel}'s range")


def write_project(
    paths: ProjectPaths,
    model: LagModel,
    log: Log,
    noise: float,
    hardware: Hardware,
    setpoint: float | None,
    force: bool,
) -> None:
    """Write all three files, or none of them.

    Args:
        paths: Where they go.
        model: The plant.
        log: The log that it was fitted to, which gives the names, the units and the range of the input.
        noise: The sensor's standard deviation.
        hardware: What the user states about the board.
        setpoint: The output to reach, or None to choose one.
        force: Whether to replace files that exist and differ.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    sample_time = hardware.sample_time or _round_sample_time(model, log)
    values = {
        "model": model,
        "noise": noise,
        "hardware": hardware,
        "paths": paths,
        "sample_time": sample_time,
        **_names(log),
        **_scenario_values(model, log, hardware, setpoint, sample_time),
        **_gains(model, sample_time),
    }
    loader = PackageLoader("fuzzyctl.identification")
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True, finalize=_toml)
    templates.filters |= {"short": lambda value: float(f"{value:.4g}"), "quoted": _quoted}
    texts = {path: templates.get_template(f"{name}.toml.j2").render(values) for name, path in paths._asdict().items()}
    _check_runs(texts[paths.scenario])
    for path, text in texts.items():
        if not force and path.is_file() and path.read_bytes() != text.encode():
            fix = "Give another --out, or add --force to replace it; nothing was written."
            raise FuzzyctlError("this file exists already", fix, file=path)
    write_files(texts)


def _check_runs(scenario: str) -> None:
    try:
        Loop(load_scenario(tomllib.loads(scenario)))
    except FuzzyctlError as error:
        raise FuzzyctlError(f"the scenario would not run: {error.cause}", "Give another sample time.") from None


def _toml(value: Any) -> Any:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return f"{value + 0.0:.12g}" if isinstance(value, float) else value


def _quoted(text: str) -> str:
    return json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)


def _names(log: Log) -> dict[str, str]:
    """The columns' titles, made into names that are valid in TOML, Python and C."""

    def plain(title: str, otherwise: str) -> str:
        letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
        name = "_".join(re.findall(r"[a-z0-9]+", letters))[:24].rstrip("_")
        usable = name.isidentifier() and not keyword.iskeyword(name) and name not in _RESERVED_NAMES
        return name if usable else otherwise

    input, output = plain(log.input.name, "input"), plain(log.output.name, "output")
    if input in (output, f"{output}_offset") or output == f"{input}_load":
        input, output = "input", "output"
    return {"input": input, "output": output, "input_unit": log.input.unit, "output_unit": log.output.unit}


def _round_sample_time(model: LagModel, log: Log) -> float:
    """A round time near the log's interval, which gives 10 to 200 samples in one time constant and dead time."""
    response = model.time_constant + model.dead_time
    wanted = min(max(log.interval, response / 200), response / 10)
    decade = 10.0 ** math.floor(math.log10(wanted))
    return min((factor * decade for factor in (1, 2, 5, 10)), key=lambda time: abs(math.log(time / wanted)))


def _rounded(value: float, scale: float) -> float:
    """The value, rounded to the digit that is about a hundredth of `scale`."""
    return round(value, 2 - math.ceil(math.log10(scale)))


def _scenario_values(
    model: LagModel, log: Log, hardware: Hardware, setpoint: float | None, sample_time: float
) -> dict[str, Any]:
    """The numbers of a scenario with a step to the set point, a disturbance, and a step part of the way back."""
    low, high = hardware.actuator_range or _inputs_seen(model, log)
    lowest, highest = sorted(map(model.steady_output, (low, high)))
    reach = highest - lowest
    sensor = hardware.sensor_range or (_rounded(lowest - reach / 2, reach), _rounded(highest + reach / 2, reach))
    least, most = max(lowest, sensor[0]), min(highest, sensor[1])
    if not least < most:
        cause = f"the sensor's range misses the outputs that the plant reaches, {lowest:.4g} to {highest:.4g}"
        raise FuzzyctlError(cause, "Give both ranges in the log's units.")

    off = min(max(0.0, low), high)
    start_input = _start_input(model, log, off, (least, most), sensor)
    start = model.steady_output(start_input)
    if setpoint is None:
        near, far = sorted((least, most), key=lambda end: abs(end - start))
        setpoint = _rounded(near + 0.6 * (far - near), most - least)
    elif not least < finite(setpoint, "the set point") < most or abs(setpoint - start) < 0.01 * reach:
        raise FuzzyctlError(
            f"the set point {setpoint:g} cannot be used: the plant starts at {start:.4g},"
            f" and can be driven and measured from {least:.4g} to {most:.4g}",
            "Give one in that range, away from the start. If the log used only a part, give --actuator-range.",
        )
    step = setpoint - start
    needed = start_input + step / model.gain
    phase = sample_time * math.ceil((3 * model.time_constant + 15 * (model.dead_time + sample_time)) / sample_time)
    return {
        "actuator_range": (low, high),
        "sensor_range": sensor,
        "off": off,
        "start_input": start_input,
        "start": min(max(_rounded(start, reach / 10), sensor[0]), sensor[1]),
        "setpoint": float(setpoint),
        "second_setpoint": _rounded(setpoint - 0.3 * step, abs(step)),
        "step": abs(step),
        # The disturbance is small enough that the actuator can cancel it in either direction.
        "load": 0.25 * min(needed - low, high - needed),
        "phase": phase,
        "limits": (_rounded(lowest - reach, reach), _rounded(highest + reach, reach)),
        "movement_weight": 0.01 * abs(model.gain) * _design_delay(model, sample_time),
        "failure_cost": 10.0 ** math.ceil(math.log10(10 * reach * phase)),
    }


def _start_input(model: LagModel, log: Log, off: float, reachable: Range, sensor: Range) -> float:
    """The input at which the scenario starts at rest: `off`, if the sensor can read the output there.

    A linear model, taken far below the inputs that it was fitted to, may rest at a level that cannot exist. The
    scenario then starts at the nearest output that the log has shown, and that the sensor reads with room to spare.
    """
    resting, margin = model.steady_output(off), 0.05 * (reachable[1] - reachable[0])
    seen = sorted(map(model.steady_output, _inputs_seen(model, log)))
    changes_sign = resting < -margin and np.nanmin(log.output.values) >= 0 and not seen[0] <= resting <= seen[1]
    if sensor[0] <= resting <= sensor[1] and not changes_sign:
        return off
    start = min(max(resting, seen[0]), seen[1])
    start = min(max(start, reachable[0] + margin), reachable[1] - margin)
    return _rounded((start - model.offset) / model.gain, margin / abs(model.gain))


def _inputs_seen(model: LagModel, log: Log) -> Range:
    """The least and the greatest input in the log, counting the one before a step at its first row."""
    inputs = log.input.values
    if model.input_before == 0 or np.ptp(inputs) == 0:
        inputs = np.append(inputs, model.input_before)
    return float(inputs.min()), float(inputs.max())


def _design_delay(model: LagModel, sample_time: float) -> float:
    """A fit may show no dead time at all, but a real plant has small lags that high gains would find."""
    return max(model.dead_time + sample_time / 2, model.time_constant / 15)


def _gains(model: LagModel, sample_time: float) -> dict[str, float]:
    gain, lag, delay = model.gain, model.time_constant, _design_delay(model, sample_time)
    return {
        "delay": delay,
        # The IMC rule, aiming at a closed-loop lag of 1.5 delays. The cap on the integral time keeps a slow plant
        # from creeping back after a disturbance.
        "pid_gain": (lag + delay / 2) / (2 * gain * delay),
        "pid_integral_time": min(lag + delay / 2, 5 * delay),
        "pid_derivative_time": lag * delay / (2 * lag + delay),
        # Only half of the proportional action sees the set point, which allows a short integral time.
        "pi_gain": (lag + delay / 4) / (2.2 * gain * delay),
        "pi_integral_time": 1 / (1 / (lag + delay / 4) + 1 / (8 * delay)),
    }
