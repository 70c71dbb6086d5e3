"""The `previous` block, through every part of the product, against worked values."""

import numpy as np
import pytest
from firmware.comparing import played

import fuzzyctl
from fuzzyctl import Controller, FuzzyctlError, Policy, Signal
from fuzzyctl.firmware import quantise
from fuzzyctl.model import Previous, Sum

ACCUMULATOR = """\
format = 1
sample_time = 1
inputs.x = { range = [-20.47, 20.47] }
outputs.total = { range = [0, 10] }

[blocks]
last = { previous = "total", initial = 2 }
total = { sum = { last = 1, x = 1 } }
"""
X = Signal("x", (-20.47, 20.47))


@pytest.fixture
def accumulator(tmp_path):
    (tmp_path / "sum.toml").write_text(ACCUMULATOR)
    return fuzzyctl.load(tmp_path / "sum.toml")


def stepped(controller, inputs, state=None):
    policy, outputs = Policy(controller), []
    for x in inputs:
        output, state = policy.predict([x], state)
        outputs.append(output[0])
    return outputs


def test_it_closes_a_loop_in_floating_point_and_in_c(accumulator, tmp_path):
    inputs, expected = [1, 3, 9, -4, -20, 0.5], [3, 6, 10, 6, 0, 0.5]
    assert stepped(accumulator, inputs) == expected
    # The export compiles the C, and checks it against the twin bit for bit.
    assert played(fuzzyctl.export(accumulator, tmp_path / "c"), inputs)[0] == pytest.approx(expected, abs=1e-3)


def test_it_delays_by_whole_samples():
    delay = Controller("delay", [Previous("y", "x", initial=-1, samples=3)], inputs=[X], sample_time=1)
    assert stepped(delay, [4, 5, 6, 7, 8]) == [-1, -1, -1, 4, 5]
    assert played(quantise(delay), [4, 5, 6, 7, 8])[0] == pytest.approx([-1, -1, -1, 4, 5], abs=1e-3)


@pytest.mark.parametrize(("reading", "expected"), [(1.0, [8, 9]), (np.nan, [7, 8])])
def test_it_continues_from_an_output_that_was_applied_by_hand(accumulator, reading, expected):
    assert stepped(accumulator, [1, 1], Policy(accumulator).track([reading], [7])) == expected
    outputs, _ = played(quantise(accumulator), [reading, 1, 1], track=[True, False, False], applied=7)
    assert outputs[1:] == pytest.approx(expected, abs=1e-3)


def test_it_is_saved_checked_and_explained(accumulator, tmp_path):
    rebuilt = Controller(
        "sum", accumulator.blocks, inputs=accumulator.inputs, outputs=accumulator.outputs, sample_time=1
    )
    fuzzyctl.save(rebuilt, tmp_path / "copy.toml")
    assert fuzzyctl.load(tmp_path / "copy.toml") == accumulator and fuzzyctl.check(accumulator).ok
    assert "total as it was one sample ago" in str(fuzzyctl.explain(accumulator, [1]))


def test_mistakes_name_the_fix(tmp_path):
    (tmp_path / "half.toml").write_text(ACCUMULATOR.replace("initial = 2", "samples = 0"))
    with pytest.raises(FuzzyctlError, match=r"line 7: .*whole number from 1"):
        fuzzyctl.load(tmp_path / "half.toml")
    endless = Controller("c", [Previous("last", "y"), Sum("y", {"last": 1, "x": 1})], inputs=[X], sample_time=1)
    with pytest.raises(FuzzyctlError, match="'y', which has no limits"):
        quantise(endless)
