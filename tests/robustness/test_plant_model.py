"""Equilibria and linear models of plants, against values worked from their equations."""

import math

import numpy as np
import pytest

from fuzzyctl.robustness import ConditionSpace, PlantModel
from fuzzyctl.sim import Action, Plant, State, load_scenario


def test_the_magnets_equilibria_and_poles():
    model = PlantModel("maglev")
    for found in model.equilibria([{"setpoint": gap, "k": 1e-3} for gap in (0.005, 0.012, 0.02)]):
        gap = found.conditions["setpoint"]
        current, rate = gap * math.sqrt(9.81 / 1e-3), math.sqrt(2 * 9.81 / gap)
        assert found.obstacle is None
        assert [*found.states, *found.actions] == pytest.approx([gap, 0, current, current])
        linear = model.linearise(found)
        assert sorted(np.linalg.eigvals(linear.a)) == pytest.approx(np.exp(np.array([-1 / 0.003, -rate, rate]) / 1000))
        assert linear.dead_times == [0.001]


@pytest.mark.parametrize("ph", [4.5, 6.35, 8.3, 10])
def test_the_slope_of_a_bisection_is_that_of_the_curve_that_it_solves(ph):
    def excess_acid(ph, carbonate):
        h = 10**-ph
        return h - 1e-14 / h - carbonate * (1 + 2 * 5.623e-11 / h) / (1 + h / 4.467e-7 + 5.623e-11 / h)

    model = PlantModel("ph")
    (found,) = model.equilibria([{"setpoint": ph}])
    assert found.outputs == pytest.approx([ph], abs=1e-3)
    slope = 2e-6 / (excess_acid(ph + 1e-6, found.states[1]) - excess_acid(ph - 1e-6, found.states[1]))
    assert model.linearise(found).c[0, 0] == pytest.approx(slope, rel=0.01)


def test_dry_friction_is_not_mistaken_for_a_search():
    assert not PlantModel("pendulum").equations.searched.any()


@pytest.mark.parametrize("compile", [True, False])
def test_a_plant_in_discrete_time_with_a_meter_and_a_constant(compile):
    def step(state, action, p):
        return 0.5 * math.sqrt(state.y) + state.size * action.u, state.used + action.u, state.size

    states = [State("y", "", 1.0), State("used"), State("size", "", 2.0)]
    plant = {"model": Plant(states=states, actions=[Action("u")], step=step), "compile": compile}
    model = PlantModel({"plant": plant, "sample_time": 1, "duration": 9, "goals": {"y": 4}, "sensors": {"y": {}}})
    (found,) = model.equilibria([{}])
    assert found.actions == pytest.approx([1.5])
    assert model.moving == [0]
    assert model.linearise(found).a[0, 0] == pytest.approx(0.125, rel=1e-5)


def test_only_values_that_meet_in_an_episode_are_combined():
    space = ConditionSpace(load_scenario("heater"))
    met = [space.at(point) for point in space.spread()]
    assert max(one["setpoint"] for one in met) == 60 and min(one["load"] for one in met) == -10
    assert all(35 <= one["setpoint"] <= 42 for one in met if one["load"])


def test_draws_that_go_together_stay_together(linear):
    draws = {"gain": {"uniform": [1, 2], "together": "size"}, "u_load": {"uniform": [10, 20], "together": "size"}}
    space = ConditionSpace(load_scenario(linear([1], [1, 1], parameters=draws)))
    assert all(one["u_load"] == pytest.approx(10 * one["gain"]) for one in map(space.at, space.spread()))
