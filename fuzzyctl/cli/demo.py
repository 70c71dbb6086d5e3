"""`fuzzyctl demo`: the whole way from rules to verified C, on the inverted pendulum."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import fuzzyctl
from fuzzyctl.cli.common import ForceOption, SeedOption, app, progress_bar
from fuzzyctl.cli.outputs import check_outputs

_NAME = "pendulum"
_EVALUATIONS = 4000
_EPISODES = 1000


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("fuzzyctl-demo"),
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Simulate the pendulum's expert, tune it, export C, and balance the pole with that C."""
    controller_file, plot_file = out / f"{_NAME}-tuned.toml", out / f"{_NAME}-responses.png"
    check_outputs(controller=controller_file, plot=plot_file, force=force)
    with progress_bar("Simulating") as progress:
        progress(0.0, "the first run compiles its code")
        expert = fuzzyctl.simulate(_NAME, episodes=_EPISODES, seed=seed)
        progress(1.0, "")
    print(
        f"1. Simulated pendulum/expert: cost {expert.cost:.3f}, {expert.failures} failures in {_EPISODES:,} episodes."
    )

    with progress_bar("Tuning") as progress:
        tuning = fuzzyctl.tune(
            _NAME, method="ga", evaluations=_EVALUATIONS, baseline=False, seed=seed, progress=progress
        )
    if tuning.stop == "interrupted":
        raise KeyboardInterrupt
    tuned = replace(tuning.controller, name=_NAME)
    print(
        f"2. Tuned {tuning.genes} genes by genetic search: {tuning.evaluations:,} candidates in {tuning.seconds:.1f} s."
    )

    with progress_bar("Exporting") as progress:
        export = fuzzyctl.export(tuned, out, scenario=_NAME, force=force, progress=progress)
    fuzzyctl.save(tuned, controller_file, force=force)
    print("3. Exported fixed-point C:", *str(export).splitlines(), sep="\n     ")

    from fuzzyctl.firmware import MissingToolchain, build
    from fuzzyctl.plotting import save_figure
    from fuzzyctl.sim import Contestant

    try:
        label, firmware = "tuned, as compiled C", build(export.sources, "host").stepper(export.controller)
    except MissingToolchain:
        label, firmware = "tuned, as the C's integer twin (no C compiler)", export.stepper
    contestants: dict[str, Contestant] = {"expert": "pendulum/expert", "tuned": tuned, label: firmware}
    comparison = fuzzyctl.compare(_NAME, contestants, episodes=_EPISODES, seed=seed)
    save_figure(comparison.plot(), plot_file)
    print(f"4. On {_EPISODES:,} episodes that tuning never saw:")
    for name, result in comparison.results.items():
        change = ""
        if name != "expert":
            change = f", {result.cost / expert.cost - 1:+.1%} ({comparison.difference(name).verdict})"
        print(f"     {name}: cost {result.cost:.3f}{change}, {result.failures} failures")
    print(f"See {plot_file}, {controller_file} and {out / f'{export.name}.c'}.")
