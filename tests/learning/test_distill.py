import numpy as np
import pytest
from needed_tools import need
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fuzzyctl
from fuzzyctl import FuzzyctlError, distill
from fuzzyctl.firmware import simulate_firmware
from fuzzyctl.learning.reinforcement.teachers import Teacher

GAINS = np.array([3.162, 4.453, 41.5, 10.31])
QUICK = {"rounds": 1, "samples": 300, "episodes": 8}


def test_a_network_becomes_sixteen_rules_on_the_chip(tmp_path):
    states = np.random.default_rng(0).uniform(-1, 1, (2000, 4)) * [2, 2, 0.3, 2]
    network = MLPRegressor(hidden_layer_sizes=(32, 32), learning_rate_init=0.01, random_state=0, tol=1e-2)
    teacher = make_pipeline(StandardScaler(), network).fit(states, np.clip(states @ GAINS, -10, 10))
    result = distill("pendulum", teacher, rounds=2, episodes=1000)
    fuzzyctl.save(result.controller, tmp_path / "student.toml")
    reloaded = fuzzyctl.simulate("pendulum", tmp_path / "student.toml", episodes=1000, traces=0)
    assert result.comparison["teacher"].failures == reloaded.failures == 0
    assert len(reloaded.controller.systems[0].rules) <= 16
    assert reloaded.cost == pytest.approx(result.comparison["teacher"].cost, rel=0.1)

    need("atmega328p")
    on_chip = simulate_firmware("pendulum", tmp_path / "student.toml", "atmega328p", episodes=2)
    assert on_chip.failures == 0
    assert abs(on_chip.cost_change) < 0.02


def test_a_linear_law_is_learned_exactly_and_clamped_to_the_actuator():
    student = fuzzyctl.Evaluator(distill("pendulum", lambda state: GAINS @ state, **QUICK).controller)
    assert student([0.5, -0.2, 0.05, 0.1])[0] == pytest.approx(GAINS @ [0.5, -0.2, 0.05, 0.1], abs=0.01)
    assert student([1, 0.5, 0.1, 0.5])[0] == pytest.approx(10)


def test_relabelling_the_students_own_states_helps():
    """How much it helps depends on the seed: the gap to the teacher closes by a sixth to three fifths."""
    gaps = []
    for seed in range(2):
        result = distill("pendulum-v1", "pendulum-v1/expert", rules=8, scatter=0, rounds=4, episodes=2, seed=seed)
        teacher, first, *later = (snapshot.cost for snapshot in result.history)
        gaps.append((min(later) - teacher) / (first - teacher))
    assert max(gaps) < 0.9 and min(gaps) < 0.6


class Agent:
    """As a Stable-Baselines3 policy behaves."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        noise = 0.0 if deterministic else np.random.default_rng().normal()
        return (observation @ GAINS + noise).astype(np.float32)[..., None], None


@pytest.mark.parametrize(
    "source",
    [
        Agent(),
        lambda x: GAINS @ x,
        lambda x: x @ GAINS,
        lambda x: [sum(gain * value for gain, value in zip(GAINS, x, strict=True))],
        lambda x: x[:, :2] @ GAINS[:2] + x[:, 2:] @ GAINS[2:],
        lambda x: (np.sum(x * GAINS),),
        lambda x: x @ GAINS + x.max() - x.max(axis=-1),  # It takes a batch, and gets it wrong.
    ],
)
@pytest.mark.parametrize("rows", [1, 4, 9])
def test_every_kind_of_teacher_gives_the_same_labels(source, rows):
    teacher, states = Teacher(fuzzyctl.load_scenario("pendulum"), source, None), np.random.default_rng(0).random((9, 4))
    teacher.label(states[:rows])
    assert teacher.label(states)[:, 0] == pytest.approx(states @ GAINS, rel=1e-6)


def test_inputs_in_the_teachers_order():
    order = ["angle", "angular_velocity", "position", "velocity"]
    result = distill("pendulum", lambda x: x @ GAINS[[2, 3, 0, 1]], inputs=order, **QUICK)
    assert result.controller.input_names == tuple(order)
    assert result.cost == pytest.approx(
        fuzzyctl.simulate("pendulum", "pendulum/lqr", episodes=8, stream=3).cost, rel=0.01
    )


def test_two_actions_and_a_set_point_that_never_changes():
    def law(x):
        return 0.4 + 0.03 * (x[2] - x[0]), 0.4 + 0.02 * (x[3] - x[1])

    scenario = fuzzyctl.load_scenario("boiler").changed({"setpoints.speed_setpoint": 100, "duration": 200})
    result = distill(scenario, law, rules=4, **QUICK)
    assert result.controller.output_names == ("heat", "throttle")
    assert "does not read speed_setpoint" in str(result)
    assert result.cost == pytest.approx(result.comparison["teacher"].cost, rel=0.05)


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (lambda x: [1.0, 2.0], r"the teacher returned shape \(2,\).*must return force"),
        (lambda x: np.nan if x[0] > 0.9 else GAINS @ x, "the teacher returned NaN or infinity at position = 0.9"),
        (lambda x: x[7], "the teacher failed with IndexError.*given position, velocity, angle, angular_velocity"),
        (lambda x: "left", "the teacher failed with ValueError"),
        (lambda x: -GAINS @ x, "the teacher itself fails in all"),
        (GAINS, "cannot be a teacher"),
        ("model.joblib", "does not load saved models"),
        ("missing.py:law", "missing.py: there is no such file"),
    ],
)
def test_a_bad_teacher_is_named_as_the_cause(teacher, message):
    with pytest.raises(FuzzyctlError, match=message):
        distill("pendulum", teacher, **QUICK)


def test_a_teacher_with_memory_is_refused():
    with pytest.raises(FuzzyctlError, match="has memory"):
        distill("heater", "heater/pid")


def test_a_student_that_falls_has_not_succeeded():
    result = distill("pendulum", method="wang-mendel", sets=2, **QUICK)
    assert not result.succeeded
    assert "the best student failed" in result.fault[0]


def test_a_student_that_never_fails_but_costs_far_more_has_not_succeeded():
    result = distill("pendulum-v1", "pendulum-v1/expert", method="wang-mendel", sets=2, **QUICK)
    assert result.failures == 0
    assert not result.succeeded
    assert f"against the teacher's {result.comparison['teacher'].cost:.4g}" in result.fault[0]
