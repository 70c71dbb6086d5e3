import pytest

from fuzzyctl import check, load, load_scenario

SCENARIOS = ["boiler", "dc-motor", "solar-mppt", "drum-boiler", "pendulum-v1", "swing-up", "washer", "washer-spin"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_expert_has_no_gap(name):
    assert check(f"{name}/expert").ok


@pytest.mark.parametrize("name", SCENARIOS)
def test_expert_and_baseline_read_the_environments_observation_in_order(name):
    scenario = load_scenario(name)
    observation = (*scenario.sensors, *scenario.setpoints)
    assert load(f"{name}/expert").input_names == scenario.open_baseline().input_names == observation
