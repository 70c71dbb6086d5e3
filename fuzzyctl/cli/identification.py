"""`fuzzyctl identify`: a model from a measured log, and a scenario and controllers to start from."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzyctl.cli.common import JsonOption, PlotOption, app, note, print_json
from fuzzyctl.cli.options import ends, option
from fuzzyctl.cli.outputs import check_outputs, save_plot, wrote
from fuzzyctl.errors import FuzzyctlError


@app.command()
def identify(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A table, a workbook, or text from a serial port.")],
    output: Annotated[str, option("COL", "What was measured: a column's name, or its position from 1.")],
    input: Annotated[str | None, option("COL", "What drove the plant. Default: found by its name.")] = None,
    step: Annotated[
        float | None, option("SIZE", "In place of --input: the step that the input made at the first row.")
    ] = None,
    time: Annotated[str | None, option("COL", "The time stamps. Default: found by their name.")] = None,
    period: Annotated[float | None, option("SECONDS", "In place of --time: the time between rows.")] = None,
    time_unit: Annotated[
        str | None, option("UNIT", "ns, us, ms, s, min, h or d. Default: the header's, else s.")
    ] = None,
    input_before: Annotated[
        float | None, option("VALUE", "The input before the first row. Default: the log decides.")
    ] = None,
    plot: PlotOption = None,
    out: Annotated[Path | None, option("DIR", "Write a scenario, a fuzzy PI and a PID.")] = None,
    setpoint: Annotated[float | None, option("VALUE", "The output that the scenario is to reach.")] = None,
    sample_time: Annotated[float | None, option("SECONDS", "The controller's sample time.")] = None,
    sensor_range: Annotated[str | None, option("LOW:HIGH", "The outputs at the ADC's 0 and full scale.")] = None,
    adc_bits: Annotated[int | None, option("N", "The ADC's resolution. It needs --sensor-range.")] = None,
    actuator_range: Annotated[
        str | None, option("LOW:HIGH", "The inputs at no and full drive. Default: the log's.")
    ] = None,
    pwm_bits: Annotated[int | None, option("N", "The PWM's resolution. It needs --actuator-range.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let --out and --plot replace any file.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a gain, a time constant and a dead time to a measured log."""
    from fuzzyctl import identification

    project: dict[str, Any] = {
        "setpoint": setpoint,
        "sample_time": sample_time,
        "sensor_range": None if sensor_range is None else ends(sensor_range, "0:100"),
        "adc_bits": adc_bits,
        "actuator_range": None if actuator_range is None else ends(actuator_range, "0:100"),
        "pwm_bits": pwm_bits,
    }
    for name, value in project.items():
        if value is not None and out is None:
            raise FuzzyctlError(f"--{name.replace('_', '-')} is for the files that --out writes", "Add --out DIR.")
    check_outputs(plot=plot, force=force)

    result = identification.identify(
        log,
        time=time,
        input=input,
        output=output,
        time_unit=time_unit,
        input_before=input_before,
        period=period,
        step=step,
    )
    paths = result.write(out, force=force, **project) if out else None
    if as_json:
        print_json(result.summary() | {"files": [str(path) for path in paths or ()]})
    else:
        print(result)
    for path in paths or ():
        wrote(path)
    if plot:
        save_plot(result.plot(), plot)
    if paths:
        note(f"Next: fuzzyctl compare {shlex.quote(str(paths.scenario))}")
