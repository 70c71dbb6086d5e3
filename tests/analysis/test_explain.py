import json

import numpy as np
import pytest
from analysis.small_systems import LEVELS, areas, diagonal, system, table, three, tipper, two_sets

from fuzzyctl import Controller, Evaluator, FuzzyctlError, Output, Status, Term, Variable, explain, partition, save
from fuzzyctl.model import Difference, Formula, Integrator


def test_the_nine_steps_of_a_case_worked_by_hand():
    explanation = explain(table([three("a"), three("b")], diagonal, conjunction="product"), {"b": 10, "a": 1})
    steps = explanation.steps["s"]
    assert [step.title.split()[0] for step in steps] == [
        "Identify", "Partition", "Give", "Write", "Choose", "Fuzzify", "Infer", "Aggregate", "Defuzzify",
    ]  # fmt: skip
    assert steps[5].lines == ("a is low to degree 0.8 and mid to degree 0.2", "b is high to degree 1")
    assert steps[6].lines[:3] == (
        "2 of 9 rules fire",
        "rule 3: if a is low and b is high then y is mid",
        "    strength product(0.8, 1) = 0.8; it gives y the value 5",
    )
    assert steps[7].lines == ("y, by sum: mid 0.8, high 0.2",)
    assert steps[8].lines == ("by weighted-average, (0.8 × 5 + 0.2 × 10) / 1: y = 6",)
    assert explanation.outputs == {"y": pytest.approx(6)}


def test_scaling_and_clamping_are_shown():
    a = Variable("a", (-1, 1), partition(LEVELS), scale=20, offset=-50, unit="K")
    explanation = explain(table([a], lambda i: LEVELS[i], areas(scale=2, offset=1)), [-20])
    assert explanation.steps["s"][4].lines[0] == "a: (-20 + 50) / 20 = 1.5, clamped to 1 on [-1, 1]"
    assert explanation.steps["s"][8].lines == ("by centroid: y = 1 + 2 × 10 = 21",)
    assert explanation.status == Status.CLAMPED


def test_a_fallback_is_named():
    explanation = explain(table([two_sets("a", (0, 0, 1, 4), (6, 9, 10, 10))], output=areas(fallback=2)), [5])
    assert "no rule fires, so y = 2, its fallback" in str(explanation)
    assert explanation.summary()["status"] == ["no_rule"]


@pytest.mark.parametrize("implication", ["min", "product"])
@pytest.mark.parametrize("aggregation", ["max", "sum", "probabilistic-sum"])
def test_the_drawn_area_has_its_centroid_at_the_engines_result(implication, aggregation):
    extra = ["if a is very mid then y is not low with 0.4", "if b is low then somewhat y is high"]
    model = table([three("a"), three("b")], diagonal, areas(aggregation=aggregation), extra, implication=implication)
    places = np.linspace(-5, 15, 20_001)
    for row in np.random.default_rng(0).uniform(0, 10, (3, 2)):
        [walk] = explain(model, row).inferences
        area = walk.aggregated(walk.outputs[0], places)
        centroid = np.trapezoid(area * places, places) / np.trapezoid(area, places)
        assert centroid == pytest.approx(Evaluator(model)(row)[0], abs=1e-3)


@pytest.mark.parametrize(
    ("defuzzifier", "low", "high"),
    [
        ("weighted-average", Term("low", "linear", (2, 1)), Term("high", "formula", formula=Formula("a^2"))),
        ("weighted-average", Term("low", "triangle", (0, 1, 5)), Term("high", "gaussian", (7, 1))),
        ("tsukamoto", Term("low", "ramp", (5, 0)), Term("high", "s-shape", (4, 9))),
        ("local-mean-of-maximum", Term("low", "triangle", (0, 1, 5)), Term("high", "trapezoid", (4, 7, 9, 10))),
    ],
)
def test_the_rules_values_average_to_the_engines_result(defuzzifier, low, high):
    output = Output("y", (0, 10), [low, high], defuzzifier=defuzzifier)
    model = system([three("a", scale=2)], ["if a is low then y is low", "if a is mid then y is high"], [output])
    explanation = explain(model, [3])
    rules = explanation.summary()["systems"][0]["rules"]
    average = np.average([rule["value"] for rule in rules], weights=[rule["level"] for rule in rules])
    assert average == pytest.approx(explanation.outputs["y"])


def fuzzy_pi():
    rules = table([three("error"), three("rate")], diagonal, name="rules")
    return Controller("pi", [Difference("rate", "error"), rules, Integrator("u", "y", (0, 9))], sample_time=0.1)


def test_a_controller_with_memory_is_a_first_step_unless_the_systems_inputs_are_given():
    first = explain(fuzzy_pi(), {"error": 10})
    assert first.signals == {"error": 10, "rate": 0, "y": 5, "u": 0.5}
    assert "This is a first step" in str(first)
    assert explain(fuzzy_pi(), {"error": 10, "rate": 10}).outputs == {"y": 10}
    assert explain(fuzzy_pi(), [10, 10], system="rules").outputs == {"y": 10}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"eror": 1}, "Did you mean 'error'"),
        ({"rate": 1}, "no value is given for error"),
        ([1, 2], "takes 1 input, not 2"),
        ({"error": float("nan")}, "finite"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(FuzzyctlError, match=message):
        explain(fuzzy_pi(), inputs)


def test_the_command_gives_text_json_and_a_figure(cli, tmp_path):
    save(tipper(), tmp_path / "tip.toml")
    arguments = "explain", tmp_path / "tip.toml", "service=2", "food=1"
    text = cli(*arguments).out
    assert "9. Defuzzify" in text
    assert cli(*arguments[:2], "2", "1").out == cli(*arguments[:2], "Food=1", "SERVICE=2").out == text
    assert "clamped" in cli(*arguments[:2], "-2", "1").out
    result = json.loads(cli(*arguments, "--json", "--plot", tmp_path / "why.png").out)
    # MATLAB's tipper, defuzzified exactly.
    assert result["outputs"]["tip"] == pytest.approx(7.0151, abs=1e-4)
    assert result["systems"][0]["inputs"]["service"]["degrees"]["good"] == pytest.approx(np.exp(-2))
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")
    refused = cli("explain", tmp_path / "tip.toml", "service=2", "1")
    assert refused.code == 1
    assert "NAME=VALUE" in refused.err
