"""Cases worked out from the definitions, many of them ones that other tools get wrong."""

import copy
import gc
import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import (
    Evaluator,
    FallbackWarning,
    FuzzyctlError,
    FuzzySystem,
    Output,
    Status,
    Term,
    Variable,
    compiler,
    grid,
    partition,
)
from fuzzyctl.engine import probe
from fuzzyctl.model import Formula, Operator
from fuzzyctl.model.operators import S_NORMS
from fuzzyctl.model.shapes import SHAPES


def dial(name):
    """An input whose one set, `on`, has the input's value as its degree."""
    return Variable(name, (0, 1), [Term("on", "ramp", (0, 1))])


def dialled(output, rules=None, **operators):
    """Each set of the output is concluded as strongly as its own input says."""
    rules = rules or [f"if x{k} is on then {output.name} is {term.name}" for k, term in enumerate(output.terms)]
    return Evaluator(
        FuzzySystem.from_rules("s", [dial(f"x{k}") for k in range(len(rules))], [output], rules, **operators)
    )


def sets(shape, *parameters):
    return [Term(f"t{k}", shape, p) for k, p in enumerate(parameters)]


def strengths(rules, row, **operators):
    inputs = [dial(name) for name in "abcd"[: len(row)]]
    system = FuzzySystem.from_rules(
        "s",
        inputs,
        [Output("y", (0, 1), sets("constant", [1]))],
        [f"if {rule} then y is t0" for rule in rules],
        **operators,
    )
    return probe(system, row).strengths["s"][0]


@pytest.mark.parametrize("aggregation", S_NORMS)
def test_order_of_rules_on_one_set_does_not_matter(aggregation):
    output = Output("y", (0, 10), sets("triangle", (0, 1, 6), (4, 9, 10)), aggregation=aggregation)
    evaluate = dialled(output, ["if x0 is on then y is t0", "if x1 is on then y is t0", "if x2 is on then y is t1"])
    assert evaluate([0.8, 0.2, 0.5]) == pytest.approx(evaluate([0.2, 0.8, 0.5]), abs=1e-12)
    assert evaluate([0.8, 0.2, 0.5]) != pytest.approx(evaluate([0.0, 0.2, 0.5]), abs=1e-3)


def test_a_hole_gives_the_fallback_and_says_so():
    halves = [Term("low", "trapezoid", (0, 0, 2, 4)), Term("high", "trapezoid", (6, 8, 10, 10))]
    inputs = [Variable(name, (0, 10), halves) for name in "ab"]
    rules = grid({"a": ["low", "high"], "b": ["low", "high"]}, "y", ["low", "high", "high", "low"])
    evaluate = Evaluator(FuzzySystem.from_rules("s", inputs, [Output("y", (0, 10), halves, fallback=1.5)], rules))
    with pytest.warns(FallbackWarning):
        assert evaluate([5, 5]) == [1.5]
    with pytest.warns(FallbackWarning, match="2 of 3 rows"):
        assert evaluate([[5, 5], [np.nan, 1], [1, 1]])[:2, 0].tolist() == [1.5, 1.5]
    status = evaluate.with_status([[5, 5], [np.nan, 1], [1, 1], [1, np.inf]])[1]
    assert status.tolist() == [Status.NO_RULE, Status.INVALID, 0, Status.CLAMPED]


def test_an_input_beyond_its_range_acts_as_the_end():
    x = Variable("x", (0, 1), partition(["low", "high"], (0, 1)))
    y = Output("y", (0, 1), [Term("low", "constant", [2]), Term("high", "constant", [7])])
    assert Evaluator(FuzzySystem.from_rules("s", [x], [y], grid({"x": ["low", "high"]}, "y", ["low", "high"])))(
        [1.07]
    ) == [7]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("implication", ["min", "product"])
def test_centroid_does_not_depend_on_the_units(scale, implication):
    corners, levels = np.array([(0, 3, 7), (1, 4, 6), (2, 8, 10)]), np.array([0.6, 0.9, 0.3])
    y = np.linspace(0, 10, 2_000_001)
    imply = np.minimum if implication == "min" else np.multiply
    degree = np.max([imply(w, np.interp(y, c, [0, 1, 0])) for w, c in zip(levels, corners, strict=True)], axis=0)
    evaluate = dialled(Output("y", (0, 10 * scale), sets("triangle", *corners * scale)), implication=implication)
    assert evaluate(levels) / scale == pytest.approx(np.average(y, weights=degree), abs=1e-9)


@pytest.mark.parametrize(
    "singletons", [sets("constant", [20], [45], [70]), sets("triangle", [20] * 3, [45] * 3, [70] * 3)]
)
def test_singletons_under_centroid_give_their_weighted_mean(singletons):
    assert dialled(Output("age", (0, 100), singletons, defuzzifier="centroid"))([0, 0.75, 0.25]) == [51.25]


@pytest.mark.parametrize(
    "narrow", [Term("t", "triangle", (3.1415, 3.1416, 3.1417)), Term("t", "gaussian", (3.1416, 1e-4))]
)
@pytest.mark.parametrize("aggregation", ["max", "sum", "einstein-sum"])
def test_a_narrow_set_is_not_lost(narrow, aggregation):
    assert dialled(Output("y", (0, 1000), [narrow], aggregation=aggregation))([0.5]) == pytest.approx(3.1416, abs=1e-5)


@pytest.mark.parametrize("level", [1e-6, 1e-30, 1e-200])
@pytest.mark.parametrize("defuzzifier", ["centroid", "bisector", "mean-of-maximum"])
def test_a_faint_rule_gives_the_middle_of_its_sets_base(level, defuzzifier):
    assert dialled(Output("y", (0, 10), sets("triangle", (1, 2, 7)), defuzzifier=defuzzifier))(
        [level]
    ) == pytest.approx(4, abs=1e-5)


@pytest.mark.parametrize(
    ("defuzzifier", "terms", "levels", "expected"),
    [
        ("mean-of-maximum", sets("trapezoid", (0, 1, 2, 3), (5, 6, 9, 10)), [1, 1], 6),
        ("mean-of-maximum", sets("triangle", (0, 1, 5), (6, 8, 9)), [1, 1], 4.5),
        ("mean-of-maximum", sets("gaussian", (1, 1), (8, 0.5)), [1, 1], 4.5),
        ("smallest-of-maximum", sets("trapezoid", (-8, -6, -4, -2)), [1], -6),
        ("largest-of-maximum", sets("trapezoid", (-8, -6, -4, -2)), [1], -4),
        ("largest-of-maximum", sets("trapezoid", (-8, -6, -4, -2)), [0.5], -3),
        ("bisector", sets("triangle", (0, 0, 8)), [1], 8 - 32**0.5),
        ("bisector", sets("triangle", (0, 1, 2), (6, 7, 8)), [1, 1], 4),
        ("bisector", sets("constant", [5], [1], [2]), [0.3, 0.2, 0.2], 2),
        ("smallest-of-maximum", sets("constant", [5], [1], [2]), [0.3, 0.2, 0.3], 2),
        # Areas 2 and 1.5, at 2 and 4.
        ("centre-of-sums", sets("triangle", (0, 2, 4), (2, 4, 6)), [1, 0.5], 10 / 3.5),
        ("weighted-average", sets("triangle", (0, 1, 4), (2, 4, 6)), [0.25, 0.5], 3),
        ("weighted-sum", sets("constant", [4], [8]), [0.25, 0.5], 5),
        # The ramps reach their levels at 1 and 7.
        ("tsukamoto", sets("ramp", (0, 4), (8, 6)), [0.25, 0.5], 5),
        ("tsukamoto-sum", sets("ramp", (0, 4), (8, 6)), [0.25, 0.5], 3.75),
        # The cut at 0.5 runs from 1 to 5.
        ("local-mean-of-maximum", sets("triangle", (0, 2, 8)), [0.5], 3),
        ("winner-takes-all", sets("constant", [0], [1], [2]), [0.3, 0.6, 0.5], 1),
        ("winner-takes-all", sets("constant", [0], [1]), [0.3, 0.1 + 0.2], 0),
    ],
)
def test_defuzzifiers(defuzzifier, terms, levels, expected):
    assert dialled(Output("y", (-10, 10), terms, defuzzifier=defuzzifier))(levels) == pytest.approx(expected, abs=1e-9)


def test_matlabs_tipper_exactly_and_as_matlab_samples_it():
    service = Variable("service", (0, 10), sets("gaussian", (0, 1.5), (5, 1.5), (10, 1.5)))
    food = Variable("food", (0, 10), sets("trapezoid", (0, 0, 1, 3), (7, 9, 10, 10)))
    tip = Output("tip", (0, 30), sets("triangle", (0, 5, 10), (10, 15, 20), (20, 25, 30)))
    rules = [
        "if service is t0 or food is t0 then tip is t0",
        "if service is t1 then tip is t1",
        "if service is t2 or food is t1 then tip is t2",
    ]
    system, rows = FuzzySystem.from_rules("tipper", [service, food], [tip], rules), [[2, 1], [4, 5], [7, 8]]
    assert Evaluator(system, samples=101)(rows)[:, 0] == pytest.approx([7.0169, 14.4585, 20.3414], abs=5e-5)
    assert Evaluator(system)(rows)[:, 0] == pytest.approx([7.0151, 14.4530, 20.3445], abs=5e-5)


def test_not_binds_tighter_than_and_which_binds_tighter_than_or():
    rules = [
        "not a is on and b is on",
        "b is on and not a is on",
        "b is on or a is on and a is on",
        "not (a is on or b is on)",
    ]
    assert strengths(rules, [0.3, 0.9]) == pytest.approx([0.7, 0.7, 0.9, 0.1])


def test_hedges_apply_from_the_term_outwards():
    hedges = ["not very", "very not", "somewhat", "extremely", "seldom", "cubed"]
    assert strengths([f"a is {h} on" for h in hedges] + ["a is any"], [0.36]) == pytest.approx(
        [0.8704, 0.4096, 0.6, 0.2592, 0.18**0.5, 0.046656, 1]
    )


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ("min", 0.5),
        ("product", 0.4),
        ("bounded-difference", 0.3),
        ("drastic-product", 0),
        ("einstein-product", 0.4 / 1.1),
        ("hamacher-product", 0.4 / 0.9),
        ("nilpotent-min", 0.5),
        ("softmin", (0.5 + 0.8 * np.exp(-3)) / (1 + np.exp(-3))),
        (Operator("min-product", (0.25,)), 0.475),
        (Operator("formula", formula=Formula("sqrt(a * b)")), 0.4**0.5),
    ],
)
def test_t_norms(norm, expected):
    assert strengths(["a is on and b is on"], [0.5, 0.8], conjunction=norm) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ("max", [0.8, 0.3]),
        ("sum", [1.3, 0.5]),
        ("probabilistic-sum", [0.9, 0.44]),
        ("bounded-sum", [1, 0.5]),
        ("normalised-sum", [1, 0.5]),
        ("drastic-sum", [1, 1]),
        ("einstein-sum", [1.3 / 1.4, 0.5 / 1.06]),
        ("hamacher-sum", [0.5 / 0.6, 0.38 / 0.94]),
        ("nilpotent-max", [1, 0.3]),
    ],
)
def test_s_norms(norm, expected):
    rules = ["a is on or b is on", "c is on or d is on"]
    assert strengths(rules, [0.5, 0.8, 0.2, 0.3], disjunction=norm) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (Operator("first", (2, 0.3)), [0, 0.5, 0, 0.5, 0]),
        (Operator("last", (1, 0.0)), [0, 0, 0, 0, 0.8]),
        (Operator("highest", (2,)), [0, 0.5, 0, 0, 0.8]),
        (Operator("lowest", (2,)), [0.2, 0.5, 0, 0, 0]),
        (Operator("highest", (9,)), [0.2, 0.5, 0, 0.5, 0.8]),
        (Operator("above", (0.5,)), [0, 0, 0, 0, 0.8]),
        (Operator("at-most", (0.5,)), [0.2, 0.5, 0, 0.5, 0]),
        (Operator("proportional"), [0.1, 0.25, 0, 0.25, 0.4]),
    ],
)
def test_activation_methods(activation, expected):
    rules = [f"{name} is on" for name in "abcbd"]
    assert strengths(rules, [0.2, 0.5, 0, 0.8], activation=activation) == pytest.approx(expected)


SHAPE_POINTS = {
    "triangle": ((0, 1, 5), 2, 0.75),
    "trapezoid": ((0, 0, 1, 5), 0, 1),
    "rectangle": ((1, 2), 2, 1),
    "ramp": ((4, 0), 1, 0.75),
    "step": ((1, -1), 0.5, 1),
    "points": ((0, 0.2, 2, 1, 3, 0.5), 7, 0.5),
    "constant": ((2,), 2, 1),
    "gaussian": ((1, 2), 3, np.exp(-0.5)),
    "gaussian-product": ((1, 1, 2, 0.5), 3, np.exp(-2)),
    "bell": ((1, 2, 1.5), 5, 1 / 9),
    "sigmoid": ((1, 2), 2, 1 / (1 + np.exp(-2))),
    "sigmoid-difference": ((3, 1, 1, 1), 2, np.tanh(0.5)),
    "sigmoid-excess": ((3, 1, 1, 1), 2, 0),
    "sigmoid-product": ((2, 1, 2, -5), 2, 0.25),
    "s-shape": ((0, 4), 1, 0.125),
    "z-shape": ((0, 4), 1, 0.875),
    "pi-shape": ((0, 1, 2, 6), 5, 0.125),
    "cosine": ((0, 6), 1, 0.75),
    "spike": ((1, 5), 2, np.exp(-2)),
    "concave": ((1, 3), 0, 0.4),
    "arc": ((0, 5), 2, 0.8),
    "semi-ellipse": ((0, 10), 2, 0.8),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_at_a_worked_point_and_the_same_in_the_kernel(shape):
    parameters, x, expected = SHAPE_POINTS[shape]
    term, xs = Term("t", shape, parameters), np.r_[x, np.linspace(-10, 10, 81)]
    system = FuzzySystem.from_rules("s", [Variable("x", (-10, 10), [term])], [Output("y", (0, 1), [])], [])
    degrees = probe(system, xs).degrees["s"]["x"][:, 0]
    assert degrees[0] == pytest.approx(expected)
    assert degrees == pytest.approx(term.degree(xs), abs=1e-14)
    if inverse := SHAPES[shape].inverse:
        assert term.degree(inverse(np.array([0.2, 0.7]), *term.parameters)) == pytest.approx([0.2, 0.7])


def test_a_rule_reads_how_far_an_earlier_one_activated_an_output():
    outputs = [Output(name, (0, 1), sets("constant", [10]), defuzzifier="weighted-sum") for name in "yz"]
    rules = ["if y is t0 then z is t0", "if a is on then y is t0", "if y is not t0 then very z is t0"]
    assert Evaluator(FuzzySystem.from_rules("s", [dial("a")], outputs, rules))([0.4]) == pytest.approx([4, 3.6])


@pytest.mark.parametrize("activation", [Operator("above", (0.1,)), Operator("first", (2,))])
def test_it_does_so_under_an_activation_method_that_goes_rule_by_rule(activation):
    rules = ["if x0 is on then y is t0", "if y is t0 then y is t1 with 0.5"]
    evaluate = dialled(Output("y", (0, 9), sets("constant", [0], [9])), rules, activation=activation)
    assert evaluate([0.8, 0]) == pytest.approx(9 * 0.4 / 1.2)


@pytest.mark.parametrize("singleton", [Term("spike", "constant", [8]), Term("spike", "triangle", [8, 8, 8])])
@pytest.mark.parametrize("other", [Term("hill", "triangle", [0, 2, 4]), Term("hill", "gaussian", [2, 0.5])])
def test_a_singleton_among_sets_can_be_the_maximum(singleton, other):
    evaluate = dialled(Output("y", (0, 10), [other, singleton], defuzzifier="mean-of-maximum"))
    assert evaluate([[0.2, 0.9], [0.9, 0.2], [0, 0.5]])[:, 0] == pytest.approx([8, 2, 8], abs=1e-4)


def test_not_a_singleton_is_the_whole_range():
    evaluate = dialled(Output("y", (0, 10), sets("triangle", [8, 8, 8])), ["if x0 is on then y is not t0"])
    assert evaluate([0.5]) == pytest.approx(5)


def test_named_columns_go_by_name_and_not_by_position():
    evaluate = dialled(Output("y", (0, 10), sets("constant", [0], [10])))
    assert evaluate({"x1": 0.75, "X0": 0.25}) == pytest.approx([7.5])
    assert evaluate({"time": [0, 1], "x1": [0.1, 0.3], "x0": 0.1})[:, 0] == pytest.approx([5, 7.5])
    with pytest.raises(FuzzyctlError, match="no value is given for x0"):
        evaluate({"x1": 1, "x2": 1})


def test_a_masked_input_is_invalid_and_not_the_number_under_the_mask():
    evaluate = dialled(Output("y", (0, 10), sets("constant", [0], [10]), fallback=3))
    outputs, status = evaluate.with_status(np.ma.array([[1, 0], [1, 0]], mask=[[0, 0], [0, 1]]))
    assert (outputs[:, 0].tolist(), status.tolist()) == ([0, 3], [0, Status.INVALID])


def test_formulas_read_inputs_and_earlier_outputs():
    y = Output("y", (0, 1), [Term("f", "formula", formula=Formula("2 * a + sin(pi / 2)"))])
    moving = Term("f", "formula", formula=Formula("1 - abs(x - y)"))
    system = FuzzySystem.from_rules(
        "s", [dial("a")], [y, Output("z", (0, 5), [moving], defuzzifier="centroid")], ["always y is f and z is f"]
    )
    assert Evaluator(system)([0.4]) == pytest.approx([1.8, 1.8], abs=1e-5)


def test_a_result_that_is_not_finite_gives_the_fallback():
    y = Output("y", (0, 4), [Term("f", "formula", formula=Formula("1 / a"))])
    outputs, status = Evaluator(FuzzySystem.from_rules("s", [dial("a")], [y], ["always y is f"])).with_status([0, 0.1])
    assert (outputs[:, 0].tolist(), status.tolist()) == ([2, 10], [Status.NO_RULE, 0])


def test_a_result_never_depends_on_the_call_before():
    output = Output("y", (0, 10), sets("constant", [9]))
    evaluate = dialled(replace(output, fallback=replace(output.fallback, hold=True)))
    assert evaluate([1]) == [9]
    with pytest.warns(FallbackWarning):
        assert evaluate([0]) == [5]
    assert evaluate.with_status([[1], [0]] * 300)[0][1::2].tolist() == [[5]] * 300


@pytest.mark.parametrize("rows", [[1, 2, 3], [[1], [2]], 1.0, [[1, 2], [3]], ["a", "b"], {"x0": 1}])
def test_rows_of_the_wrong_shape_name_the_inputs(rows):
    with pytest.raises(FuzzyctlError, match="Give 2 in each row, in this order: x0, x1"):
        dialled(Output("y", (0, 1), sets("constant", [0], [1])))(rows)


def test_any_array_layout_and_a_copied_evaluator():
    evaluate = copy.deepcopy(dialled(Output("y", (0, 1), sets("constant", [0], [1]))))
    gc.collect()
    assert evaluate(np.array([[0.25, 0.5], [0.75, 0.5]], np.float32).T).tolist() == [[0.75], [0.5]]
    assert evaluate(np.ones((4, 3, 2))).shape == (4, 3, 1)
    assert evaluate(np.empty((0, 2))).shape == (0, 1)
    assert evaluate(np.broadcast_to([0.25, 0.75], (2,))) == [0.75]


def test_a_grid_of_15552_rules_interpolates_a_plane():
    counts = (6, 6, 6, 6, 6, 2)
    inputs = [
        Variable(f"x{k}", (0, n - 1), partition([f"t{j}" for j in range(n)], (0, n - 1))) for k, n in enumerate(counts)
    ]
    y = Output("y", (0, 26), sets("constant", *([k] for k in range(27))))
    cells = [f"t{sum(cell)}" for cell in product(*map(range, counts))]
    system = FuzzySystem.from_rules(
        "s", inputs, [y], grid({v.name: list(v.index) for v in inputs}, "y", cells), conjunction="product"
    )
    rows = np.random.default_rng(0).uniform(0, np.subtract(counts, 1), (100, 6))
    assert Evaluator(system)(rows)[:, 0] == pytest.approx(rows.sum(axis=1))


def test_new_controllers_compile_nothing_and_leave_no_memory_behind():
    def churn():
        for k in range(50):
            dialled(Output("y", (0, 9), sets("triangle", (0, 1 + k / 25, 9))))([0.5])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    churn()
    tracemalloc.start()
    try:
        compiled = compiler.counts["compiled"]
        before, after = churn(), churn()
    finally:
        tracemalloc.stop()
    assert compiler.counts["compiled"] == compiled
    assert after - before < 10_000


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_millions_of_rows_need_no_memory_beyond_the_result(dtype):
    evaluate = dialled(Output("y", (0, 1), sets("constant", [0], [1])))
    rows = np.broadcast_to(np.array([0.25, 0.75], dtype), (12_000_000, 2))
    evaluate(rows[:9])
    tracemalloc.start()
    try:
        outputs = evaluate(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outputs.min() == outputs.max() == 0.75
    assert peak < 1.5 * outputs.nbytes


@pytest.mark.parametrize("conjunction", ["min", "product"])
def test_the_nearest_rule_wins_where_every_gaussian_underflows(conjunction):
    inputs = [Variable(name, (0, 1), sets("gaussian", (0, 0.005), (1, 0.005))) for name in "ab"]
    rules = ["if a is t0 and b is t0 then y is t0", "if a is t1 and b is very t1 then y is t1"]
    y = Output("y", (0, 10), sets("constant", [0], [10]))
    system = FuzzySystem.from_rules("narrow", inputs, [y], rules, conjunction=conjunction)
    # Where the strengths' logarithms differ by d, the output is 10 / (1 + e^d).
    a, b = np.array([[0.3, 0.9, 0.5], [0.3, 0.9, 2 - 2**0.5 + 1e-5]])
    first, second = ([(a - centre) ** 2, power * (b - centre) ** 2] for centre, power in ((0, 1), (1, 2)))
    join = np.max if conjunction == "min" else np.sum
    gap = np.clip((join(second, axis=0) - join(first, axis=0)) / (2 * 0.005**2), -700, 700)
    outputs, status = Evaluator(system).with_status(np.column_stack([a, b]))
    assert outputs[:, 0] == pytest.approx(10 / (1 + np.exp(gap)), abs=1e-9) and not status.any()
    assert 1 < outputs[2, 0] < 9


@pytest.mark.parametrize("name", ["pd7x7", "overlap5x5", "gauss5x5", "sugeno4"])
@pytest.mark.parametrize("implication", ["min", "product"])
def test_results_keep_their_bits_once_a_controller_has_code_of_its_own(reference, name, implication):
    (system,) = fuzzyctl.load(reference / f"{name}.fis").systems
    evaluate = Evaluator(replace(system, rule_bases=[replace(system.rule_bases[0], implication=implication)]))
    rows = np.random.default_rng(0).uniform(-1, 1, (50_000, len(system.inputs)))
    before = evaluate(rows[:999])
    assert np.array_equal(before, evaluate(rows)[:999])
    assert np.array_equal(before, [evaluate(row) for row in [*rows[:999], *rows[:999]]][999:])
