import json
from itertools import product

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
    values,
)

from fuzzyctl import Controller, Evaluator, FuzzyctlError, Term, Variable, load, partition, save, simplify
from fuzzyctl.analysis import decision_tree, find_hole
from fuzzyctl.analysis.geometry.conditions import table_row
from fuzzyctl.analysis.simplifying.change import GapGuard
from fuzzyctl.analysis.simplifying.compaction import compactions
from fuzzyctl.analysis.simplifying.edits import with_rule_edits
from fuzzyctl.model import Sum

EXAMPLE = ["111", "121", "221", "321", "312", "122", "222", "322"]


def numbered(**sizes):
    return [Variable(name, (1, n), partition("123456"[:n], (1, n))) for name, n in sizes.items()]


def example(order=EXAMPLE, others=(), **operators):
    rules = [f"if A is {a} and B is {b} and C is {c} then y is high" for a, b, c in order]
    rules += [f"if A is {a} and B is {b} and C is {c} then y is low" for a, b, c in others]
    return system(numbered(A=3, B=2, C=2), rules, [areas()], **operators)


def rows_of(model):
    return sorted("".join(table_row(r.condition).get(name, "*") for name in model.reads) for r in model.rules)


def measured(before, after, count=50_000):
    before = before if isinstance(before, Controller) else Controller("c", [before])
    ends = np.array([before.limits(name) for name in before.input_names])
    rows = np.random.default_rng(99).uniform(ends[:, 0], ends[:, 1], (count, len(ends)))
    return abs(Evaluator(after).with_status(rows)[0] - Evaluator(before).with_status(rows)[0]).max()


def test_the_compactification_example_gives_its_three_rules_in_any_order():
    result = simplify(example())
    assert rows_of(result.controller.systems[0]) == ["*2*", "1*1", "3*2"]
    assert result.largest_change == 0
    for seed in range(30):
        shuffled = example(np.random.default_rng(seed).permutation(EXAMPLE))
        assert rows_of(with_rule_edits(shuffled, compactions(shuffled, overlap=True))) == ["*2*", "1*1", "3*2"]


def test_a_compaction_that_moves_the_surface_waits_to_be_allowed():
    full = example(others=["112", "211", "212", "311"])
    cautious = simplify(full)
    assert measured(full, cautious.controller) <= 0.01 * 20
    count, share = cautious.systems[0].refused_compaction
    assert f"--max-change {np.ceil(share * 102) / 100:g} allows that" in str(cautious)
    bold = simplify(full, np.ceil(share * 102) / 100)
    assert len(bold.controller.systems[0].rules) == count == 6
    assert {"*2*", "1*1", "3*2"} < set(rows_of(bold.controller.systems[0]))
    [change] = bold.systems[0].changes
    at = list(change.witness.values())
    assert abs(Evaluator(bold.controller)(at) - Evaluator(full)(at))[0] == pytest.approx(change.size)
    assert measured(full, bold.controller) <= change.size * 1.001


def test_disjoint_merges_are_exact_for_product_and_sum():
    sugeno = table([three("a"), three("b")], lambda i, j: "high" if 2 in (i, j) else "low", conjunction="product")
    result = simplify(sugeno, 0)
    assert len(result.controller.systems[0].rules) == 7
    assert measured(sugeno, result.controller) < 1e-12


def test_a_missing_cell_is_never_any():
    assert compactions(example(["111", "211"]), overlap=True) == []


@pytest.mark.parametrize("overlap", [True, False])
def test_compaction_keeps_every_cell_of_random_tables(overlap):
    inputs, shrunk = numbered(A=3, B=2, C=2, D=2), 0
    cells = [dict(zip("ABCD", labels, strict=True)) for labels in product(*(v.index for v in inputs))]

    def concluded(model, cell):
        return [r.conclusions[0].term for r in model.rules if table_row(r.condition).items() <= cell.items()]

    for seed in range(25):
        draw = np.random.default_rng(seed).choice
        original = table(inputs, lambda *_, draw=draw: draw(["low", "high", None], p=[0.65, 0.25, 0.1]))
        compact = with_rule_edits(original, compactions(original, overlap=overlap))
        shrunk += len(compact.rules) < len(original.rules)
        for cell in cells:
            after = concluded(compact, cell)
            assert (sorted(set(after)) if overlap else after) == concluded(original, cell)
    assert shrunk == 25


def test_nearly_equal_sets_merge_and_their_rules_with_them():
    a = Variable("a", (0, 10), [*three("a").terms, Term("mid2", "triangle", (0, 5.05, 10))])
    twins = table([a], lambda i: ["low", "mid", "high", "mid"][i], areas())
    result = simplify(twins)
    [after] = result.controller.systems
    assert (len(after.rules), after.inputs[0].term("mid").parameters) == (3, (0, 5.025, 10))
    assert 0 < measured(twins, after) <= result.systems[0].changes[0].size * 1.001 <= 0.2
    assert "mid2" in simplify(twins, 0).controller.systems[0].inputs[0].index


def test_nearly_equal_values_merge():
    close = table([three("a")], lambda i: LEVELS[i], values(low=0, mid=9.9, high=10))
    [after] = simplify(close).controller.systems
    assert [term.parameters for term in after.outputs[0].terms] == [(0,), (9.95,)]


def test_dead_duplicate_and_weak_rules_go():
    extra = [
        "if a is low and a is high then y is mid",
        "if b is mid and a is mid then y is mid",
        "if a is mid then y is high with 0.001",
    ]
    sound = table([three("a"), three("b")], diagonal, areas())
    result = simplify(table([three("a"), three("b")], diagonal, areas(), extra))
    assert result.controller.systems[0].rules == sound.rules
    assert result.systems[0].steps == ("dropped 1 dead rule", "dropped 1 duplicate rule", "dropped 1 weak rule")


def test_a_duplicate_that_counts_twice_stays():
    summed = table([three("a"), three("b")], diagonal, extra=["if b is mid and a is mid then y is mid"])
    assert len(simplify(summed).controller.systems[0].rules) == 10


def test_a_rule_that_alone_covers_one_point_stays():
    feet = Variable("a", (0, 10), [Term("left", "ramp", (np.pi, 0)), Term("right", "ramp", (np.pi, 10))])
    rules = ["if a is left then y is low", "if a is right then y is high"]
    bridged = system([feet], [*rules, "always y is mid with 0.001"])
    assert not GapGuard(bridged).allows(system([feet], rules))
    assert find_hole(simplify(bridged, 1).controller.systems[0]) is None


def test_a_system_with_a_hole_may_keep_it_but_not_widen_it():
    rules = [
        "if a is low then y is low",
        "if a is low and a is mid then y is low",
        "if a is mid and b is low then y is low",
    ]
    guard = GapGuard(system([three("a"), three("b")], rules))
    assert guard.allows(system([three("a"), three("b")], [rules[0], rules[2]]))
    assert not guard.allows(system([three("a"), three("b")], rules[:2]))


def test_tangled_systems_keep_the_limit_and_every_input():
    shrunk = 0
    for seed in range(25):
        tangled = random_system(seed, outputs=[areas()])
        [after] = simplify(tangled, 0.05).controller.systems
        rows = lattice(len(tangled.inputs), 17)
        assert not (falls_back(after, rows) & ~falls_back(tangled, rows)).any(), seed
        assert measured(tangled, after, 5000) <= 0.05 * 20, seed
        shrunk += len(after.rules) < len(tangled.rules)
    assert shrunk > 10


def test_the_limit_also_holds_end_to_end():
    close = table([three("a")], lambda i: LEVELS[i], values(low=0, mid=9.9, high=10))
    steep = table([three("y", (9.9, 10))], lambda i: LEVELS[i], values("z"), name="steep")
    chain = Controller("c", [close, steep])
    assert measured(chain, simplify(chain).controller) <= 0.1


def test_the_decision_tree():
    assert str(decision_tree(example(others=["112", "211", "212", "311"]))).splitlines() == [
        "B is 1",
        "|   A is 1",
        "|   |   C is 1 -> y is high",
        "|   |   C is 2 -> y is low",
        "|   A is 2 -> y is low",
        "|   A is 3",
        "|   |   C is 1 -> y is low",
        "|   |   C is 2 -> y is high",
        "B is 2 -> y is high",
    ]
    assert "tip is cheap; tip is rich" in str(decision_tree(tipper()))
    assert str(decision_tree(system([three("a")], ["if a is not mid then y is low"]))).splitlines() == [
        "a is low or high -> y is low",
        "a is mid -> no rule",
    ]


def test_bad_arguments():
    with pytest.raises(FuzzyctlError, match=r"0\.02 is 2%"):
        simplify(tipper(), 5)
    with pytest.raises(FuzzyctlError, match="no fuzzy system"):
        simplify(Controller("gain", [Sum("u", {"e": 2})]))


def test_the_command_prints_rules_and_a_tree_and_saves(cli, tmp_path):
    source, out = tmp_path / "in.toml", tmp_path / "out.toml"
    save(example(), source)
    printed = cli("simplify", source, "--out", out).out
    assert "if B is 2 then y is high" in printed
    assert "B is 2 -> y is high" in printed
    assert rows_of(load(out).systems[0]) == ["*2*", "1*1", "3*2"]
    summary = json.loads(cli("simplify", source, "--json").out)
    assert (summary["rules_before"], summary["rules_after"], summary["largest_change"]) == (8, 3, 0)
    assert cli("simplify", source, "--out", tmp_path / "out.txt").code == 1
