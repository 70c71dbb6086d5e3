import json
import subprocess
import sys
from pathlib import Path

import pytest
from format_samples import TIPPER_FIS, VALVE_TOML, edited

from fuzzyctl.formats import builtin_controllers, builtin_scenarios, load, save
from fuzzyctl.model import Controller, Sum


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tank.toml").write_text(VALVE_TOML)
    Path("rows.csv").write_text("note,FLOW,level\na,1,2.5\nb,0,10\nc,2,-3\nd,nan,1\n")


@pytest.mark.parametrize("words", [("level=2.5", "flow=1"), ("Flow=1", "LEVEL=2.5"), ("2.5", "1")])
def test_eval_takes_pairs_or_bare_values(cli, words):
    result = cli("eval", "tank.toml", *words)
    assert (result.code, result.out, result.err) == (0, "valve = 65 %\n", "")


def test_eval_reports_clamping_and_fallbacks(cli):
    clamped, silent = cli("eval", "tank.toml", "-3", "1"), cli("eval", "tank.toml", "10", "0", "--json")
    assert clamped.out == "valve = 80 %\n" and "clamped" in clamped.err
    assert json.loads(silent.out)["outputs"] == {"valve": 50}
    assert json.loads(silent.out)["events"] == {"clamped": 0, "no_rule": 1, "saturated": 0, "invalid": 0}


def test_eval_matches_a_tables_columns_by_name(cli):
    result = cli("eval", "tank.toml", "rows.csv", "--status")
    rows = ["level,flow,valve,status", "2.5,1,65,0", "10,0,50,2", "-3,2,80,1", "1,NaN,50,8"]
    assert result.out.splitlines() == rows
    assert "fallback (1 of 4 rows, first in row 2)" in result.err
    assert json.loads(cli("eval", "tank.toml", "rows.csv", "--json").out)["outputs"] == {"valve": [65, 50, 80, 50]}


def test_eval_writes_a_file_only_if_every_row_is_good(cli):
    Path("bare.csv").write_text("2.5;1\n")
    Path("bad.csv").write_text("level,flow\n1,1\n2,\n")
    assert cli("eval", "tank.toml", "bare.csv", "--out", "out.csv").code == 0
    assert "bad.csv, line 3: column 2 (flow)" in cli("eval", "tank.toml", "bad.csv", "--out", "out.csv").err
    assert Path("out.csv").read_text() == "level,flow,valve\n2.5,1,65\n"


def test_eval_reads_a_markdown_table(cli):
    Path("rows.md").write_text("| flow | level |\n|:---|---:|\n| 1 | 2.5 |\n")
    assert cli("eval", "tank.toml", "rows.md").out == "level,flow,valve\n2.5,1,65\n"


def test_eval_refuses_numbers_that_a_spreadsheet_made_into_dates(cli):
    Path("dates.csv").write_text("level;flow\n01.02.2024;1\n02.05.2024;1\n")
    result = cli("eval", "tank.toml", "dates.csv")
    assert (result.code, result.out) == (1, "") and "'level' holds dates" in result.err


@pytest.mark.parametrize("words", [("LEVEL=2.5,", "flow=1"), ("−3", "1")])
def test_explain_takes_the_values_that_eval_takes(cli, words):
    evaluated, explained = (json.loads(cli(each, "tank.toml", *words, "--json").out) for each in ("eval", "explain"))
    assert explained["outputs"] == evaluated["outputs"] == {"valve": 65 if "=" in words[0] else 80}


def test_eval_gives_matlabs_numbers_on_request(cli):
    Path("tipper.fis").write_text(TIPPER_FIS)
    assert cli("eval", "tipper.fis", "2", "1", "--samples", "101").out.startswith("tip = 7.0168")
    assert cli("eval", "tipper.fis", "2", "1").out.startswith("tip = 7.015")


def test_eval_says_that_a_controller_with_memory_takes_a_first_step(cli):
    Path("lag.toml").write_text('format = 1\nsample_time = 1\n[blocks.y]\nlow_pass = "x"\ntime_constant = 9\n')
    result = cli("eval", "lag.toml", "x=3")
    assert result.out == "y = 3\n" and "first step" in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "no value is given for level, flow"),
        (("1",), "has 2 inputs, not 1"),
        (("levl=1", "flow=1"), "Did you mean 'level'"),
        (("level=1", "level=2"), "given twice"),
        (("level=1,5", "flow=1"), "decimal point"),
        (("1", "1", "--jsn"), "Did you mean '--json'"),
        (("gone.csv",), "no such file"),
        (("1", "1", "--out", "tank.toml"), ".csv"),
    ],
)
def test_eval_refuses_bad_arguments(cli, words, message):
    result = cli("eval", "tank.toml", *words)
    assert (result.code, result.out) == (1, "") and message in result.err


@pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")
def test_convert_goes_by_extension(cli):
    chain = ["tank.toml", "a.fis", "b.fcl", "c.fll", "d.toml"]
    assert [cli("convert", chain[k], chain[k + 1]).code for k in range(4)] == [0] * 4
    assert cli("eval", "d.toml", "2.5", "1").out == "valve = 65\n"
    assert "'.txt' is not a controller format" in cli("convert", "tank.toml", "--out", "tank.txt").err


@pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")
def test_convert_takes_one_system_out_of_a_controller(cli):
    system = load("tank.toml").systems[0]
    save(Controller("both", [system, Sum("half", {"valve": 0.5})]), "both.toml")
    assert "--block tank" in cli("convert", "both.toml", "one.fis").err
    assert cli("convert", "both.toml", "one.fis", "--block", "tank").code == 0
    assert cli("eval", "one.fis", "2.5", "1").out == "valve = 65\n"


def test_list_shows_every_built_in(cli):
    first_words = {line.split()[0] for line in cli("list").out.splitlines() if line.strip()}
    assert first_words >= {"Scenarios", "Controllers", *builtin_scenarios(), *builtin_controllers()}
    assert list(json.loads(cli("list", "--json").out)["controllers"]) == list(builtin_controllers())


def test_list_and_convert_do_not_import_numba_and_convert_prints_what_is_lost():
    Path("held.toml").write_text(edited(VALVE_TOML, 'unit = "%"', 'fallback = "hold"'))
    script = """
import sys
from fuzzyctl.cli import main
for sys.argv[1:] in (["list"], ["convert", "held.toml", "held.fis"]):
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
assert "numba" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "warning: where no rule fires, MATLAB gives the middle" in result.stderr


def test_eval_reads_a_serial_log_and_counts_its_messages(cli):
    names = load("tank.toml").input_names
    rows = [f"10:15:0{k}.120 -> {names[0]}={k}, {names[1]}={value}" for k, value in enumerate(["0", "1", "ovf"])]
    Path("serial.txt").write_text("\n".join([rows[0], "10:15:00.500 -> pump on", *rows[1:]]))
    Path("clean.csv").write_text("0,0\n1,1\n2,nan\n")
    result = cli("eval", "tank.toml", "serial.txt")
    assert result.out == cli("eval", "tank.toml", "clean.csv").out != ""
    assert "1 line of text among the rows, the first in line 2" in result.err


def test_eval_does_not_guess_what_a_percentage_stands_for(cli):
    Path("shares.csv").write_text("50%,1\n20%,1\n")
    assert "50 or for 0.5" in cli("eval", "tank.toml", "shares.csv").err
