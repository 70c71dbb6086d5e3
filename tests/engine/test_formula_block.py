"""The `formula` block through every part of the product, against worked values and NumPy."""

import numpy as np
import pytest
from firmware.comparing import input_codes, played, stated

import fuzzyctl
from fuzzyctl import Controller, Evaluator, FuzzyctlError, Policy, Signal
from fuzzyctl.firmware import decode, quantise
from fuzzyctl.model import Calculation, Integrator, Sum
from fuzzyctl.parameters import ParameterSpace

A, B = Signal("a", (-20.47, 20.47)), Signal("b", (-2.047, 2.047))
SLOPE = """\
format = 1
inputs.dP = { range = [-20.47, 20.47] }
inputs.dV = { range = [-2.047, 2.047] }

[blocks]
slope = { formula = "gain * dP / dV", limits = [-8, 8], constants = { gain = 2 } }
"""


def controller(text, limits=None, *before):
    return Controller("c", [*before, Calculation("y", text, limits)], inputs=[A, B])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * a ^ 2 - -b", 20),
        ("if(a > 2 and b <= 1, 5, 6) + (a != 3) + (a == 1 + 2)", 6),
        ("min(a, 7, b) + max(a, b, 4) * sign(-a)", -3),
        ("a / (b - 1)", 50),
        ("-a / (b - 1)", -50),
        ("(a - 3) / (b - 1)", 0),
        ("0 * (a / (b - 1)) + 2", 2),
        ("sqrt(-a) + acos(a)", 0),
        ("log(-a)", -50),
        ("(-a) ^ 0.3 + 0 * log(-a) + a % 0 + 1", 1),
    ],
)
def test_worked_values(text, expected):
    assert Evaluator(controller(text, (-50, 50)))([[3, 1]]).item() == pytest.approx(expected)


def test_a_division_is_saved_explained_tuned_and_exported(tmp_path):
    (tmp_path / "slope.toml").write_text(SLOPE)
    slope = fuzzyctl.load(tmp_path / "slope.toml")
    rows, expected = [[3, 2], [-1, 0.5], [1, 0], [-1, 0], [0, 0], [20, -0.001]], [3, -4, 8, -8, 0, -8]
    assert Evaluator(slope)(rows).ravel().tolist() == expected
    outputs, status = played(fuzzyctl.export(slope, tmp_path / "c"), rows)
    assert outputs == pytest.approx(expected, abs=1e-3) and status == [0, 0, 4, 4, 0, 4]
    fuzzyctl.save(Controller("slope", slope.blocks, inputs=slope.inputs), tmp_path / "copy.toml")
    assert fuzzyctl.load(tmp_path / "copy.toml") == slope
    assert "gain * dP / dV with gain = 2" in str(fuzzyctl.explain(slope, [3, 2]))
    assert [parameter.name for parameter in ParameterSpace(slope).parameters] == ["slope.gain"]


@pytest.mark.parametrize(
    ("text", "limits", "wanted"),
    [
        ("a * b - 3 * b ^ 3 + abs(a - 1)", None, lambda a, b: a * b - 3 * b**3 + abs(a - 1)),
        ("b ^ 1.5 + (a * 0 or 1)", None, lambda a, b: b.clip(0) ** 1.5 + 1),
        ("asin(b)", None, lambda a, b: np.arcsin(b.clip(-1, 1))),
        ("a / (b + 3)", None, lambda a, b: a / (b + 3)),
        ("1 - abs(2 / b)", (-30, 0), lambda a, b: 1 - abs(2 / b)),
        ("if(a < b, min(a, -3), max(b, 0.7))", None, lambda a, b: np.where(a < b, a.clip(max=-3), b.clip(0.7))),
        ("sign(a / b) + (a / b > 3 or !(b < 1))", (-2, 2), lambda a, b: np.sign(a / b) + ((a / b > 3) | (b >= 1))),
        ("sqrt(a) + sin(3 * b) * tanh(a)", None, lambda a, b: np.sqrt(a.clip(0)) + np.sin(3 * b) * np.tanh(a)),
        ("log(b) + a / 9", (-5, 5), lambda a, b: np.log(b.clip(0)) + a / 9),
        ("exp(a) - 2 ^ b", (-4, 9), lambda a, b: np.exp(a) - 2**b),
        ("floor(a) - ceil(b) + round(a * b)", None, lambda a, b: np.floor(a) - np.ceil(b) + np.round(a * b)),
        ("rough / (b + 0.1234 * a)", (-9, 9), lambda a, b: (0.3137 * a + 0.777 * b) / (b + 0.1234 * a)),
    ],
)
def test_the_stated_error_holds_outside_the_stated_bands(text, limits, wanted):
    result = quantise(controller(text, limits, Sum("rough", {"a": 0.3137, "b": 0.777})))
    codes = input_codes(result)
    a, b = decode(result.inputs, codes).T
    with np.errstate(all="ignore"):
        exact = np.clip(wanted(a, b), *(limits or (-np.inf, np.inf)))
    errors = abs(decode(result.outputs, result.twin.first_steps(codes)[0]).ravel() - exact)
    # These jump at whole numbers, or where a divisor is 0.
    near = [a, b, a * b + 0.5] if "floor" in text else [a - b, a / 3 - b, b] if "<" in text else []
    in_band = np.any([abs(x - np.round(x)) < 2e-3 for x in near], axis=0) | (b == 0)
    if "rough" in text:
        in_band = abs(b + 0.1234 * a) <= result.manifest["switching_bands"][0]["band"]
    assert in_band.mean() < 0.05 and errors[~in_band].max() <= stated(result)[0] <= 0.006 * np.ptp(exact[~in_band])


def test_tracking_solves_a_formula_that_is_linear_in_the_integral():
    blocks = [Integrator("i", "b", (-50, 50)), Calculation("y", "abs(a) * b - i / 2", (-9, 9))]
    loop = Controller("c", blocks, inputs=[A, B], sample_time=1)
    policy = Policy(loop)
    assert policy.predict([3, 1], policy.track([3, 1], [7]))[0] == pytest.approx([6.5])
    assert played(quantise(loop), [[3, 1]] * 2, [True, False], 7)[0][1] == pytest.approx(6.5, abs=2e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" limits = [-8, 8],", "", "no bound.*Add limits"),
        ("dP / dV", "dP / dW", "'dW' is not an input"),
        ("dP / dV", "0 < dP < dV", "chains two comparisons"),
        ("dP / dV", "dP ? 1 : dV", r"if\(x == 1"),
        ("gain * ", "", "does not use the constant"),
        ("dP / dV", "slope + dP", 'previous = "slope"'),
    ],
)
def test_mistakes_give_file_line_and_fix(tmp_path, old, new, message):
    (tmp_path / "slope.toml").write_text(SLOPE.replace(old, new))
    with pytest.raises(FuzzyctlError, match=f"(?s)slope.toml, line 6: .*{message}"):
        fuzzyctl.load(tmp_path / "slope.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [("atan2(a, b)", "'atan2'.*no integer form"), ("1e9 * (a > 0)", "too far apart"), ("1/a + 1/b", "no bound")],
)
def test_what_has_no_integer_form_is_refused(text, message):
    with pytest.raises(FuzzyctlError, match=message):
        quantise(controller(text, (-4, 4)))
