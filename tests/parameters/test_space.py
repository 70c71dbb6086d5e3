"""What the parameter space promises to tuners, learners and editors."""

import numpy as np
import pytest
from random_controllers import random_controller, random_fuzzy_controller

import fuzzyctl
from fuzzyctl import Evaluator, FuzzyctlError, FuzzySystem, Output, Term, Variable, grid, partition
from fuzzyctl.analysis import find_hole
from fuzzyctl.parameters import ParameterSpace, Selection, find_trends, is_partition
from fuzzyctl.parameters.ordering import Ordering

FILES = ["heater/expert", "washer/expert", "swing-up/expert", "pd7x7.fis", "overlap5x5.fis", "gauss5x5.fis"]


@pytest.fixture
def load(reference):
    return lambda name: fuzzyctl.load(name if "/" in name else reference / name)


def anywhere(low, high, count=6):
    """Half of the rows lie at the very corners of the box."""
    shares = np.random.default_rng(2).random((count, len(low)))
    shares[::2] = shares[::2].round()
    return low + shares * (high - low)


def variants(space, count=6):
    return [space.controller(values) for values in space.rounded(anywhere(*space.bounds, count))]


def deepest_dip(system, axis, direction):
    """Measured on a grid of its own, as a share of the output's range."""
    axes = [np.linspace(*variable.limits, 61) for variable in system.inputs]
    rows = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    surface = direction * Evaluator(system).with_status(rows)[0][:, 0].reshape([61] * len(axes))
    return (np.maximum.accumulate(surface, axis) - surface).max() / np.ptp(system.outputs[0].limits)


def test_projection_meets_in_the_middle_and_leaves_room_at_the_bounds():
    # a + 1 ≤ b, b + 1 ≤ c, and -d + 2 ≤ d, all between 0 and 10.
    chain = [((0, 1), (1, 1), 1.0), ((1, 1), (2, 1), 1.0), ((3, -1), (3, 1), 2.0)]
    ordering = Ordering(np.zeros(4), np.full(4, 10.0), chain)
    assert ordering.low.tolist() == [0, 1, 2, 0] and ordering.high.tolist() == [8, 9, 10, 10]
    rows = np.array([[6.0, 4, 9, 0], [10, 10, 10, 5], [1, 2, 3, 1]])
    assert ordering.project(rows).tolist() == [[4.5, 5.5, 9, 1], [8, 9, 10, 5], [1, 2, 3, 1]]


@pytest.mark.parametrize("name", FILES)
def test_the_start_is_valid_and_projection_changes_nothing_twice(load, name):
    space = ParameterSpace(load(name), Selection(["default", "feet", "weights", "slopes"]))
    assert space.controller(space.rounded(space.values)) == space.start
    projected = space.project(anywhere(*space.bounds))
    assert space.project(projected) == pytest.approx(projected, rel=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_everything_within_the_safe_bounds_is_valid(load, name):
    space = ParameterSpace(load(name), Selection(["sets", "feet", "scales"]))
    low, high = space.safe_bounds(space.values)
    assert (high > low).mean() > 0.9
    rows = anywhere(low, high)
    assert space.project(rows) == pytest.approx(rows, rel=1e-9)


@pytest.mark.parametrize("seed", range(18, 26))
@pytest.mark.parametrize("make", [random_controller, random_fuzzy_controller])
def test_no_gap_opens_in_a_random_controller(make, seed):
    space = ParameterSpace(make(seed), Selection(["default", "feet", "weights"]), readable=False)
    for tuned in variants(space, 3):
        for before, after in zip(space.start.systems, tuned.systems, strict=True):
            assert find_hole(after) is None or find_hole(before) is not None


def test_the_jacobian_is_the_slope_of_the_numbers(load):
    space = ParameterSpace(load("washer/expert"), Selection(["sets", "scales", "gains"]))
    one, other = anywhere(*space.safe_bounds(space.values), 2)
    assert space.numbers(one) - space.numbers(other) == pytest.approx(space.jacobian @ (one - other), abs=1e-9)


def test_dragging_a_peak_pushes_its_neighbour_and_mirrors_both(load):
    space = ParameterSpace(load("heater/expert"))

    def peaks_after(number, to):
        error = space.controller(space.moved(space.values, number, to)).systems[0].inputs[0]
        assert is_partition(error)
        return [term.parameters[1] for term in error.terms]

    # Peaks keep 0.4 of the even spacing of 1/3, which is 0.13 in two digits.
    assert peaks_after("rules.error.sets.PS", 0.6) == [-1, -0.73, -0.6, 0, 0.6, 0.73, 1]
    assert peaks_after(("blocks", 2, "inputs", 0, "terms", 2, "parameters", 1), -5) == [
        -1,
        -0.87,
        -0.74,
        0,
        0.74,
        0.87,
        1,
    ]
    with pytest.raises(FuzzyctlError, match="not free to move"):
        peaks_after("rules.error.sets.ZO", 0.1)


def test_trends_are_found_only_where_they_are(load):
    directions = {key: trend.direction for key, trend in find_trends(load("swing-up/expert")).items()}
    assert directions == {("balance_force", "angle_error"): 1, ("balance_force", "angular_velocity"): 1}
    washer = find_trends(load("washer/expert"))
    assert washer["load", "absorbency"].direction == -1 and ("wash_level", "absorbency") not in washer


@pytest.mark.parametrize("parts", [["default"], ["default", "values"]])
@pytest.mark.parametrize("symmetry", [True, False])
def test_an_interpolated_surface_stays_monotone_for_any_values(load, parts, symmetry):
    def dips(readable):
        space = ParameterSpace(load("heater/expert"), Selection(parts), symmetry=symmetry, readable=readable)
        assert not space.can_dip.any()
        return max(deepest_dip(v.systems[0], *way) for v in variants(space) for way in ((0, 1), (1, -1)))

    assert dips(readable=True) < 1e-9 and dips(readable=False) > 0.1


def test_a_table_with_no_middle_set_stays_monotone_and_odd():
    output = Output("u", (-3, 3), [Term(name, "constant", (2 * k - 3,)) for k, name in enumerate("abcd")])
    inputs = [Variable("x", (-1, 1), partition("ABCD"))]
    space = ParameterSpace(FuzzySystem.from_rules("s", inputs, [output], grid({"x": "ABCD"}, "u", "abcd")))
    for tuned in variants(space, 30):
        assert "".join(rule.conclusions[0].term for rule in tuned.systems[0].rules) in ("abcd", "aadd", "bbcc")


def test_a_dip_that_the_table_does_not_show_is_measured(load):
    space = ParameterSpace(load("pd7x7.fis"), Selection(["sets"]))
    rows = space.rounded(np.vstack([space.values, anywhere(*space.bounds)]))
    at_start, *others = [max(deepest_dip(space.controller(row).systems[0], k, 1) for k in (0, 1)) for row in rows]
    assert max(others) > at_start + 0.005
    assert space.dips(rows) == pytest.approx([0, *np.maximum(np.subtract(others, at_start), 0)], abs=0.002)


def test_sets_keep_their_distance_and_order(load):
    for tuned in variants(ParameterSpace(load("heater/expert"), symmetry=False)):
        for variable in tuned.systems[0].variables.values():
            peaks = [term.parameters[len(term.parameters) // 2] for term in variable.terms]
            assert np.diff(peaks).min() >= 0.39 * np.ptp(variable.range) / 6 - 1e-9


def test_sets_stay_within_what_their_signals_can_be(load):
    start = load("washer/expert")
    for tuned in variants(ParameterSpace(start)):
        inputs = {(s.name, v.name): v.limits for s in tuned.systems for v in s.inputs}
        assert all(variable.limits[0] >= 0 for system in tuned.systems for variable in system.variables.values())
        assert inputs["soil_rules", "light_at_last"][1] <= 1.024
        assert inputs["water_rules", "load"][1] <= 11
    assert any(t.systems[2].inputs[0].limits[0] < 0 for t in variants(ParameterSpace(start, readable=False)))


def test_a_sensors_range_holds_a_scale_unless_bounds_say_otherwise(load):
    def widest(**options):
        space = ParameterSpace(load("pendulum/expert"), ranges={"position": (-3, 3)}, **options)
        return dict(zip((p.name for p in space.parameters), space.bounds[1], strict=True))

    assert widest()["cart.position.scale"] == 3 and widest()["pole.force.scale"] == 10
    assert widest(selection=Selection(bounds={"force.scale": (5, 20)}))["pole.force.scale"] == 20


@pytest.mark.parametrize(
    "sets",
    [
        [("bell", (c, 0.5, 2)) for c in (-1, 0, 1)],
        [("sigmoid", (-0.5, -8)), ("gaussian-product", (-0.1, 0.2, 0.1, 0.2)), ("sigmoid", (0.5, 8))],
        [("z-shape", (-0.8, -0.1)), ("pi-shape", (-0.7, -0.2, 0.2, 0.7)), ("s-shape", (0.1, 0.8))],
        [("ramp", (0, -0.7)), ("trapezoid", (-0.7, -0.1, 0.1, 0.7)), ("ramp", (0, 0.7))],
        [("cosine", (c, 1.6)) for c in (-0.7, 0, 0.7)],
        [("points", (-0.6, 1, 0, 0)), ("points", (-0.6, 0, 0, 1, 0.6, 0)), ("points", (0, 0, 0.6, 1))],
    ],
    ids=lambda sets: sets[1][0],
)
def test_every_kind_of_shape_moves_without_a_gap_or_a_loss_of_symmetry(sets):
    variable = Variable("x", (-1, 1), [Term(name, *shape) for name, shape in zip("NZP", sets, strict=True)])
    output = Output("u", (-1, 1), [Term(name, "constant", (k - 1,)) for k, name in enumerate("NZP")])
    system = FuzzySystem.from_rules("s", [variable], [output], grid({"x": "NZP"}, "u", "NZP"))
    x = np.linspace(0.01, 0.99, 20)[:, None]
    controllers = variants(ParameterSpace(system, Selection(["sets", "feet", "slopes"])))
    assert controllers[1].systems[0].inputs != system.inputs
    for tuned in controllers:
        assert find_hole(tuned.systems[0]) is None
        assert Evaluator(tuned).with_status(x)[0] == pytest.approx(-Evaluator(tuned).with_status(-x)[0], abs=1e-9)
