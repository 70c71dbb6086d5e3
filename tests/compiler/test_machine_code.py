"""What is compiled, when, and for which processor. Each test runs a new process with a cache of its own."""

import json
import os
import platform
import subprocess
import sys

import pytest

JOB = """
import json, sys
import fuzzyctl, fuzzyctl.sim, fuzzyctl.learning, fuzzyctl.firmware
from fuzzyctl.compiler import counts
at_import = sum(counts.values())
outputs = fuzzyctl.Evaluator(sys.argv[1])([[0.3, -0.2]] * 50_000)[0].tolist()
cost = fuzzyctl.simulate("heater", episodes=200).cost
print(json.dumps({**counts, "at import": at_import, "numba": "numba" in sys.modules, "results": [*outputs, cost]}))
"""


@pytest.fixture
def job(reference, tmp_path):
    def run(script=JOB, **variables):
        environment = os.environ | {"FUZZYCTL_CACHE": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-c", script, reference / "pd7x7.fis"]
        return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)

    return run


def test_code_is_compiled_once_and_a_damaged_cache_mends_itself(job, tmp_path):
    first, second = job(), job()
    assert (first["at import"], first["numba"], first["read"]) == (0, False, 0)
    assert (second["compiled"], second["read"]) == (0, first["compiled"])
    files = sorted((tmp_path / "cache" / "code").iterdir())
    files[0].write_bytes(b"")
    files[1].write_bytes(files[1].read_bytes()[:-9] + bytes(9 * [0xCC]))
    files[2].write_bytes(files[3].read_bytes())
    damaged, mended = job(), job()
    assert (damaged["compiled"], mended["compiled"]) == (3, 0)
    assert first["results"] == damaged["results"] == mended["results"]


def test_a_cache_that_cannot_be_written_costs_only_time(job, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert job()["compiled"] > 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("processor", ["x86-64-v3", "x86-64"])
def test_code_for_a_processor_without_avx_512_gives_the_same_results(job, reference, processor):
    from fuzzyctl import Evaluator, simulate

    expected = [*Evaluator(reference / "pd7x7.fis")([0.3, -0.2]), simulate("heater", episodes=200).cost]
    assert job(FUZZYCTL_CPU=processor)["results"] == pytest.approx(expected, rel=1e-9)


UNTRACEABLE = """
import json, sys, fuzzyctl
from fuzzyctl.model import Controller, Sum
from fuzzyctl.sim import Action, Plant, State
from numba.core.event import install_recorder

def step(state, action, p):
    x = state.x + 100
    while x > 1:
        x /= 2
    return x

plant = Plant(states=[State("x")], actions=[Action("u")], step=step)
with install_recorder("numba:compile") as compilations:
    scenario = {"sample_time": 1, "duration": 1, "plant": plant, "goals": {"x": 0}}
    cost = fuzzyctl.simulate(scenario, Controller("idle", [Sum("u", {"time": 0})])).cost
print(json.dumps([cost, bool(compilations.buffer)]))
"""


def test_a_plant_that_cannot_be_traced_is_compiled_by_numba_and_cached_too(job, tmp_path):
    assert job(UNTRACEABLE) == [100 / 128, True]
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert [job(UNTRACEABLE)[0], job(UNTRACEABLE)] == [100 / 128, [100 / 128, False]]
