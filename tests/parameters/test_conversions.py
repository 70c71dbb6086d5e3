"""`tune` leaves alone what it was not asked to change."""

import pytest

from fuzzyctl import tune
from fuzzyctl.model import Controller, Difference, Integrator, LowPass, Sum
from fuzzyctl.parameters.conversions import conversions

FACTOR = 0.00314159
ERROR = Sum("error", {"setpoint": 1, "speed": -1})
PI = [Sum("push", {"error": 0.5}), Integrator("u", "error", (-9, 9), 0.2, plus="push")]
MOTOR = {
    "sample_time": 0.05,
    "duration": 10,
    "plant": {"numerator": 1, "denominator": [1, 1], "outputs": "y", "actions": "u"},
    "sensors": {"counts": {"signal": "y", "gain": 1 / FACTOR}},
    "setpoints": {"setpoint": 1},
    "goals": {"y": "setpoint"},
}
SMALL = {"episodes": 1, "validation": 1, "test": 1, "evaluations": 100}


def controller(*blocks):
    return Controller("motor", blocks, sample_time=0.05)


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([Sum("speed", {"counts": FACTOR}), ERROR, *PI], {"speed"}),
        ([Sum("speed", {"adc": 0.1}, bias=-50), ERROR, *PI], {"speed"}),
        ([Difference("d", "counts"), Sum("raw", {"d": FACTOR}), LowPass("speed", "raw", 1), ERROR, *PI], {"raw"}),
        ([Sum("speed", {"left": FACTOR / 2, "right": FACTOR / 2}), ERROR, *PI], {"speed"}),
        ([Sum("error", {"setpoint": 1, "counts": -FACTOR}), *PI], {"error"}),
        ([Sum("error", {"counts": -FACTOR}, bias=100), *PI], {"error"}),
        ([Sum("aim", {"setpoint": 0.10472}), Sum("error", {"aim": 1, "speed": -1}), *PI], {"aim"}),
        ([Sum("speed", {"counts": FACTOR}), Sum("u", {"speed": -3, "angle": -20})], {"speed"}),
        # These are gains.
        ([Sum("u", {"speed": -0.7})], set()),
        ([Sum("u", {"setpoint": 3, "speed": -7})], set()),
        ([Sum("error", {"setpoint": 2, "speed": -2}), *PI], set()),
        ([ERROR, Sum("push", {"slope": -0.25}), PI[1]], set()),
        ([ERROR, Sum("push", {"setpoint": 0.6}), PI[1]], set()),
        ([Sum("lean", {"position": 0.05}), Sum("error", {"angle": 1, "lean": 1}), *PI], set()),
        ([Sum("error", {"angle": 1, "position": 0.05}), *PI], set()),
    ],
)
def test_a_conversion_is_told_from_a_gain(blocks, expected):
    assert conversions(controller(*blocks), ["setpoint"]) == expected


def test_a_conversion_is_tuned_only_by_name():
    start = controller(Sum("speed", {"counts": FACTOR}), ERROR, *PI)
    result = tune(MOTOR, start, **SMALL)
    assert result.improved and result.controller.blocks[0] == start.blocks[0]
    assert tune(MOTOR, start, parts=["speed.counts"], **SMALL).controller.blocks[0] != start.blocks[0]


@pytest.mark.parametrize("method", ["cma-es", "ga", "binary-ga", "nsga2"])
def test_a_number_that_does_not_matter_keeps_its_digits(method):
    idle = [LowPass("smooth", "counts", 0.123456789), Sum("spare", {"smooth": 1.23456789})]
    start = controller(*idle, Sum("speed", {"counts": FACTOR}), ERROR, *PI)
    result = tune(MOTOR, start, method=method, **SMALL | {"evaluations": 40})
    assert result.improved and list(result.controller.blocks[:2]) == idle
