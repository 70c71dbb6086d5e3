from dataclasses import replace

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import Evaluator, FuzzyctlError, Output, Term, Variable, fit
from fuzzyctl.learning.methods import anfis, sugeno
from fuzzyctl.model import Controller, Fallback, Integrator, parse_rule


@pytest.mark.parametrize(("options", "ndei"), [({"refine": 0}, 0.008), ({}, 0.006)])
def test_mackey_glass(series, reloaded_error, options, ndei):
    training, test = series
    result = fit("anfis", training, test=test, **options)
    assert (result.rules, result.details["parameters"]) == (16, 104)
    assert reloaded_error(result, test) / test[:, -1].std() <= ndei
    assert result.scores["test"].rmse == pytest.approx(reloaded_error(result, test), rel=1e-12)


def test_nine_rules_beat_four():
    x1 = np.arange(101) / 10
    rows = np.column_stack([x1, np.sin(x1), np.cos(2 * x1) / np.exp(np.sin(x1))])
    four, nine = (fit("anfis", rows, sets=sets, epochs=100, refine=0) for sets in (2, 3))
    assert (four.rules, nine.rules) == (4, 9)
    assert nine.scores["training"].rmse < four.scores["training"].rmse / 2 < 0.005


def test_step_size_follows_jang():
    def lengths(*errors):
        step = anfis.StepSize(1.0)
        return [step.after(error) for error in errors]

    assert lengths(9, 8, 7, 6, 5, 4, 3, 2, 1) == pytest.approx([1, 1, 1, 1, 1.1, 1.1, 1.1, 1.1, 1.21])
    assert lengths(5, 6, 5, 6, 5) == pytest.approx([1, 1, 1, 1, 0.9])
    assert lengths(5, 6, 7, 6, 5, 4) == [1] * 6


def test_a_plane_is_recovered_also_between_the_rows():
    random = np.random.default_rng(0)
    x, elsewhere = random.uniform(0, 10, (200, 3)), random.uniform(2, 8, (50, 3))
    result = fit("anfis", x, x @ [2, -3, 0.5] + 7)
    assert result.predict(elsewhere)[:, 0] == pytest.approx(elsewhere @ [2, -3, 0.5] + 7, abs=1e-3)


@pytest.mark.parametrize(("shape", "order", "term"), [("gaussian", 0, "constant"), ("bell", 1, "linear")])
def test_shape_order_and_sets(hill, shape, order, term):
    result = fit("anfis", hill, shape=shape, order=order, sets=(4, 3), epochs=30, refine=30)
    (system,) = result.controller.systems
    assert [[t.shape for t in variable.terms] for variable in system.inputs] == [[shape] * 4, [shape] * 3]
    assert {t.shape for t in system.outputs[0].terms} == {term}
    assert result.scores["training"].ndei < 0.02


def test_many_inputs_start_from_clusters():
    x = np.random.default_rng(0).uniform(-1, 1, (900, 8))
    y = np.abs(x[:, 0]) + x[:, 1] - 0.5 * x[:, 7]
    result = fit("anfis", x[:600], y[:600], rules=4, epochs=30, refine=40, test=(x[600:], y[600:]))
    assert result.rules == 4
    # The best plane leaves the variance of |x|, which is an NDEI of 0.41.
    assert result.scores["test"].ndei < 0.05


def test_noise_keeps_the_consequents_moderate(series):
    training, test = series
    noisy = training + np.random.default_rng(0).normal(0, 0.03, training.shape) * [0, 0, 0, 0, 1]
    result = fit("anfis", noisy, test=test, epochs=100, refine=50)
    assert max(np.abs(term.parameters).max() for term in result.controller.systems[0].outputs[0].terms) < 3
    assert result.scores["test"].rmse < 0.015


@pytest.mark.parametrize(("rows", "inputs"), [(600, 8), (60, 4)])
def test_a_noisy_plane_is_fitted_nearly_as_well_as_by_a_plane(rows, inputs):
    random, slopes = np.random.default_rng(5), np.linspace(1, -0.6, inputs)
    x, elsewhere = random.uniform(-1, 1, (rows, inputs)), random.uniform(-0.6, 0.6, (500, inputs))
    result = fit("anfis", x, x @ slopes + random.normal(0, 0.1, rows), test=(elsewhere, elsewhere @ slopes))
    # Twice what least squares is expected to miss over the whole ranges.
    assert result.scores["test"].rmse < 2 * 0.1 * np.sqrt((inputs + 1) / rows)


def test_validation_rows_stop_it_and_choose_the_epoch(hill):
    noisy = hill + np.random.default_rng(1).normal(0, 10, hill.shape) * [0, 0, 1]
    result = fit("anfis", noisy[:120], validation=noisy[120:], sets=4, refine=0, patience=20)
    errors = [epoch.validation for epoch in result.history]
    assert len(errors) == np.argmin(errors) + 21
    assert result.scores["validation"].rmse == pytest.approx(min(errors), rel=0.02)
    assert "validation" in result.targets[0].stop


def test_divergence_returns_the_best_snapshot(hill, monkeypatch):
    sound = fit("anfis", hill, epochs=5, refine=0)
    calls, solve = iter(range(100)), sugeno.solve
    monkeypatch.setattr(sugeno, "solve", lambda *parts: solve(*parts) * (1 if next(calls) < 5 else np.nan))
    result = fit("anfis", hill, epochs=50, refine=0)
    assert result.controller == sound.controller
    assert result.targets[0].stop == "diverged"
    assert "diverged in epoch 6" in str(result)


@pytest.mark.parametrize("shape", ["bell", "gaussian"])
def test_a_warm_start_begins_as_the_same_map(hill, shape):
    first = fit("anfis", hill, shape=shape, epochs=20, refine=0)
    again = fit("anfis", hill, controller=first.controller, epochs=0, refine=0)
    assert again.predict(hill[:, :2]) == pytest.approx(first.predict(hill[:, :2]), abs=1e-3)
    further = fit("anfis", hill, controller=first.controller, epochs=0, refine=30)
    assert further.scores["training"].rmse < further.targets[0].start_scores["training"].rmse * 0.8


@pytest.mark.parametrize("shape", ["triangle", "trapezoid", "pi-shape", "sigmoid-product", "cosine"])
def test_sets_of_any_shape_move_to_a_step_and_leave_no_hole(shape):
    x = np.linspace(0, 1, 201)
    step, options = np.tanh(20 * (x - 0.3)), {"sets": 3, "order": 0, "shape": shape}
    fixed, moved = (fit("anfis", x, step, epochs=epochs, refine=epochs - 1, **options) for epochs in (1, 30))
    (variable,) = moved.controller.systems[0].inputs
    assert [(term.name, term.shape) for term in variable.terms] == [(name, shape) for name in ("low", "medium", "high")]
    assert moved.scores["training"].rmse < fixed.scores["training"].rmse / (1 if shape == "cosine" else 4)
    assert moved.targets[0].hole is None


def test_a_controller_can_keep_its_own_shapes():
    """The rows come from the same rules with a sigmoid and a corner moved."""

    def system(centre, top):
        sets = [Term("cold", "sigmoid", (centre, -0.4)), Term("hot", "trapezoid", (20, top, 70, 80))]
        heat = Output("heat", (0, 100), [Term("off", "constant", (10,)), Term("on", "constant", (90,))])
        rules = ["if t is cold then heat is on", "if t is hot then heat is off"]
        return fuzzyctl.FuzzySystem.from_rules("s", [Variable("t", (10, 60), sets)], [heat], rules)

    t = np.linspace(10, 60, 200)
    rows = {"t": t, "heat": Evaluator(system(36, 40))(t[:, None])[:, 0]}
    untrained = fit("anfis", rows, controller=system(30, 45), shape="keep", epochs=0, refine=0)
    assert untrained.predict(t[:, None]) == pytest.approx(Evaluator(system(30, 45))(t[:, None]), abs=1e-4)
    result = fit("anfis", rows, controller=system(30, 45), shape="keep", epochs=20)
    (variable,) = result.controller.systems[0].inputs
    assert [term.shape for term in variable.terms] == ["sigmoid", "trapezoid"]
    assert result.scores["training"].ndei < untrained.scores["training"].ndei / 50


def test_shapes_that_cannot_be_used(hill):
    with pytest.raises(FuzzyctlError, match="no sets to keep"):
        fit("anfis", hill, shape="keep")
    with pytest.raises(FuzzyctlError, match="would not cover"):
        fit("anfis", hill, shape="triangle", layout="clusters")


def test_rules_that_no_row_fires_keep_what_the_expert_said(expert, log_of):
    rows = log_of(expert, 2000)
    rows = rows[rows[:, 0] > 0.2] * [1, 1, 0.8]
    result = fit("anfis", rows, controller=expert, epochs=20, refine=20)
    assert result.scores["training"].ndei < 0.05
    assert list(result.controller.systems[0].inputs[0].index) == list(expert.inputs[0].index)
    unseen = [[-1, -1], [-1, 1], [-2 / 3, 1 / 3]]
    assert result.predict(unseen) == pytest.approx(Evaluator(expert)(unseen), abs=0.15)


def test_the_other_blocks_of_a_controller_stay(expert, log_of):
    integrator = Integrator("valve", "u", limits=(0, 1))
    start = Controller("pi", [expert, integrator], sample_time=0.1)
    rows = dict(zip(["de", "U", "e"], log_of(expert)[:, [1, 2, 0]].T, strict=True))
    rows["u"] = rows.pop("U")
    result = fit("anfis", rows, controller=start, epochs=5, refine=5)
    assert (result.controller.blocks[1], result.controller.sample_time) == (integrator, 0.1)
    assert result.controller.input_names == ("e", "de")
    assert result.scores["training"].ndei < 0.05


def test_a_sugeno_start_keeps_its_fallback_and_may_leave_its_range(reference, log_of):
    (system,) = fuzzyctl.load(reference / "sugeno4.fis").systems
    start = replace(system, outputs=(replace(system.outputs[0], range=(-0.01, 0.01), fallback=Fallback(0, hold=True)),))
    result = fit("anfis", log_of(start), controller=start, epochs=10, refine=10)
    assert result.controller.fallback(start.writes[0]) == (0, True)
    assert result.scores["training"].ndei < 0.1
    assert "start fits the rows better" in str(result)


def test_a_rule_with_or_is_refused(expert, log_of, rewritten):
    start = rewritten(expert, rules=(parse_rule("if e is t1 or de is t1 then u is t1"),))
    with pytest.raises(FuzzyctlError, match=r"cannot start from the rule.*method fun"):
        fit("anfis", log_of(expert), controller=start)


def test_one_output_of_two_is_refitted(expert, log_of):
    (output,), (base,) = expert.outputs, expert.rule_bases
    rules = [replace(r, conclusions=(*r.conclusions, replace(r.conclusions[0], variable="v"))) for r in base.rules]
    start = fuzzyctl.FuzzySystem.from_rules("both", expert.inputs, [output, replace(output, name="v")], rules)
    rows = log_of(expert) * [1, 1, -1]
    result = fit("anfis", dict(zip(["e", "de", "v"], rows.T, strict=True)), controller=start, epochs=5, refine=5)
    outputs = Evaluator(result.controller)(rows[:, :2])
    assert outputs[:, 0] == pytest.approx(-rows[:, 2], abs=1e-12)
    assert outputs[:, 1] == pytest.approx(rows[:, 2], abs=0.12)
