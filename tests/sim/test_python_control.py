import pickle

import control
import numpy as np
import pytest

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller, Sum
from fuzzyctl.sim import Loop, load_scenario, simulate

pytestmark = pytest.mark.slow

TIME = np.arange(21) / 10


def run(system, commands, judged, **tables):
    scenario = {"sample_time": 0.1, "duration": 2, "plant": system, "cost": {judged: {"iae": 1}}} | tables
    blocks = [Sum(name, {"time": 0}, value) for name, value in commands.items()]
    carried = pickle.loads(pickle.dumps(load_scenario(scenario)))
    return simulate(carried, Controller("steps", blocks, outputs=commands), episodes=1)


@pytest.mark.parametrize("form", [control.tf, control.ss, lambda system: control.c2d(system, 0.1)])
def test_a_linear_system_gives_the_librarys_own_step_response(form):
    system = form(control.tf([1, 2], [2, 1, 5]))
    np.testing.assert_allclose(run(system, {"u": 1}, "y")["y"], control.step_response(system, TIME).outputs, atol=1e-12)


def test_a_matrix_of_transfer_functions_keeps_its_labels():
    names = {"inputs": ["hot", "cold"], "outputs": ["temp", "flow"]}
    system = control.tf([[[2], [-1]], [[0], [3]]], [[[1, 1], [2, 1]], [[1], [1]]], **names)
    result = run(system, {"hot": 1, "cold": 2}, "temp")
    np.testing.assert_allclose(result["temp"], 2 * (1 - np.exp(-TIME)) - 2 * (1 - np.exp(-TIME / 2)), atol=1e-12)
    assert set(result["flow"][1:]) == {6}


def drain(t, x, u, params):
    return u - params["k"] * np.sqrt(x)


@pytest.mark.parametrize("connected", [False, True])
def test_a_nonlinear_system_takes_the_scenarios_parameters(connected):
    system = control.nlsys(drain, None, inputs="q", states="h", outputs="h", params={"k": 9.0}, name="tank")
    if connected:
        system = control.interconnect([system], inputs="q", outputs="h", params={"k": 9.0})
    result = run(system, {"q": 0}, "h", parameters={"k": 1}, start={"tank_h" if connected else "h": 4})
    # Torricelli's law.
    np.testing.assert_allclose(result["h"], (2 - TIME / 2) ** 2, rtol=1e-5)
    assert connected or not Loop(result.scenario).calls_python


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (control.tf([1], [1, -0.5], 0.2), "samples every 0.2 s"),
        (control.tf([1, 0], [1, -0.5], 0.1), "straight through"),
        (control.tf([1, 0, 0], [1, 1]), "improper"),
        (control.tf([2], [1]), "0 states"),
        (control.frd([1, 2], [1, 2]), "cannot be simulated"),
    ],
)
def test_a_system_that_cannot_be_a_plant(system, words):
    with pytest.raises(FuzzyctlError, match=words):
        run(system, {"u": 1}, "y")
