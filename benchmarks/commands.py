"""Every command from its start to its end, and its function in a running Python: small, large and first runs.

Peak memory comes from getrusage, so this one needs Linux or macOS.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fuzzyctl
from benchmarks.harness import best_time, table
from benchmarks.inference import random_grid
from fuzzyctl.formats import write_table

SIZES = {"small": 1, "medium": 10, "large": 100}
GRIDS = {"small": (6, 6, 4), "medium": (6, 6, 6, 6), "large": (6, 6, 6, 6, 6, 2)}
TEACHER = "def teacher(x):\n    return x @ [2.0, 3.0, 35.0, 9.0]\n"
# A small process starts each command, since a child's peak memory begins at its parent's.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _write_inputs() -> None:
    rng = np.random.default_rng(0)
    Path("teacher.py").write_text(TEACHER)
    fuzzyctl.save(random_grid(7, 7, sets=7), "two.toml")
    for size, factor in SIZES.items():
        fuzzyctl.save(random_grid(*GRIDS[size], sets=7), f"rules-{size}.toml")
        rows = rng.uniform(-1, 1, (20_000 * factor, 2))
        write_table(f"rows-{size}.csv", ["x0", "x1"], rows)
        rows = rows[: 2_000 * factor]
        write_table(f"data-{size}.csv", ["a", "b", "y"], np.c_[rows, np.sin(3 * rows[:, 0]) * rows[:, 1]])
        drive = np.repeat(rng.uniform(0, 100, 10 * factor), 100)
        response = 20 + 0.4 * np.convolve(drive, np.exp(-np.arange(400) / 40) / 40)[: len(drive)]
        write_table(f"log-{size}.csv", ["t", "u", "y"], np.c_[np.arange(len(drive)), drive, response.round(1)])


def _command(line: str, **environment: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    words = [sys.executable, "-c", _STOPWATCH, sys.executable, "-m", "fuzzyctl", *shlex.split(line)]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment, check=True)
    assert "error:" not in done.stderr.lower(), f"{line}: {done.stderr}"
    seconds, memory = map(float, done.stdout.split())
    return seconds, memory / (2**20 if sys.platform == "darwin" else 2**10)


def _once() -> Iterator[list[object]]:
    lines = [
        "--help",
        "list",
        "eval two.toml 0.3 0.2",
        "simulate pendulum",
        "compare boiler",
        "tune pendulum --out out.toml",
        "learn nefcon pendulum-nefcon --out out.toml",
        "learn garic pendulum-garic --out out.toml",
        "distill pendulum --teacher teacher.py --out out.toml",
        "export two.toml --out c",
        "export pendulum/expert --target atmega328p --out c",
        "report pendulum --out out.html",
        "demo",
    ]
    for line in lines:
        with TemporaryDirectory() as cache:
            first, first_memory = _command(line, FUZZYCTL_CACHE=cache)
            later, memory = min(_command(line, FUZZYCTL_CACHE=cache) for _ in range(2))
        yield [f"`{line.partition(' --out')[0]}`", first, later, round(first_memory), round(memory)]


def _jobs(size: str) -> dict[str, tuple[str, Callable[[], object]]]:
    rules, episodes, count = f"rules-{size}.toml", 1000 * SIZES[size], len(GRIDS[size])
    point, budget = {f"x{k}": 0.1 for k in range(count)}, 200 * SIZES[size]
    words = " ".join(f"{name}={value}" for name, value in point.items())
    rows = np.random.default_rng(0).uniform(-1, 1, (20_000 * SIZES[size], 2))
    return {
        "`convert`, 144 rules": (f"convert {rules} out.fll", lambda: fuzzyctl.save(fuzzyctl.load(rules), "out.toml")),
        "`check`, 144 rules": (f"check {rules}", lambda: fuzzyctl.check(rules)),
        "`explain`, 144 rules": (f"explain {rules} {words}", lambda: fuzzyctl.explain(rules, point)),
        "`plot`, 144 rules": (f"plot {rules} --out out.png", lambda: fuzzyctl.plot(rules)),
        "`simplify`, 144 rules": (f"simplify {rules}", lambda: fuzzyctl.simplify(rules)),
        "`export`, 144 rules": (f"export {rules} --out c", lambda: fuzzyctl.export(rules)),
        "`eval`, 20,000 rows": (f"eval two.toml rows-{size}.csv", lambda: fuzzyctl.Evaluator("two.toml")(rows)),
        "`fit anfis`, 2,000 rows": (
            f"fit anfis data-{size}.csv --out out.toml",
            lambda: fuzzyctl.fit("anfis", f"data-{size}.csv"),
        ),
        "`identify`, 1,000 rows": (
            f"identify log-{size}.csv --time t --input u --output y",
            lambda: fuzzyctl.identify(f"log-{size}.csv"),
        ),
        "`simulate`, 1,000 episodes": (
            f"simulate pendulum --episodes {episodes}",
            lambda: fuzzyctl.simulate("pendulum", episodes=episodes),
        ),
        "`compare`, 1,000 episodes": (
            f"compare heater --episodes {episodes}",
            lambda: fuzzyctl.compare("heater", episodes=episodes),
        ),
        "`tune`, 200 candidates": (
            f"tune pendulum --evaluations {budget} --no-baseline --out out.toml",
            lambda: fuzzyctl.tune("pendulum", evaluations=budget, baseline=False),
        ),
    }


def _growth() -> Iterator[list[object]]:
    jobs = [_jobs(size) for size in SIZES]
    for name in jobs[0]:
        jobs[0][name][1]()  # Anything that compiles does so here.
        commands = [_command(job[name][0]) for job in jobs]
        functions = [best_time(job[name][1], 1) for job in jobs]
        columns = ([seconds for seconds, _ in commands], [memory for _, memory in commands], functions)
        yield [name, *(" / ".join(f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in c) for c in columns)]


def run() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        _write_inputs()
        table("Commands", ["command", "first run, s", "later, s", "first run, MB", "later, MB"], _once())
        header = ["job at 1× its size", "command, s", "command, MB", "function, s"]
        table("Growth at 1× / 10× / 100× the size", header, _growth())
