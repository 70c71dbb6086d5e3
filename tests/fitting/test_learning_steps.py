"""Each learning step on a task whose answer is known, and which the method misses without that step."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from fuzzyctl import fit
from fuzzyctl.learning import Stream

LINE = np.linspace(0, 1, 201)
#: Three triangles give it exactly if the middle one peaks at the kink, which is −0.3 on the universe.
KINKED = np.interp(LINE, [0, 0.35, 1], [0, 0.5, 1])


def rmse(outputs, targets):
    return np.sqrt(np.mean((np.ravel(outputs) - targets) ** 2))


def system(result):
    return result.controller.systems[0]


@pytest.mark.parametrize(("method", "tolerance"), [("finest", 1e-4), ("fun", 0.06)])
def test_a_peak_moves_to_the_kink(method, tolerance):
    (variable,) = system(fit(method, LINE, KINKED, sets=3)).inputs
    assert variable.term("medium").parameters[1] == pytest.approx(-0.3, abs=tolerance)


def test_anfis_moves_its_sets_to_a_step_that_least_squares_alone_misses():
    step = np.tanh(20 * (LINE - 0.3))
    fixed, moved = (fit("anfis", LINE, step, sets=2, order=0, epochs=epochs, refine=0) for epochs in (1, 200))
    assert moved.scores["training"].rmse < fixed.scores["training"].rmse / 10


def test_nefprox_moves_an_output_set_to_the_level_of_its_rows():
    """The rows lie on the input sets' peaks, so only the middle output set can mend the error."""
    x, y = np.repeat([[0, 0.5, 1], [0, 0.6, 1]], 20, axis=1)
    (output,) = system(fit("nefprox", x, y, sets=3)).outputs
    assert output.term("medium").parameters[1] == pytest.approx(0.2, abs=0.02)


def test_nefprox_moves_its_input_sets_to_a_step():
    """Two fixed triangles give a straight line, whatever the output sets do."""
    step = np.tanh(10 * (LINE - 0.5))
    line = np.polyval(np.polyfit(LINE, step, 1), LINE)
    assert fit("nefprox", LINE, step, sets=2).scores["training"].rmse < 0.7 * rmse(line, step)


def test_nefclass_moves_its_sets_to_the_border():
    """Three even sets part the classes at 0.25, 0.5 or 0.75, and so get a tenth of the rows wrong."""
    mistakes = [
        fit("nefclass", LINE, 1 * (LINE > 0.4), epochs=epochs).scores["training"].mistakes for epochs in (0, 200)
    ]
    assert mistakes[0] >= 19 and mistakes[1] <= 4


def test_falcon_puts_its_sets_on_the_clusters():
    x = np.repeat([0, 0.3, 1], 100)
    (variable,) = system(fit("falcon", x, x, sets=3, epochs=0)).inputs
    assert [term.parameters[0] for term in variable.terms] == pytest.approx([-1, -0.4, 1], abs=0.01)


@pytest.mark.parametrize("method", ["falcon", "five-layer"])
def test_backpropagation_finds_what_the_first_rules_miss(method):
    first, trained = (fit(method, LINE, KINKED, sets=3, epochs=epochs) for epochs in (0, 60))
    assert trained.scores["training"].rmse < first.scores["training"].rmse / 4


def test_sonfin_narrows_its_sets_around_a_step():
    x = np.random.default_rng(0).uniform(-1, 1, (6000, 2))
    y = np.tanh(8 * (x[:, 0] - 0.2)) + 0.3 * x[:, 1]
    fixed, moved = (fit("sonfin", x[:5000], y[:5000], rate=rate).predict(x[5000:]) for rate in (1e-12, None))
    assert rmse(moved, y[5000:]) < rmse(fixed, y[5000:]) / 2


def test_an_efunn_node_is_the_mean_of_its_rows_and_then_forgets_at_its_rate():
    ranges = {"x1": (0, 1), "y": (-100, 100)}
    stream = Stream("efunn", ranges=ranges, tolerance=0.2, rate=0.25, default_rule=False)
    stream.partial_fit([[0.5, y] for y in (1, 5, 3, 7)])
    assert stream.predict([0.5]) == pytest.approx(4, abs=1e-4)
    assert stream.partial_fit([[0.5, 12]]).predict([0.5]) == pytest.approx(4 + 0.25 * 8, abs=1e-4)
    # An error beyond the tolerance is news, and gets a node of its own.
    stream.partial_fit([[0.5, 90], [0.5, 0]])
    assert -stream.errors[1] == pytest.approx((6 + 90) / 2)


def test_efunn_averages_the_noise_that_nearest_neighbours_keep():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (7000, 2))
    truth = np.sin(2 * x[:, 0]) + x[:, 1] ** 2
    rows, test = (x[:5000], truth[:5000] + random.normal(0, 0.2, 5000)), (x[5000:], truth[5000:])
    neighbours = rmse(KNeighborsRegressor(4).fit(*rows).predict(test[0]), test[1])
    result = fit("efunn", rows, test=test)
    assert result.details["nodes"] == 500
    assert result.targets[0].network_scores["test"].rmse < 0.8 * neighbours
    assert result.scores["test"].rmse < 0.35 * neighbours
