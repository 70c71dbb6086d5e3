"""`tune` from end to end, on budgets of a fraction of a second."""

import csv
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import FuzzyctlError, simulate, tune
from fuzzyctl.model import Controller, Signal, Sum
from fuzzyctl.sim import Experiment, load_scenario
from fuzzyctl.tuning import Objective, Scorer
from fuzzyctl.tuning.blank import blank_controller
from fuzzyctl.tuning.genome import count_rules
from fuzzyctl.tuning.narrowed_limits import with_margins
from fuzzyctl.tuning.search import Search

QUICK = {"evaluations": 300, "episodes": 8, "validation": 64, "test": 200, "baseline": False}
QUICK_FLAGS = ["--evaluations", 200, "--episodes", 8, "--validation", 32, "--test", 32]

# dy/dt = u from y = 1, at a cost of ∫(y² + u²/4) dt. LQR theory gives u = −2y, and a cost of 1/2.
INTEGRATOR = {
    "sample_time": 0.01,
    "duration": 6,
    "plant": {"A": [[0]], "B": [[1]], "C": [[1]], "states": "x", "outputs": "y", "actions": "u"},
    "start": {"x": 1},
    "cost": {"y": {"ise": 1}, "u": {"effort": 0.25}},
}
SERVO = """
format = 1
sample_time = 0.05
duration = 10
plant = { numerator = 4, denominator = [1, 0.2, 0], outputs = "y", actions = "u" }
parameters.u_load = { uniform = [-0.3, 0.3] }
sensors = { e = { signal = "y", gain = -1 }, de = { difference_of = "e" } }
goals.y = 0
"""
ONE_EPISODE = {"episodes": 1, "validation": 1, "test": 1, "evaluations": 400}


def proportional(gain):
    return Controller("p", [Sum("u", {"y": gain})], inputs=[Signal("y", (-2, 2))])


def gain_of(controller):
    return dict(controller.blocks[0].gains)["y"]


@pytest.mark.parametrize("method", ["cma-es", "ga", "binary-ga", "de", "pso"])
def test_every_method_finds_the_gain_that_theory_gives(method):
    result = tune(INTEGRATOR, proportional(-0.7), method=method, **ONE_EPISODE | {"evaluations": 800})
    # The cost is flat near its minimum: a gain that is 20% off costs 2% more. The start costs 60% more.
    assert gain_of(result.controller) == pytest.approx(-2, rel=0.2)
    assert result.test["tuned"].cost == pytest.approx(0.5, rel=0.02)


def test_a_bound_and_a_constraint_each_hold_the_gain_back():
    bounded = tune(INTEGRATOR, proportional(-0.7), bounds={"u.y": (-1.5, -0.1)}, **ONE_EPISODE)
    assert -1.5 <= gain_of(bounded.controller) < -1.47
    constrained = tune(INTEGRATOR, proportional(-3), constraints={"u.peak": 1.2}, **ONE_EPISODE)
    assert -1.2 <= gain_of(constrained.controller) < -1.17
    assert not constrained.broken


def test_a_constraint_out_of_reach_is_reported():
    result = tune(INTEGRATOR, proportional(-0.7), constraints={"y.ise": 0.01}, **ONE_EPISODE)
    assert result.summary()["broken_constraints"] == ["y.ise"]
    assert "Broken" in str(result)


def test_when_nothing_beats_the_start_the_start_comes_back():
    start = proportional(-1.5)
    result = tune(INTEGRATOR, start, bounds={"u.y": (-1.5, -0.1)}, **ONE_EPISODE)
    assert result.controller is start and not result.improved
    assert "Nothing beat the start" in str(result)


def test_the_front_follows_the_trade_off_that_theory_gives(tmp_path):
    # For u = −k·y the error is 1/(2k) and the effort k/8, whose product is 1/16; sampling takes off k·dt.
    front = tune(INTEGRATOR, proportional(-2.0), method="nsga2", bounds={"u.y": (-4, -0.8)}, **ONE_EPISODE).front
    assert front.values.prod(axis=1) == pytest.approx(1 / 16, rel=0.05)
    assert (np.diff(front.values[:, 0]) > 0).all() and front.values[-1, 0] > 4 * front.values[0, 0]
    front.write(tmp_path)
    last = list(csv.DictReader((tmp_path / "front.csv").read_text().splitlines()))[-1]
    saved = fuzzyctl.load(tmp_path / f"front-{last['controller']}.toml")
    assert simulate(INTEGRATOR, saved, episodes=1).cost == pytest.approx(float(last["error"]) + float(last["effort"]))


def test_a_front_replaces_all_of_an_earlier_one_and_nothing_else(tmp_path):
    (tmp_path / "front-100.toml").write_text("mine")
    for population in (12, 4):
        options = ONE_EPISODE | {"evaluations": 40, "population": population}
        tune(INTEGRATOR, proportional(-2.0), method="nsga2", **options).front.write(tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("*.toml")) == [f"front-{n}" for n in (1, 100, 2, 3, 4)]


def test_the_tail_is_the_mean_of_the_worst_episodes():
    values = np.array([[1.0, 9, 3, 7], [np.nan, 2, np.nan, 4], [np.nan] * 4])
    assert Objective().statistic(values).tolist() == [5, 3, 0]
    assert Objective(tail=0.5).statistic(values).tolist() == [8, 4, 0]


def test_a_later_failure_scores_better_and_survival_best():
    scenario = load_scenario(INTEGRATOR | {"limits": {"y": [-2, 2]}})
    scorer = Scorer(scenario, proportional(1.5), [("blocks", 0, "gains", 0, 1)])
    scores = scorer(np.array([[3.0], [0.5], [0.01]]), np.array([0]))
    assert scores.failures.tolist() == [1, 1, 0]
    assert scores.score[0] > scores.score[1] > scores.score[2]


def test_limits_are_drawn_in_only_as_far_as_the_start_allows():
    scenario = load_scenario(INTEGRATOR | {"limits": {"y": [-np.inf, 1.02], "u": [-4, 4]}})
    limits = with_margins(scenario, proportional(-0.7), 0.05, np.array([0])).limits
    assert limits["u"].range == pytest.approx([-3.8, 3.8])
    assert limits["y"].range == pytest.approx([-np.inf, 1.02 * 0.975])


@pytest.fixture(scope="module")
def pendulum():
    return tune("pendulum", **QUICK | {"evaluations": 700, "baseline": True}, threads=1)


def test_the_pendulum_gets_clearly_better_beside_an_equally_tuned_baseline(pendulum):
    costs = [simulate("pendulum", one, episodes=200) for one in (pendulum.start, pendulum.controller)]
    assert costs[1].cost < 0.9 * costs[0].cost and costs[1].failures == 0
    assert fuzzyctl.check(pendulum.controller).ok
    assert pendulum.test["tuned baseline"].cost < pendulum.test["baseline"].cost
    assert pendulum.history["tuned baseline"][-1, 0] >= pendulum.evaluations


def test_the_plot_shows_convergence_and_the_sets(pendulum):
    labels = [axes.get_xlabel() for axes in pendulum.plot().axes]
    assert labels[0] == "evaluations" and "angle_error [rad]" in labels


def test_the_result_depends_on_the_seed_and_not_on_the_threads():
    one, two, other = (tune("pendulum", seed=s, threads=t, **QUICK).controller for s, t in ((1, 1), (1, 2), (2, 2)))
    assert one == two != other


def test_the_test_episodes_are_never_seen_before(monkeypatch):
    seen, run = set(), Experiment.run

    def watched(self, steppers, seeds, *rest):
        seen.update(np.asarray(seeds).tolist())
        return run(self, steppers, seeds, *rest)

    monkeypatch.setattr(Experiment, "run", watched)
    reported = tune("pendulum", **QUICK).test["tuned"].seeds
    assert len(seen) > 64 and not seen & {*reported.tolist(), *simulate("pendulum").seeds.tolist(), *range(1000)}


def test_karr_moves_the_feet_and_nothing_else():
    result = tune("pendulum", method="karr", **QUICK | {"evaluations": 500})
    assert result.test.difference("tuned").verdict == "better"
    for before, after in zip(result.start.systems, result.controller.systems, strict=True):
        assert (before.rules, before.outputs) == (after.rules, after.outputs)
        for old, new in zip(before.inputs, after.inputs, strict=True):
            assert [term.parameters[1] for term in old.terms] == [term.parameters[1] for term in new.terms]


def test_rule_selection_halves_a_7x7_table_without_a_gap():
    result = tune("heater", method="ishibuchi", **QUICK | {"evaluations": 600})
    assert count_rules(result.start) == 49 and count_rules(result.controller) <= 24
    assert result.test["tuned"].cost < 1.05 * result.test["start"].cost
    assert fuzzyctl.check(result.controller).ok


def test_a_structure_grows_from_no_controller_at_all():
    scenario = INTEGRATOR | {"sensors": {"y": {}}, "actuators": {"u": {"range": [-3, 3]}}}
    result = tune(scenario, **ONE_EPISODE | {"evaluations": 1000})
    assert count_rules(result.start) == 0 and result.settings.method == "structure"
    assert result.test["tuned"].cost == pytest.approx(0.5, rel=0.03)
    assert fuzzyctl.check(result.controller).ok


def test_a_new_structure_must_also_fail_no_more_than_the_start(monkeypatch):
    def failures(search, genes):
        return 0 if search.genome.start == start else 1

    scenario = INTEGRATOR | {"sensors": {"y": {}}, "actuators": {"u": {"range": [-3, 3]}}, "limits": {"y": [-2, 2]}}
    start = blank_controller(load_scenario(scenario))
    monkeypatch.setattr(Search, "_confirmed_failures", failures)
    assert not tune(scenario, start, **ONE_EPISODE).improved


def test_any_gymnasium_environment_can_be_tuned_on():
    scenario = {"duration": 2, "plant": {"gymnasium": "CartPole-v1", "outputs": ["x", "v", "angle", "spin"]}}
    start = Controller("p", [Sum("u", {"angle": 3, "spin": 0})], inputs=["angle", "spin"])
    options = {"episodes": 2, "validation": 4, "test": 4, "evaluations": 30, "population": 8}
    result = tune(scenario, start, bounds={"u.spin": (-2, 2)}, **options)
    assert result.test["tuned"].cost == -100 < result.test["start"].cost


def test_the_quantised_controller_is_what_is_reported():
    result = tune("heater", "heater/pid", quantised=True, **QUICK | {"evaluations": 100, "test": 16})
    twin = fuzzyctl.firmware.quantise(result.controller, "heater").stepper
    integers, floats = (simulate("heater", one, episodes=16, stream=3).cost for one in (twin, result.controller))
    assert result.improved and result.test["tuned"].cost == integers != floats


def test_a_budget_in_seconds_ends_the_search():
    result = tune("pendulum", **QUICK | {"evaluations": None, "seconds": 0.1})
    assert result.stop == "seconds" and result.evaluations > 0


def test_the_command_writes_a_controller_and_leaves_its_input_alone(cli, tmp_path):
    source, out, baseline = tmp_path / "mine.toml", tmp_path / "new" / "better.toml", tmp_path / "lqr.toml"
    fuzzyctl.save("pendulum/expert", source)
    text = source.read_text()
    flags = ["--controller", source, "--out", out, "--baseline-out", baseline, "--freeze", "cart", "--json"]
    result = cli("tune", "pendulum", *flags, *QUICK_FLAGS)
    summary = json.loads(result.out)
    assert result.code == 0 and source.read_text() == text
    assert summary["cost"] == simulate("pendulum", out, episodes=32, stream=3).cost < summary["start"]["cost"]
    assert summary["tuned_baseline"]["cost"] == simulate("pendulum", baseline, episodes=32, stream=3).cost
    assert fuzzyctl.load(out).systems[0] == fuzzyctl.load(source).systems[0]


def test_only_out_may_replace_the_input_and_only_with_something_better(cli, tmp_path):
    source = tmp_path / "mine.toml"
    fuzzyctl.save("heater/pid", source)
    source.write_text(text := f"# My notes\n{source.read_text()}")
    refused = cli("tune", "heater", "--controller", source, "--baseline-out", source)
    assert refused.code == 1 and "is an input" in refused.err
    # The best gain lies above these bounds, and the start is the upper one.
    narrow = "--parts", "heat.gain", "--bound", "heat.gain=0.04:0.0476"
    result = cli("tune", "heater", "--controller", source, "--out", source, *narrow, *QUICK_FLAGS)
    assert result.code == 0 and "Nothing beat the start" in result.out
    assert source.read_text() == text


def test_a_matlab_file_can_be_tuned_into_another(cli, reference, tmp_path):
    (scenario := tmp_path / "servo.toml").write_text(SERVO)
    flags = "--controller", reference / "pd3x3.fis", "--out", tmp_path / "tuned.fis", "--json"
    with pytest.warns(fuzzyctl.formats.ConversionWarning):
        summary = json.loads(cli("tune", scenario, *flags, *QUICK_FLAGS).out)
    assert summary["cost"] < 0.7 * summary["start"]["cost"]
    assert simulate(scenario, tmp_path / "tuned.fis", episodes=32, stream=3).cost == pytest.approx(summary["cost"])


def test_the_command_lists_what_would_be_tuned(cli):
    listed = cli("tune", "heater", "--list", "--freeze", "slope.scale", "--json")
    tuned = {row["name"]: row["tuned"] for row in json.loads(listed.out)["parameters"]}
    assert [tuned[name] for name in ("rules.error.scale", "rules.slope.scale", "error.setpoint")] == [
        "yes",
        "frozen",
        "no",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--freeze", "default"], "nothing to tune"),
        (["--controller", "pendulum/lqr", "--method", "karr"], "nothing to tune"),
        (["--bound", "force.scale=10:5"], "bounds [10, 5] are empty"),
        (["--bound", "force.scale=5"], "two numbers"),
        (["--method", "cmea-es"], "Did you mean 'cma-es'"),
        (["--constraint", "position.overshot=5"], "Did you mean 'overshoot'"),
        (["--method", "nsga2", "--objectives", "error"], "two or more"),
        (["--objectives", "error,rules"], "nsga2"),
        (["--tail", "200%"], "'tail' cannot be 2"),
        (["--evaluations", "0"], "'evaluations' cannot be 0"),
        (["--out", "tuned.txt"], "not a controller format"),
        (["--out", "tuned.fis"], "tuned.fis"),
        (["--plot", "tuned.bmp"], "cannot draw"),
        (["--out", "same.toml", "--checkpoint", "same.toml"], "another output"),
        (["--controller", "heater/pid"], "no sensor"),
        (["--front", "front"], "only nsga2"),
        (["--checkpoint", "."], "this is a folder"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Experiment, "run", None)
    result = cli("tune", "pendulum", *flags)
    assert result.code == 1 and message in result.err
    assert not list(tmp_path.iterdir())


def test_a_mistake_in_the_tuning_table_gets_its_line(tmp_path):
    text = Path(load_scenario("heater").document.path).read_text().partition("[tuning]")[0]
    for table, message in (('freeze = "slop"', "Did you mean 'slope'"), ("evaluatoins = 5", "'evaluations'")):
        (path := tmp_path / "oven.toml").write_text(f"{text}[tuning]\n{table}\n")
        with pytest.raises(FuzzyctlError, match=message) as error:
            tune(path)
        assert error.value.line == text.count("\n") + 2


def test_the_table_holds_for_the_scenarios_controller_and_does_not_hinder_another():
    def frozen(controller):
        scenario = load_scenario("heater").changed({"tuning": {"freeze": ["rules.error"], "baseline": False}})
        return [parameter.name for parameter in fuzzyctl.tuning.parameters(scenario, controller) if parameter.frozen]

    assert "rules.error.scale" in frozen(None) and frozen("heater/pid") == []


@pytest.mark.parametrize("method", ["cma-es", "nsga2", "structure"])
def test_a_mamdani_surface_dips_no_deeper_than_at_the_start(reference, method):
    def dip(controller):
        (system,) = controller.systems
        rows = np.stack(np.meshgrid(*(np.linspace(*v.limits, 81) for v in system.inputs)), axis=-1).reshape(-1, 2)
        surface = fuzzyctl.Evaluator(system).with_status(rows)[0].reshape(81, 81) / np.ptp(system.outputs[0].limits)
        return max((np.maximum.accumulate(surface, axis) - surface).max() for axis in (0, 1))

    result = tune(tomllib.loads(SERVO), reference / "pd7x7.fis", method=method, **QUICK | {"evaluations": 700})
    assert result.test["tuned"].cost < 0.5 * result.test["start"].cost
    controllers = [result.controller, *(result.front.controllers if result.front else ())]
    assert max(map(dip, controllers)) < dip(result.start) + 0.001


def test_a_checkpoint_of_an_earlier_version_is_refused_and_left_whole(tmp_path):
    (path := tmp_path / "run").write_text(text := '{"format": "fuzzyctl tuning checkpoint 1"}')
    with pytest.raises(FuzzyctlError, match="another version"):
        tune("heater", checkpoint=path, **QUICK)
    assert path.read_text() == text
