import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

import fuzzyctl


@pytest.fixture
def log(tmp_path, hill, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ["speed,load,power", *(",".join(f"{value:.9f}" for value in row) for row in hill)]
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    return tmp_path / "log.csv"


def test_fit_saves_scores_and_plots(cli, log, hill):
    options = "--sets 3,2 --epochs 10 --option refine=5 --validation 20% --range speed=0:100 --test log.csv"
    run = cli("fit", "anfis", log, *options.split(), "--out", "rules.toml", "--plot", "fit.svg", "--json")
    summary, controller = json.loads(run.out), fuzzyctl.load("rules.toml")
    scores = summary["targets"]["power"]["scores"]
    assert (run.code, summary["rules"], scores["validation"]["rows"]) == (0, 6, 60)
    assert controller.limits("speed") == (0, 100)
    errors = fuzzyctl.Evaluator(controller)(hill[:, :2])[:, 0] - hill[:, 2]
    assert scores["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert "refinement" in (log.parent / "fit.svg").read_text(encoding="utf-8")


def test_a_table_as_a_spreadsheet_saves_it(cli, log):
    clean = cli("fit", "wang-mendel", log).out
    text = "Bench run 4\n\n" + log.read_text().replace(",", ";").replace(".", ",")
    log.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert cli("fit", "wang-mendel", log).out == clean != ""


def test_row_numbers_are_not_an_input(cli, log):
    clean, (header, *rows) = cli("fit", "wang-mendel", log).out, log.read_text().splitlines()
    log.write_text("\n".join([f",{header}", *(f"{k},{row}" for k, row in enumerate(rows))]))
    assert cli("fit", "wang-mendel", log).out.startswith(clean)


@pytest.mark.parametrize(("name", "is_input"), [("t", False), ("t [ms]", False), ("millis", False), ("T", True)])
def test_a_clock_is_not_an_input(cli, log, name, is_input):
    header, *rows = log.read_text().splitlines()
    log.write_text("\n".join([f"{name},{header}", *(f"{k / 10},{row}" for k, row in enumerate(rows))]))
    cli("fit", "wang-mendel", log, "--out", "rules.toml")
    assert (name in fuzzyctl.load("rules.toml").input_names) == is_input


def test_without_its_clamp_anfis_can_go_to_matlab(cli, log, hill):
    assert cli("fit", "anfis", log, "--epochs", 5, "--no-clamp", "--out", "rules.fis").code == 0
    assert fuzzyctl.Evaluator("rules.fis")(hill[:, :2])[:, 0] == pytest.approx(hill[:, 2], abs=1)


def test_classes_by_name(cli, log):
    iris = load_iris()
    rows = (f"{iris.target_names[k]},{','.join(map(str, x))}" for x, k in zip(iris.data, iris.target, strict=True))
    log.write_text("\n".join(["species,a,b,c,d", *rows]))
    assert "classify with nefclass" in cli("fit", "anfis", log, "--target", "species").err
    run = cli("fit", "nefclass", log, "--target", "Species", "--out", "iris.toml", "--plot", "iris.svg")
    assert run.code == 0 and "of 150 rows wrong" in run.out
    assert list(fuzzyctl.load("iris.toml").systems[0].outputs[0].index) == list(iris.target_names)


def test_a_fit_that_learned_nothing_fails_and_saves_nothing(cli, log):
    rows = [f"{a},{b}" for a in range(10) for b in (0, 1)] * 3
    log.write_text("\n".join(["a,b", *rows]))
    (log.parent / "rules.toml").write_text("earlier")
    run = cli("fit", "anfis", log, "--out", "rules.toml", "--force")
    assert run.code == 1 and "no better than a constant" in run.err
    assert (log.parent / "rules.toml").read_text() == "earlier"
    assert cli("fit", "anfis", log, "--out", "rules.toml", "--keep", "--force").code == 1
    assert fuzzyctl.load("rules.toml").output_names == ("b",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("anfis missing.csv", "missing.csv"),
        ("anfis gap.csv", "gap.csv, line 3: column 2 (load) has 'x'"),
        ("anfis log.csv --test gap.csv", "gap.csv, line 3"),
        ("anfis log.csv --target pwoer", "Did you mean 'power'"),
        ("anfis log.csv --out log.csv", "not a controller format"),
        ("anfis log.csv --out log.csv/rules.toml", "cannot write in"),
        ("anfis log.csv --plot fit.bmp", ".png"),
        ("anfis log.csv --sets many", "whole number"),
        ("anfis log.csv --sets 30", "log.csv: there are 300 rows to train on, but 2,880 parameters"),
        ("anfis log.csv --range speed=5", "speed=-5:5"),
        ("anfis log.csv --option order", "NAME=VALUE"),
        ("anfis log.csv --option seed=1", "no option 'seed'"),
        ("anfis", "no table"),
        ("anfis --scenario pendulum", "goes with the method fun"),
        ("fun --scenario pendulum --controller pendulum/lqr", "no fuzzy rules"),
        ("sonfin log.csv --epochs 5", "no option 'epochs'"),
    ],
)
def test_mistakes(cli, log, arguments, message):
    (log.parent / "gap.csv").write_text("speed,load,power\n1,2,3\n4,x,6\n7,8,9\n")
    run = cli("fit", *arguments.split())
    assert (run.code, run.out) == (1, "")
    assert message in run.err
