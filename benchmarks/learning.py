"""NEFCON, GARIC and distillation. Every controller is saved and reloaded before it is judged."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import fuzzyctl
from benchmarks.harness import table
from fuzzyctl.firmware import simulate_firmware
from fuzzyctl.learning import Learning
from tests.cart_pole import DAMAGE, settles, survival, thirteen_rules

SEEDS = range(20)


def run() -> None:
    learned = ["seeds that pass, of 20", "median CPU s"]
    table("NEFCON on the pole", ["rule learning", *learned, "median rules"], _nefcon())
    header = ["scenario", "error law", "incremental: median, worst", "decremental: median, worst", "expert", "baseline"]
    table("NEFCON's cost beside the error law's, 20 seeds", header, _beside_the_error_law())
    header = ["damage", "steps until the start fails", *learned, "median failures before the kept snapshot"]
    header += ["cost over the undamaged rules': median, worst", "successes"]
    table("GARIC, lasting 100,000 steps", header, _garic())
    header = ["trace", "with the critic: seeds repaired of 10, median failures", "without"]
    table("GARIC's critic, in at most 500,000 steps", header, _critic())
    header = ["teacher", "rules", "cost over the teacher's", "failures in 1,000", "CPU s", "AVR bytes", "AVR cycles"]
    table("Distillation on the pendulum", header, _distillation())


def _timed(learn: Callable[[], Learning]) -> tuple[Learning, fuzzyctl.Controller, float]:
    start = time.process_time()
    result = learn()
    seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        fuzzyctl.save(result.controller, Path(folder, "learned.toml"))
        return result, fuzzyctl.load(Path(folder, "learned.toml")), seconds


def _seeds(*arguments: Any, **options: Any) -> list[tuple[Any, ...]]:
    """The results, the reloaded controllers and the times."""
    runs = (_timed(partial(fuzzyctl.learn, *arguments, seed=seed, threads=1, **options)) for seed in SEEDS)
    return list(zip(*runs, strict=True))


def _nefcon() -> Iterator[list[object]]:
    for rules in ("incremental", "decremental"):
        results, controllers, seconds = _seeds("nefcon", "pendulum-nefcon", rules=rules)
        yield [rules, sum(map(settles, controllers)), median(seconds), median(result.rules for result in results)]


def _garic() -> Iterator[list[object]]:
    """The long runs are the simulator's, since Python would take minutes over them; the first 3,000 steps are both."""
    long = fuzzyctl.load_scenario("pendulum-garic").changed({"duration": 2000, "failure_cost": 1e9})
    for name, damage in DAMAGE.items():
        start = thirteen_rules(damage)
        results, controllers, seconds = _seeds("garic", "pendulum-garic", start)
        passed = sum(
            survival(one, 3000) == 3000 and not fuzzyctl.simulate(long, one, episodes=8, traces=0).failures
            for one in controllers
        )
        ratios = [result.cost / result.references["reference"].cost for result in results]
        falls, successes = median(result.best.falls for result in results), sum(result.succeeded for result in results)
        yield [name, survival(start, 3000), passed, median(seconds), falls, _median_and_worst(ratios), successes]


def _critic() -> Iterator[list[object]]:
    """A critic that learns at a rate of 1e-12 always answers 0, which leaves the bare failure signal."""
    scenario = fuzzyctl.load_scenario("pendulum-garic").changed({"learning": None})
    for trace in (0.97, 0.8, 0.0):
        row: list[object] = [trace]
        for rate in (None, 1e-12):
            learn = partial(fuzzyctl.learn, "garic", scenario, steps=500_000, validation=16, episodes=2, threads=1)
            results = [learn(seed=seed, trace=trace, critic_rate=rate) for seed in SEEDS[:10]]
            falls = [min(s.falls for s in one.history if not s.failures) for one in results if one.succeeded]
            row.append(f"{len(falls)}, {median(falls):,.0f}" if falls else "0")
        yield row


def _beside_the_error_law() -> Iterator[list[object]]:
    """All costs are those of the same 100 episodes, which no learner saw."""
    for scenario in ("pendulum-nefcon", "pendulum", "heater", "boiler"):
        learned = []
        for rules in ("incremental", "decremental"):
            _, controllers, _ = _seeds("nefcon", scenario, rules=rules, episodes=2)
            learned.append(_median_and_worst([fuzzyctl.simulate(scenario, one, traces=0).cost for one in controllers]))
        references = fuzzyctl.learn("nefcon", scenario, episodes=2).references.items()
        costs = {label: f"{fuzzyctl.simulate(scenario, one.controller).cost:.4g}" for label, one in references}
        yield [scenario, costs["error_law"], *learned, costs.get("expert", ""), costs.get("baseline", "")]


def _median_and_worst(values: list[float]) -> str:
    return f"{median(values):.4g}, {max(values):.4g}"


def _distillation() -> Iterator[list[object]]:
    states = np.random.default_rng(0).uniform(-1, 1, (4000, 4)) * [2, 2, 0.3, 2]
    forces = fuzzyctl.Evaluator("pendulum/lqr")(states)[:, 0]
    network = MLPRegressor(hidden_layer_sizes=(32, 32), learning_rate_init=0.01, random_state=0)
    teachers = {
        "MLPRegressor, 2 × 32 units": make_pipeline(StandardScaler(), network).fit(states, forces),
        "SVR": make_pipeline(StandardScaler(), SVR(C=30, epsilon=0.7)).fit(states, forces),
        "LQR": "pendulum/lqr",
    }
    for name, teacher in teachers.items():
        result, student, seconds = _timed(partial(fuzzyctl.distill, "pendulum", teacher, episodes=1000, threads=1))
        unseen = fuzzyctl.simulate("pendulum", student, episodes=1000, seed=int(result.split.test_seeds[0]), traces=0)
        assert not simulate_firmware("pendulum", student, "atmega328p", episodes=2).failures
        chip = fuzzyctl.export(student, scenario="pendulum", target="atmega328p").manifest["target"]
        ratio = f"{unseen.cost / result.comparison['teacher'].cost:.3f}"
        yield [name, result.rules, ratio, unseen.failures, seconds, chip["flash"], chip["time"]]
