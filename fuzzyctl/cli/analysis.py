"""Commands that ask about a rule base: check, explain, plot and simplify."""

from pathlib import Path
from typing import Annotated

import typer

from fuzzyctl.cli.common import ControllerArgument, ForceOption, JsonOption, PlotOption, SeedOption, app
from fuzzyctl.cli.inputs import NEGATIVE_VALUES, input_values, named_values, refuse_options
from fuzzyctl.cli.options import option, value
from fuzzyctl.cli.outputs import check_outputs, save_controller, save_plot, show, unused_name


@app.command()
def check(controller: ControllerArgument, as_json: JsonOption = False) -> None:
    """Find gaps, contradictions and other faults in the rules.

    Each finding has an input that shows it. Exits with 1 on a gap, where no rule fires, or a contradiction.
    """
    from fuzzyctl import analysis

    result = analysis.check(controller)
    show(result, as_json)
    if not result.ok:
        raise typer.Exit(1)


@app.command(context_settings=NEGATIVE_VALUES)
def explain(
    controller: ControllerArgument,
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="A value for each input; or the values alone, in order."),
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="Explain this fuzzy system alone, from its own inputs.")
    ] = None,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Walk one input through the nine steps to its result."""
    check_outputs(plot=plot, force=force)
    from fuzzyctl import analysis

    refuse_options(values or [], ["--system", "--plot", "--force", "--json"])
    result = analysis.explain(controller, input_values(values or []), system=system)
    if plot:
        save_plot(result.plot(), plot)
    show(result, as_json)


@app.command()
def plot(
    controller: ControllerArgument,
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE...]", help="Where to hold the inputs that the surface does not show."),
    ] = None,
    out: Annotated[Path | None, option("FILE", "A .png, .svg or .pdf. Default: a new .png in this folder.")] = None,
    only: Annotated[str | None, typer.Option(metavar="PART", help="Draw only the sets, rules or surface.")] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME", help="An axis of the surface; give it once or twice."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Draw the sets, the rule grid and the control surface."""
    check_outputs(plot=out, force=force)
    from fuzzyctl.analysis.figures import plot as draw_design

    figure = draw_design(controller, only, inputs=inputs or (), at=named_values(values or []))
    save_plot(figure, out or unused_name(Path(f"{Path(controller).stem}.png")))


@app.command()
def simplify(
    controller: ControllerArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the simplified controller.")] = None,
    max_change: Annotated[
        str, typer.Option(metavar="SHARE", help="How far an output may move, as a share of its range.")
    ] = "1%",
    plot: PlotOption = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Reduce the number of rules, within a stated change of the output.

    Compacts the table, merges nearly equal sets and drops idle rules. Prints the rules and a decision tree.
    """
    check_outputs(controller=out, plot=plot, start=controller, force=force)
    from fuzzyctl import analysis

    result = analysis.simplify(controller, value(max_change), seed=seed)
    show(result, as_json)
    if out:
        save_controller(result.controller, out)
    if plot:
        save_plot(result.plot(), plot)
