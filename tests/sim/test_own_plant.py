import math
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from scipy import signal
from scipy.integrate import solve_ivp

from fuzzyctl import FuzzyctlError, Policy, simulate
from fuzzyctl.model import Controller, Sum
from fuzzyctl.sim import Action, Experiment, Parameter, Plant, State, load_scenario

PUSH = Controller("push", [Sum("u", {"time": 0}, 1)])
PLANT = """\
import math
import numpy as np
from fuzzyctl.sim import Action, Plant, State
{head}
def derivative(state, action, p):
    rate = action.u
    {body}

plant = Plant(states=[State("x")], actions=[Action("u")], derivative=derivative, integration_step=0.01)
"""


@pytest.fixture
def own(write):
    def scenario(body, head="", **plant):
        path = write("plant.py", PLANT.format(head=head, body=body))
        return {"sample_time": 0.5, "duration": 2, "plant": {"model": str(path), **plant}, "goals": {"x": 0}}

    return scenario


def final(scenario):
    return simulate(scenario, PUSH, episodes=1)["x"][-1]


@pytest.mark.parametrize("compiled", [True, False])
def test_compiled_or_not_it_solves_the_equation(own, compiled):
    assert final(own("return rate * math.exp(-state.x)", compile=compiled)) == pytest.approx(math.log(3), abs=1e-9)


def test_arrays_helpers_and_integers(own):
    head = "TABLE = np.array([0.0, 1.0])\ndef twice(x, by=2): return by * x"
    assert final(
        own("return (twice(np.interp(0.25, TABLE, TABLE)) + np.sin(TABLE)[0] + math.cos(0),)", head)
    ) == pytest.approx(3)


@pytest.mark.parametrize(
    "body", ["return [np.clip(rate, 0, PUMP.most)]", "return np.array([[PUMP.most]]) @ np.ones(1)"]
)
def test_a_function_written_for_scipy_with_its_constants_in_an_object(own, body):
    head = "import dataclasses\nPUMP = dataclasses.make_dataclass('Pump', [('most', 'float')])(0.25)"
    assert final(own(body, head)) == pytest.approx(0.5)


def test_an_edit_to_a_constant_or_a_neighbouring_file_is_never_missed(own, write):
    for gain, offset in ((1, 0), (1, 2), (3, 2)):
        write("parts.py", f"def scaled(x): return {gain} * x")
        scenario = own("return parts.scaled(rate) + OFFSET", f"import parts\nOFFSET = {offset}")
        assert final(scenario) == pytest.approx(2 * (gain + offset))


def test_an_experiment_runs_in_a_process_that_lacks_the_files(own, write, tmp_path):
    write("parts.py", "def scaled(x): return 3 * x")
    experiment = Experiment(own("return parts.scaled(rate) + OFFSET", "import parts\nOFFSET = 2"), PUSH)
    for path in tmp_path.glob("*.py"):
        path.unlink()
    code = (
        "import pickle, sys; from fuzzyctl.engine import lower; e = pickle.load(sys.stdin.buffer);"
        "print(e.run([lower(e.controller).stepper()], [0]).cost[0, 0])"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(experiment), stdout=subprocess.PIPE, check=True
    )
    assert float(run.stdout) == pytest.approx(0.5 * (2.5 + 5 + 7.5 + 10))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("body", ["return rate + 0 * math.sqrt(1.2 - state.x)", "return rate / (p.time - 1.5) ** 2"])
def test_nan_is_a_failure_with_its_time_and_signal(own, body, compiled):
    result = simulate(own(body, compile=compiled), PUSH, episodes=3)
    assert result.failures == 3 and result.cost > 1e12
    assert "3 × x diverged or is not a number, earliest at 1.5 s" in str(result)


@pytest.mark.parametrize(
    ("body", "head", "line", "words"),
    [
        ("return float(Fraction(1, 2))", "from fractions import Fraction", 7, "compile = false"),
        ("return rate if state.x < 1 else None", "", 5, "tuple of 1"),
        ("return rate", "Plant(states=[], actions=[Action('u')], step=lambda x: x)", 4, r"\(state, action, p\)"),
        ("return rate, rate", "", 5, "Return 1 number"),
        ("rate + 1", "", 5, "returns None"),
        ("return state.y", "", 7, "AttributeError"),
        ("return (rate", "", 7, "not valid Python"),
        ("return rate", "import no_such_module", 4, "no_such_module"),
        ("return rate", "State('two words')", 4, "cannot name a signal"),
    ],
)
def test_a_mistake_in_the_plant_gets_its_line(own, body, head, line, words):
    with pytest.raises(FuzzyctlError, match=words) as caught:
        final(own(body, head))
    assert str(caught.value.file).endswith("plant.py") and caught.value.line == line


def test_what_cannot_be_compiled_runs_as_python_and_its_errors_get_their_line(own):
    assert final(
        own("return [float(Fraction(1, 2))]", "from fractions import Fraction", compile=False)
    ) == pytest.approx(1)
    with pytest.raises(FuzzyctlError, match=r"line 7: this raised KeyError"):
        final(own("return {True: rate}[state.x < 1]", compile=False))


def test_an_exception_in_compiled_code_is_a_failure_and_prints_nothing(own, capfd):
    result = simulate(own("return TABLE[int(state.x)]", "TABLE = [1.0]"), PUSH, episodes=1)
    assert result.causes[0].startswith("x diverged") and result.ends[0] in (1, 1.5)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("check", ["assert state.x < 1.2", "if state.x > 1.2: raise ValueError('full')"])
def test_an_exception_that_the_plant_raises_is_a_failure(own, check):
    result = simulate(own(f"{check}\n    return rate"), PUSH, episodes=1)
    assert result.causes[0].startswith("x diverged") and result.ends[0] == 1.5


def test_a_derivative_sees_the_time_within_a_sample(own):
    assert final(own("return math.cos(3 * p.time)")) == pytest.approx(math.sin(6) / 3, abs=1e-8)


def _motor(state, action, p):
    current = (12 * action.u - state.current - 0.05 * state.speed) / p.inductance
    return current, (0.05 * state.current - p.friction * np.sign(state.speed)) / 1e-4


MOTOR = Plant(
    states=[State("current"), State("speed")],
    actions=[Action("u", "", (-1, 1))],
    parameters=[Parameter("inductance", "H", 1e-3), Parameter("friction", "N·m")],
    derivative=_motor,
)


@pytest.mark.parametrize(
    ("inductance", "friction", "longest"), [(1, 0, 0.01), (3e-3, 0, 3e-3), (1e-5, 0, 2.8e-5), (1e-3, 0.2, 2e-3)]
)
def test_the_integration_step_is_chosen_to_suit_the_plant(inductance, friction, longest):
    parameters = {"inductance": inductance, "friction": friction}
    tables = {"plant": {"model": MOTOR}, "parameters": parameters, "goals": {"speed": 0}}
    scenario = load_scenario({"sample_time": 0.01, "duration": 0.2, **tables})
    chosen, fine = (
        simulate(one, PUSH, episodes=1) for one in (scenario, scenario.changed({"plant.integration_step": 1e-6}))
    )
    assert longest / 20 < chosen.integration_step <= longest
    assert chosen["speed"] == pytest.approx(fine["speed"], abs=2e-3 * fine["speed"].max())


def test_a_plant_too_stiff_to_integrate_is_refused():
    tables = {"plant": MOTOR, "parameters": {"inductance": 1e-9}, "goals": {"speed": 0}}
    with pytest.raises(FuzzyctlError, match="state integration_step"):
        simulate({"sample_time": 0.01, "duration": 0.2, **tables}, PUSH)


def test_random_events_and_bounds():
    def count(state, action, p, random):
        return state.x + (random[0] < 0.3), state.y + 2 * (random[0] < random[1])

    states = [State("x"), State("y", bounds=(0, 150))]
    plant = Plant(states=states, actions=[Action("u")], derivative=lambda *_: (0, -0.5), after_step=count, randoms=2)
    signals = simulate({"sample_time": 1, "duration": 1000, "plant": plant, "goals": {"x": 0}}, PUSH).signals
    assert signals["x"][:, -1].mean() == pytest.approx(300, abs=8)
    assert signals["x"][:, -1].std() == pytest.approx(math.sqrt(210), rel=0.3)
    assert (signals["y"].min(), signals["y"].max()) == (0, 150)


@pytest.mark.parametrize(
    ("numerator", "denominator"), [([2], [3, 1]), ([1, -2], [2, 1, 3, 1]), ([2, 1], [1, 4]), ([1], [1e-6, 1, 0])]
)
def test_a_transfer_function_with_dead_time(numerator, denominator):
    plant = {"numerator": numerator, "denominator": denominator, "dead_time": 1.5}
    result = simulate({"sample_time": 0.5, "duration": 20, "plant": plant, "goals": {"y": 0}}, PUSH, episodes=1)
    expected = signal.step((numerator, denominator), T=result.time)[1]
    assert result["y"] == pytest.approx([0, 0, 0, 0, *expected[1:-3]], abs=1e-8)


@pytest.mark.parametrize("b, c", [([[0], [1]], [[1, 0]]), ([0, 1], [1, 0])])
def test_a_state_space_model_with_its_own_names_and_parameters(b, c):
    plant = {"A": [[0, 1], [-1, 0]], "B": b, "C": c, "states": ["x", "v"], "outputs": "seen", "units": {"x": "m"}}
    tables = {"parameters": {"gain": 2, "u_load": 1, "seen_offset": 5}, "start": {"v": 1}, "goals": {"x": 0}}
    result = simulate({"sample_time": 0.3, "duration": 9, "plant": plant, **tables}, PUSH, episodes=1)
    assert result["seen"] == pytest.approx(5 + 3 * (1 - np.cos(result.time)) + np.sin(result.time))
    assert result.units["x.iae"] == "m·s"


@pytest.mark.parametrize(
    ("name", "gains"), [("CartPole-v1", [0, 0, 1, 0.01]), ("Pendulum-v1", [0, -9, -2]), ("MountainCar-v0", [0, 1e4])]
)
def test_any_gymnasium_environment_scores_as_it_does_under_a_policy(name, gains):
    controller = Controller("linear", [Sum("out", {f"in{k}": gain for k, gain in enumerate(gains)})])
    result, env = simulate({"plant": {"gymnasium": name}}, controller, episodes=3), gymnasium.make(name)
    policy = Policy(controller, env)
    for seed, cost in zip(result.seeds.tolist(), result.costs, strict=True):
        observation, total, over = env.reset(seed=seed)[0], 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.predict(observation)[0])
            total, over = total + reward, terminated or truncated
        assert cost == pytest.approx(-total)


def test_termination_can_count_as_failure_and_sensors_apply():
    names = ["position", "velocity", "angle", "angular_velocity"]
    plant = {"gymnasium": "CartPole-v1", "outputs": names, "actions": "force", "terminated": "failure"}
    scenario = load_scenario({"plant": plant})
    assert simulate(scenario, "pendulum/expert", episodes=2).cost == -500
    late = simulate(scenario.changed({"actuators.force.delay": 0.3}), "pendulum/expert", episodes=2)
    assert set(late.causes) == {"the environment terminated"}


@pytest.mark.parametrize(
    ("body", "head"),
    [
        ("return rate * np.random.normal()", ""),
        ("return gauss(rate, 1)", "from random import gauss"),
        ("return RANDOM.normal()", "RANDOM = np.random.default_rng(0)"),
    ],
)
def test_random_numbers_that_no_seed_governs_are_refused(own, body, head):
    with pytest.raises(FuzzyctlError, match=r"plant\.py, line 5: the plant draws its own random numbers"):
        final(own(body, head))


def _levitation(state, action, p):
    return state.speed, 9.81 * (1 - (0.02 * state.current / state.gap) ** 2), 20 * action.u - 200 * state.current


def test_a_step_is_found_for_a_plant_that_is_singular_past_its_limits():
    states = [State("gap", "m", 0.01), State("speed"), State("current", "A", 0.5)]
    plant = Plant(states=states, actions=[Action("u", "V", (0, 12))], derivative=_levitation)
    scenario = {"sample_time": 0.001, "duration": 1, "plant": plant, "goals": {"gap": 0.01}}
    result = simulate(scenario | {"limits": {"gap": [0.002, 0.02]}}, PUSH, episodes=1)
    expected = solve_ivp(
        lambda _, x: _levitation(plant.tuples[0](*x), plant.tuples[1](1), None), (0, 0.03), [0.01, 0, 0.5], rtol=1e-9
    )
    assert result["gap"][30] == pytest.approx(expected.y[0, -1], rel=1e-4)
