"""Times one group of jobs with whichever fuzzyctl this Python has, and prints the seconds as JSON.

`release.py` runs this file under both versions, so it uses only what the release's manual shows.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import fuzzyctl
from fuzzyctl import Evaluator, FuzzySystem, Output, Policy, Term, Variable, grid, partition

REFERENCE = Path(__file__).parent.parent / "tests" / "reference"
Timings = Iterator[tuple[str, float]]


def best(function: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def random_system(counts: tuple[int, ...], curved: bool = False, sugeno: bool = False, seed: int = 0) -> FuzzySystem:
    """A full grid over uneven sets, with a random conclusion in each cell."""
    rng = np.random.default_rng([seed, *counts])

    def sets(count: int) -> list[Term]:
        peaks = np.linspace(-1, 1, count) + np.pad(rng.uniform(-0.5, 0.5, count - 2) / count, 1)
        names = [f"t{k}" for k in range(count)]
        gaussians = [Term(name, "gaussian", (peak, 0.9 / count)) for name, peak in zip(names, peaks, strict=True)]
        return gaussians if curved else list(partition(names, peaks))

    inputs = [Variable(f"x{k}", (-1, 1), sets(count)) for k, count in enumerate(counts)]
    cells = list(product(*map(range, counts)))
    if sugeno:
        terms = [Term(f"t{k}", "linear", rng.normal(size=len(counts) + 1)) for k in range(len(cells))]
    else:
        terms = sets(7)
    concluded = [f"t{k if sugeno else rng.integers(7)}" for k in range(len(cells))]
    rules = grid({variable.name: list(variable.index) for variable in inputs}, "y", concluded)
    return FuzzySystem.from_rules("grid", inputs, [Output("y", (-1, 1), terms)], rules)


def inference() -> Timings:
    systems = {name: fuzzyctl.load(REFERENCE / f"{name}.fis") for name in ("pd7x7", "gauss5x5", "sugeno4")}
    systems["random 9×6, triangles"] = random_system((9, 6))
    systems["random 4×5×3, Gaussians"] = random_system((4, 5, 3), curved=True)
    systems["random 4×4×4, Gaussians, first-order Sugeno"] = random_system((4, 4, 4), curved=True, sugeno=True)
    for name, system in systems.items():
        evaluate = Evaluator(system)
        rows = np.random.default_rng(1).uniform(-1, 1, (1_000_000, len(system.inputs)))
        yield f"{name}: 1,000,000 rows", best(partial(evaluate, rows), 5)
        yield f"{name}: 1,000 rows", best(partial(evaluate, rows[:1000]), 50)
        lists = rows[:5000].tolist()
        yield f"{name}: one call", best(lambda e=evaluate, own=lists: [e(row) for row in own]) / len(lists)
    for counts in ((6, 6, 4), (6, 6, 6, 6), (6, 6, 6, 6, 6, 2)):
        new = [random_system(counts, seed=seed) for seed in range(3)]
        size, rows = f"{len(new[0].rules):,} rules", np.random.default_rng(1).uniform(-1, 1, (50_000, len(counts)))
        yield f"{size}: lower and first call", best(lambda new=new, rows=rows: Evaluator(new.pop())(rows[0]), 3)
        yield f"{size}: 50,000 rows", best(partial(Evaluator(random_system(counts)), rows), 3)


def loop() -> Timings:
    for name in ("pendulum", "boiler", "drum-boiler", "heater", "pendulum-v1", "swing-up", "washer", "washer-spin"):
        run = partial(fuzzyctl.simulate, fuzzyctl.load_scenario(name))
        yield f"`{name}`: 1,000 episodes", best(partial(run, episodes=1000), 5)
    for name, scenario in (("a user's tank", "own/scenarios/tank.toml"), ("a user's crane", "crane.toml")):
        run = partial(fuzzyctl.simulate, fuzzyctl.load_scenario(scenario))
        yield f"{name}: 1,000 episodes", best(partial(run, episodes=1000), 5)
    for episodes in (1, 100, 20_000):
        yield f"`pendulum`: {episodes:,} × 10 s", best(partial(fuzzyctl.simulate, "pendulum", episodes=episodes), 5)
    noises, pendulum = iter(np.linspace(1e-4, 2e-4, 99).tolist()), fuzzyctl.load_scenario("pendulum")
    changed = lambda: fuzzyctl.simulate(pendulum.changed({"sensors.angle.noise": next(noises)}))  # noqa: E731
    yield "`pendulum` with a new number: 100 episodes", best(changed)


def gymnasium() -> Timings:
    import gymnasium

    name = "fuzzyctl/InvertedPendulum-v0"
    for label, env in (
        ("`Env.step`", gymnasium.make(name).unwrapped),
        ("`VectorEnv.step` of 1,000", gymnasium.make_vec(name, 1000)),
    ):
        action, times = 0 * env.action_space.sample(), []
        for _ in range(200):
            env.reset(seed=0)
            times.append(best(lambda env=env, action=action: [env.step(action) for _ in range(6)], 1) / 6)
        yield label, float(np.median(times))
    policy, seen = Policy("pendulum/expert"), np.zeros(4)
    yield "`Policy.predict`", best(lambda: [policy.predict(seen) for _ in range(2000)]) / 2000


def tuning() -> Timings:
    for name in ("pendulum", "heater", "pendulum-v1", "crane.toml"):
        yield f"`tune` on `{name}`, 3,000 evaluations", best(partial(fuzzyctl.tune, name, evaluations=3000), 2)


if __name__ == "__main__":
    print(json.dumps(dict(globals()[sys.argv[1]]())))
