"""The DC motor and the solar panel against their physics, and the projects that `fuzzyctl new` makes of them."""

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import load_scenario, simulate


def held(model, duty, duration, sample_time, **parameters):
    """The plant's signals at a constant duty."""
    scenario = {"format": 1, "plant": model, "sample_time": sample_time, "duration": duration}
    scenario |= {"parameters": parameters, "setpoints": {"zero": 0}, "cost": {"duty": {"effort": 1}}}
    constant = fuzzyctl.Controller("held", [fuzzyctl.model.Sum("duty", {"zero": 1}, duty)])
    return simulate(load_scenario(scenario), constant, episodes=1)


def test_the_motor_settles_where_voltage_and_torque_balance():
    result = held("dc_motor", 0.5, 1.5, 0.005, load=0.04)
    # 12 V = 2·i + 0.05·w, and 0.05·i = 2e-5·w + 0.01 + 0.04.
    speed = 10 / 0.0508
    assert result["speed"][-1] == pytest.approx(speed, rel=1e-4)
    assert result["current"][-1] == pytest.approx(1 + 4e-4 * speed, rel=1e-4)


def test_without_friction_the_motor_is_a_second_order_lag():
    result = held("dc_motor", -1, 0.3, 0.001, viscous=0, coulomb=0)
    (a, b), time = np.roots([0.006 * 1e-4, 2 * 1e-4, 0.05**2]), np.arange(301) * 0.001
    speed = -480 * (1 + (b * np.exp(a * time) - a * np.exp(b * time)) / (a - b))
    assert result["speed"] == pytest.approx(speed, abs=0.01)
    assert result["angle"][-1] == pytest.approx(speed[:-1].sum() * 0.001 + speed[-1] * 0.0005, rel=1e-4)


def test_the_panel_has_its_short_circuit_current_and_open_circuit_voltage():
    assert held("solar_panel", 1, 1, 0.05, light=0.5)["current"][-1] == pytest.approx(2.75)
    unloaded = held("solar_panel", 0, 1, 0.05, temperature=50)
    assert (unloaded["voltage"][-1], unloaded["current"][-1]) == pytest.approx((20, 0), abs=1e-9)


@pytest.mark.parametrize("light", [0.15, 1.0])
def test_the_available_power_is_the_peak_of_the_curve(light):
    volts = np.linspace(0, 22, 20_001)
    power = volts * 5.5 * (light - np.expm1(volts / 1.3) / np.expm1(22 / 1.3))
    result = held("solar_panel", 1 - volts[power.argmax()] / 26, 1, 0.05, light=light)
    assert (result["power"][-1], result["available"][-1]) == pytest.approx([power.max()] * 2, rel=1e-6)


def test_the_tracker_comes_back_from_beyond_the_open_circuit_voltage():
    scenario = load_scenario("solar-mppt").changed({"parameters.battery": 48, "parameters.light": 1})
    result = simulate(scenario, episodes=1)
    assert result["power"][2] < 0.1 and result["lost"][-100:].mean() < 0.02 * result["available"][-1]


@pytest.mark.parametrize(("template", "name"), [("fuzzy-pid", "dc-motor"), ("MPPT", "solar-mppt")])
def test_a_new_project_is_its_own_copy_of_the_built_in_scenario(cli, tmp_path, template, name):
    assert cli("new", tmp_path, "--template", template).code == 0
    path = tmp_path / "scenarios" / f"{name}.toml"
    assert path.read_text(encoding="utf-8").count('"../') == 3
    assert simulate(path, episodes=4).cost == simulate(name, episodes=4).cost


def test_the_scheduled_pid_runs_and_a_misspelt_template_writes_nothing(cli, tmp_path):
    assert "scheduled-pid" in cli("new", tmp_path / "a", "--template", "sheduled-pid").err
    assert not (tmp_path / "a").exists() and cli("new", tmp_path, "--template", "scheduled-pid").code == 0
    comparison = fuzzyctl.compare(tmp_path / "scenarios" / "conical-tank.toml", episodes=32)
    assert comparison.difference("pid").verdict == "worse"
