"""Controllers with memory, stepped through `Policy` and checked against worked values."""

import gymnasium
import numpy as np
import pytest

from fuzzyctl import (
    Controller,
    FallbackWarning,
    FuzzyctlError,
    FuzzySystem,
    Output,
    Policy,
    Signal,
    Status,
    Term,
    Variable,
)
from fuzzyctl.model import (
    Angle,
    Difference,
    Fallback,
    Guard,
    Integrator,
    Limit,
    LowPass,
    Magnitude,
    Mode,
    Modes,
    Product,
    Sum,
    Transition,
)

pytestmark = pytest.mark.filterwarnings("ignore::fuzzyctl.FallbackWarning")


def run(blocks, observations, sample_time=0.5, **wiring):
    policy, state, actions = Policy(Controller("c", blocks, sample_time=sample_time, **wiring)), None, []
    for observation in observations:
        action, state = policy.predict(observation, state)
        actions.append(action.squeeze().tolist())
    return actions


def test_static_blocks():
    blocks = [Sum("s", {"a": 2, "b": -1}, bias=1), Magnitude("m", "s"), Product("p", ("m", "b")), Angle("t", "a", "b")]
    assert run(blocks, [[-3, 3]], outputs="smpt") == [pytest.approx([-8, 8, 24, 0.75 * np.pi])]


def test_the_first_step_primes_the_filters():
    assert run([Difference("y", "x")], [5, 6, 6]) == [0, 2, 0]
    assert run([Difference("y", "x", 0.5)], [5, 6, 6]) == [0, 1, 0.5]
    assert run([LowPass("y", "x", 0.5)], [5, 6, 6]) == [5, 5.5, 5.75]


def test_an_integrator_does_not_wind_up():
    assert run([Integrator("y", "x", (0, 2), gain=2, initial=0.5)], [1, 1, 1, 1, -1]) == [1.5, 2, 2, 2, 1]
    # While `plus` alone saturates the output, the total neither grows nor is pulled down.
    assert run([Integrator("y", "x", (0, 2), gain=2, plus="p")], [[1, 0], [1, 5], [1, 5], [0, 0]]) == [1, 2, 2, 1]


def test_a_rate_limit():
    assert run([Limit("y", "x", (-3, 3), rate=2)], [1, 9, 9, 9, -9]) == [1, 2, 3, 3, 2]


def test_nan_gives_the_fallback_and_freezes_the_memory():
    blocks = [Integrator("y", "x", (0, 9), gain=2, initial=4)]
    assert run(blocks, [np.nan, 1, np.nan, np.inf, 1]) == [4, 5, 5, 5, 6]
    assert run(blocks, [1, np.nan, 1], outputs=[Signal("y", fallback=Fallback(0))]) == [5, 0, 6]
    with pytest.warns(FallbackWarning):
        assert Policy(Controller("c", blocks, sample_time=1)).predict([np.nan])[1][0] == Status.INVALID


def test_hold_keeps_the_last_result_where_no_rule_fires():
    x = Variable("x", (0, 2), [Term("low", "triangle", (0, 0, 1))])
    y = Output("y", (0, 9), [Term("line", "linear", (4, 0))], fallback=Fallback(7, hold=True))
    assert run([FuzzySystem.from_rules("s", [x], [y], ["if x is low then y is line"])], [2, 0.5, 2, np.nan]) == [
        7,
        2,
        2,
        2,
    ]


def test_modes_follow_guards_and_timers_and_keep_unset_outputs():
    modes = [
        Mode("fill", {"valve": 1, "filled": "level"}, [Transition("wash", (Guard("level", ">=", 6),))]),
        Mode("wash", {"valve": 0}, [Transition("fill", (Guard("level", "<", 1),)), Transition("done", after=1.5)]),
        Mode("done"),
    ]
    steps = run([Modes("phase", modes)], [2, 5, 6, 7, 7, 7, 0])
    assert steps == [[0, 1, 2], [0, 1, 5], [1, 0, 5], [1, 0, 5], [1, 0, 5], [2, 0, 5], [2, 0, 5]]


def test_tracking_makes_the_transfer_bumpless():
    blocks = [Integrator("i", "e", (-9, 9)), Sum("pi", {"e": 3, "i": 2}), Limit("u", "pi", (0, 10), rate=1)]
    policy = Policy(Controller("c", blocks, sample_time=0.1))
    action, _ = policy.predict([0.5], policy.track([0.5], [6.0]))
    assert action == pytest.approx([6 + 2 * 0.1 * 0.5])


@pytest.mark.parametrize("steps_before", [0, 50])
def test_tracking_follows_the_operator_while_a_sensor_has_failed(steps_before):
    """The error has changed a lot when the sensor is back. Neither its own term nor its slope's may bump."""
    blocks = [
        Difference("slope", "e", 2.0),
        Sum("pd", {"e": 8, "slope": 30}),
        Integrator("u", "e", (0, 255), gain=2, plus="pd"),
    ]
    policy, state = Policy(Controller("c", blocks, sample_time=1)), None
    for _ in range(steps_before):
        _, state = policy.predict([2.0], state)
    state = policy.track([np.nan], [20.0], state)
    state = policy.track([np.nan], [np.nan], state)
    with pytest.warns(FallbackWarning):
        held, state = policy.predict([np.nan], state)
    first, state = policy.predict([9.0], state)
    second, state = policy.predict([9.0], state)
    assert [*held, *first, *second] == pytest.approx([20, 20, 20 + 2 * 9])


def test_tracking_reaches_an_integrator_behind_a_filter_and_beside_a_ramp():
    blocks = [
        Limit("ramp", "e", (-9, 9), rate=1),
        Integrator("i", "e", (-9, 9)),
        Sum("sum", {"ramp": 1, "i": 1}),
        LowPass("u", "sum", 1.0),
    ]
    policy = Policy(Controller("c", blocks, sample_time=1))
    action, state = policy.predict([0.0], policy.track([0.0], [6.0]))
    assert [*action, *policy.predict([0.0], state)[0]] == pytest.approx([6, 6])


def test_batches_restart_only_the_episodes_that_start():
    policy = Policy(Controller("c", [Integrator("y", "x", (0, 999))], sample_time=1))
    observations = np.arange(70.0)[:, None]
    _, first = policy.predict(observations)
    kept = first.copy()
    actions, _ = policy.predict(observations, first, episode_start=np.arange(70) % 2 == 1, deterministic=True)
    assert actions[:, 0].tolist() == [k if k % 2 else 2 * k for k in range(70)]
    assert np.array_equal(first, kept)


def test_actions_fit_the_environment():
    law = Controller("lqr", [Sum("force", {"x": 1, "v": 2.303, "angle": 31.87, "rate": 8.175})])
    env = gymnasium.make("CartPole-v1")
    policy, (observation, _), score, over = Policy(law, env), env.reset(seed=0), 0, False
    while not over:
        observation, reward, *ended, _ = env.step(policy.predict(observation)[0])
        score, over = score + reward, any(ended)
    assert score == 500
    swing = gymnasium.make("Pendulum-v1")
    action, _ = Policy(Controller("c", [Sum("u", {"c": 9, "s": 0, "w": 0})]), swing).predict([1, 0, 0])
    assert action in swing.action_space
    assert action.tolist() == [2]
    with pytest.raises(FuzzyctlError, match="takes 1 actions"):
        Policy(Controller("c", [Sum("u", {"c": 1}), Sum("v", {"c": 1})], outputs="uv"), swing)


def test_a_sine_of_minus_zero_is_a_sine_of_zero():
    assert run([Angle("t", "c", "s")], [[-1, -0.0], [-1, 0.0]]) == [np.pi, np.pi]
