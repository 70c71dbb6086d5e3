"""What each method must show."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fuzzyctl
from fuzzyctl import Evaluator, FuzzySystem, Output, Term, Variable, fit, partition
from fuzzyctl.analysis import find_hole
from fuzzyctl.learning.data.rows import axis
from fuzzyctl.learning.methods.fun import RandomSearch
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.shared_sets import SharedSets
from fuzzyctl.model import Operator, parse_rule, sentence, with_values

FALSE_RULE = parse_rule("if e is t3 and de is t3 then u is t6")


def sentences(result):
    return [sentence(rule) for rule in result.controller.systems[0].rules]


def test_wang_mendel_by_hand():
    # The rows at 4 and 5 share a cell. The one at 5 is surer: 1 × 0.8 against 0.8 × 0.9.
    result = fit("wang-mendel", [[0, 0], [4, 0.5], [5, 9], [10, 10]], sets=3)
    assert sentences(result) == [
        "if x1 is low then y is low",
        "if x1 is medium then y is high",
        "if x1 is high then y is high",
    ]
    assert result.predict([[1.25]]) == pytest.approx(2.5)


def test_wang_mendel_completes_written_rules(expert, log_of, rewritten):
    result = fit("wang-mendel", log_of(expert, 3000), controller=rewritten(expert, rules=(FALSE_RULE,)))
    expected = {rule for rule in expert.rules if rule.condition != FALSE_RULE.condition} | {FALSE_RULE}
    assert set(result.controller.systems[0].rules) == expected


@pytest.mark.parametrize(
    ("method", "bar"), [("nefprox", 0.033), ("falcon", 0.02), ("fun", 0.025), ("five-layer", 0.02)]
)
def test_mackey_glass_beside_wang_mendel(series, reloaded_error, method, bar):
    training, test = series
    baseline = reloaded_error(fit("wang-mendel", training, sets=7), test)
    assert reloaded_error(fit(method, training, sets=7), test) < bar < baseline <= 0.034


def test_five_layer_finds_the_rules_of_xor():
    result = fit("five-layer", [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    assert result.details["candidates"] == 8
    assert sentences(result) == [
        "if x1 is low and x2 is low then y is low",
        "if x1 is low and x2 is high then y is high",
        "if x1 is high and x2 is low then y is high",
        "if x1 is high and x2 is high then y is low",
    ]


@pytest.mark.parametrize("false", [FALSE_RULE, parse_rule("if e is t7 or de is t7 then u is t1"), None])
def test_five_layer_drops_the_false_rule_and_no_other(expert, log_of, rewritten, false):
    start = rewritten(expert, rules=(*expert.rules, *filter(None, [false])))
    result = fit("five-layer", log_of(expert, noise=0.03), controller=start)
    assert result.details["dropped_rules"] == ([sentence(false)] if false else [])
    assert result.targets[0].hole is None


@pytest.mark.parametrize(
    ("share", "implication", "aggregation"), [(0.3, "min", "max"), (0.8, "product", "probabilistic-sum")]
)
def test_finest_recovers_the_operators(expert, log_of, rewritten, share, implication, aggregation):
    truth = rewritten(expert, conjunction=Operator("min-product", (share,)), implication=implication)
    truth = replace(truth, outputs=(replace(truth.outputs[0], aggregation=aggregation),))
    (system,) = fit("finest", log_of(truth, 300, noise=0.002), controller=expert).controller.systems
    assert system.rule_bases[0].conjunction.parameters[0] == pytest.approx(share, abs=0.02)
    assert (system.rule_bases[0].implication.name, system.outputs[0].aggregation.name) == (implication, aggregation)


@pytest.mark.parametrize("share", [0.0, 0.4, 1.0])
def test_finest_recovers_the_and_from_rows_alone(log_of, share):
    inputs = [Variable(name, (0, 8), partition("ABC", (0, peak, 8))) for name, peak in (("a", 3.5), ("b", 4.4))]
    terms = [Term(f"c{k}", "constant", (value,)) for k, value in enumerate([0, 7, 2, 9, 1, 6, 3, 8, 4])]
    rules = fuzzyctl.grid({"a": "ABC", "b": "ABC"}, "y", [term.name for term in terms])
    blend = Operator("min-product", (share,))
    truth = FuzzySystem.from_rules("truth", inputs, [Output("y", (0, 9), terms)], rules, conjunction=blend)
    found = fit("finest", log_of(truth), sets=3, ranges={"x1": (0, 8), "x2": (0, 8)}).details["conjunction"]
    if share == 0.4:
        assert found["parameters"] == pytest.approx([share], abs=0.005)
    else:
        assert found["name"] == ("product" if share else "min")


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_fun_repairs_a_flipped_rule(expert, log_of, rewritten, noise):
    flipped = [FALSE_RULE if rule.condition == FALSE_RULE.condition else rule for rule in expert.rules]
    result = fit("fun", log_of(expert, noise=noise), controller=rewritten(expert, rules=flipped), epochs=10)
    assert result.controller.systems[0].rules == expert.rules
    assert result.details["changed_rules"] == [{"was": sentence(FALSE_RULE), "now": sentence(expert.rules[16])}]
    assert noise or result.controller.systems[0] == expert


def test_fun_repairs_a_flipped_rule_in_closed_loop(cli, tmp_path):
    sound = fuzzyctl.load("pendulum/expert")
    block = sound.blocks.index(sound.writers["force"])
    (place,) = (
        k for k, rule in enumerate(sound.blocks[block].rules) if "PS and angular_velocity is ZO" in sentence(rule)
    )
    broken = with_values(sound, {("blocks", block, "rule_bases", 0, "rules", place, "conclusions", 0, "term"): 0})
    fuzzyctl.save(broken, tmp_path / "broken.toml")
    files = ["--controller", tmp_path / "broken.toml", "--out", tmp_path / "mended.toml", "--plot", tmp_path / "a.svg"]
    run = cli("fit", "fun", "--scenario", "pendulum", "--epochs", 2, "--json", *files)
    summary, mended = json.loads(run.out), fuzzyctl.load(tmp_path / "mended.toml")
    assert summary["start_failures"] > 20 and summary["failures"] == 0
    assert mended.blocks[block].rules[place] == sound.blocks[block].rules[place]
    costs = [fuzzyctl.simulate("pendulum", controller, episodes=200, stream=3).cost for controller in (mended, sound)]
    assert summary["cost"] == pytest.approx(costs[0]) and costs[0] <= costs[1]


def test_nefclass_on_iris(tmp_path):
    iris = load_iris()
    result = fit("nefclass", iris.data, iris.target_names[iris.target])
    fuzzyctl.save(result.controller, tmp_path / "iris.toml")
    classes, _ = Evaluator(tmp_path / "iris.toml").with_status(iris.data)
    assert result.details["classes"] == {"setosa": 0, "versicolor": 1, "virginica": 2}
    assert result.rules <= 7
    assert np.count_nonzero(classes[:, 0] != iris.target) == result.scores["training"].mistakes <= 5


def test_nefclass_keeps_numbered_classes():
    x = np.random.default_rng(0).uniform(0, 1, (300, 2))
    result = fit("nefclass", x, np.where(x[:, 1] > 0.3, 40, -5))
    assert result.predict([[0.5, 0.1], [0.5, 0.9]])[:, 0].tolist() == [-5, 40]
    assert result.scores["training"].mistakes <= 6


@given(st.integers(2, 7), st.integers(0, 1000))
def test_no_shift_disorders_the_triangles_or_opens_a_gap(count, seed):
    random, sets = np.random.default_rng(seed), SharedSets.even([axis("x", (-1, 1))], RuleTable.full([count]))
    updates = random.normal(0, 0.1, (count, 2))
    for _ in range(20):
        sets = sets.updated(updates)
    x, (variable,) = np.linspace(-1, 1, 201), sets.variables()
    degrees = np.array([term.degree(x) for term in variable.terms])
    assert (np.diff([term.parameters[1] for term in variable.terms]) > 0).all()
    assert (np.diff([term.parameters for term in variable.terms[1:-1]] or [[]], axis=0) > -1e-6).all()
    assert sets.degrees(x[None]) == pytest.approx(degrees, abs=1e-4)
    assert degrees.max(axis=0).min() > 0


@pytest.mark.parametrize("name", ["pd3x3", "uneven7x7", "overlap5x5", "gauss5x5"])
def test_no_change_that_fun_can_make_opens_a_hole(reference, name):
    (system,), random = fuzzyctl.load(reference / f"{name}.fis").systems, np.random.default_rng(0)
    space = RandomSearch(system, random).space
    for _ in range(5):
        (changed,) = space.controller(space.project(np.where(random.random(len(space)) < 0.5, *space.bounds))).systems
        assert changed != system
        assert find_hole(changed) is None
