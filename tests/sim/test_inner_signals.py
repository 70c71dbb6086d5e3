import pickle

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.engine import lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware import simulate_firmware
from fuzzyctl.sim import Experiment, compare, episode_seeds, load_scenario, simulate

COST = {"controller.error": {"iae": 2.0}, "controller.change": {"movement": 3.0}}


@pytest.fixture(scope="module")
def heater():
    return load_scenario("heater").changed({"duration": 120, "limits": {}, "goals.temperature": "setpoint"})


def test_inner_signals_are_what_the_blocks_compute(heater):
    result = simulate(heater, episodes=3, record=["error", "change", "rules", "rules.error"])
    error = result["setpoint"] - result["temperature.measured"]
    np.testing.assert_allclose(result["controller.error"][:-1], error[:-1])
    # A triangle from 0 over 10 to 20 K.
    np.testing.assert_allclose(result["rules.error.PS"][:-1], np.interp(error[:-1], [0, 10, 20], [0, 1, 0]), atol=1e-12)
    system = result.controller.systems[0]
    strengths = np.array([result[f"rules.rule{k + 1}"] for k in range(49)])
    values = [system.outputs[0].term(rule.conclusions[0].term).parameters[0] for rule in system.rules]
    np.testing.assert_allclose(strengths.sum(axis=0), 1)
    np.testing.assert_allclose(1.3 * (values @ strengths), result["change"], atol=1e-12)
    np.testing.assert_array_equal(result.costs, simulate(heater, episodes=3).costs)


def test_nothing_is_kept_unless_it_is_asked_for(heater):
    plotted = heater.changed({"plot": ["controller.rules.strengths"]})
    controller = heater.open_controller()
    assert Experiment(plotted, controller).loop.layout.size == Experiment(heater, controller).loop.layout.size
    with pytest.raises(FuzzyctlError, match=r'record=\["controller.change"\]'):
        simulate(heater, episodes=1)["change"]


def test_both_loops_charge_the_valid_samples_alike(heater):
    scenario = heater.changed({"cost": COST, "sensors.temperature.dropped": 0.3})
    result = simulate(scenario, episodes=16, traces=16)
    errors, changes = (result.signals[name][:, :-1] for name in COST)
    assert np.isnan(changes[:, 0]).any()
    by_hand = 2 * np.nansum(abs(errors), axis=1) + [3 * abs(np.diff(row[~np.isnan(row)])).sum() for row in changes]
    np.testing.assert_allclose(result.costs, by_hand)

    # As a tuner runs it: with an open parameter, on a worker, and for long enough to be fused.
    experiment = pickle.loads(pickle.dumps(Experiment(scenario, result.controller)))
    stepper = lower(result.controller, [("blocks", 1, "time_constant")]).stepper()
    fused = experiment.run([stepper], episode_seeds(2000))
    assert experiment.machine._fused
    np.testing.assert_allclose(fused.cost[0, :16], by_hand)


def test_a_baseline_that_lacks_a_signal_is_not_charged_and_says_so(heater):
    both = compare(heater.changed({"cost": COST}), episodes=2, record="push")
    pid = both["heater/pid"]
    np.testing.assert_allclose(pid.costs, 2 * pid.metrics["controller.error.iae"])
    assert np.isnan(pid.metrics["controller.change.movement"]).all()
    assert "leaves out controller.change.movement, because this controller has no such signal" in str(both)
    assert [one.has("controller.push") for one in both.results.values()] == [False, True]


def test_firmware_and_its_reference_both_leave_inner_terms_out(heater):
    plain = heater.changed({"cost": {"temperature": {"iae": 1}}})
    result = simulate_firmware(plain.changed({"cost": plain.settings.cost | COST}), episodes=2, record=["slope"])
    np.testing.assert_array_equal(result.floating.costs, simulate(plain, episodes=2).costs)
    assert abs(result.cost_change) < 0.02
    assert "firmware shows no inner signals" in str(result)
    assert result.floating.has("controller.slope")
    with pytest.raises(FuzzyctlError, match="only the floating-point engine"):
        result["slope"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[cost]\ncontroller.chnge = { movement = 1 }", 7, "Did you mean 'controller.change'"),
        ('[cost]\n"controller.rules.strengths" = { peak = 1 }', 7, "several signals"),
        ("[cost]\nchange = { movement = 1 }", 7, "is written controller.change"),
        ('plot = "heat vs controller.eror"\n[goals]\ntemperature = 1', 6, "Did you mean 'controller.error'"),
        ('plot = "heat vs controller.rules.error"\n[goals]\ntemperature = 1', 6, "several signals"),
    ],
)
def test_a_misspelt_name_gets_its_line(write, text, line, words):
    top = 'format = 1\nplant = "heater"\nsample_time = 1\nduration = 9\nsetpoints.setpoint = 40\n'
    with pytest.raises(FuzzyctlError, match=words) as caught:
        simulate(write("s.toml", top + text), "heater/expert")
    assert caught.value.line == line


def test_the_phase_plane_lies_over_the_rule_grid(heater):
    result = simulate(heater, episodes=1, record="slope vs error")
    axes = result.plot("slope vs error").axes[0]
    cells = {tuple(np.round(text.xy, 3)): text.get_text() for text in axes.texts}
    assert len(cells) == 49
    assert (cells[30, -0.5], cells[10, 0], cells[0, 0.5]) == ("PB", "PS", "NB")
    np.testing.assert_array_equal(axes.lines[-3].get_xydata().T, [result["error"], result["slope"]])


def test_modes_are_drawn_by_name():
    controller = fuzzyctl.load("swing-up/expert")
    block = next(block for block in controller.blocks if hasattr(block, "modes"))
    axes = simulate("swing-up", controller, episodes=1, record=block.name).plot(block.name).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [mode.name for mode in block.modes]


def test_an_action_holds_to_the_end_of_its_trace(bench):
    result = bench({"ramps": [[0, 0], [10, 10]]}, limits={"x": [-1, 5]})
    np.testing.assert_array_equal(result["u"][:6], [0, 1, 2, 3, 3, np.nan])
    assert result.controller_inputs().ravel().tolist() == [0, 1, 2, 3]
