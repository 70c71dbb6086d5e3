import numpy as np
import pytest
from needed_tools import need

import fuzzyctl
from fuzzyctl.engine import lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware import simulate_firmware
from fuzzyctl.parameters import ParameterSpace
from fuzzyctl.sim import Experiment, ScenarioEnv, episode_seeds, load_scenario, simulate

NAN = np.nan
SENSORS = {"x": {"range": [0, 8], "steps": 8}, "speed": {"difference_of": "x"}}


def test_a_sensor_drops_out_with_those_derived_from_it(bench):
    result = bench(1.0, duration=5, sensors=SENSORS, events=[{"at": 2, "until": 4, "drop": "x"}])
    np.testing.assert_array_equal(result["x.measured"], [0, 1, NAN, NAN, 4, 5])
    np.testing.assert_array_equal(result["speed.measured"], [0, 1, NAN, NAN, 1, 1])


def test_a_sensor_sticks_where_it_was_or_at_a_code(bench):
    events = [{"at": 2, "duration": 2, "stick": "x"}, {"at": 5, "stick": {"x": 99}}]
    result = bench(1.0, duration=6, sensors=SENSORS, events=events)
    assert result["x.measured"].tolist() == [0, 1, 1, 1, 4, 8, 8]
    assert result["speed.measured"].tolist() == [0, 1, 0, 0, 3, 4, 0]


def test_each_episode_draws_its_own_time(bench):
    events = [{"at": {"choice": [1, 3]}, "duration": 2, "drop": "x"}]
    lost = np.isnan(bench(episodes=20, events=events).signals["x.measured"])
    assert {tuple(np.flatnonzero(row)) for row in lost} == {(1, 2), (3, 4)}


def test_the_operator_holds_or_sets_a_command(bench):
    events = [{"at": 0, "until": 1, "manual": "u"}, {"at": 3, "until": 5, "manual": "u"}]
    events.append({"at": 6, "until": 7, "manual": {"u": -2}})
    result = bench({"ramps": [[0, 0], [10, 10]]}, duration=8, start={"u": 9}, events=events)
    assert result["u"][:8].tolist() == [9, 1, 2, 2, 2, 5, -2, 7]
    env = ScenarioEnv(result.scenario)
    env.reset(seed=0)
    assert [env.step([k])[0][0] for k in range(8)] == result["x"][1:].tolist()


def _with_manual(name, action, value):
    scenario = load_scenario(name)
    dt, sensor = scenario.sample_time, next(iter(scenario.sensors))
    events = [
        {"at": 20 * dt, "until": 40 * dt, "manual": {action: value}},
        {"at": 60 * dt, "until": 70 * dt, "manual": action},
        {"at": 65 * dt, "until": 70 * dt, "drop": sensor},
    ]
    goals = {signal: goal.setpoint for signal, goal in scenario.goals.items()}
    return scenario.changed({"duration": 100 * dt, "limits": {}, "goals": goals, "events": events})


@pytest.mark.parametrize("name", ["heater/pid", "dc-motor/expert"])
def test_the_loop_tracks_as_a_policy_does_also_when_fused_for_tuning(name):
    controller = fuzzyctl.load(name)
    (action,) = controller.output_names
    scenario = _with_manual(name.partition("/")[0], action, 0.5)
    result, policy, state = simulate(scenario, controller, episodes=8), fuzzyctl.Policy(controller), None
    commands = result[f"{action}.command"]
    for k, readings in enumerate(np.column_stack([result[signal] for signal in result.input_signals])[:-1]):
        if 20 <= k < 40 or 60 <= k < 70:
            assert commands[k] == (0.5 if k < 40 else commands[59])
            state = policy.track(readings, [commands[k]], state)
        else:
            (expected,), state = policy.predict(readings, state)
            assert commands[k] == pytest.approx(expected, abs=1e-9)

    space = ParameterSpace(controller)
    experiment = Experiment(scenario, space.start)
    outcome = experiment.run([lower(space.start, space.addresses).stepper()], episode_seeds(2100))
    np.testing.assert_allclose(outcome.cost[0, :8], result.costs, rtol=1e-9)


def test_one_action_in_manual_leaves_the_other_under_control():
    held, other = list(load_scenario("drum-boiler").actuators)[:2]
    result = simulate(_with_manual("drum-boiler", held, 7.0), "drum-boiler/pid", episodes=1)
    assert set(result[f"{held}.command"][20:40]) == {7}
    assert len(set(result[f"{other}.command"][20:40])) > 5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["heater", "drum-boiler"])
@pytest.mark.parametrize("firmware", ["c", "atmega328p"])
def test_firmware_tracks_as_floating_point_does(name, firmware):
    need("host" if firmware == "c" else firmware)
    scenario = _with_manual(name, next(iter(load_scenario(name).actuators)), 7.0)
    twin, built = (simulate_firmware(scenario, f"{name}/pid", kind, episodes=9) for kind in ("twin", firmware))
    for action, actuator in scenario.actuators.items():
        ours, floating = (one.signals[f"{action}.command"] for one in (twin, twin.floating))
        np.testing.assert_array_equal(ours, built.signals[f"{action}.command"])
        np.testing.assert_allclose(ours, floating, atol=0.03 * np.ptp(actuator.limits))


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ('at = 1, drop = "temprature"', "Did you mean 'temperature'"),
        ('at = 1, manual = "temperature"', "not an action"),
        ("at = 1", "nothing happens"),
        ('drop = "temperature"', "'at' is missing"),
        ('at = 5, until = 3, drop = "temperature"', "ends before it begins"),
        ('at = 5, until = 7, duration = 2, drop = "temperature"', "Keep one"),
        ('at = 1, manual = { heat = "on" }', "not a number"),
    ],
)
def test_a_bad_event_gets_its_line(write, event, words):
    top = 'format = 1\nplant = "heater"\nsample_time = 1\nduration = 9\ngoals.temperature = 1\n'
    with pytest.raises(FuzzyctlError, match=words) as caught:
        load_scenario(write("s.toml", f'{top}events = [\n{{ at = 0, manual = "heat" }},\n{{ {event} }},\n]'))
    assert caught.value.line == 8
