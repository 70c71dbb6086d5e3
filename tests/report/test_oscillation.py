"""Sustained oscillation, on loops whose behaviour is known from theory."""

import json
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import brentq

import fuzzyctl
from fuzzyctl.firmware import simulate_firmware
from fuzzyctl.model import Integrator, Limit, Mode, Modes, Sum, Transition
from fuzzyctl.sim import Action, Plant, State, sin
from fuzzyctl.sim.metrics.cycles import find_cycles

LAG, DEAD_TIME, SAMPLE_TIME = 10.0, 2.0, 0.1
# Holding the action for a sample adds half a sample of delay.
DELAY = DEAD_TIME + SAMPLE_TIME / 2
RESET_TIME = 8.0


def scenario(**tables):
    """A lag with dead time and a gain of 1."""
    plant = {"numerator": [1], "denominator": [LAG, 1], "actions": "u", "outputs": "y"}
    return {
        "sample_time": SAMPLE_TIME,
        "duration": 200,
        "plant": plant,
        "setpoints": {"r": 1},
        "actuators": {"u": {"delay": DEAD_TIME}},
        "goals": {"y": "r"},
    } | tables


def relay(level=2):
    blocks = [Sum("sign", {"r": 1e9, "y": -1e9}), Limit("u", "sign", (-level, level))]
    return fuzzyctl.Controller("relay", blocks, sample_time=SAMPLE_TIME)


def ultimate():
    """The gain and the period at which the PI loop's phase is -180°."""
    frequency = brentq(lambda w: math.atan(1 / (RESET_TIME * w)) + math.atan(LAG * w) + DELAY * w - math.pi, 0.2, 2)
    return math.hypot(1, LAG * frequency) / math.hypot(1, 1 / (RESET_TIME * frequency)), math.tau / frequency


def pi(share, limit=5):
    """At this share of the ultimate gain."""
    gain = share * ultimate()[0]
    blocks = [
        Sum("e", {"r": 1, "y": -1}),
        Sum("p", {"e": gain}),
        Integrator("u", "e", (-limit, limit), gain / RESET_TIME, plus="p"),
    ]
    return fuzzyctl.Controller("pi", blocks, sample_time=SAMPLE_TIME)


def found(controller, episodes=4, **tables):
    result = fuzzyctl.simulate(scenario(**tables), controller, episodes=episodes, traces=0)
    return {one.signal: one for one in result.oscillations}


NOISE = {"sensors": {"y": {"noise": 0.03}}}
SINE = {"setpoints": {"r": {"sine": 0.5, "period": 9, "base": 1}}}
SQUARE = {"setpoints": {"r": {"pulses": 1, "width": 12, "gap": 12}}}
HUM = {"actuators": {"u": {"delay": DEAD_TIME, "offset": {"sine": 1, "period": 15}}}}
COARSE = {
    "sensors": {"y": {"range": [0, 2], "bits": 6}},
    "actuators": {"u": {"delay": DEAD_TIME, "range": [-5, 5], "bits": 6}},
}
AT_REST = {"setpoints": {"r": 0}, **NOISE}
DISTURBED = [{}, NOISE, SINE, SQUARE, HUM, COARSE, AT_REST]


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_relay_with_dead_time_has_the_period_and_size_of_theory(noise):
    # After a crossing the output runs on towards the level for the delay, and then turns back.
    peak = 2 * (1 - math.exp(-DELAY / LAG))
    half_period = DELAY + LAG * math.log(1 + peak / 2)
    cycle = found(relay(), setpoints={"r": 0}, sensors={"y": {"offset": 1e-6, "noise": noise}})
    assert cycle["y"].period == pytest.approx(2 * half_period, rel=0.03)
    assert cycle["y"].size == pytest.approx(2 * peak, rel=0.03)
    assert cycle["u"].size == pytest.approx(4) and not cycle["y"].growing and not cycle["y"].minor


@pytest.mark.parametrize("tables", DISTURBED)
@pytest.mark.parametrize("share", [1.06, 1.5])
def test_a_pi_beyond_its_gain_margin_oscillates_near_the_ultimate_period(share, tables):
    assert found(pi(share), **tables)["y"].period == pytest.approx(ultimate()[1], rel=0.15)


@pytest.mark.parametrize("tables", DISTURBED)
@pytest.mark.parametrize("share", [0.3, 0.97])
def test_a_pi_inside_its_gain_margin_does_not_however_it_is_disturbed(share, tables):
    if share == 0.97 and tables is COARSE:
        tables = {"sensors": {"y": {"range": [0, 2], "bits": 12}}}
    assert found(pi(share), **tables) == {}


def test_the_noise_in_that_test_looks_like_a_limit_cycle():
    trace = fuzzyctl.simulate(scenario(**NOISE), pi(0.97), episodes=1)["y"]
    assert find_cycles(trace[1000:], 0.01).count > 10


@pytest.mark.parametrize("share", [1.05, 2])
def test_an_oscillation_that_nothing_limits_is_growing(share):
    assert found(pi(share, limit=1e200))["y"].growing


def test_an_oscillation_at_only_one_set_point_is_found_there():
    def step(state, action, p):
        return state.y + (action.u * (1 + 0.5 * state.y) - state.y) * p.sample_time / LAG

    # The plant's gain is 1.1 at 0.2 and 2 at 2.
    plant = Plant(states=[State("y", "m")], actions=[Action("u", "V")], step=step)
    steps = {"r": {"steps": [[0, 0.2], [100, 2], [200, 0.2]]}}
    cycle = found(pi(0.65), plant=plant, duration=300, setpoints=steps)["y"]
    assert (cycle.time, cycle.unit) == (pytest.approx(200), "m")


def test_a_rare_oscillation_is_found_in_the_costliest_episodes():
    actuators = {"u": {"delay": DEAD_TIME, "gain": {"choice": [1] * 499 + [4]}}}
    result = fuzzyctl.simulate(scenario(actuators=actuators), pi(0.3), episodes=2000, traces=0)
    assert result.oscillations[0].seed == result.worst_seed and result.costs.argmax() > 100


def test_a_disturbance_inside_the_plant_is_no_limit_cycle():
    def step(state, action, p):
        return state.y + (action.u + sin(0.4 * p.time) + 0.5 * sin(0.93 * p.time) - state.y) * p.sample_time / LAG

    plant = Plant(states=[State("y", "")], actions=[Action("u", "")], step=step)
    assert found(pi(0.3), plant=plant) == {} and "y" in found(pi(1.5), plant=plant)


def test_a_timed_programme_is_no_limit_cycle():
    modes = [Mode("on", {"u": 2}, [Transition("off", after=7)]), Mode("off", {"u": 0}, [Transition("on", after=5)])]
    assert found(fuzzyctl.Controller("timer", [Modes("m", modes)], inputs=["y"], sample_time=SAMPLE_TIME)) == {}


def test_a_scenario_without_goals_is_judged_by_what_the_controller_reads():
    assert "y" in found(relay(), goals={}, cost={"u": {"effort": 1}})


def test_a_limit_cycle_within_the_band_is_minor():
    assert found(relay(), goals={"y": {"setpoint": "r", "band": 0.5}})["y"].minor


def test_a_very_long_episode_is_judged_in_little_memory_and_keeps_its_late_step():
    gain = {"steps": [[0, 1], [150_000, 4]]}
    long = scenario(duration=200_000, actuators={"u": {"delay": DEAD_TIME, "gain": gain}}, **NOISE)
    result = fuzzyctl.simulate(long, pi(0.3), episodes=1, traces=0)
    tracemalloc.start()
    period = result.oscillations[0].period
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The episode's own signals would take 80 MB.
    assert period == pytest.approx(ultimate()[1], rel=0.1) and peak < 45e6


def test_nothing_is_replayed_until_it_is_asked_for_and_a_result_pickles():
    result = fuzzyctl.simulate(scenario(), relay(), episodes=2)
    assert "oscillations" not in vars(result)
    assert pickle.loads(pickle.dumps(result)).oscillations == result.oscillations != ()


@pytest.mark.parametrize(
    "name",
    ["heater", "boiler", "drum-boiler", "pendulum", "pendulum-v1", "swing-up", "washer", "washer-spin"],
)
def test_no_shipped_expert_or_baseline_oscillates(name):
    for result in fuzzyctl.compare(name, episodes=32, traces=0).results.values():
        assert result.oscillations == ()


def test_ripple_from_integers_in_the_controller_is_no_limit_cycle():
    for name in ("pendulum", "heater"):
        assert simulate_firmware(name, episodes=16).oscillations == ()


def test_the_commands_tell_of_it(cli, tmp_path):
    blocks = [Sum("sign", {"setpoint": 1e3, "temperature": -1e3}), Limit("heat", "sign", (0, 100))]
    fuzzyctl.save(fuzzyctl.Controller("relay", blocks), path := tmp_path / "relay.toml")
    commands = [("simulate", "heater", "--controller", path), ("compare", "heater", "heater/pid", path)]
    for command in commands:
        assert "sustained oscillation: temperature swings" in cli(*command, "--episodes", 4).out
    simulated, compared = (json.loads(cli(*command, "--episodes", 4, "--json").out) for command in commands)
    assert simulated["oscillates"] and {"signal", "period", "size"} <= simulated["oscillations"][0].keys()
    assert [entry["oscillates"] for entry in compared["controllers"]] == [False, True]


def test_tune_tells_of_it():
    tuning = fuzzyctl.tune(scenario(tuning={"test": 4, "validation": 4, "episodes": 1}), relay(), evaluations=8)
    assert "tuned: sustained oscillation: y swings" in str(tuning)
    assert tuning.summary()["oscillates"] and tuning.summary()["start"]["oscillations"][0]["signal"] == "y"


@pytest.mark.parametrize("seed", range(10))
def test_the_cycles_of_a_noisy_wave_are_its_own(seed):
    random = np.random.default_rng(seed)
    period, size = random.uniform(20, 200), 10 ** random.uniform(-6, 6)
    wave = size / 2 * np.sin(math.tau * np.arange(4000) / period + random.uniform(0, 6))
    cycles = find_cycles(wave + random.normal(7 * size, 0.005 * size, len(wave)), 0.1 * size)
    assert (cycles.period, cycles.size) == pytest.approx((period, size), rel=0.04) and not cycles.decays
    assert find_cycles(wave * np.exp(-np.arange(4000) / 4000), 0.01 * size).decays
