"""Regenerate the tuned controllers and their tables in the manual: python -m benchmarks.tuned [JOB] [SCENARIO…]

    controllers  tune each scenario, write controllers/SCENARIO/tuned.toml, and compare it with the baseline
    seeds        the default run of each scenario with five seeds, and what keeping it readable costs
    methods      every general method with three seeds

Each job takes some minutes.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import table
from fuzzyctl import check, load_scenario, tune
from fuzzyctl.display import number
from fuzzyctl.tuning import Tuning

OPTIONS = {
    "pendulum": "--test 4000",
    "swing-up": "--evaluations 12000 --test 4000",
    "pendulum-v1": "--step 4 --population 96 --evaluations 40000",
    "heater": "--evaluations 6000",
    "boiler": "",
    "drum-boiler": "",
    "washer": "",
    "washer-spin": "",
    "dc-motor": "",
    "solar-mppt": "",
}
"""For each shipped controller, what its command adds to the defaults."""

OTHER_BASELINES = {"pendulum": "pendulum/cascade", "washer": "washer/fixed", "solar-mppt": "solar-mppt/fixed-step"}
"""Conventional controllers that are tuned besides the scenario's own baseline."""

METHODS = ("cma-es", "de", "ga", "pso", "binary-ga")
_METHOD_SCENARIOS = ("pendulum", "heater", "boiler")
_METHOD_BUDGET = {"evaluations": 2000, "episodes": 16, "validation": 128, "test": 500, "baseline": False}
_CONTROLLERS = Path(__file__).parent.parent / "controllers"


def controllers(scenarios: list[str]) -> None:
    header = [
        "scenario",
        "expert",
        "tuned",
        "baseline",
        "its cost",
        "tuned baseline",
        "rules against it",
        "evaluations",
    ]
    rows = (row for scenario in scenarios or OPTIONS for row in _shipped(scenario))
    table("Mean cost of unseen episodes, and any failures", header, rows)


def _shipped(scenario: str) -> Iterator[list[object]]:
    """Writes the scenario's tuned controller, and gives a row for each of its baselines."""
    path, arguments = _CONTROLLERS / scenario / "tuned.toml", ["tune", scenario, *OPTIONS[scenario].split()]
    ours = _run(*arguments, "--out", str(path), "--force")
    # The expert's comments explain numbers that tuning has changed.
    text = re.sub(r"(?m)^#.*\n", "", path.read_text(encoding="utf-8"))
    text = text.replace('description = "', 'description = "Tuned from the expert. ', 1)
    path.write_text(f"# Made by: fuzzyctl {' '.join(arguments)} --out tuned.toml\n{text}", encoding="utf-8")
    baselines = {load_scenario(scenario).settings.baseline: (ours["baseline"], ours["tuned_baseline"])}
    if other := OTHER_BASELINES.get(scenario):
        theirs = _run(*arguments, "--controller", other, "--no-baseline")
        baselines[other] = theirs["start"], theirs["tuned"]
    for name, (before, after) in baselines.items():
        costs = [_cost(result) for result in (ours["start"], ours["tuned"], before, after)]
        difference = f"{ours['tuned']['cost'] / after['cost'] - 1:+.1%}"
        yield [f"`{scenario}`", *costs[:2], f"`{name}`", *costs[2:], difference, f"{ours['evaluations']:,}"]


def _run(*arguments: str) -> Any:
    command = [sys.executable, "-m", "fuzzyctl", *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _cost(result: dict[str, Any]) -> str:
    return f"{number(result['cost'])} ({result['failures']})" if result["failures"] else number(result["cost"])


def seeds(scenarios: list[str]) -> None:
    header = ["scenario", "better", "least gain", "most gain", "median gain", "with `--no-readable`", "failures"]
    table("The default run with seeds 0 to 4", [*header, "pass `check`"], map(_five_seeds, scenarios or OPTIONS))


def _five_seeds(scenario: str) -> list[object]:
    results = [tune(scenario, seed=seed, baseline=False) for seed in range(5)]
    gains = [_gain(result) for result in results]
    unreadable = [_gain(tune(scenario, seed=seed, baseline=False, readable=False)) for seed in range(5)]
    return [
        f"`{scenario}`",
        f"{sum(result.test.difference('tuned').verdict == 'better' for result in results)} of 5",
        *(f"{gain:.1%}" for gain in (min(gains), max(gains), np.median(gains), np.median(unreadable))),
        sum(result.test["tuned"].failures for result in results),
        f"{sum(check(result.controller).ok for result in results)} of 5",
    ]


def _gain(result: Tuning) -> float:
    return 1 - result.test["tuned"].cost / result.test["start"].cost


def methods(scenarios: list[str]) -> None:
    table(
        "Gain over the expert after 2,000 evaluations, median of three seeds", ["scenario", *METHODS], _gains(scenarios)
    )


def _gains(scenarios: list[str]) -> Iterator[list[object]]:
    for scenario in scenarios or _METHOD_SCENARIOS:
        row: list[object] = [f"`{scenario}`"]
        for method in METHODS:
            gains = [_gain(tune(scenario, method=method, seed=seed, **_METHOD_BUDGET)) for seed in range(3)]
            row.append(f"{np.median(gains):.1%}")
        yield row


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (controllers, seeds, methods)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", nargs="?", default="controllers", choices=jobs)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO")
    given = parser.parse_args()
    jobs[given.job](given.scenarios)
