"""Each method's own forward pass against the engine, and each derivative against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzyctl import Evaluator
from fuzzyctl.learning.data.rows import Rows, axis
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods import falcon, finest, five_layer, sonfin
from fuzzyctl.learning.methods.anfis_starts import starting_network
from fuzzyctl.learning.methods.any_shape import AnyShapeNetwork
from fuzzyctl.learning.methods.grid_shapes import GRID_SHAPES
from fuzzyctl.learning.methods.optimisers import Prior
from fuzzyctl.learning.methods.rule_table import ANY, RuleTable
from fuzzyctl.learning.methods.sugeno import BellNetwork
from fuzzyctl.learning.methods.variants import OpenSystem, Variant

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
    return BellNetwork(table, sets, random.uniform(-0.3, 0.3, (7, 1 + 2 * order)), random.uniform(0.3, 1, 7), shape)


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


@pytest.mark.parametrize("shape", ["bell", "gaussian"])
def test_the_compiler_agrees_with_the_derivatives_by_hand(shape):
    task = random_task(0)
    by_hand = random_sugeno(task.random, shape, 1)
    traced = AnyShapeNetwork.of(task, by_hand.inputs(task), by_hand.table, by_hand.consequents, by_hand.weights)
    for ours, theirs in zip(*(one.normal_equations(task.training) for one in (traced, by_hand)), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("shape", [shape for shape in GRID_SHAPES if shape not in ("bell", "gaussian")])
def test_anfis_with_other_shapes(shape):
    task = random_task(0, rows=80)
    rows, first = task.training, starting_network(task, 3, None, None, shape, 1)
    network = first.with_values(first.values + task.random.uniform(0, 0.03, first.size))
    assert network.errors(rows) == pytest.approx(engine_errors(network.system(task), rows), abs=1e-5)
    jacobian = differences(lambda values: network.open_system.outputs(values, rows.x), network.values, 1e-7)
    assert network.normal_equations(rows)[0] == pytest.approx(jacobian @ jacobian.T, abs=1e-6)


@SEEDS
def test_falcon(seed):
    task = random_task(seed)
    sets = task.random.uniform([-1, 0.3], [1, 0.9], (3, 3, 2))
    network = falcon.FalconNetwork(task, RuleTable.full((3, 3)), task.random.integers(3, size=9), sets)
    rows, first = task.training, Variant.at_start(network)
    assert first.errors(rows) == pytest.approx(engine_errors(network.fitted(first.values).system, rows), abs=1e-6)
    expected = differences(lambda values: np.mean(replace(first, values=values).errors(rows) ** 2), first.values)
    assert first.gradient(rows)[1] == pytest.approx(expected, abs=1e-7)


@SEEDS
def test_five_layer(seed):
    task = random_task(seed)
    system = five_layer._every_conclusion(task, 3, None)
    rows, weights = task.training, task.random.uniform(0.1, 0.9, len(system.rules))
    network = five_layer.FixedLayers(task, system)
    (fired,) = network.firings(rows)
    errors, gradient = network.errors_and_gradient(weights, fired)
    weighted = five_layer._with_rules(
        system, [replace(r, weight=w) for r, w in zip(system.rules, weights, strict=True)]
    )
    assert errors == pytest.approx(engine_errors(weighted, rows), abs=1e-5)
    expected = differences(lambda weights: np.sum(network.errors_and_gradient(weights, fired)[0] ** 2), weights)
    assert gradient == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mamdani", [False, True])
def test_finest(mamdani, expert):
    task = replace(random_task(0, rows=40), inputs=tuple(axis(name, (-1, 1)) for name in expert.reads))
    space = finest._space(finest._with_and(expert, finest._as_blend) if mamdani else finest._grid(task, 3, None))
    rows, values = task.training, 0.98 * space.values + 0.01
    rebuilt = differences(lambda values: engine_errors(space.controller(values), rows), values, 1e-5)
    matrix, _ = Variant(OpenSystem(task, space), values).normal_equations(rows)
    assert {"operators", "input-sets", "output-sets" if mamdani else "consequents"} == {
        p.kind for p in space.parameters
    }
    assert matrix == pytest.approx(rebuilt @ rebuilt.T, rel=1e-3, abs=1e-4)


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
