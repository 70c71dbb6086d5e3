"""The program as a process: what it imports, and how it ends."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fuzzyctl


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("imports", ["fuzzyctl, gymnasium", "gymnasium, fuzzyctl"])
def test_the_ids_are_registered_whichever_is_imported_first(imports):
    assert python(f"import {imports}; print(gymnasium.spec('fuzzyctl/Boiler-v0').name)") == "Boiler\n"


def test_the_commands_load_no_heavy_library_until_they_run():
    heavy = "{'gymnasium', 'matplotlib', 'numba', 'numpy', 'scipy'}"
    assert python(f"import sys, fuzzyctl.cli; print({heavy} & set(sys.modules))") == "set()\n"


@pytest.mark.parametrize(
    ("command", "also_unused"),
    [
        ("list", {"fuzzyctl.compiler", "fuzzyctl.engine", "fuzzyctl.sim"}),
        ("convert heater/expert {folder}/heater.toml", {"fuzzyctl.compiler", "fuzzyctl.engine", "fuzzyctl.sim"}),
        ("eval {reference}/pd3x3.fis 0.1 0.2", {"fuzzyctl.sim", "fuzzyctl.analysis"}),
        ("simulate heater --episodes 1", {"fuzzyctl.firmware", "fuzzyctl.tuning"}),
    ],
)
def test_a_command_loads_only_what_it_uses(command, also_unused, tmp_path):
    words = [word.format(folder=tmp_path, reference=Path(__file__).parent / "reference") for word in command.split()]
    run = f"import sys; from fuzzyctl.cli import app; app({words}, standalone_mode=False); print(*sys.modules)"
    assert {"gymnasium", "matplotlib", "numba", "scipy", *also_unused} & set(python(run).split()) == set()


def test_the_version_is_printed():
    done = subprocess.run([sys.executable, "-m", "fuzzyctl", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"fuzzyctl {fuzzyctl.__version__}\n"


def test_a_checkout_finds_its_own_built_ins_without_an_editable_install():
    # An editable install adds an import hook, which would find them too. A plain one has only Python's own finders.
    root = Path(__file__).parents[1]
    code = (
        "import sys; sys.meta_path[:] = [hook for hook in sys.meta_path if 'editable' not in repr(hook)];"
        f"sys.path.insert(0, {str(root)!r}); import fuzzyctl; scenario = fuzzyctl.load_scenario('heater');"
        "print(scenario.folder, scenario.plant.step.__code__.co_filename, sep='\\n');"
        "print(fuzzyctl.formats.controller_path('heater/expert'))"
    )
    folders = [Path(line).relative_to(root).parts[0] for line in python(code).splitlines()]
    assert folders == ["scenarios", "plants", "controllers"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_command_quietly_and_keeps_the_earlier_file(tmp_path):
    (out := tmp_path / "run.csv").write_text("earlier")
    program = (
        "import os, signal, threading, fuzzyctl.__main__ as program;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"threading.Timer(0.2, os.kill, (os.getpid(), {signal.SIGINT})).start(); program.run()"
    )
    command = [sys.executable, "-c", program, "simulate", "washer", "--episodes", "100000", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
