import pytest

from fuzzyctl.model import Controller, Integrator, Sum
from fuzzyctl.robustness import LoopModel
from fuzzyctl.sim import load_scenario


@pytest.fixture(scope="session")
def pi():
    """A PI controller of `y`, whose set point is `r`."""

    def make(proportional, integral=0.0, sample_time=0.1, limits=(-1e3, 1e3)):
        blocks = [Sum("e", {"r": 1, "y": -1}), Sum("p" if integral else "u", {"e": proportional})]
        blocks += [Integrator("u", "e", limits, integral, plus="p")] if integral else []
        return Controller("pi", blocks, outputs=["u"], sample_time=sample_time)

    return make


@pytest.fixture(scope="session")
def linear():
    """A scenario in which a transfer function follows the set point 1."""

    def make(numerator, denominator, dead_time=0.0, **tables):
        plant = {"numerator": numerator, "denominator": denominator, "dead_time": dead_time}
        common = {"sample_time": 0.1, "duration": 30, "setpoints": {"r": 1}, "goals": {"y": "r"}}
        return common | {"plant": plant} | tables

    return make


@pytest.fixture(scope="session")
def rest():
    """Where a loop rests under some conditions."""

    def find(scenario, controller=None, **conditions):
        scenario = load_scenario(scenario)
        return LoopModel(scenario, scenario.open_controller(controller)).rests([conditions])[0]

    return find
