"""`Policy` matches signals by name wherever there are names, and by position only where there are none."""

import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces, wrappers

from fuzzyctl import Controller, FuzzyctlError, Policy, simulate
from fuzzyctl.model import Integrator, Sum
from fuzzyctl.sim import ScenarioEnv

HEATER = "fuzzyctl/Heater-v0"
# The environment observes the temperature and then the set point.
BACKWARDS = Controller(
    "backwards",
    [Sum("error", {"setpoint": 1, "temperature": -1}), Sum("heat", {"error": 3})],
    inputs=["setpoint", "temperature"],
    outputs=["error", "heat"],
)
TWO = Controller("two", [Sum("b", {"y": 1, "x": -10}), Integrator("a", "x", (-99, 99))], outputs="ba", sample_time=1)


class Named(gymnasium.Env):
    observation_space, action_space = spaces.Box(-99, 99, (3,)), spaces.Box(-99, 99, (2,))
    observation_names, action_names = ("x", "spare", "y"), ("a", "b")


class Keyed(gymnasium.Env):
    observation_space = spaces.Dict(x=spaces.Box(-9, 9, (1,)), w=spaces.Box(-9, 9, (2,)), y=spaces.Box(-9, 9, ()))
    action_space = spaces.Dict(a=spaces.Box(-99, 99, (1,)), b=spaces.Box(-99, 99, ()))


def test_inputs_in_another_order_cost_what_they_do_in_simulate():
    env = gymnasium.make(HEATER)
    policy, (observation, _), total, over = Policy(BACKWARDS, env), env.reset(seed=7), 0.0, False
    while not over:
        observation, reward, *ended, _ = env.step(policy.predict(observation)[0])
        total, over = total + reward, any(ended)
    assert -total == pytest.approx(simulate("heater", BACKWARDS, episodes=1, seed=7).cost, rel=1e-9)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_names_are_found_inside_vector_environments_and_their_wrappers(mode):
    env = wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(HEATER, 2, mode))
    policy = Policy(BACKWARDS, env)
    env.close()
    assert policy.predict([[20, 30], [40, 45]])[0].tolist() == [[30], [15]]


class Subprocesses:
    """As Stable-Baselines3's SubprocVecEnv behaves."""

    def __init__(self, env):
        self.remotes, self.observation_space, self.action_space = [env], env.observation_space, env.action_space

    def has_attr(self, name):
        return self.remotes[0].has_wrapper_attr(name)

    def get_attr(self, name, indices):
        return [pickle.loads(pickle.dumps(self.remotes[indices].get_wrapper_attr(name)))]


def test_names_are_found_in_another_process():
    assert Policy(BACKWARDS, Subprocesses(gymnasium.make(HEATER))).predict([[20, 30]])[0].tolist() == [[30]]


def test_an_environment_as_a_plant_is_connected_by_its_own_names():
    result = simulate({"plant": {"gymnasium": HEATER}, "duration": 300}, BACKWARDS, episodes=1)
    assert result["u"][:-1] == pytest.approx(np.clip(3 * (result["y2"] - result["y1"]), 0, 100)[:-1])
    assert result["u"][-2] > 10


def test_the_scenarios_wiring_applies():
    scenario = {"sample_time": 1, "duration": 9, "plant": {"model": "heater"}, "setpoints": {"setpoint": 50}}
    wiring = {"want": "setpoint", "have": "temperature", "power": "heat"}
    env = ScenarioEnv(scenario | {"goals": {"temperature": "setpoint"}, "wiring": wiring})
    policy = Policy(Controller("c", [Sum("power", {"want": 1, "have": -1})]), env)
    for observation in ([20, 50], {"setpoint": 50, "temperature": 20}, {"have": 20, "want": 50}):
        assert policy.predict(observation)[0].tolist() == [30]


def test_actions_and_applied_values_go_in_the_environments_order():
    policy = pickle.loads(pickle.dumps(Policy(TWO, wrappers.TimeLimit(Named(), 9))))
    assert policy.predict([1, 7, 2])[0].tolist() == [1, -8]
    for applied in ([40, 0], {"b": 0, "a": 40}):
        assert policy.predict([0, 7, 2], policy.track([0, 7, 2], applied))[0].tolist() == [40, 2]


def test_dict_spaces_go_by_their_keys_flattened_or_not():
    observation = {"x": np.array([1.0]), "w": np.array([5.0, 6.0]), "y": np.array(2.0)}
    action, _ = Policy(TWO, Keyed()).predict(observation)
    assert action in Keyed.action_space
    assert (action["a"].tolist(), action["b"].tolist()) == ([1], -8)
    flat = wrappers.FlattenObservation(Keyed())
    assert Policy(TWO, flat).predict(flat.observation(observation))[0] == action
    batch = {key: np.stack([value, 2 * value]) for key, value in observation.items()}
    assert Policy(TWO, gymnasium.vector.SyncVectorEnv([Keyed] * 2)).predict(batch)[0]["b"].tolist() == [-8, -16]


@pytest.mark.parametrize("env", [None, Named()])
def test_tables_go_by_their_column_names(env):
    frame = pd.DataFrame({"time": [0, 1], "X": [1.0, 2.0], "y": [2.0, 0.0]})
    b = 1 if env else 0
    for table in (frame, frame.to_dict("list"), frame.to_records()):
        assert Policy(TWO, env).predict(table)[0][:, b].tolist() == [-8, -20]
    assert Policy(TWO, env).predict(frame.iloc[0])[0][b] == -8
    with pytest.raises(FuzzyctlError, match="no value is given for y"):
        Policy(TWO, env).predict(pd.DataFrame({"p": [1.0], "q": [2.0]}))


def test_names_without_a_match_are_refused():
    env = gymnasium.make(HEATER)
    with pytest.raises(FuzzyctlError, match=r"reads 'temperatur'.*Did you mean 'temperature'"):
        Policy(Controller("c", [Sum("heat", {"setpoint": 1, "temperatur": -1})]), env)
    with pytest.raises(FuzzyctlError, match="does not drive 'heat'"):
        Policy(Controller("c", [Sum("power", {"setpoint": 1, "temperature": -1})]), env)
    with pytest.raises(FuzzyctlError, match=r"shape \(3,\).*temperature, setpoint"):
        Policy(BACKWARDS, env).predict([1, 2, 3])


def test_a_wrapper_that_changes_the_columns_must_name_them():
    stacked = wrappers.FrameStackObservation(gymnasium.make(HEATER), 2)
    with pytest.raises(FuzzyctlError, match=r"names 2 observations.*has 4"):
        Policy(BACKWARDS, stacked)
    stacked.observation_names = ("old_temperature", "old_setpoint", "temperature", "setpoint")
    assert Policy(BACKWARDS, stacked).predict([[0, 0], [20, 30]])[0].tolist() == [30]
