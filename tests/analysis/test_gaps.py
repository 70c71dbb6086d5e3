import math

import numpy as np
import pytest
from analysis.small_systems import (
    areas,
    falls_back,
    lattice,
    random_system,
    system,
    table,
    three,
    two_sets,
    values,
)

from fuzzyctl import FuzzySystem, Output, Term, Variable, partition
from fuzzyctl.analysis import find_hole
from fuzzyctl.analysis.geometry import box_cover
from fuzzyctl.analysis.geometry.gaps import Coverage
from fuzzyctl.model import Formula, Operator, RuleBase, parse_rule


def test_a_complete_grid_has_no_hole():
    assert find_hole(table([three("a"), three("b")])) is None


def test_a_missing_rule_leaves_a_single_point():
    gappy = table([three("a"), three("b")], lambda i, j: None if (i, j) == (1, 2) else "mid")
    assert find_hole(gappy) == {"a": 5, "b": 10}


@pytest.mark.parametrize("size", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("width", [0.0, 1e-12, 0.1])
def test_a_hole_is_found_however_thin_and_in_any_units(size, width):
    foot = math.pi * size
    a = two_sets("a", (0, 0, size, foot), (foot + width * size, 9 * size, 10 * size, 10 * size), (0, 10 * size))
    gappy = table([a, three("b")])
    witness = find_hole(gappy)
    assert foot <= witness["a"] <= foot + width * size
    assert falls_back(gappy, witness)


def test_a_vertical_edge_covers_its_own_corner():
    assert find_hole(table([two_sets("a", (0, 0, 3, 5), (5, 5, 10, 10))])) is None


def test_a_witness_on_a_single_point_survives_scaling():
    hits = []
    for scale in np.linspace(0.1, 9.9, 50):
        gappy = table([two_sets("a", (0, 0, 1, 3), (3, 9, 10, 10), scale=scale, offset=0.3)])
        signal = find_hole(gappy)["a"]
        assert signal == pytest.approx(0.3 + 3 * scale)
        # No float at all may scale onto the point; if one does, it is the witness.
        nearby = signal + np.spacing(signal) * np.arange(-8, 9)[:, None]
        hits.append(falls_back(gappy, nearby).any())
        assert falls_back(gappy, [[signal]]) == hits[-1]
    assert any(hits)


def test_one_missing_cell_among_many_inputs():
    inputs = [Variable(f"x{n}", (0, 1), partition(["off", "on"], (0, 1))) for n in range(10)]
    missing = (1, 0, 0, 1, 1, 0, 1, 0, 0, 1)
    gappy = table(inputs, lambda *cell: None if cell == missing else "mid")
    assert tuple(find_hole(gappy).values()) == missing


def test_forty_inputs_with_a_rule_each():
    inputs = [three(f"x{n}") for n in range(40)]
    rules = [f"if x{n} is low then y is low" for n in range(40)]
    assert all(value >= 5 for value in find_hole(system(inputs, rules)).values())
    assert find_hole(system(inputs, [*rules, "if x39 is not low then y is high"])) is None


def gaussians(name, sigma):
    return two_sets(name, (0, sigma), (10, sigma), shape="gaussian")


@pytest.mark.parametrize("sigma", [0.15, 0.12, 0.01])
def test_gaussians_leave_no_gap_although_they_underflow(sigma):
    # Half way, the degree is exp(-12.5 / sigma²), and the smallest float is about exp(-745).
    narrow = table([gaussians("a", sigma)])
    assert find_hole(narrow) is None and not falls_back(narrow, {"a": 5})


def test_a_product_of_tails_leaves_no_gap_unless_its_norm_has_no_logarithm():
    inputs = [gaussians(name, 0.2) for name in "abc"]
    assert find_hole(table(inputs, conjunction="product")) is None
    gappy = table(inputs, conjunction="einstein-product")
    assert falls_back(gappy, find_hole(gappy))


def test_the_bounded_difference_is_zero_where_two_sets_cross():
    gappy = table([three("a"), three("b")], conjunction="bounded-difference")
    assert all(value % 5 == pytest.approx(2.5) for value in find_hole(gappy).values())
    assert falls_back(gappy, find_hole(gappy))


@pytest.mark.parametrize(("threshold", "has_hole"), [(0.4, False), (0.5, True), (0.6, True)])
def test_an_activation_threshold(threshold, has_hole):
    assert bool(find_hole(table([three("a")], activation=Operator("above", (threshold,))))) == has_hole


def test_softmin_fires_on_any_operand():
    inputs = [three("a"), two_sets("b", (0, 0, 1, 4), (6, 9, 10, 10))]
    coverage = Coverage(table(inputs, conjunction="softmin"))
    assert coverage.gaps("y", 1) == []
    assert coverage.proven


def test_each_output_needs_a_rule_of_its_own():
    rules = ["always y is mid", "if a is low then z is low"]
    assert find_hole(system([three("a")], rules, [values(), values("z")]))["a"] >= 5


def test_a_rule_without_weight_or_area_covers_nothing():
    rules = ["if a is not high then y is low", "if a is high then y is high with 0"]
    assert find_hole(system([three("a")], rules)) == {"a": 10}
    outside = Output("y", (0, 1), [Term("low", "triangle", (0, 0.5, 1)), Term("high", "triangle", (2, 3, 4))])
    assert find_hole(system([three("a")], [rules[0], "if a is high then y is high"], [outside])) == {"a": 10}


def test_a_rule_that_reads_an_output_fires_where_the_earlier_rules_do():
    first = RuleBase(map(parse_rule, ["if a is not high then y is low", "if a is high then y is high"]))
    second = RuleBase([parse_rule("if y is low then z is low")])
    chained = FuzzySystem("s", (three("a"),), (areas(), areas("z")), (first, second))
    assert find_hole(chained) == {"a": 10}


def test_a_formula_set_is_searched_but_not_called_proved():
    def bump(text):
        return system(
            [Variable("a", (0, 10), [Term("f", "formula", formula=Formula(text))])], ["if a is f then y is mid"]
        )

    assert find_hole(bump("1 - x / 8"))["a"] >= 8
    coverage = Coverage(bump("1 - x / 20"))
    assert coverage.gaps("y", 1) == []
    assert not coverage.proven


def test_bounds_narrow_the_search():
    gappy = table([two_sets("a", (0, 0, 1, 4), (6, 9, 10, 10))])
    assert find_hole(gappy, {"a": (-math.inf, 3.9)}) is None
    assert find_hole(gappy, {"a": (12, 20)}) is None
    assert find_hole(gappy, {"a": (0, 4)}) == {"a": 4}


def test_past_the_search_limit_sampling_answers_without_claiming_proof(monkeypatch):
    monkeypatch.setattr(box_cover, "MAX_STEPS", 0)
    sound = Coverage(table([three("a"), three("b")]))
    assert sound.gaps("y", 1) == []
    assert not sound.proven
    gappy = table([three("a"), two_sets("b", (0, 0, 1, 4), (6, 9, 10, 10))])
    assert falls_back(gappy, find_hole(gappy))


def test_many_scattered_boxes_agree_with_painting_them():
    """Enough cells on each axis for the search to halve them, with and without a region to keep within."""
    verdicts = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        lows = random.integers(-15, 35, (90, 3))
        highs = np.minimum(lows + random.integers(16, 32, lows.shape), 40)
        boxes = [
            {a: ((max(low[a], 0.0), high[a]),) for a in range(3)}
            for low, high in zip(lows * 1.0, highs * 1.0, strict=True)
        ]
        places, bare = np.arange(81) / 2, np.ones((81, 81, 81), dtype=bool)
        cuts = [tuple(slice(int(2 * low), int(2 * high) + 1) for [(low, high)] in box.values()) for box in boxes]
        for cut in cuts[1:]:
            bare[cut] = False
        for within, part in ((None, bare), (boxes[:1], bare[cuts[0]])):
            hole = next(box_cover.uncovered(boxes[1:], [(0.0, 40.0)] * 3, within), None)
            assert (hole is not None) == part.any(), seed
            assert not hole or bare[np.ix_(*((low <= places) & (places <= high) for low, high in hole))].all()
            verdicts.append(hole is not None)
    assert 10 < sum(verdicts) < 110


@pytest.mark.parametrize("conjunction", ["min", "product"])
def test_holes_agree_with_running_every_kind_of_place(conjunction):
    verdicts = []
    for seed in range(150):
        tangled = random_system(seed, conjunction=conjunction)
        rows = lattice(len(tangled.inputs), 17)
        silent = falls_back(tangled, rows)
        coverage = Coverage(tangled)
        gaps = coverage.gaps("y", 1000)
        boxed = np.zeros(len(rows), dtype=bool)
        for hole in gaps:
            assert falls_back(tangled, hole.witness), seed
            low, high = np.transpose(hole.intervals)
            boxed |= ((low <= rows) & (rows <= high)).all(axis=1)
        assert (boxed == silent).all(), seed
        verdicts.append(bool(gaps))
    assert 30 < sum(verdicts) < 120
