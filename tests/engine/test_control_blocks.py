"""The PID, the wrapping difference, the lookup curve and hysteresis, in floating point and in C."""

import numpy as np
import pytest
from firmware.comparing import first_step_errors, input_codes, played, stated

import fuzzyctl
from fuzzyctl import Controller, FuzzyctlError, Policy, Signal
from fuzzyctl.firmware import decode, quantise
from fuzzyctl.model import Calculation, Difference, Hysteresis, Integrator, Limit, Lookup, Pid, Previous, Sum
from fuzzyctl.parameters import ParameterSpace, Selection

X, R, K = (Signal(name, (-20.47, 20.47)) for name in "xrk")
VALVE = ((0, 0), (2, 1), (10, 9))


def built(*blocks, inputs=(X,), dt=1.0):
    return Controller("c", blocks, inputs=inputs, sample_time=dt)


def stepped(controller, rows, state=None):
    policy, outputs = Policy(controller), []
    for row in rows:
        output, state = policy.predict(np.atleast_1d(row), state)
        outputs.append(output[0])
    return outputs


WORKED = {
    # 2·(0.5·4 − x) + 0.5·Σ(4 − x) − 3·(x − lagging)/2 + 1
    "pid": (built(Pid("y", "x", (-9, 9), 4, 2, 0.5, 3, 1, 0.5, plus=1)), [0, 2, 2], [7, 1, 3.5]),
    "scheduled": (
        built(Pid("y", "x", (-9, 9), "r", "k", "k", "k"), inputs=(X, R, K)),
        [[0, 1, 1], [0, 2, 1], [1, 2, 2]],
        [2, 5, 5],
    ),
    "no wind-up": (built(Pid("y", "x", (0, 5), kp=1, ki=1)), [-4, -4, -4, 0], [5, 5, 5, 1]),
    "counter": (
        built(Difference("y", "n", wrap=65536), inputs=["n"], dt=0.5),
        [65530, 65534, 6, 65534, 998],
        [0, 8, 16, -16, 2000],
    ),
    "filtered counter": (built(Difference("y", "n", 3, 256), inputs=["n"]), [0, 100, 200, 44], [0, 25, 43.75, 57.8125]),
    "angle": (built(Difference("y", "x", wrap=2 * np.pi)), [3, -3, 20], [0, 2 * np.pi - 6, 23 - 8 * np.pi]),
    "curve": (built(Lookup("y", "x", VALVE[::-1])), [-5, 1, 2, 6, 15], [0, 0.5, 1, 5, 9]),
    "switch": (built(Hysteresis("y", "x", 1, 3, 10, -2)), [2, 3.5, 2, 1.5, 0.5, 2], [10, -2, -2, -2, 10, 10]),
}


@pytest.mark.parametrize("name", WORKED)
def test_worked_values_in_floating_point_in_integers_and_after_saving(name, tmp_path):
    controller, rows, expected = WORKED[name]
    assert stepped(controller, rows) == pytest.approx(expected)
    assert played(quantise(controller), rows)[0] == pytest.approx(expected, rel=1e-4, abs=5e-3)
    fuzzyctl.save(controller, tmp_path / "c.toml")
    assert fuzzyctl.load(tmp_path / "c.toml") == controller
    assert controller.blocks[0].description in str(fuzzyctl.explain(controller, np.atleast_1d(rows[0])))


def test_the_c_of_all_of_them_compiles_and_equals_the_twin(tmp_path):
    blocks = [
        Difference("speed", "n", 0.2, 256),
        Hysteresis("gain", "x", 1, 3, 0.01, 0.02),
        Calculation("r", "sqrt(x) + sqrt(x + 3) + if(x > 1 and x < 5, 1 / x, floor(x))", (-9, 9)),
        Pid("u", "speed", (0, 10), "r", "gain", 0.01, 0.001, 2),
        Lookup("y", "u", VALVE),
    ]
    controller = built(*blocks, inputs=(X, "n"))
    rows = np.column_stack([np.arange(60) * 0.1 - 1.03, -np.arange(60) * 7 % 256])
    result = fuzzyctl.export(controller, tmp_path, tunable=["u.ki"])
    assert played(result, rows)[0] == pytest.approx(stepped(controller, rows), abs=0.01)


def test_a_thermistors_curve_keeps_its_stated_error():
    volts = np.geomspace(0.11, 19, 23)
    result = quantise(built(Lookup("y", "x", tuple(zip(volts, 25 - 30 * np.log(volts), strict=True)))))
    assert first_step_errors(result, input_codes(result))[0] <= stated(result)[0] < 0.02


@pytest.mark.parametrize("first", [1.0, np.nan])
@pytest.mark.parametrize(
    ("blocks", "following"),
    [
        ([Pid("y", "x", (-9, 9), 3, 2, 0.5, 1)], 6),
        ([Integrator("i", "x", (0, 10)), Lookup("y", "i", VALVE)], 6),
        ([Previous("last", "raw"), Calculation("raw", "last + x", (-20, 20)), Limit("y", "raw", (0, 9))], 6),
        ([Previous("last", "raw"), Calculation("raw", "last + x", (-20, 20)), Sum("y", {"raw": 2}, 1)], 7),
        ([Hysteresis("y", "x", 0, 2, 0, 5)], 5),
    ],
)
def test_it_continues_from_an_output_that_was_applied_by_hand(blocks, following, first):
    controller = built(*blocks)
    # After a failed sensor, the first step gives the applied value once more.
    expected = [following] if first == 1 else [5, following]
    ones = [1] * len(expected)
    assert stepped(controller, ones, Policy(controller).track([first], [5])) == pytest.approx(expected)
    outputs, _ = played(quantise(controller), [first, *ones], [True] + [False] * len(ones), 5)
    assert outputs[1:] == pytest.approx(expected, abs=5e-3)


def test_tracking_leaves_a_delayed_measurement_alone():
    controller = built(Previous("last", "m"), Sum("m", {"x": 2}), Sum("y", {"m": 1, "last": -1}))
    assert stepped(controller, [1], Policy(controller).track([1], [5])) == [0]


def test_tracking_leaves_an_observer_and_a_trackers_direction_alone():
    observer = built(Previous("last", "seen"), Sum("seen", {"last": 0.5, "x": 0.5}), Sum("y", {"seen": -2}))
    assert stepped(observer, [4], Policy(observer).track([4], [5])) == [-6]
    tracker, sun = fuzzyctl.load("solar-mppt/fixed-step"), [18, 4]
    assert stepped(tracker, [sun], Policy(tracker).track(sun, [0.5])) == pytest.approx([0.49])


def random_block(random, size):
    def gain():
        return ["k", 0.0, random.uniform(-3, 3)][random.integers(3)]

    lag, points = random.choice([0, 0.35]), np.sort(random.uniform(-size, size, 5))
    return [
        Pid(
            "y",
            "x",
            (-size, size / 3),
            ["r", size / 7][random.integers(2)],
            gain(),
            gain(),
            gain(),
            lag,
            0.6,
            plus=gain(),
        ),
        Lookup("y", "x", tuple(zip(points, random.normal(0, size, 5), strict=True))),
        Difference("y", "x", lag, size * random.uniform(0.2, 3)),
        Hysteresis("y", "x", points[1], points[3], -size, 0.3),
    ][random.integers(4)]


@pytest.mark.parametrize("seed", range(24))
def test_in_a_few_random_steps_the_integers_stay_within_that_many_stated_errors(seed):
    random = np.random.default_rng(seed)
    size = 10 ** random.uniform(-2, 3)
    inputs = Signal("x", (-size / 3, size)), Signal("r", (0, size)), Signal("k", (0.1, 2))
    result = quantise(built(random_block(random, size), inputs=inputs, dt=0.1))
    rows = decode(result.inputs, random.permutation(input_codes(result, 5)))
    errors = abs(played(result, rows)[0] - stepped(result.controller, rows))
    assert (errors <= stated(result)[0] * np.arange(1, 6)).all()


def test_what_tuning_may_change():
    controller = built(Hysteresis("k", "x", 1, 3), Pid("y", "x", (0, 1), 2, 4, "k", 1, 0.1, 0.8))
    names = [parameter.name for parameter in ParameterSpace(controller).parameters]
    assert names == ["y.kp", "y.kd", "y.time_constant", "y.setpoint_weight"]
    low, high = ParameterSpace(controller, Selection(["thresholds"])).parameters
    assert low.bounds[1] == 2 == high.bounds[0]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ('lookup = "x", points = [[0, 1], [2, 3], [1, 4]]', "input 1 after 2"),
        ('lookup = "x", points = [[0, 1, 2], [2, 3, 4]]', "needs pairs"),
        ('hysteresis = "x", low = 3, high = 1', "Swap them"),
        ('difference = "x", wrap = 0', "above 0"),
        ('pid = "x", kp = 1', "limits"),
    ],
)
def test_mistakes_give_line_and_fix(tmp_path, block, message):
    (tmp_path / "c.toml").write_text(f"format = 1\nsample_time = 1\n[blocks]\ny = {{ {block} }}\n")
    with pytest.raises(FuzzyctlError, match=f"(?s)line 4: .*{message}"):
        fuzzyctl.load(tmp_path / "c.toml")


def test_a_difference_without_a_wrap_keeps_the_hash_that_its_exports_carry():
    assert quantise("heater/pid").manifest["hash"] == "9337fa206508c0c0"
