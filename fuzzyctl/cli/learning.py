"""Commands that learn in closed loop: learn and distill."""

from typing import Annotated, Any

import typer

from fuzzyctl.cli.common import (
    EpisodesOption,
    ForceOption,
    JsonOption,
    PlotOption,
    ScenarioArgument,
    SeedOption,
    ThreadsOption,
    app,
    progress_bar,
)
from fuzzyctl.cli.learned import KeepOption, OutOption, finish
from fuzzyctl.cli.options import method_options, option, pairs, value
from fuzzyctl.cli.outputs import check_outputs, scenario_controller
from fuzzyctl.errors import FuzzyctlError


@app.command()
def learn(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="nefcon or garic.")],
    scenario: ScenarioArgument,
    controller: Annotated[str | None, option("C", "Rules for NEFCON to complete, or for GARIC to repair.")] = None,
    out: OutOption = None,
    rules: Annotated[
        str | None, option("KIND", "NEFCON's rule learning: incremental, decremental, or given to tune only sets.")
    ] = None,
    goodness: Annotated[
        list[str] | None, option("SIGNAL=WIDTH", "NEFCON's goodness measure, in place of the scenario's; repeat it.")
    ] = None,
    output: Annotated[str | None, option("NAME", "The fuzzy output whose system learns. Default: the last.")] = None,
    options: Annotated[
        list[str] | None, option("NAME=VALUE", "Another key of [learning.METHOD]; repeat it.", "--option")
    ] = None,
    episodes: EpisodesOption = 100,
    keep: KeepOption = False,
    plot: PlotOption = None,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Learn rules from a fuzzy error (nefcon), or repair sets from failures alone (garic)."""
    # NEFCON discards the rules of the scenario's controller, so its result must not replace that file.
    start = controller or (scenario_controller(scenario) if method.lower() == "garic" else None)
    check_outputs(controller=out, plot=plot, scenario=scenario, start=start, force=force)
    from fuzzyctl import learning

    widths = {name: value(text) for name, text in pairs(goodness, "SIGNAL=WIDTH", "angle=0.5").items()}
    named = {"rules": rules and rules.lower(), "goodness": widths or None, "output": output}
    shared = {"controller": controller, "episodes": episodes, "seed": seed, "threads": threads}
    with progress_bar("Learning") as progress:
        own = _joined(method_options(options, "validation=128"), named, shared | {"progress": progress})
        result = learning.learn(method, scenario, **own)
    finish(result, out, plot, keep, as_json)


@app.command()
def distill(
    scenario: ScenarioArgument,
    teacher: Annotated[
        str | None, option("FILE.py[:NAME]", "A function or an object with predict; or a controller.")
    ] = None,
    out: OutOption = None,
    inputs: Annotated[
        list[str] | None,
        option("NAME", "What the teacher reads, in order; repeat it. Default: sensors, then set points.", "--input"),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="A method of fit.")] = "anfis",
    rules: Annotated[int | None, option("N", "The most rules for each action. Default for anfis: 16.")] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="How often to label states and fit.")] = 5,
    samples: Annotated[int, typer.Option(metavar="N", help="The states to label in each round.")] = 2000,
    options: Annotated[
        list[str] | None, option("NAME=VALUE", "Another option of the method; repeat it.", "--option")
    ] = None,
    episodes: EpisodesOption = 100,
    keep: KeepOption = False,
    plot: PlotOption = None,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Turn a network, an optimal law or any other teacher into a few rules. By default the scenario's baseline."""
    check_outputs(controller=out, plot=plot, scenario=scenario, start=teacher, force=force)
    from fuzzyctl import learning

    shared = {"teacher": teacher, "inputs": inputs, "method": method, "rounds": rounds, "samples": samples}
    with progress_bar("Distilling") as progress:
        run = {"episodes": episodes, "seed": seed, "threads": threads, "progress": progress}
        own = _joined(method_options(options, "order=0"), {"rules": rules}, shared | run)
        result = learning.distill(scenario, **own)
    finish(result, out, plot, keep, as_json)


def _joined(options: dict[str, Any], named: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The method's options, those of them that have a flag, and the command's own arguments."""
    for name in sorted(options.keys() & {*own, "method", "scenario"}):
        raise FuzzyctlError(f"'{name}' is not an option of the method", "See --help for the command's own.")
    return options | {name: given for name, given in named.items() if given is not None} | own
