import json
import runpy
import shlex
import sys

import numpy as np
import pytest
from cart_pole import settles, survival

import fuzzyctl
from fuzzyctl.formats import builtin_scenarios, controller_path


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command_of(name):
    """A shipped controller's first line."""
    return shlex.split(controller_path(name).read_text(encoding="utf-8").splitlines()[0])[2:]


@pytest.mark.parametrize("name", ["pendulum/nefcon", "pendulum/garic", "boiler/nefcon"])
def test_a_shipped_controllers_command_gives_its_like(name, cli):
    """Not its bits: another processor rounds differently, and learning magnifies that."""
    command = command_of(name)
    run = cli(*command, "--json", "--plot", "curve.png")
    summary, shipped = json.loads(run.out), fuzzyctl.simulate(command[2], name)
    assert run.code == summary["failures"] == shipped.failures == 0
    assert summary["cost"] == fuzzyctl.simulate(command[2], command[-1], stream=3).cost
    assert max(summary["cost"], shipped.cost) < summary["start_cost"] / 10


def test_the_shipped_pendulum_controllers_pass_the_published_tests():
    assert settles("pendulum/nefcon")
    assert survival("pendulum/garic", 100_000, starts=2) == 100_000


def test_the_shipped_boiler_controllers(monkeypatch, request):
    _, module, out = command_of("boiler/anfis")
    monkeypatch.setattr(sys, "argv", [module, out])
    monkeypatch.syspath_prepend(request.config.rootpath)
    runpy.run_module(module, run_name="__main__")
    names = ["boiler/expert", "boiler/nefcon", "boiler/anfis", "anfis.toml"]
    expert, nefcon, *anfis = (fuzzyctl.simulate("boiler", name).cost for name in names)
    assert nefcon < 1.5 * expert
    assert np.array(anfis) == pytest.approx(expert, rel=0.03)


def test_a_run_that_never_succeeded_exits_non_zero_and_loses_nothing(cli, tmp_path):
    (tmp_path / "old.toml").write_text("precious")
    backwards = "learn", "nefcon", "pendulum-nefcon", "--goodness", "angle=-0.5", "--out", "old.toml", "--force"
    run = cli(*backwards)
    assert run.code == 1
    assert "the sign of the action" in run.err
    assert (tmp_path / "old.toml").read_text() == "precious"
    assert cli(*backwards, "--keep").code == 1
    assert fuzzyctl.load("old.toml").output_names == ("force",)


def test_the_scenario_is_not_overwritten(cli, tmp_path):
    text = builtin_scenarios()["pendulum-nefcon"].read_text(encoding="utf-8")
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    assert "overwrite the scenario" in cli("learn", "nefcon", "s.toml", "--out", tmp_path / "s.toml").err
    assert (tmp_path / "s.toml").read_text(encoding="utf-8") == text


def test_distill_from_a_file(cli, tmp_path):
    (tmp_path / "law.py").write_text(
        "def lqr(x):\n    return x @ [3.2, 4.5, 41.5, 10.3]\n\ndef bad(x):\n    return y\n"
    )
    quick = "distill", "pendulum", "--rounds", 1, "--rules", 4, "--episodes", 8
    run = cli(*quick, "--teacher", "law.py:lqr", "--out", "student.toml", "--plot", "curve.svg")
    assert run.code == 0
    assert {"teacher", "student"} <= {line.partition(" ")[0] for line in run.out.splitlines()}
    assert len(fuzzyctl.load("student.toml").systems[0].rules) == 4
    assert "law.py, line 5: the teacher failed with NameError" in cli(*quick, "--teacher", "law.py:bad").err
    assert "defines no 'teacher'" in cli(*quick, "--teacher", "law.py").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn nefkon pendulum-nefcon", "Did you mean 'nefcon'?"),
        ("learn nefcon pendulum-garic", "states no fuzzy error"),
        ("learn nefcon pendulum-nefcon --goodness angel=1", "error: 'angel' is not a signal"),
        ("learn nefcon pendulum-nefcon --goodness angle=0", "the width of 'angle' is 0"),
        ("learn nefcon pendulum-nefcon --option set_steps=-1", "error: 'set_steps' cannot be -1"),
        ("learn nefcon pendulum-nefcon --option seed=1", "'seed' is not an option of the method"),
        ("learn nefcon pendulum-nefcon --out learned.txt", "'.txt' is not a controller format"),
        ("learn garic pendulum-garic --rules decremental", "'rules' is not an option of garic"),
        ("learn garic pendulum-nefcon", "no rules for GARIC"),
        ("learn garic pendulum --controller pendulum/lqr", "has no fuzzy system"),
        ("learn garic pendulum --output lead", "Did you mean 'lean'?"),
        ("distill pendulum-garic", "there is no teacher"),
        ("distill pendulum --rounds 0", "'rounds' is 0"),
    ],
)
def test_bad_input_is_one_message(arguments, message, cli):
    run = cli(*arguments.split())
    assert run.code == 1
    assert message in run.err


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("goodness =", "godness ="), ("{ angle = 0.5", "{ angel = 0.5"), ("start.angle", "start.angel")],
)
def test_a_mistake_in_the_table_has_its_line(right, wrong, cli, tmp_path):
    text = builtin_scenarios()["pendulum-nefcon"].read_text(encoding="utf-8").replace(right, wrong)
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    line = text[: text.index(wrong)].count("\n") + 1
    assert f"s.toml, line {line}: " in cli("learn", "nefcon", "s.toml").err
