"""The readings of a graph: machine code against NumPy, derivatives against differences, intervals against samples."""

from fractions import Fraction

import numpy as np
import pytest
from compiler.random_graphs import SMOOTH, WILD, random_expression, run

from fuzzyctl import FuzzySystem, Output, Variable, load, partition
from fuzzyctl.compiler import Function, TraceError, compiled, intervals, jacobian, parameter
from fuzzyctl.engine import lower
from fuzzyctl.sim import load_plant
from fuzzyctl.sim.plants.functions import plant_graphs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_elementary_functions_match_numpy():
    rng = np.random.default_rng(0)
    sizes = 10.0 ** rng.uniform(-320, 308, 5000)
    xs = np.r_[rng.uniform(-700, 709.7, 5000), rng.normal(size=5000), sizes, -sizes, 0, 1, np.inf, -np.inf, np.nan]
    ys = rng.permutation(xs)

    def functions(x, y):
        return [np.sin(x), np.cos(x), np.exp(x), np.log(x), np.tanh(x), np.arctan2(y, x)]

    got, expected, moderate = run(functions, [xs, ys]), np.array(functions(xs, ys)), ~(abs(xs) > 1e6) | np.isinf(xs)
    np.testing.assert_allclose(got[:2, moderate], expected[:2, moderate], rtol=0, atol=1e-15)
    np.testing.assert_allclose(got[2:], expected[2:], rtol=1e-15, atol=1e-307)


def test_powers_match_numpy_and_whole_ones_are_exact():
    bases, exponents = (each.ravel() for each in np.meshgrid([-3, -0.7, 0, 0.2, 1, 2, 10], [-2, -0.5, 0, 1.5, 3, 10]))
    (got,) = run(lambda x, y: [x**y], [bases, exponents])
    np.testing.assert_allclose(got, bases**exponents, rtol=1e-14)
    assert got[exponents == 3][[0, 5, 6]].tolist() == [-27, 8, 1000]


@pytest.mark.parametrize("seed", range(25))
def test_machine_code_agrees_with_numpy(seed):
    expression, rows = random_expression(seed, SMOOTH), np.random.default_rng(seed).normal(size=(3, 50))
    np.testing.assert_allclose(run(expression, rows), expression(*rows), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_compiled_and_interpreted_code_give_the_same_bits(seed):
    expression, rows = random_expression(seed, WILD, 30), np.random.default_rng(seed).normal(size=(3, 61)).round(1)
    np.testing.assert_array_equal(run(expression, rows, compiled), run(expression, rows))


@pytest.mark.parametrize("seed", range(60))
def test_derivatives_agree_with_differences(seed):
    expression, rows = random_expression(seed, SMOOTH), np.random.default_rng(seed).normal(size=(3, 40))
    slopes = run(jacobian(Function.trace(expression, 3), [0, 1, 2]), rows).reshape(4, 4, -1)[:, 1:]
    steps = 1e-6 * np.eye(3)[:, :, None]
    differences = [(np.array(expression(*rows + step)) - expression(*rows - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(slopes, np.transpose(differences, (1, 0, 2)), rtol=1e-5, atol=1e-7)


def test_a_branch_that_is_not_taken_leaves_no_nan_in_a_derivative():
    function = Function.trace(lambda x: [np.where(x > 0, np.sqrt(x) * parameter(0), x * parameter(0))], 1)
    assert run(jacobian(function, [0], [0]), [[-2.0, 4.0]], table=[3.0]).tolist() == [[-6, 6], [3, 0.75], [-2, 2]]


@pytest.mark.parametrize("name", ["pd7x7", "gauss5x5", "sugeno4"])
def test_a_controller_has_derivatives_by_its_inputs_and_its_sets(reference, name):
    controller = load(reference / f"{name}.fis")
    program = lower(controller, [("blocks", 0, "inputs", 0, "terms", 1, "parameters", 1)])
    count, function = len(controller.inputs), program.function
    rows = np.zeros((function.inputs, 30))
    rows[:count] = np.random.default_rng(0).uniform(-0.9, 0.9, (count, 30))
    _, by_input, by_set = run(jacobian(function, [0], [0]), rows, table=program.table())[:3]

    def output(shift, change):
        moved = rows + shift * np.eye(len(rows))[:, :1]
        return run(function, moved, table=program.table(program.values + change))[0]

    np.testing.assert_allclose(by_input, (output(1e-7, 0) - output(-1e-7, 0)) / 2e-7, atol=2e-4)
    np.testing.assert_allclose(by_set, (output(0, 1e-7) - output(0, -1e-7)) / 2e-7, atol=2e-4)
    assert abs(by_set).max() > 0.01


def test_the_slope_on_a_peak_is_that_of_the_surface():
    sets = partition(["N", "Z", "P"])
    y = Output("y", (-1, 1), sets, scale=3, defuzzifier="weighted-average")
    rules = [f"if x is {term.name} then y is {term.name}" for term in sets]
    function = lower(FuzzySystem.from_rules("line", [Variable("x", (-1, 1), sets)], [y], rules)).function
    assert jacobian(function, [0])(*[0.0] * function.inputs)[1] == pytest.approx(3)


def test_a_derivative_through_the_table_is_refused_and_not_taken_as_zero(reference):
    program = lower(load(reference / "pd3x3.fis"), [("blocks", 0, "outputs", 0, "terms", 1, "parameters", 1)])
    with pytest.raises(TraceError, match="no derivative"):
        jacobian(program.function, parameters=[0])


def test_a_plant_can_be_linearised():
    plant = load_plant("inverted_pendulum")
    state, action, p = plant.arguments(cart_friction=0, pivot_friction=0)
    # The inputs are a flag and then the states, so the angle is the fourth.
    slopes = jacobian(plant_graphs(plant, 0.02)["derivative"], [3])(1.0, *state, *action, *p)
    # The textbook's g / (l·(4/3 − m/(M + m))).
    assert slopes[7] == pytest.approx(9.8 / (0.5 * (4 / 3 - 0.1 / 1.1)))


@pytest.mark.parametrize("seed", range(150))
def test_intervals_hold_every_sampled_value(seed):
    rng, function = np.random.default_rng(seed), Function.trace(random_expression(seed, WILD), 3)
    centres = np.where(rng.random((3, 40)) < 0.2, 0.0, rng.normal(size=(3, 40)) * 2)
    reach = 10.0 ** rng.uniform(-17, 0.5, (3, 40))
    low, high = centres - reach, centres + reach
    shares = np.clip(rng.uniform(-0.3, 1.3, (3, 25, 40)), 0, 1)
    points = np.clip(low[:, None] + shares * (high - low)[:, None], low[:, None], high[:, None])
    values = run(function, points.reshape(3, -1)).reshape(-1, 25, 40)
    for found, (least, most, may_be_nan) in zip(
        values, intervals(function, list(zip(low, high, strict=True))), strict=True
    ):
        assert np.where(np.isnan(found), may_be_nan, (least <= found) & (found <= most)).all()


@pytest.mark.parametrize("seed", range(20))
def test_intervals_are_rounded_outwards_and_no_further(seed):
    def expression(a, b, c):
        return [(a * b + c) / (a - b)]

    point = np.random.default_rng(seed).uniform(1, 2, 3) * [1, -1, -1]
    ((low, high, _),) = intervals(Function.trace(expression, 3), [(x, x) for x in point])
    assert Fraction(float(low)) < expression(*map(Fraction, point))[0] < Fraction(float(high))
    assert high - low < 1e-14


def test_a_controller_has_narrow_intervals_on_narrow_boxes(reference):
    function = lower(load(reference / "pd7x7.fis")).function
    rows = np.zeros((function.inputs, 200))
    rows[:2] = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    low, high, _ = intervals(function, [(row - 1e-6, row + 1e-6) for row in rows])[0]
    outputs = run(function, rows)[0]
    assert ((low < outputs) & (outputs < high) & (high - low < 1e-3)).all()
