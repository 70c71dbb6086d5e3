import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.parameters import ParameterSpace
from fuzzyctl.sim import ScenarioVectorEnv, compare, load_scenario, simulate


def test_numpy_numbers_and_arrays_count_as_numbers(bench):
    plain = bench({"uniform": [1, 2]}, 3, 4, sample_time=0.1, sensors={"x": {"range": [0, 9], "bits": 4}})
    sensors = {"x": {"range": np.array([0, 9]), "bits": np.uint8(4)}}
    given = bench({"uniform": np.arange(1, 3)}, np.int64(3), np.int64(4), sample_time=np.float32(0.1), sensors=sensors)
    np.testing.assert_array_equal(given.signals["x.measured"], plain.signals["x.measured"])
    assert given.scenario.changed({"start.x": np.int64(18)}).start["x"].constant == 18


def test_the_options_of_tune_take_numpy_numbers_too():
    with pytest.raises(FuzzyctlError, match="outside its bounds"):
        fuzzyctl.tune("heater", "heater/pid", evaluations=np.int64(8), bounds={"push.error": np.array([1, 2])})


def test_arrays_that_print_alike_do_not_share_machine_code(bench):
    costs = [bench({"choice": np.array([1 + tiny])}, duration=1).cost for tiny in (0, 1e-12)]
    assert costs == [1, 1 + 1e-12]


def test_changed_sets_just_the_numbers_named():
    pid = fuzzyctl.load("heater/pid")
    other = pid.changed({"push.error": np.int64(9), "error.setpoint": 0.5})
    assert dict(other.blocks[2].gains) == {"error": 9, "slope": -53.6}
    assert dict(other.blocks[0].gains) == {"setpoint": 0.5, "temperature": -1}
    assert other.changed({"push.error": 7.5, "error.setpoint": 1}) == pid

    system = fuzzyctl.load("heater/expert").changed({"rules.error.sets.PS": 0.2, "rules.change.consequents.1": 3})
    error = system.systems[0].inputs[0]
    assert [error.term(name).parameters[k] for name, k in (("ZO", 2), ("PS", 1), ("PM", 0))] == [0.2] * 3
    assert error.term("NS").parameters[1] == pytest.approx(-1 / 3)
    assert system.systems[0].rules[0].conclusions[0].term == "PB"


@pytest.mark.parametrize(
    "name",
    ["heater/expert", "boiler/classic", "washer/expert", "swing-up/energy-lqr", "dc-motor/expert", "solar-mppt/expert"],
)
def test_changed_takes_every_listed_name(name):
    controller = fuzzyctl.load(name)
    listed = [one for one in ParameterSpace(controller).tunables if one.kind not in ("rules", "consequents", "feet")]
    wanted = {one.name: 0.999 * one.value for one in listed}
    found = {one.name: one.value for one in ParameterSpace(controller.changed(wanted)).tunables}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rules.eror.scale": 1}, "Did you mean 'rules.error.scale'"),
        ({"rules.error.scale": -1}, "above 0"),
        ({"rules.error.scale": "high"}, "finite number"),
        ({"rules.rules.3": 0}, "rules.weights.3"),
        ({"rules.change.consequents.1": 0.5}, "place of an output set"),
    ],
)
def test_changed_refuses_what_cannot_be(changes, words):
    with pytest.raises(FuzzyctlError, match=words):
        fuzzyctl.load("heater/expert").changed(changes)


def test_frames_hold_the_samples_and_the_episodes(bench):
    result = bench({"choice": [1, 2]}, episodes=6, duration=4, limits={"x": [-1, 5]})
    assert 0 < result.failures < 6
    assert result.to_frame()["x"].to_dict() == {t: t * result["u"][0] for t in range(int(result.ends[0]) + 1)}
    traces, episodes = result.to_frame("traces"), result.to_frame("episodes")
    assert not traces.isna().any().any()
    assert traces.groupby("seed").size().to_dict() == (episodes["duration"] + 1).to_dict()
    assert episodes["cost"].tolist() == result.costs.tolist()


def remembering(command, memory):
    memory["total"] = memory.get("total", 0) + command
    return {"u": memory["total"]}


class Adder:
    total = 0

    def __call__(self, command):
        self.total += command
        return self.total


def test_a_function_is_a_controller_with_a_memory_for_each_episode(bench):
    through = bench({"uniform": [1, 2]}, episodes=70, duration=3)
    functions = [lambda command, gain=1: gain * command, lambda observation: [observation[1]], remembering, Adder()]
    both = compare(through.scenario, functions, episodes=70)
    assert list(both.results) == ["lambda", "lambda (2)", "remembering", "Adder"]
    costs = both.to_frame()["cost"]
    for label, factor in zip(both.results, (1, 1, 10 / 6, 10 / 6), strict=True):
        np.testing.assert_allclose(costs[label], factor * through.costs)


def test_a_function_that_cannot_be_a_controller_is_told_why(bench):
    scenario, hidden = bench(1.0).scenario, Adder()
    for function, words in [
        (lambda x, comand: 0, "Did you mean 'command'"),
        (lambda x: None, "returned None. Return a number for each of: u"),
        (lambda command: hidden(command), "argument `memory`"),
    ]:
        with pytest.raises(FuzzyctlError, match=words):
            simulate(scenario, function)
    with pytest.raises(ZeroDivisionError):
        simulate(scenario, lambda x: 1 / x)


def test_reset_mask_restarts_some_and_leaves_the_others_untouched():
    scenario = load_scenario("heater").changed({"sensors.temperature.delay": 2.5, "sensors.temperature.lag": 3})
    masked, undisturbed, fresh = (ScenarioVectorEnv(scenario, 70) for _ in range(3))
    mask, heat = np.arange(70) % 3 == 0, np.full((70, 1), 80.0)
    for env in (masked, undisturbed):
        env.reset(seed=5)
        before = [env.step(heat)[0] for _ in range(30)][-1]
    seen = masked.reset(seed=500, options={"reset_mask": mask})[0]
    np.testing.assert_array_equal(seen, np.where(mask[:, None], fresh.reset(seed=500)[0], before))
    for _ in range(30):
        ours, old, new = (np.column_stack(env.step(heat)[:2]) for env in (masked, undisturbed, fresh))
        np.testing.assert_array_equal(ours, np.where(mask[:, None], new, old))
    with pytest.raises(FuzzyctlError, match="True or False for each of 70"):
        masked.reset(options={"reset_mask": [0, 1]})
