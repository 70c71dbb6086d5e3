"""Speed beside release 0.1.0, installed in the Python that RELEASE_PYTHON names, as `make bench` does."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import table

JOBS = Path(__file__).with_name("release_jobs.py")

CRANE = '''\
"""A load that swings below a trolley, with friction and a motor that saturates."""

import math

from fuzzyctl.sim import Action, Parameter, Plant, State


def friction(speed):
    if abs(speed) < 0.01:
        return 30 * speed
    return math.copysign(0.3, speed) + 0.2 * (speed - math.copysign(0.01, speed))


def derivative(state, action, p):
    pull = min(max(action.force, -8), 8) - friction(state.speed)
    sine, cosine = math.sin(state.swing), math.cos(state.swing)
    push = (pull + p.load * sine * (9.81 * cosine + p.rope * state.rate**2)) / (2 + p.load * sine**2)
    return state.speed, push, state.rate, -(9.81 * sine + push * cosine) / p.rope


plant = Plant(
    states=[State("position", "m"), State("speed", "m/s"), State("swing", "rad"), State("rate", "rad/s")],
    actions=[Action("force", "N", (-10, 10))],
    parameters=[Parameter("load", "kg", 1.0), Parameter("rope", "m", 1.0)],
    derivative=derivative,
)
'''
CRANE_SCENARIO = """\
format = 1
controller = "trolley.toml"
sample_time = 0.02
duration = 12
plant = "crane.py"
parameters = { load = { spread = 0.4 }, rope = { spread = 0.2 } }
start.position = { uniform = [0.5, 1] }
sensors.position = { noise = 0.001, range = [-2, 2], bits = 12 }
sensors.speed = { difference_of = "position", lag = 0.05 }
goals.position = 0
cost = { position = { iae = 1 }, swing = { ise = 20 }, force = { effort = 0.01 } }
"""
TROLLEY = """\
format = 1
inputs.position = { sets = "N Z P", scale = 1 }
inputs.speed = { sets = "N Z P", scale = 0.8 }
outputs.force = { sets = "NB N Z P PB", scale = 6 }
rules.grid = '''
position \\ speed  N   Z  P
N                 PB  P  Z
Z                 P   Z  N
P                 Z   N  NB
'''
"""
FIRST_RUNS = {
    "`eval` of a Mamdani file": "eval trolley.toml 0.3 0.2",
    "`eval` of a Mamdani file with Gaussians": f"eval {JOBS.parent.parent}/tests/reference/gauss5x5.fis 0.3 0.2",
    "`simulate` of a user's crane": "simulate crane.toml",
    "`simulate` of a user's tank": "simulate own/scenarios/tank.toml",
    "`demo`": "demo",
}


def _run(python: str, folder: str, cache: str, *arguments: str) -> tuple[float, bytes]:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "FUZZYCTL_CACHE": cache}
    start = time.perf_counter()
    done = subprocess.run([python, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, done.stdout


def _commands(pythons: list[str], folder: str) -> Iterator[list[object]]:
    for label, line in FIRST_RUNS.items():
        first, later = [], []
        for python in pythons:
            with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as empty:
                where = empty if line == "demo" else folder
                times = [_run(python, where, cache, "-m", "fuzzyctl", *line.split())[0] for _ in range(3)]
            first.append(times[0])
            later.append(min(times[1:]))
        yield [label, *first, first[0] / first[1], *later, later[0] / later[1]]


def _jobs(pythons: list[str], folder: str, group: str) -> Iterator[list[object]]:
    theirs, ours = (json.loads(_run(p, folder, f"{folder}/cache", str(JOBS), group)[1]) for p in pythons)
    return ([job, 1e3 * theirs[job], 1e3 * ours[job], theirs[job] / ours[job]] for job in ours)


def run(*groups: str) -> None:
    if not (release := os.environ.get("RELEASE_PYTHON")):
        print("\nNot run: the comparison with the release. Set RELEASE_PYTHON, or use `make bench`.")
        return
    pythons = [str(Path(release).absolute()), sys.executable]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("crane.py", CRANE), ("crane.toml", CRANE_SCENARIO), ("trolley.toml", TROLLEY)):
            Path(folder, name).write_text(text, encoding="utf-8")
        _run(pythons[0], folder, folder, "-m", "fuzzyctl", "new", "own")
        for group in groups or ("commands", "inference", "loop", "gymnasium", "tuning"):
            if group == "commands":
                header = ["command", "0.1.0's first run, s", "now", "ratio", "its later runs, s", "now", "ratio"]
                table("Commands beside the release", header, _commands(pythons, folder))
            else:
                header = ["job", "0.1.0, ms", "now, ms", "ratio"]
                table(f"{group.capitalize()} beside the release", header, _jobs(pythons, folder, group))
