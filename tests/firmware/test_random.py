"""Properties of every export, on seeded random controllers."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from firmware.comparing import first_step_errors, input_codes, stated
from needed_tools import missing, need
from random_controllers import random_controller, random_fuzzy_controller

from fuzzyctl import Status, export
from fuzzyctl.firmware import quantise
from fuzzyctl.firmware.fixed_point.twin import Twin
from fuzzyctl.firmware.targets import build

FUZZY, MIXED = [f"fuzzy {seed}" for seed in range(10, 30)], [f"mixed {seed}" for seed in range(20)]
COMPILED = FUZZY[:8] + MIXED[:8]


@cache
def exported(case):
    kind, seed = case.split()
    controller = (random_fuzzy_controller if kind == "fuzzy" else random_controller)(int(seed))
    bits = {1: 12, 2: 7, 3: 5}[len(controller.inputs)]
    return export(controller, input_bits=bits, max_error="1%", check=False)


@pytest.mark.parametrize("case", FUZZY + MIXED)
def test_no_error_is_above_the_stated_one(case):
    result = exported(case)
    errors, status, flags = first_step_errors(result, input_codes(result))
    if not result.manifest["switching_bands"] and "tie_share" not in result.manifest["blocks"][-1]:
        assert errors <= stated(result)
        assert np.array_equal(status & Status.NO_RULE, flags & Status.NO_RULE)
    elif stated(result, "error_method") == ["exhaustive"]:
        assert errors <= stated(result)
    assert stated(result) <= stated(result, "error_budget")


@pytest.mark.parametrize("case", FUZZY + MIXED)
def test_every_intermediate_keeps_its_range(case):
    result = exported(case)
    vectors = result.vectors(600, seed=7)
    outputs, _ = Twin(result.lowered.program, check_every_range=True).run(
        vectors.inputs, vectors.track, vectors.outputs
    )
    assert np.array_equal(outputs, vectors.outputs)


@pytest.mark.parametrize("case", COMPILED)
@pytest.mark.parametrize("target", ["host", "atmega328p"])
def test_the_c_is_the_twin_under_sanitizers_and_with_a_16_bit_int(case, target):
    result = exported(case)
    vectors = result.vectors(300, seed=3)
    run = build(result.sources, need(target), sanitize=target == "host").run(
        vectors.inputs, vectors.restart, vectors.track, vectors.outputs
    )
    assert np.array_equal(run.outputs, vectors.outputs)
    assert np.array_equal(run.status, vectors.status)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    # The random controllers have too few inputs for the loops of a table or over the inputs.
    for result in [*map(exported, COMPILED), quantise(Path(__file__).parents[1] / "reference" / "sugeno4.fis")]:
        for name, text in result.files.items():
            (folder / name).write_text(text, encoding="utf-8")
    return sorted(folder.glob("*.c"))


def tool(name, *arguments):
    if not shutil.which(name):
        missing(f"{name} is not installed")
    return subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    "compiler", ["gcc -std=c99", "clang -std=c99", "avr-gcc -std=c99 -mmcu=atmega328p", "g++ -x c++ -std=c++11"]
)
def test_the_c_builds_without_a_warning(sources, compiler):
    warnings = "-Wall -Wextra -Wconversion -Wshadow -pedantic -fsyntax-only"
    done = tool(*f"{compiler} {warnings}".split(), *sources)
    assert (done.returncode, done.stderr) == (0, "")


def test_misra_finds_only_the_documented_deviations(sources):
    done = tool(
        "cppcheck", "-q", "--std=c99", "--addon=misra", "--enable=style", "-U__AVR__", "--template={id}", *sources[::5]
    )
    found = set(re.findall(r"misra-c2012-([\d.]+)", done.stderr))
    assert "2.5" in found, "the addon did not run"
    assert found <= {"2.5", "8.9", "10.1", "10.8"}


def test_the_c_has_no_floats_heap_or_writable_globals(sources):
    for path in sources:
        code = re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        assert not re.search(r"\b(float|double|malloc|while|goto)\b|\d\.\d", code)
        assert all(" const " in line or "(" in line for line in code.splitlines() if line.startswith("static"))
