import math

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.model import Sum
from fuzzyctl.reporting.evidence.margins import measure_margins, stresses
from fuzzyctl.reporting.verdict import on_margins
from fuzzyctl.sim import Action, Plant, State
from fuzzyctl.sim.scenarios.values import read_value
from fuzzyctl.sim.scenarios.variants import rescaled


def measured(gain, **tables):
    """An integrator under proportional control: the error shrinks by the share `gain` in each sample."""
    scenario = {
        "sample_time": 1,
        "duration": 2000,
        "plant": {"numerator": [1], "denominator": [1, 0], "actions": "u", "outputs": "y"},
        "goals": {"y": 1},
        "limits": {"y": [-20, 20]},
    }
    controller = fuzzyctl.Controller("p", [Sum("u", {"y": -gain}, bias=gain)])
    result = fuzzyctl.simulate(scenario | tables, controller, episodes=8)
    return {margin.stress.name: margin for margin in measure_margins(result, stresses(result))}


def test_the_gain_margin_is_where_the_pole_leaves_the_unit_circle():
    margin = measured(0.4)["more gain"]
    assert margin.before(margin.failed) <= 2 / 0.4 < margin.failed.level < 1.04 * 2 / 0.4
    assert "y left" in margin.failed.cause


def test_the_delay_margin_agrees_with_the_characteristic_equation():
    def is_stable(delay):
        whole, part = int(delay), delay % 1
        polynomial = np.polyadd([1, -1, *[0] * (whole + 1)], [0.4 * (1 - part), 0.4 * part])
        return max(abs(np.roots(polynomial))) < 1

    margin = measured(0.4)["more delay"]
    assert is_stable(margin.before(margin.failed) - 0.05) and not is_stable(margin.failed.level)


def test_the_cost_doubles_at_half_the_gain():
    # The error after k samples is (1 - g)^k, which sums to (1 - g)/g: 1.5 for g = 0.4, and 3 for g = 0.25.
    margin = measured(0.4)["less gain"]
    assert margin.before(margin.degraded) == pytest.approx(0.25 / 0.4, rel=0.04)
    assert margin.failed is None and margin.summary()["fails_at"] is None


def test_a_stress_adds_to_what_the_scenario_has():
    found = measured(0.4, actuators={"u": {"gain": {"choice": [2, 2]}}})
    assert found["more gain"].failed.level == pytest.approx(2.5, rel=0.04)
    assert measured(0.4, actuators={"u": {"delay": 2}})["more delay"].failed.level < 2


def test_a_scenario_may_spell_its_tables_in_any_case():
    assert measured(0.4, Actuators={"u": {"Gain": 2}})["more gain"].failed.level == pytest.approx(2.5, rel=0.04)


def test_stated_noise_is_multiplied():
    margin = measured(0.4, sensors={"y": {"noise": 0.1}})["more noise"]
    # The noise is nearly all of the cost, which is linear in it.
    assert margin.stress.unit == "×" and margin.before(margin.degraded) == pytest.approx(2, rel=0.08)


def test_without_noise_it_is_added_as_a_share_of_the_span():
    trial = next(trial for trial in measured(0.4)["more noise"].trials if trial.level == 100)
    # The readings span 1. White noise of deviation 1 leaves y with the variance g/(2 - g).
    assert trial.cost / 2000 == pytest.approx(math.sqrt(0.4 / 1.6 * 2 / math.pi), rel=0.05)


def test_a_thin_margin_and_an_unreached_one_are_told():
    point = on_margins(list(measured(1.6).values()))
    assert point.grade == "note" and "little room for more gain, more delay" in point.text
    point = on_margins(list(measured(0.001, cost={"time": {"final": 1}}).values()))
    assert point.grade == "note" and "ended before it reached a limit" in point.text
    assert "did not move at all with more gain, less gain" in point.text


def test_a_reward_may_halve():
    # In two samples the output reaches g and then g·(2 - g), which sum to 1.04 for g = 0.4, and to half that for 0.185.
    margin = measured(0.4, duration=2, cost={"y": {"sum": -1}})["less gain"]
    assert margin.before(margin.degraded) == pytest.approx(0.185 / 0.4, rel=0.04)


def test_a_plant_that_raises_under_stress_has_failed():
    def step(state, action, p):
        if abs(action.u) > 1:
            raise RuntimeError("the fuse blew")
        return state.y + action.u

    plant = Plant(states=[State("y", "", 0.0)], actions=[Action("u", "")], step=step)
    margin = measured(0.4, duration=8, plant={"model": plant, "compile": False})["more gain"]
    assert margin.failed.level == pytest.approx(1 / 0.4, rel=0.04) and "fuse blew" in margin.failed.cause


def test_there_are_no_margins_if_every_episode_fails():
    assert measured(2.5) == {}


@pytest.mark.parametrize(
    "written",
    [
        1.5,
        {"spread": 0.2},
        {"uniform": [1, 2], "together": "batch"},
        {"normal": [1, 0.1]},
        {"steps": [[5, {"spread": 0.5}]]},
        {"ramps": [[0, 2], [9, 3]]},
        {"sine": 0.2, "period": 3},
        {"pulses": {"choice": [-0.5, 1]}, "width": 1, "gap": 2, "base": 3},
    ],
)
def test_every_kind_of_value_is_scaled_and_shifted(written):
    before = read_value(written, (), 1.0).bounds
    assert read_value(rescaled(written, 1.0, 3.0, 0.5), (), 1.0).bounds == pytest.approx(3 * np.array(before) + 0.5)


def test_a_loop_that_falls_into_a_limit_cycle_does_not_hold():
    # The cost is blind to the cycle, and the actuator's range keeps it from failing. The pole leaves the circle at 5×.
    margin = measured(0.4, cost={"time": {"final": 1}}, actuators={"u": {"range": [-0.13, 0.13]}})["more gain"]
    assert margin.failed is None and 4.5 <= margin.before(margin.degraded) <= 5 <= margin.degraded.level <= 5.5
    assert "period of 2 s" in margin.degraded.oscillation
