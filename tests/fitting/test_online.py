import numpy as np
import pytest

from fuzzyctl import FuzzyctlError, fit
from fuzzyctl.learning import Stream

METHODS = pytest.mark.parametrize("method", ["sonfin", "efunn"])


def before(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] ** 2


def after(x):
    return x[:, 0] * x[:, 1] - np.tanh(2 * x[:, 1])


def error(stream, plant, x):
    return np.sqrt(np.mean((stream.predict(x)[:, 0] - plant(x)) ** 2))


def test_sonfin_on_mackey_glass(series, reloaded_error):
    training, test = series
    result = fit("sonfin", training)
    assert reloaded_error(result, test) <= 0.018
    assert result.rules <= 20


def test_sonfin_adds_only_the_terms_that_matter():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    (system,) = fit("sonfin", x, 3 * x[:, 1]).controller.systems
    slopes = np.array([term.parameters[:2] for term in system.outputs[0].terms if term.shape == "linear"])
    assert np.count_nonzero(slopes[:, 0]) < np.count_nonzero(slopes[:, 1]) / 2
    assert sum(len(variable.terms) for variable in system.inputs) < 2 * len(system.rules)


def test_efunn_on_mackey_glass(series, reloaded_error):
    training, test = series
    result = fit("efunn", training, test=test)
    assert result.targets[0].network_scores["test"].rmse <= 0.014
    assert reloaded_error(result, test) < 0.6 * reloaded_error(fit("wang-mendel", training), test)
    assert result.rules < result.details["nodes"] < len(training)
    assert f"RMSE {reloaded_error(result, test):.4g}" in result.controller.description


@pytest.mark.parametrize(("method", "bar"), [("sonfin", 0.06), ("efunn", 0.12)])
def test_a_plant_that_changes_is_followed(method, bar):
    random, stream = np.random.default_rng(0), Stream(method)
    probes = random.uniform(-1, 1, (500, 2))
    for plant, other in ((before, after), (after, before)):
        for x in random.uniform(-1, 1, (20, 100, 2)):
            stream.partial_fit(x, plant(x) + random.normal(0, 0.02, 100))
        assert error(stream, plant, probes) < bar
        assert error(stream, other, probes) > 1


@METHODS
def test_a_sweep_does_not_erase_where_it_began(method):
    x = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    shuffled, swept = (fit(method, rows, before(rows)) for rows in (x, x[np.argsort(x[:, 0])]))
    assert error(swept, before, x) < error(shuffled, before, x) + 0.1


def test_sonfin_survives_a_long_steady_state():
    random = np.random.default_rng(0)
    x, steady = random.uniform(-1, 1, (2000, 2)), np.full((50_000, 2), 0.5)
    stream = Stream("sonfin").partial_fit(x, before(x))
    stream.partial_fit(steady, before(steady) + random.normal(0, 0.02, len(steady)))
    assert error(stream, before, x) < 0.15


@METHODS
def test_the_batches_do_not_matter(method, hill):
    ranges = {"x1": (20, 90), "x2": (-0.002, 0.004), "y": (450, 580)}
    stream = Stream(method, ranges=ranges)
    for batch in np.split(hill, [1, 2, 50, 51]):
        stream.partial_fit(batch)
    assert stream.controller.systems == fit(method, hill, ranges=ranges).controller.systems


@pytest.mark.parametrize(("method", "bar"), [("sonfin", 0.06), ("efunn", 0.12)])
def test_ranges_widen_with_the_stream(method, bar):
    random, stream = np.random.default_rng(0), Stream(method)
    for reach in (0.3, 0.6, 1.0):
        x = random.uniform(-reach, reach, (1000, 2))
        stream.partial_fit(x, before(x))
    assert error(stream, before, x) < bar


@METHODS
def test_widening_keeps_what_was_learned(method):
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    stream = Stream(method, ranges={"x2": (-1, 1)}).partial_fit(x, before(x))
    stream.partial_fit([[1.6, 0.0, 3.0]])
    stream.partial_fit(x[:30] / 2, before(x[:30] / 2))
    assert np.abs(stream.errors).mean() < 0.06


def test_a_refused_batch_changes_nothing(hill):
    stream = Stream("sonfin").partial_fit(hill)
    controller = stream.controller
    with pytest.raises(FuzzyctlError, match="row 2 of the column 'x2' is nan"):
        stream.partial_fit([[1000, 0, 1], [30, np.nan, 1]])
    with pytest.raises(FuzzyctlError, match="2 columns"):
        stream.partial_fit([[30, 1]])
    assert (stream.rows, stream.controller) == (300, controller)


def test_what_a_stream_cannot_do():
    with pytest.raises(FuzzyctlError, match="sonfin or efunn"):
        Stream("anfis")
    with pytest.raises(FuzzyctlError, match="state its range"):
        Stream("sonfin").partial_fit([[1.0, 2.0]])
    with pytest.raises(FuzzyctlError, match="no rows"):
        Stream("efunn").predict([[1.0]])
