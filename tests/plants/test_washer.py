import numpy as np
import pytest

from fuzzyctl import load, load_scenario, simulate
from fuzzyctl.model import Controller, Mode, Modes, Sum, Transition
from fuzzyctl.sim import load_plant

OFF = {"level_wanted": -1, "temperature_wanted": 0, "agitation": 0, "pump": 0, "spin": 0, "done": 0}


def programme(phases, sample_time):
    """Each phase is its seconds, and what is not off in it."""
    modes = [
        Mode(f"phase{k}", OFF | settings, [Transition(f"phase{k + 1}", after=seconds)])
        for k, (seconds, settings) in enumerate(phases)
    ]
    blocks = [
        Modes("phase", (*modes, Mode(f"phase{len(modes)}", OFF | {"done": 1}))),
        Sum("valve", {"level_wanted": 4, "level": -4}),
        Sum("heat", {"temperature_wanted": 4, "temperature": -4}),
    ]
    outputs = ["valve", "heat", "pump", "agitation", "spin", "done"]
    return Controller("programme", blocks, outputs=outputs, sample_time=sample_time)


def reference_cycle(rinses=2, **parameters):
    drain, wash = (60, {"pump": 1}), {"level_wanted": 6, "temperature_wanted": 40, "agitation": 1}
    rinse = [drain, (120, {"pump": 1, "spin": 800}), (360, {"level_wanted": 10, "agitation": 1})]
    phases = [(300, {"level_wanted": 6}), (2400, wash), *rinse * rinses, drain, (300, {"pump": 1, "spin": 1200})]
    seconds = sum(seconds for seconds, _ in phases)
    scenario = {
        "plant": {"model": "washer"},
        "sample_time": 1,
        "duration": seconds,
        "parameters": parameters,
        "cost": {"water": {"final": 1}},
    }
    return simulate(scenario, programme(phases, 1), episodes=1)


def strength(result):
    return result["detergent"][-1] / (result["level"][-1] + result["absorbed"][-1])


def test_the_reference_cycle():
    result = reference_cycle()
    assert result["water"][300] == pytest.approx(14.7, abs=0.1)
    assert (result["temperature"] > 39.7).argmax() - 300 == pytest.approx(949, rel=0.02)
    assert 1 - result["soil_share"][-1] == pytest.approx(0.91, abs=0.01)
    assert result["foam"].max() == pytest.approx(0.12, abs=0.01)
    assert result["transmission"][2700] / (1 - 0.3 * result["foam"][2700]) == pytest.approx(0.42, abs=0.01)
    assert strength(result) == pytest.approx(0.14, abs=0.01)
    assert result["moisture"][-1] == pytest.approx(50, abs=1)
    assert result["water"][-1] == pytest.approx(46, abs=0.6)
    assert 2 * np.nansum(result["heat"]) / 3600 == pytest.approx(0.58, abs=0.01)


def test_a_triple_dose_foams_and_a_third_rinse_clears_it():
    two, three = (reference_cycle(rinses, dose=210, soiling=2.5) for rinses in (2, 3))
    assert two["foam"].max() == pytest.approx(0.58, abs=0.01)
    assert strength(two) == pytest.approx(0.42, abs=0.02)
    assert strength(three) < 0.2 * strength(two) and three["water"][-1] == pytest.approx(62, abs=0.8)


def test_until_it_drains_nothing_is_lost():
    result = reference_cycle()
    washing = slice(0, 2700)
    assert (result["level"] + result["absorbed"])[washing] == pytest.approx(result["water"][washing])
    assert result["soil_left"][washing] == pytest.approx(40)
    assert result["detergent_left"][washing] == pytest.approx(70)


def test_a_dry_heater_stays_off_and_water_brakes_the_drum():
    plant = load_plant("washer")
    assert plant.derivative(*plant.arguments(heat=1, level=0.5, temperature=20))[2] < 1e-4
    assert plant.observe(*plant.arguments(spin=1200, level=10))[2] < 10


def test_the_expert_infers_load_and_fabric(at_the_end):
    end = at_the_end(load_scenario("washer"), ["load", "absorbency", "wash_level"], 64)
    assert np.abs(end["load.command"] - end["load"]).max() < 1
    fabrics = np.array([1.2, 2.2, 3.0])
    named = fabrics[np.abs(end["absorbency.command"][:, None] - fabrics).argmin(axis=1)]
    assert (named == end["absorbency"]).mean() > 0.9
    assert np.corrcoef(end["load"], end["wash_level.command"])[0, 1] > 0.95


def wash(controller=None, **parameters):
    usual = {"load": 4, "absorbency": 2.2, "soak_time": 60, "soiling": 8, "ease": 1, "dose": 50, "inlet": 15}
    changes = {f"parameters.{name}": value for name, value in (usual | parameters).items()}
    return simulate(load_scenario("washer").changed(changes), controller, episodes=1)


def test_the_expert_washes_longer_for_more_soil():
    assert wash(soiling=2).ends[0] + 600 < wash(soiling=16).ends[0]


def test_the_expert_washes_grease_longer_than_mud():
    assert wash(soiling=14, ease=1).ends[0] + 200 < wash(soiling=14, ease=0.33).ends[0]


@pytest.mark.parametrize("name", ["washer/expert", "washer/tuned", "washer/linear"])
def test_a_rinse_is_added_only_after_foam(name):
    def fills(result):
        return (np.diff(np.nan_to_num(result["agitation"]), prepend=0) > 0).sum()

    assert (fills(wash(name, dose=35)), fills(wash(name, dose=210)), fills(wash("washer/fixed", dose=210))) == (3, 4, 4)


WASH = 3600, {"level_wanted": 6, "temperature_wanted": 40, "agitation": 1}
RINSE, SPIN = (180, {"level_wanted": 10, "agitation": 1}), (300, {"pump": 1, "spin": 1200})


@pytest.mark.parametrize(
    "phases",
    [[(2, {})], [RINSE, SPIN] * 3, [WASH, SPIN], [WASH, SPIN, RINSE, SPIN, RINSE], [(1e5, {})]],
    ids=["nothing", "no wash", "no rinse", "no last spin", "no end"],
)
def test_cutting_a_corner_does_not_pay(phases):
    costs = [simulate("washer", c, episodes=16).cost for c in (programme(phases, 2), load("washer/fixed"))]
    assert costs[0] > 1.5 * costs[1]
