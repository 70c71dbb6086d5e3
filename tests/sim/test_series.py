import pickle

import numpy as np
import pytest

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.robustness.conditions import ConditionSpace
from fuzzyctl.sim import load_scenario, rescaled, simulate

SCENARIO = """format = 1
plant = "heater"
controller = "heater/pid"
sample_time = 1
duration = 8
goals.temperature = "setpoint"
[setpoints]
setpoint = {%s}
"""


@pytest.mark.parametrize("form", ["steps", "ramps"])
@pytest.mark.parametrize("seed", range(4))
def test_an_array_gives_what_the_same_points_in_a_list_give(bench, form, seed):
    random = np.random.default_rng(seed)
    points = np.column_stack([np.sort(random.integers(seed - 2, 24, 9)) / 2, random.normal(size=9)])
    array, listed = (bench(parameters={"source": {form: given}})["source"] for given in (points, points.tolist()))
    np.testing.assert_allclose(array, listed, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("time,wanted\n0,20\n4,24\n6,30\n", ""),
        ("0,20\n4,24\n6,30\n", ""),
        ("Oven run\n\nZeit [ms];Other;SetPoint [°C]\n0;1;20,0\n\n4000;1;24,0\n6000;1;30,0\n", ""),
        ("when,a,b\n2026-03-01 23:59:58,1,20\n2026-03-02 00:00:02,1,24\n2026-03-02 00:00:04,1,30\n", ', column = "B"'),
        ("tick,v\n900,0\n1000,20\n5000,24\n7000,30\n", ', time = "tick", time_unit = "ms", start = 1000'),
        ("v\n20\n22\n24\n30\n", ", period = 2"),
    ],
)
def test_a_table_as_people_save_it(write, text, keys):
    table, path = write("p.csv", text), write("s.toml", SCENARIO % f'ramps = "p.csv"{keys}')
    carried = pickle.dumps(load_scenario(path))
    table.unlink()
    assert simulate(pickle.loads(carried), episodes=1)["setpoint"].tolist() == [20, 21, 22, 23, 24, 27, 30, 30, 30]


def test_an_edited_table_is_not_mistaken_for_the_old_one(write):
    path = write("s.toml", SCENARIO % 'steps = "p.csv"')
    for value in (30, 31):
        write("p.csv", f"t,v\n0,20\n3,{value}\n6,25\n")
        result = simulate(path, episodes=1)
        assert result["setpoint"][2:4].tolist() == [20, value]
    assert [time.constant for time in result.scenario.step_window("temperature")] == [3, 6]


@pytest.mark.parametrize(
    ("text", "keys", "place", "words"),
    [
        ("t,a,wanted\n0,1,2\n", ', column = "wantd"', ("s.toml", 8), "p.csv has no column 'wantd'. Did you mean"),
        ("t,a,b\n0,1,2\n", "", ("s.toml", 8), "no column 'setpoint'. Use one of: t, a, b. The key 'column'"),
        ("a,b\n0,1\n", "", ("s.toml", 8), "no column of times"),
        ("t,a\n0,1\n5,1\n4,1\n", "", ("s.toml", 8), "goes back in row 3"),
        ("t,a\n1700000000,1\n1700000001,2\n", "", ("s.toml", 8), "Add start"),
        ("t,a\n0,1\n1,\n2,1\n", "", ("p.csv", 3), "has no value"),
        ("t,a\n0,1\n", ", colum = 2", ("s.toml", 8), "Did you mean 'column'"),
    ],
)
def test_a_bad_table_gets_file_line_and_fix(write, text, keys, place, words):
    write("p.csv", text)
    with pytest.raises(FuzzyctlError, match=words) as caught:
        load_scenario(write("s.toml", SCENARIO % f'ramps = "p.csv"{keys}'))
    assert (caught.value.file.name, caught.value.line) == place


def test_a_long_profile_is_followed_point_by_point(bench):
    values = np.random.default_rng(0).normal(size=200_001)
    result = bench({"steps": values, "period": 0.01}, duration=2000)
    np.testing.assert_array_equal(result["command"], values[::100])


def test_the_stability_analysis_visits_the_extremes_of_a_series(bench):
    values = np.zeros(2000)
    values[[333, 777, 1500]] = -4, 9, 99
    space = ConditionSpace(bench({"steps": values, "period": 1 / 128}, duration=8).scenario)
    assert {space.at(point)["command"] for point in space.spread()} == {-4, 0, 9}


def test_a_channel_takes_a_series_that_a_stress_can_scale(bench):
    scenario = bench(
        1.0, actuators={"u": {"steps": 4, "range": [0, 1], "gain": {"steps": np.array([[2, 3]])}}}
    ).scenario
    doubled = rescaled(scenario.actuators["u"].gain, 1.0, 2.0, 0.0)
    assert bench(1.0, actuators={"u": {"gain": doubled}})["u"][:4].tolist() == [2, 2, 6, 6]


def test_a_result_does_not_replace_the_profile_that_it_follows(write, cli, tmp_path):
    run = tmp_path / "run.csv"
    assert cli("simulate", "heater", "--episodes", "1", "--out", str(run)).code == 0
    path = write("s.toml", SCENARIO % 'steps = "run.csv", time = "time"')
    assert "would overwrite a profile" in cli("simulate", str(path), "--out", str(run)).err
