"""An export includes the steps with which its scenario derives inputs."""

import pytest
from firmware.comparing import played

import fuzzyctl
from fuzzyctl import Controller, Signal, load_scenario, simulate
from fuzzyctl.firmware import quantise, simulate_firmware
from fuzzyctl.firmware.forms import with_derived_inputs
from fuzzyctl.model import Sum

PD = Controller("pd", [Sum("heat", {"E": 4, "dE": 20}, 10)], inputs=[Signal("E", (-20, 20)), Signal("dE", (-1, 1))])
SENSORS = {
    "temperature": {"range": [0, 128], "bits": 10, "noise": 0.05},
    "error": {"error_of": "temperature"},
    "change": {"difference_of": "error", "lag": 3, "gain": 2, "range": [-5, 5]},
}


def oven(goal="setpoint", **sensors):
    return load_scenario(
        {"format": 1, "plant": "heater", "sample_time": 1, "duration": 200, "sensors": SENSORS | sensors}
        | {"setpoints": {"setpoint": {"steps": [[0, 20], [10, 50]]}}, "goals": {"temperature": goal}}
        | {"wiring": {"E": "error", "dE": "change"}}
    )


def inputs(result):
    return [field.name for field in result.inputs]


def test_the_c_takes_the_measurement_and_the_set_point():
    result = quantise(PD, oven(change={"difference_of": "error"}))
    assert inputs(result) == ["temperature", "setpoint"]
    # The change is that of the whole error, although E is clamped to 20.
    rows, expected = [[20, 50], [20.5, 50], [45, 50]], [90, 80, 10]
    assert played(result, rows)[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("scenario", "controller"),
    [(oven(), PD), (oven(45, error={"error_of": "temperature", "lag": 2}), PD), ("pendulum", "pendulum/lqr")],
)
def test_the_added_blocks_do_what_the_scenario_does(scenario, controller):
    scenario = load_scenario(scenario)
    if isinstance(controller, str):
        # The angle leaves the controller's range, and its speed must not stop there.
        scenario = scenario.changed({"start.angle": 0.55, "limits.angle": [-3, 3], "duration": 0.5})
    given = scenario.open_controller(controller)
    timed = Controller("c", given.blocks, inputs=given.inputs, sample_time=scenario.sample_time)
    derived = with_derived_inputs(timed, scenario)
    assert not {"E", "dE", "velocity", "angular_velocity"} & set(derived.input_names)
    ours, theirs = (simulate(scenario, one, episodes=8) for one in (derived, given))
    assert not ours.failures and ours.costs == pytest.approx(theirs.costs, rel=1e-9)


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        (oven(change={"difference_of": "error", "noise": 0.1}), ["dE", "temperature", "setpoint"]),
        (oven().changed({"events": [{"at": 5, "drop": "change"}]}), ["dE", "temperature", "setpoint"]),
        (oven(temperature={}), ["E", "dE"]),
        (oven({"setpoint": {"uniform": [40, 50]}}), ["E", "dE"]),
    ],
)
def test_what_a_chip_cannot_compute_stays_an_input(scenario, expected):
    assert inputs(quantise(PD, scenario)) == expected


@pytest.mark.parametrize(("keep", "expected"), [(False, ["temperature", "setpoint"]), (True, ["E", "dE"])])
def test_either_export_runs_in_the_loop(tmp_path, keep, expected):
    assert inputs(fuzzyctl.export(PD, tmp_path, scenario=oven(), keep_inputs=keep)) == expected
    assert abs(simulate_firmware(oven(), PD, "c", exported=tmp_path / "pd.json", episodes=4).cost_change) < 0.002
