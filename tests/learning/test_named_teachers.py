"""Teachers and estimators that know their columns' names are matched by them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import fuzzyctl
from fuzzyctl import Controller, Evaluator, FuzzyctlError, Policy
from fuzzyctl.learning import FuzzyClassifier, FuzzyRegressor, Stream
from fuzzyctl.learning.reinforcement.teachers import Teacher
from fuzzyctl.model import Sum

pytestmark = pytest.mark.filterwarnings("error:X does not have valid feature names")

# The scenarios have the position before the angle, and the heat before the throttle.
LOG = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 2)), columns=["angle", "position"])
FORCE = 5 * LOG["angle"] + LOG["position"]
LAW = Controller("law", [Sum("force", {"angle": 5, "position": 1})])
QUICK = {"epochs": 1, "refine": 0}


def labels(scenario, source, inputs=None, **values):
    teacher = Teacher(fuzzyctl.load_scenario(scenario), source, inputs)
    return teacher.label(np.array([[values.get(name, 0.0) for name in teacher.inputs]]))[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: LinearRegression().fit(LOG, FORCE),
        lambda: make_pipeline(make_column_transformer(("passthrough", ["position", "angle"])), LinearRegression()).fit(
            LOG, FORCE
        ),
        lambda: FuzzyRegressor(**QUICK).fit(LOG, FORCE),
        lambda: FuzzyRegressor(inputs=list(LOG), **QUICK).fit(LOG.to_numpy(), FORCE),
        lambda: fuzzyctl.fit("anfis", LOG, FORCE, **QUICK),
        lambda: Evaluator(LAW),
        lambda: Policy(LAW),
    ],
)
def test_a_teacher_reads_the_signals_that_it_names(make):
    assert labels("pendulum", make(), angle=0.5, position=0.1) == pytest.approx([2.6], abs=1e-3)


def test_a_stream_teaches_by_name():
    stream = Stream("efunn").partial_fit(LOG, FORCE)
    assert labels("pendulum", stream, angle=0.5, position=0.1) == stream.predict([0.5, 0.1])


def test_listed_inputs_cannot_swap_named_columns_but_stand_for_unknown_ones():
    named, foreign = (LinearRegression().fit(log, FORCE) for log in (LOG, LOG.rename(columns={"angle": "theta"})))
    for teacher in (named, foreign):
        assert labels("pendulum", teacher, ["position", "angle"], angle=0.5, position=0.1) == pytest.approx([2.6])
    with pytest.raises(FuzzyctlError, match=r"column 'theta'.*stand for theta, position"):
        labels("pendulum", foreign)
    with pytest.raises(FuzzyctlError, match="1 inputs are listed"):
        labels("pendulum", named, ["angle"])


def test_named_answers_go_to_their_actions():
    log = LOG.set_axis(["speed", "pressure"], axis=1)
    actions = pd.DataFrame({"throttle": log["speed"], "heat": log["pressure"]})
    regressor = FuzzyRegressor(**QUICK).fit(log, actions)
    assert regressor.score(log, actions[["heat", "throttle"]]) > 0.999
    for teacher in (regressor, make_pipeline(regressor), lambda x: {"throttle": x[1], "heat": x[0]}):
        assert labels("boiler", teacher, pressure=0.2, speed=0.7) == pytest.approx([0.2, 0.7], abs=1e-3)
    with pytest.raises(FuzzyctlError, match="gives valve, heat, but not 'throttle'"):
        labels("boiler", lambda x: {"valve": x[1], "heat": x[0]})


@pytest.mark.parametrize("estimator", [FuzzyRegressor(**QUICK), FuzzyRegressor("sonfin"), FuzzyClassifier(epochs=2)])
def test_estimators_have_the_names_of_their_last_fit(estimator):
    y = 1 * (FORCE > 0)
    assert estimator.fit(LOG, y).feature_names_in_.tolist() == ["angle", "position"]
    assert np.array_equal(estimator.predict(LOG[["position", "angle"]]), estimator.predict(LOG.to_numpy()))
    with pytest.raises(FuzzyctlError, match="no column 'angle'"):
        estimator.predict(LOG.rename(columns={"angle": "theta"}))
    assert not hasattr(estimator.fit(LOG.to_numpy(), y), "feature_names_in_")


def test_later_batches_go_by_name_or_by_the_first_batchs_positions():
    first, rest = LOG[:100], LOG[100:]
    batches = rest, rest[["position", "angle"]], rest.to_numpy()
    regressors = [FuzzyRegressor("sonfin", inputs=["position", "angle"]).fit(first, FORCE[:100]) for _ in batches]
    one, *others = (r.partial_fit(batch, FORCE[100:]).controller_ for r, batch in zip(regressors, batches, strict=True))
    assert others == [one, one]
