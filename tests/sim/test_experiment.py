import numpy as np
import pytest
from scipy import stats

from fuzzyctl import Evaluator, FuzzyctlError, compare, load, simulate
from fuzzyctl.compiler import counts
from fuzzyctl.engine import lower
from fuzzyctl.sim import Experiment, episode_seeds, load_scenario, paired_difference, python_stepper

INPUTS = ["position", "velocity", "angle", "angular_velocity"]


@pytest.mark.parametrize("episodes", [1, 8, 13, 32, 70])
def test_candidates_score_together_as_they_do_alone(episodes):
    pid = load("heater/pid")
    program = lower(pid, [("blocks", 2, "gains", 0, 1)])
    steppers = [program.stepper([gain]) for gain in np.linspace(-8, 30, 11)]
    experiment = Experiment(load_scenario("heater").changed({"duration": 300}), pid, ["temperature.overshoot"])
    together = experiment.run(steppers, episode_seeds(episodes, 0, 1))
    for k, stepper in enumerate(steppers):
        alone = simulate(experiment.scenario, stepper, episodes=episodes, stream=1, traces=0)
        assert (together.cost[k] == alone.costs).all() and (together.time[k] == alone.ends).all()
        np.testing.assert_equal(together.metrics["temperature.overshoot"][k], alone.metrics["temperature.overshoot"])
    assert len(np.unique(together.cost[:, 0])) == len(steppers)


def test_a_stepper_with_other_signals_is_refused():
    with pytest.raises(ValueError, match="other signals"):
        Experiment("pendulum", load("pendulum/lqr")).run([lower(load("heater/pid")).stepper()], [0])


def test_a_python_function_in_the_loop_sees_what_is_recorded():
    seen, evaluate = [], Evaluator("pendulum/expert")

    def teacher(observations):
        seen.append(observations.copy())
        return evaluate(observations)

    result = simulate("pendulum", python_stepper(teacher, INPUTS, ["force"]), episodes=3)
    assert (result.costs == simulate("pendulum", episodes=3).costs).all()
    assert (result.controller_inputs() == np.stack(seen, axis=1).reshape(-1, 4)).all()


def test_what_a_python_function_does_wrong_reaches_the_caller():
    def interrupted(observations):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate("pendulum", python_stepper(interrupted, INPUTS, ["force"]))
    with pytest.raises(FuzzyctlError, match=r"gave shape \(64, 4\)"):
        simulate("pendulum", python_stepper(lambda rows: rows, INPUTS, ["force"]))
    result = simulate("pendulum", python_stepper(lambda rows: rows[:, 0] * np.nan, INPUTS, ["force"]), episodes=2)
    assert set(result.causes) == {"the controller's force is not a finite number"}


def test_only_the_first_episodes_are_traced():
    result = simulate("pendulum", episodes=200, traces=70)
    assert result.signals["angle"].shape == (70, 501) and len(result.costs) == 200
    assert 10 * 0.02 * (result.signals["angle"][:, 1:] ** 2).sum(axis=1) == pytest.approx(
        10 * result.metrics["angle.ise"][:70]
    )
    with pytest.raises(FuzzyctlError, match="no episode was recorded"):
        simulate("pendulum", traces=0)["angle"]
    with pytest.raises(FuzzyctlError, match="Did you mean 'angle'"):
        result["angel"]
    with pytest.raises(FuzzyctlError, match="cannot keep"):
        simulate("pendulum", episodes=10**6, traces=10**6)


def test_the_interval_is_that_of_a_paired_t_test():
    comparison = compare("heater", episodes=30)
    expert, pid = comparison.results.values()
    difference = comparison.difference("heater/pid")
    assert (difference.low, difference.high) == pytest.approx(
        stats.ttest_rel(pid.costs, expert.costs).confidence_interval()
    )
    assert (expert.signals["gain"] == pid.signals["gain"]).all()


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([0, 0, 0], "the same"),
        ([-1, -1.1, np.nan], "better"),
        ([2, 3, 2], "worse"),
        ([-1, 2, 0], "no clear difference"),
        ([-5, np.inf, np.nan], "no clear difference"),
    ],
)
def test_verdicts(values, verdict):
    assert paired_difference(np.array(values, float), np.zeros(3)).verdict == verdict


def test_who_is_compared():
    def labels(*controllers):
        return list(compare("pendulum", controllers, episodes=1).results)

    assert labels() == labels("pendulum/lqr") == ["pendulum/expert", "pendulum/lqr"]
    assert labels(lower(load("pendulum/lqr")).stepper()) == ["pendulum/expert", "pendulum/lqr", "lqr"]
    assert labels("pendulum/lqr", "pendulum/lqr") == ["pendulum/lqr", "pendulum/lqr (2)"]


def test_failures_count_against_a_controller_and_are_shown_apart():
    windy = load_scenario("pendulum").changed({"actuators.force.delay": 0.08})
    comparison = compare(windy, episodes=64)
    assert 0 < comparison["pendulum/lqr"].failures < 64
    assert "that both survived" in str(comparison) and "angle left" in str(comparison)


def test_another_runner_scores_the_episodes():
    def counting(experiment, stepper, seeds):
        calls.append(len(seeds))
        return experiment.run([stepper], seeds)

    calls = []
    assert compare("pendulum", episodes=70, runner=counting).summary() == compare("pendulum", episodes=70).summary()
    assert calls == [70, 70]


@pytest.mark.parametrize("name", ["pendulum", "heater", "washer-spin"])
def test_the_fused_loop_gives_the_bits_of_the_loop_that_records(name):
    scenario = load_scenario(name)
    stepper = lower(scenario.open_controller()).stepper()
    stepper.program.note_steps(10**9)
    fused, recorded = (simulate(scenario, stepper, episodes=70, traces=traces) for traces in (0, 70))
    assert (fused.costs == recorded.costs).all() and (fused.fallbacks == recorded.fallbacks).all()
    np.testing.assert_equal(fused.metrics, recorded.metrics)


def test_new_candidates_and_new_numbers_in_a_scenario_compile_nothing():
    pid = load("heater/pid")
    program = lower(pid, [("blocks", 2, "gains", 0, 1)])

    def cost(gain, noise):
        experiment = Experiment(load_scenario("heater").changed({"sensors.temperature.noise": noise}), pid)
        return experiment.run([program.stepper([gain])], episode_seeds(200)).cost.mean()

    first, compiled = cost(5.5, 0.123), counts["compiled"]
    assert len({first, cost(7.5, 0.123), cost(5.5, 0.321)}) == 3 and counts["compiled"] == compiled
