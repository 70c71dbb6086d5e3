"""Each method's own forward pass against the engine, and each derivative against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzyctl import Evaluator
from fuzzyctl.learning.data.rows import Rows, axis
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods import falcon, finest, five_layer, sonfin
from fuzzyctl.learning.methods.knobs import Setting, set_knobs
from fuzzyctl.learning.methods.optimisers import Prior
from fuzzyctl.learning.methods.rule_table import ANY, RuleTable
from fuzzyctl.learning.methods.sugeno import Network

SEEDS = pytest.mark.parametrize("seed", range(3))


def random_task(seed, inputs=2, rows=60):
    random = np.random.default_rng(seed)
    axes = tuple(axis(f"x{k}", (-1, 1)) for k in range(inputs))
    rows = Rows(random.uniform(-1, 1, (inputs, rows)), random.uniform(-1, 1, rows))
    return Task("test", axes, axis("y", (-1, 1)), rows, random=random)


def differences(function, values, step=1e-6):
    """Central differences, with a first axis over the values."""
    nudges = step * np.eye(values.size).reshape(-1, *values.shape)
    return np.array([(function(values + nudge) - function(values - nudge)) / (2 * step) for nudge in nudges])


def engine_errors(system, rows):
    return rows.y - Evaluator(system)(rows.x.T)[:, 0]


def random_sugeno(random, shape, order):
    table = RuleTable((2, 3), np.vstack([RuleTable.full((2, 3)).cells, [[ANY, 1]]]))
    sets = random.uniform([-1, 0.3, 1], [1, 1, 3], (5, 3))[:, : 3 if shape == "bell" else 2]
    return Network(shape, table, sets, random.uniform(-0.3, 0.3, (7, 1 + 2 * order)), random.uniform(0.3, 1, 7))


@SEEDS
@pytest.mark.parametrize("shape", ["bell", "gaussian"])
@pytest.mark.parametrize("order", [0, 1])
def test_anfis(seed, shape, order):
    task = random_task(seed)
    rows, network = task.training, random_sugeno(task.random, shape, order)
    # A row on a set's very centre, where the bell's formulas divide by zero.
    rows.x[0, 0] = network.sets[0, 0]
    assert network.errors(rows) == pytest.approx(engine_errors(network.system(task), rows), abs=1e-6)

    jacobian = -differences(lambda values: network.with_values(values).errors(rows), network.values)
    matrix, right = network.normal_equations(rows)
    assert matrix == pytest.approx(jacobian @ jacobian.T, abs=1e-7)
    assert right == pytest.approx(jacobian @ network.errors(rows), abs=1e-7)

    weak = Prior(np.zeros(network.consequents.size), np.full(network.consequents.size, 1e3))
    solved, error, gradient = network.hybrid_pass(rows, weak, 1e-9)
    design = jacobian[network.sets.size :].T
    assert error == pytest.approx(np.linalg.lstsq(design, rows.y)[1][0] / len(rows), rel=1e-4)
    expected = differences(lambda sets: np.mean(replace(solved, sets=sets).errors(rows) ** 2), solved.sets, 1e-7)
    assert gradient.ravel() == pytest.approx(expected, rel=1e-4, abs=1e-6)


@SEEDS
def test_falcon(seed):
    task = random_task(seed)
    sets = task.random.uniform([-1, 0.3], [1, 0.9], (9, 2))
    rows, network = task.training, falcon.Network(RuleTable.full((3, 3)), task.random.integers(3, size=9), sets)
    assert network.errors(rows) == pytest.approx(engine_errors(falcon._fitted(task, network).system, rows), abs=1e-6)
    expected = differences(lambda sets: np.sum(replace(network, sets=sets).errors(rows) ** 2), sets)
    assert network.gradient(rows)[1].ravel() == pytest.approx(expected, abs=1e-6)


@SEEDS
def test_five_layer(seed):
    task = random_task(seed)
    system = five_layer._every_conclusion(task, 3, None)
    rows, weights = task.training, task.random.uniform(0.1, 0.9, len(system.rules))
    network = five_layer.Network(task, system)
    (fired,) = network.firings(rows)
    errors, gradient = network.errors_and_gradient(weights, fired)
    weighted = five_layer._with_rules(
        system, [replace(r, weight=w) for r, w in zip(system.rules, weights, strict=True)]
    )
    assert errors == pytest.approx(engine_errors(weighted, rows), abs=1e-5)
    expected = differences(lambda weights: np.sum(network.errors_and_gradient(weights, fired)[0] ** 2), weights)
    assert gradient == pytest.approx(expected, abs=1e-6)


def test_finest():
    task = random_task(0, rows=40)
    system = finest._grid(task, 3, None)
    knobs = [*finest._operator_knobs(system), *set_knobs(system)]
    setting, rows = Setting.at_rest(task, system, knobs), task.training
    rebuilt = differences(lambda turns: engine_errors(replace(setting, turns=turns).system, rows), setting.turns, 1e-5)
    assert finest.normal_equations(setting, rows)[0] == pytest.approx(rebuilt @ rebuilt.T, rel=1e-3, abs=1e-5)


@SEEDS
def test_sonfin(seed):
    task = random_task(seed)
    learner = sonfin.Learner(2)
    learner.learn(task.training)
    state, x = learner.state, task.random.uniform(-1, 1, 2)
    before = learner.network(state.consequents)
    row = Rows(x[:, None], np.zeros(1))
    shares, regressors, proposals = np.zeros(40), np.ones((40, 3)), np.zeros(40)
    output, _ = sonfin._forward(state, x, shares, regressors, proposals)
    assert output == pytest.approx(-before.errors(row)[0])

    for rule in range(len(before.table)):
        sonfin._descend(state, rule, x, 1e-7 * shares[rule] * (proposals[rule] - output))
    moved = (learner.network(state.consequents).sets - before.sets) / 1e-7 / before.sets[:, 1:] ** 2
    expected = differences(lambda sets: -replace(before, sets=sets).errors(row)[0], before.sets)
    assert moved.ravel() == pytest.approx(expected, abs=1e-5)
