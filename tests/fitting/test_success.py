"""A fit is a success only if it beats a constant on rows that it has not memorised."""

from itertools import product

import numpy as np
import pytest

from fuzzyctl import fit
from fuzzyctl.learning.methods.registry import METHODS


def quickly(method, x, y, **options):
    brief = {name: 5 for name in ("epochs", "refine") if name in METHODS[method].options}
    return fit(method, x, 1 * (y > np.median(y)) if method == "nefclass" else y, **brief, **options)


@pytest.mark.parametrize("method", METHODS)
def test_noise_is_no_success_and_a_signal_in_it_is(method):
    random = np.random.default_rng(0)
    x, noise = random.random((300, 3)), random.random(300)
    assert not quickly(method, x, noise).succeeded
    assert quickly(method, x, noise + 2 * x[:, 0]).succeeded


def test_a_rule_for_each_row_is_no_success_however_well_it_fits_them():
    x = np.random.default_rng(0).random((200, 8))
    result = fit("wang-mendel", x, x.sum(axis=1), sets=9)
    assert result.scores["training"].ndei < 0.3
    assert "no better than a constant on rows left out in cross-validation" in result.fault[0]
    assert "No success" in str(result)


def test_test_rows_that_a_constant_meets_as_well_are_no_success(hill):
    other = np.column_stack([hill[:, :2], np.random.default_rng(0).permutation(hill[:, 2])])
    assert fit("wang-mendel", hill, test=hill).succeeded
    assert "on the test rows" in fit("wang-mendel", hill, test=other).fault[0]


def test_test_rows_at_one_operating_point_are_judged_against_the_training_mean(hill):
    """Their own mean is a constant that nobody knew beforehand."""
    result = fit("wang-mendel", hill, test=hill[hill[:, 2] < 472])
    assert result.scores["test"].rows >= 30 and result.scores["test"].ndei > 1
    assert result.succeeded


def test_a_lookup_table_may_be_memorised():
    x = np.array(list(product(range(7), range(7))))
    assert fit("wang-mendel", x, np.random.default_rng(0).integers(0, 7, 49), sets=7).succeeded


def test_a_learner_that_follows_a_change_is_judged_on_the_latest_rows():
    x = np.random.default_rng(0).uniform(-1, 1, (4000, 1))
    result = fit("sonfin", x, x[:, 0] * np.repeat([1, -1], 2000))
    assert result.scores["training"].ndei > 1 and result.succeeded
