import json
import shlex

import numpy as np
import pytest
from analysis.small_systems import (
    LEVELS,
    areas,
    diagonal,
    falls_back,
    lattice,
    random_system,
    system,
    table,
    three,
    tipper,
    two_sets,
    values,
)

from fuzzyctl import Controller, Evaluator, Output, Signal, Term, Variable, check, explain, partition, save
from fuzzyctl.engine import probe
from fuzzyctl.model import Formula, Magnitude, Sum


def found(model, kind):
    return [finding for finding in check(model).findings if finding.kind == kind]


def strengths(model, finding):
    fired = probe(model, [list(finding.witness.values())]).strengths[model.name][0]
    return [fired[number - 1] for number in finding.rules]


def with_rules(*extra, output=None):
    return table([three("a"), three("b")], diagonal, output, extra)


def split(name):
    return two_sets(name, (0, 0, 1, 4), (6, 9, 10, 10))


@pytest.mark.parametrize("name", ["pd3x3", "pd7x7", "uneven7x7", "overlap5x5", "gauss5x5"])
def test_sound_controllers_have_no_findings(reference, name):
    result = check(reference / f"{name}.fis")
    assert result.findings == ()
    assert result.systems[0].covered
    assert result.systems[0].proven


def test_sets_that_end_at_4_and_start_at_6():
    gappy = table([split("a"), split("b")], lambda i, j: LEVELS[i + j])
    result = check(gappy)
    gaps = [finding for finding in result.findings if finding.kind == "gap"]
    assert not result.ok
    assert len(gaps) == 2
    assert gaps[0].witness == {"a": 5, "b": 5}
    assert "where 4 <= b <= 6, so it falls back to 5" in gaps[0].message
    assert all(falls_back(gappy, gap.witness) for gap in gaps)
    assert [finding.variable for finding in found(gappy, "partition-gap")] == ["a", "b"]


def test_a_partition_gap_that_other_rules_bridge_is_no_error():
    [gap] = found(tipper(), "partition-gap")
    assert (gap.variable, gap.severity, gap.witness["food"]) == ("food", "warning", 5)
    assert check(tipper()).ok


def test_a_result_that_equals_the_fallback_is_not_blamed_for_another_outputs_gap():
    model = system([three("a")], ["always y is mid", "if a is low then z is low"], [values(), values("z")])
    assert [gap.variable for gap in found(model, "gap")] == ["z"]
    assert [output.fell_back for output in explain(model, [8]).inferences[0].outputs] == [False, True]


def test_a_point_that_no_float_scales_onto_is_still_a_gap():
    [gap] = found(table([two_sets("a", (0, 0, 1, 3), (3, 9, 10, 10), scale=0.1, offset=0.3)]), "gap")
    assert "In fixed point they can hit it" in gap.message


def test_a_result_that_is_no_number_is_a_gap():
    root = Output("y", (0, 3), [Term("root", "formula", formula=Formula("sqrt(a - 2)"))])
    [gap] = found(system([three("a")], ["always y is root"], [root]), "gap")
    assert gap.witness["a"] < 2


@pytest.mark.parametrize(
    "rule",
    [
        "if b is high and a is low then y is high",
        "if (a is low and b is high) or (a is high and b is high) then y is high",
        "if a is low and b is high then y is high with 0.5",
    ],
)
def test_a_contradiction_however_it_is_spelled(rule):
    clashing = with_rules(rule)
    [clash] = found(clashing, "contradiction")
    assert (clash.rules, clash.witness, clash.severity) == ((3, 10), {"a": 0, "b": 10}, "error")
    assert min(strengths(clashing, clash)) >= 0.5


def test_sets_are_compared_by_what_they_are():
    output = values(low=0, mid=5, high=10, medium=5)
    twice = with_rules("if a is mid and b is mid then y is medium", output=output)
    assert check(twice).ok
    assert found(twice, "duplicate-rule")[0].rules == (5, 10)
    a = Variable("a", (0, 10), [*three("a").terms, Term("centre", "trapezoid", (0, 5, 5, 10))])
    assert found(table([a], lambda i: "high" if i == 3 else "low"), "contradiction")[0].rules == (2, 4)


def test_what_only_looks_like_a_contradiction():
    blend = ["if a is any then y is low with 0.3", "always y is high with 0.7"]
    assert check(system([three("a")], blend)).ok
    assert check(with_rules("if a is low and b is low then y is high with 0")).ok
    assert check(with_rules("if a is low and b is low then y is not high", output=areas())).ok
    assert not check(with_rules("if a is low and b is low then y is not low", output=areas())).ok


def test_general_rules_against_special_ones():
    covered = with_rules("if a is low then y is low", output=areas())
    assert [finding.rules for finding in found(covered, "duplicate-rule")] == [(10, 1), (10, 2)]
    opposed = with_rules("if a is low then y is high", output=areas())
    assert [finding.rules for finding in found(opposed, "conflict")] == [(10, 1), (10, 2)]
    assert all(strengths(opposed, finding) == [1, 1] for finding in found(opposed, "conflict"))
    assert check(opposed).ok


def test_dead_rules():
    a = Variable("a", (0, 10), [*three("a").terms, Term("far", "triangle", (10, 12, 14))])
    rules = ["always y is mid", "if a is far then y is low", "if a is low and a is high then y is low"]
    rules += ["if a is mid then y is high with 0", "if a is low and a is mid then y is high"]
    dead = system([a], rules)
    findings = found(dead, "dead-rule")
    assert [finding.rules for finding in findings] == [(2,), (3,), (4,)]
    assert all(strengths(dead, finding) == [0] for finding in findings)


def test_unused_sets():
    sparse = system([three("a")], ["if a is not high then y is low", "if a is high then y is high"])
    unused = {(f.variable, f.message.split("'")[1]): f.witness["a"] for f in found(sparse, "unused-set")}
    assert unused == {("a", "low"): 0, ("a", "mid"): 5, ("y", "mid"): pytest.approx(7.5, abs=0.01)}


@pytest.mark.parametrize("width", [1.0, 1e-5])
def test_a_vertical_edge_is_a_jump(width):
    a = Variable("a", (0, 10), [Term("band", "rectangle", (3.3, 3.3 + width))])
    stepped = system([a, three("b")], ["always y is low", "if a is band and b is high then y is high"])
    [jump] = found(stepped, "jump")
    before, after = Evaluator(stepped)([list(jump.witness.values()), list(jump.across.values())])[:, 0]
    assert abs(after - before) == pytest.approx(5)
    assert 0 < jump.across["a"] - jump.witness["a"] < 1e-4
    assert jump.severity == "warning"


def test_jumps_agree_with_stepping_across_every_corner():
    verdicts = []
    for seed in range(60):
        tangled = random_system(seed)
        tangled = system(tangled.inputs, [*tangled.rules, "always y is mid with 0.5"])
        evaluate, rows = Evaluator(tangled), lattice(len(tangled.inputs), 17)
        hairs = 1e-10 * np.eye(len(tangled.inputs))
        largest = max(abs(evaluate(rows + hair) - evaluate(rows - hair)).max() for hair in hairs)
        verdicts.append(bool(found(tangled, "jump")))
        assert verdicts[-1] == (largest > 1e-3) or 1e-3 < largest < 0.1, seed
    assert 10 < sum(verdicts) < 50


def test_a_steep_slope_is_no_jump():
    steep = two_sets("a", (0, 0, 5, 5.00001), (5, 5.00001, 10, 10))
    assert found(table([steep], lambda i: LEVELS[2 * i]), "jump") == []


def test_mean_of_maximum_steps_by_design_and_skips_values():
    stepped = table([three("a")], lambda i: LEVELS[i], areas(defuzzifier="mean-of-maximum"))
    [jump] = found(stepped, "jump")
    assert jump.severity == "note"
    assert min(abs(jump.witness["a"] - crossing) for crossing in (2.5, 7.5)) < 1e-4
    assert "no input was found that puts y between" in found(stepped, "unreachable-output")[0].message


def test_a_centroid_cannot_reach_the_end_of_its_range():
    cut_off = table([three("a")], lambda i: LEVELS[i], Output("y", (0, 10), partition(LEVELS, (0, 10))))
    # The outermost set is a right triangle of base 5, whose centroid lies a third of the way in.
    assert check(cut_off).systems[0].reach["y"] == pytest.approx((5 / 3, 10 - 5 / 3))
    [short] = found(cut_off, "unreachable-output")
    assert short.witness["a"] in (0, 10)


def test_a_sugeno_output_that_leaves_its_range():
    line = Output("y", (0, 1), [Term("line", "linear", (2, 1))])
    [beyond] = found(system([three("a")], ["always y is line"], [line]), "beyond-range")
    assert beyond.witness == {"a": 10}
    assert "from 1 to 21" in beyond.message


def test_a_hole_that_earlier_blocks_keep_clear_of_is_no_error():
    lopsided = table([two_sets("size", (-1, 0, 2, 8), (2, 8, 10, 10), (-10, 10))])
    assert not check(lopsided).ok
    guarded = check(Controller("c", [Magnitude("size", "x"), lopsided]))
    assert guarded.ok
    assert [finding.severity for finding in guarded.findings if finding.kind == "gap"] == ["note"]


def test_a_hole_in_a_chain_has_a_witness_among_the_controllers_inputs():
    first = table([three("a")], lambda i: LEVELS[i], values("middle"), name="first")
    chain = Controller("c", [first, table([split("middle")])])
    [gap] = found(chain, "gap")
    assert list(gap.witness) == ["a"]
    assert falls_back(chain, gap.witness)


def test_inputs_that_move_together_can_avoid_a_hole():
    band = table([three("p"), three("q")], lambda i, j: None if (i, j) == (0, 2) else "mid")
    tied = Controller("c", [Sum("p", {"x": 1}), Sum("q", {"x": 1}), band], inputs=[Signal("x", (0, 10))])
    assert [gap.severity for gap in found(tied, "gap")] == ["warning"]


def test_a_grid_of_15552_rules_with_one_missing_and_one_clashing():
    names = list("uvwxyz")
    inputs = [Variable(name, (0, 5), partition(names, (0, 5))) for name in "abcde"]
    inputs.append(Variable("f", (0, 1), partition(names[:2], (0, 1))))
    clash = "if a is u and b is u and c is u and d is u and e is u and f is v then y is high"
    large = table(inputs, lambda *cell: None if cell == (4, 1, 3, 2, 5, 0) else LEVELS[sum(cell) // 9], extra=[clash])
    errors = [finding for finding in check(large).findings if finding.severity == "error"]
    assert [(f.kind, *f.witness.values()) for f in errors] == [
        ("gap", 4, 1, 3, 2, 5, 0),
        ("contradiction", 0, 0, 0, 0, 0, 1),
    ]


def test_a_controller_without_rules():
    result = check(Controller("gain", [Sum("u", {"e": 2})]))
    assert result.ok
    assert "no fuzzy system" in str(result)
    assert "anywhere" in found(system([three("a")], []), "gap")[0].message


@pytest.mark.parametrize(
    ("model", "code"),
    [
        (with_rules(), 0),
        (with_rules("if a is low and b is low then y is low"), 0),
        (with_rules("if a is low and b is low then y is high"), 1),
        (table([split("a")]), 1),
    ],
)
def test_only_a_gap_or_a_contradiction_fails_the_command(cli, tmp_path, model, code):
    save(model, tmp_path / "c.toml")
    assert cli("check", tmp_path / "c.toml").code == code
    result = cli("check", tmp_path / "c.toml", "--json")
    assert (result.code, json.loads(result.out)["ok"]) == (code, not code)


def test_a_printed_witness_can_be_pasted_into_explain(cli, tmp_path):
    save(table([two_sets("air speed", (0, 0, 1, np.pi), (np.pi, 9, 10, 10))]), tmp_path / "c.toml")
    printed = cli("check", tmp_path / "c.toml").out.splitlines()[2]
    assert "no rule fires" in cli("explain", tmp_path / "c.toml", *shlex.split(printed)[1:]).out


@pytest.mark.parametrize(("count", "tally"), [(9, "9 errors"), (250, "at least 200 errors")])
def test_gaps_are_counted_in_full_or_as_a_lower_bound(count, tally):
    sets = [Term(f"s{k}", "trapezoid", (k - 0.3, k - 0.2, k + 0.2, k + 0.3)) for k in range(count + 1)]
    found = check(table([Variable("x", (0, count), sets)]))
    assert found.tally("error") == tally and str(found).splitlines()[-1].startswith(tally)
