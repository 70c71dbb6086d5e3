"""The command that judges a loop's stability."""

import shlex
from typing import Annotated

import typer

from fuzzyctl.cli.common import (
    ControllerOption,
    ForceOption,
    JsonOption,
    PlotOption,
    ScenarioArgument,
    SeedOption,
    app,
    note,
    print_json,
    progress_bar,
)
from fuzzyctl.cli.outputs import check_outputs, save_plot


@app.command()
def stability(
    scenario: ScenarioArgument,
    controller: ControllerOption = None,
    prove: Annotated[
        bool, typer.Option("--prove", help="Also look for a region in which a Lyapunov function proves stability.")
    ] = False,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find poles and margins over all set points and constants, any sustained oscillation, and the worst episode."""
    from fuzzyctl import robustness

    check_outputs(plot=plot, scenario=scenario, force=force)
    with progress_bar("Analysing") as progress:
        result = robustness.stability(scenario, controller, prove=prove, seed=seed, progress=progress)
    if as_json:
        print_json(result.summary())
    else:
        print(result)
        assert result.worst_episode
        chosen = ["--controller", controller] if controller else []
        replay = ["simulate", scenario, *chosen, "--seed", str(result.worst_episode.seed), "--episodes", "1"]
        print(f"Replay it with: fuzzyctl {shlex.join(replay)}")
    if plot and result.linear_points:
        save_plot(result.plot(), plot)
    elif plot:
        note(f"{plot} was not written: without a linear model there is nothing to draw.")
