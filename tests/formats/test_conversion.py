import numpy as np
import pytest
from format_samples import EVERYWHERE, RULES, THREE, VALUES, Sample, system, with_shape
from hypothesis import given
from hypothesis import strategies as st

import fuzzyctl
from fuzzyctl import Controller, Evaluator, FuzzyctlError, FuzzySystem, Output, Status, Term, Variable, model, partition
from fuzzyctl.formats import ConversionWarning
from fuzzyctl.formats.foreign.formulas import for_fuzzylite
from fuzzyctl.model import Fallback, Formula
from fuzzyctl.model.shapes import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")

FORMATS = ["fis", "fcl", "fll"]
REFUSED = {
    ("fll", "sigmoid-excess"),
    *((suffix, shape) for suffix in ("fis", "fcl") for shape in ("arc", "semi-ellipse")),
}


def check_survives(original, path):
    fuzzyctl.save(original, path)
    before, after = Evaluator(original), Evaluator(path)
    low, high = np.array([before.controller.limits(name) for name in before.controller.input_names]).T
    rows = np.vstack([low, high, np.random.default_rng(0).uniform(low, high, (40, len(low)))])
    (expected, flags), (found, new_flags) = before.with_status(rows), after.with_status(rows)
    fired = flags & Status.NO_RULE == 0
    assert fired.any()
    assert np.array_equal(fired, new_flags & Status.NO_RULE == 0)
    assert found[fired] == pytest.approx(expected[fired], abs=1e-6)


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_reference_controllers_survive(reference, suffix, tmp_path):
    for path in sorted(reference.glob("*.fis")):
        check_survives(path, tmp_path / f"{path.stem}.{suffix}")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_survives_or_is_refused_by_name(shape, suffix, tmp_path):
    original, path = with_shape(shape), tmp_path / f"s.{suffix}"
    if (suffix, shape) in REFUSED:
        with pytest.raises(FuzzyctlError, match=f"cannot hold the {shape} 'N'"):
            fuzzyctl.save(original, path)
    else:
        check_survives(original, path)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("feature", EVERYWHERE)
def test_features_that_every_format_can_hold(feature, suffix, tmp_path):
    check_survives(EVERYWHERE[feature], tmp_path / f"s.{suffix}")


PI = Controller("pi", [system(), model.Integrator("u", "y", (0, 1))], sample_time=1)
CURVE = (Term("N", "formula", formula=Formula("1.5 - x * x * 3")), *THREE[1:])
SOMEWHERE = [
    (PI, "fis fcl fll", "the Integrator block 'u'"),
    (system(operators={"conjunction": "softmin"}), "fis fcl fll", "'softmin'"),
    (system(defuzzifier="winner-takes-all"), "fis fcl fll", "'winner-takes-all'"),
    (system(y=VALUES, defuzzifier="weighted-sum"), "fis fcl fll", "the offset of 'y'"),
    (system(y=(VALUES[0], *THREE[1:])), "fis fcl fll", "singletons of 'y'"),
    (system(operators={"activation": "highest"}), "fis fcl", "'highest'"),
    (system(["if a is N then y is not P"]), "fcl fll", "NOT that changes an output's set"),
    (system(["if a is cubed N then y is P", *RULES]), "fcl fll", "'cubed'"),
    (system(["if a is N or b is N and a is Z then y is P"]), "fis", "mixes AND and OR"),
    (system(["if a is N or a is P then y is P"]), "fis", "an input twice"),
    (system([*RULES, "if y is P then y is N"]), "fis", "names an output"),
    (system([*RULES, "if b is Z then y is Z"], y=VALUES, aggregation="max"), "fis", "aggregation 'max'"),
    (system(y=VALUES, clamp=True), "fis", "the clamp on 'y'"),
    (system(a=CURVE, y=CURVE), "fis", "the formula of 'N'"),
]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("original", "refusing", "words"), SOMEWHERE, ids=[words for _, _, words in SOMEWHERE])
def test_a_format_that_cannot_hold_a_feature_names_it_and_writes_nothing(original, refusing, words, suffix, tmp_path):
    path = tmp_path / f"s.{suffix}"
    if suffix not in refusing:
        check_survives(original, path)
        return
    path.write_text("earlier")
    with pytest.raises(FuzzyctlError, match=words):
        fuzzyctl.save(original, path, force=True)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("suffix", FORMATS)
@given(
    st.lists(
        st.text(min_size=1, max_size=3) | st.sampled_from(["if", "MAX", "term", "-1", "1", "any", "x"]),
        min_size=4,
        max_size=4,
        unique=True,
    )
)
def test_any_names_give_a_file_that_reads_back(suffix, tmp_path, names):
    a, y, *labels = names
    inputs, outputs = [Variable(a, (-1, 1), partition(labels))], [Output(y, (-1, 1), partition(labels))]
    rules = model.grid({a: labels}, y, labels[::-1])
    check_survives(FuzzySystem.from_rules(a, inputs, outputs, rules), tmp_path / f"s.{suffix}")


def test_a_fis_file_is_written_as_matlab_writes_it(tmp_path):
    sample = Sample(tmp_path, "fis")
    fuzzyctl.save(sample.load(), tmp_path / "again.fis")
    assert (tmp_path / "again.fis").read_text() == sample.text


def test_plain_rules_give_standard_fcl_whose_points_stop_at_the_range(tmp_path):
    fuzzyctl.save(system(), tmp_path / "s.fcl", tool="jfuzzylogic")
    text = (tmp_path / "s.fcl").read_text()
    assert "FUZZIFY a\n    TERM N := (-3, 1) (1, 0);\n" in text
    assert "RULE 2 : if a is P or b is P then y is N with 0.5;" in text


@pytest.mark.parametrize(
    ("suffix", "original", "words"),
    [
        ("fis", system(fallback=3), "middle of the range of 'y'"),
        ("fis", system(), "does not clamp inputs"),
        ("fis", EVERYWHERE["rare norms"], "MATLAB may refuse .* 'einstein-product'"),
        ("fcl", system(fallback=Fallback(3, hold=True)), "first value, 3"),
        ("fcl", EVERYWHERE["linear"], "jFuzzyLogic may refuse .* the linear 'N'"),
        ("fll", system(unit="kW"), "units"),
    ],
)
def test_edge_behaviour_that_is_lost_is_reported(suffix, original, words, tmp_path):
    with pytest.warns(ConversionWarning, match=words):
        fuzzyctl.save(original, tmp_path / f"s.{suffix}")


def test_fll_keeps_the_fallback_and_the_description(tmp_path):
    fuzzyctl.save(Controller("s", [system(fallback=Fallback(3, hold=True))], description="A b."), tmp_path / "s.fll")
    loaded = fuzzyctl.load(tmp_path / "s.fll")
    assert (loaded.description, loaded.fallback("y")) == ("A b.", (3, True))


@pytest.mark.parametrize(
    "text", ["-x^2", "2 / -x^2 * 3", "2 ** -x ** 2", "1 - -x", "min(-x, +1e-3) - pi()", "--(x + 1)"]
)
def test_formulas_keep_their_value_without_the_signs_that_fuzzylite_misreads(text):
    rewritten = for_fuzzylite(text)
    assert Formula(rewritten)({"x": 0.7}) == Formula(text)({"x": 0.7})
    assert rewritten.count("-") == rewritten.count(" - ")
