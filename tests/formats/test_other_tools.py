"""Octave and fuzzylite compute our outputs from our files, unless the conversion said that they would not."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from format_samples import EVERYWHERE, RULES, THREE, VALUES, VALVE_FIS, edited, system, with_shape
from other_tools import fuzzylite_outputs, octave_outputs, suits_jfuzzylogic
from random_controllers import random_fuzzy_controller

import fuzzyctl
from fuzzyctl import Evaluator, FuzzyctlError, FuzzySystem, Output, Status, Term, Variable, model, partition
from fuzzyctl.model import Fallback, Formula
from fuzzyctl.model.operators import S_NORMS, T_NORMS
from fuzzyctl.model.shapes import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")

GRID = model.grid({"a": "NZP", "b": "NZP"}, "y", "NNZNZPZPP")
SHOULDERS = (Term("N", "ramp", (0, -0.8)), THREE[1], Term("P", "ramp", (0, 0.8)))
EQUAL_CORNERS = (Term("N", "trapezoid", (-1, -1, -0.5, 0)), THREE[1], Term("P", "triangle", (0, 1, 1)))
VERTICAL = (
    Term("N", "z-shape", (0, 0)),
    Term("Z", "rectangle", (0, 0.5)),
    Term("P", "points", (0, 0, 0, 0.6, 0.5, 1, 1, 0.2, 1, 0.8)),
)
ON_X = (Term("N", "formula", formula=Formula("2 * x")), *VALUES[1:])


def named(variable, labels):
    inputs, outputs = [Variable(variable, (-1, 1), partition(labels))], [Output("y", (-1, 1), partition(labels))]
    return FuzzySystem.from_rules("s", inputs, outputs, model.grid({variable: labels}, "y", labels[::-1]))


def two_outputs(rules, **second):
    first = system(y=VALUES)
    return FuzzySystem.from_rules(
        "s", first.inputs, [Output("y", (-1, 2), VALUES), Output("z", (-1, 2), VALUES, **second)], rules
    )


# Each system, with the formats and tools that must compute it from the default file without a warning.
ALL = "fis:Octave fis:fuzzylite fcl:fuzzylite fcl:jFuzzyLogic fll:fuzzylite"
NOT_FIS = "fcl:fuzzylite fcl:jFuzzyLogic fll:fuzzylite"
CASES = {
    "plain": (system(), ALL),
    "shoulders": (system(a=SHOULDERS, y=SHOULDERS), ALL),
    "equal corners": (system(a=EQUAL_CORNERS, y=EQUAL_CORNERS), ALL),
    "vertical edges": (
        system(a=(Term("N", "step", (0, -1)), VERTICAL[1], Term("P", "trapezoid", (0, 0, 0.5, 1)))),
        ALL,
    ),
    "vertical points": (system(a=VERTICAL, y=VALUES), "fis:fuzzylite fcl:fuzzylite fll:fuzzylite"),
    "always": (system([*RULES, "always y is Z with 0.1", "if a is any and b is N then y is N"]), ALL),
    "product and max": (system(GRID, y=VALUES, operators={"conjunction": "product", "disjunction": "max"}), ALL),
    "product and max in use": (system(operators={"conjunction": "product", "disjunction": "max"}), ALL),
    "probor": (system(aggregation="probabilistic-sum"), f"fis:fuzzylite {NOT_FIS}"),
    "singletons under max": (system(GRID, y=VALUES, aggregation="max"), NOT_FIS),
    "singletons under max and product": (
        system(GRID, y=VALUES, aggregation="max", operators={"conjunction": "product"}),
        "fcl:jFuzzyLogic fll:fuzzylite",
    ),
    "singletons under probor": (
        system(GRID, y=VALUES, aggregation="probabilistic-sum"),
        "fcl:jFuzzyLogic fll:fuzzylite",
    ),
    "weighted singletons under max": (
        system([*RULES, "if b is Z then y is N"], y=VALUES, aggregation="max"),
        "fcl:jFuzzyLogic",
    ),
    "equal singletons under max": (
        system(y=(*VALUES[:2], replace(VALUES[1], name="P")), aggregation="max"),
        "fcl:fuzzylite",
    ),
    "two outputs": (
        two_outputs(["if a is N then y is P and z is N with 0.5", "if b is not N then z is Z and y is N"]),
        ALL,
    ),
    "two aggregations": (
        two_outputs(
            ["if a is N then y is P and z is N", "if b is not N then z is N", "always z is P"], aggregation="max"
        ),
        NOT_FIS,
    ),
    "brackets": (
        system(["if a is N or b is N and not (a is Z or b is P) then y is P", "if a is P then y is N"]),
        NOT_FIS,
    ),
    "hold": (system(fallback=Fallback(3, hold=True)), ALL),
    "clamp": (system(y=VALUES, clamp=True), "fcl:fuzzylite fll:fuzzylite"),
    "spaces in names": (named("water level", ["very low", "a:b", "#3"]), ALL),
    "keywords as names": (named("max", ["min", "very", "any"]), ALL),
    "signs as names": (named("e", ["-1", "0", "1"]), f"fis:Octave {NOT_FIS}"),
    "an input named x": (
        FuzzySystem.from_rules(
            "s", [Variable("x", (-1, 1), THREE)], [Output("y", (-2, 2), ON_X)], model.grid({"x": "NZP"}, "y", "NZP")
        ),
        "fis:fuzzylite fcl:fuzzylite fll:fuzzylite",
    ),
    "hedged conditions": (
        system(["if a is very N or b is not somewhat P then y is P", *RULES]),
        "fis:Octave fis:fuzzylite",
    ),
    "cubed": (system(["if a is cubed N then y is P", *RULES]), "fis:Octave"),
    "hedged sets": (system(["if a is N then y is very P", "if b is N then y is not Z"]), "fis:Octave"),
    "hedged strengths": (
        system(["if a is N then very y is P", "if b is N then cube-root y is N", RULES[2]], y=VALUES),
        "fis:Octave",
    ),
    "output in a condition": (system([*RULES, "if y is P then y is N"]), "fcl:fuzzylite fll:fuzzylite"),
    "negated strength": (system([*RULES, "if a is N then not y is Z"]), ""),
    "one rule": (system(RULES[1:2]), f"fis:fuzzylite {NOT_FIS}"),
    "fractional bell": (system(a=(Term("N", "bell", (-1, 0.5, 1.5)), *THREE[1:])), "fis:fuzzylite"),
    "bisector": (system(defuzzifier="bisector"), f"fis:fuzzylite {NOT_FIS}"),
    "mean of maximum": (system(defuzzifier="mean-of-maximum"), "fis:Octave fcl:jFuzzyLogic"),
    "tsukamoto ramps": (
        system(y=(SHOULDERS[0], Term("Z", "ramp", (-1, 1)), SHOULDERS[2]), defuzzifier="tsukamoto"),
        "fll:fuzzylite",
    ),
    **{name: (each, "") for name, each in EVERYWHERE.items()},
    **{f"shape {shape}": (with_shape(shape), "") for shape in SHAPES},
    **{f"and {norm}": (system(GRID, y=VALUES, operators={"conjunction": norm}), "") for norm in T_NORMS},
    **{f"or {norm}": (system(y=VALUES, operators={"disjunction": norm}), "") for norm in S_NORMS},
    **{f"implication {norm}": (system(operators={"implication": norm}), "") for norm in T_NORMS},
    **{f"aggregation {norm}": (system(aggregation=norm), "") for norm in S_NORMS},
    **{
        f"activation {name}": (system(GRID, operators={"activation": model.Operator(name, numbers)}), "fll:fuzzylite")
        for name, numbers in {
            "first": (2, 0.1),
            "last": (2, 0.1),
            "highest": (2,),
            "lowest": (2,),
            "proportional": (),
            "above": (0.3,),
        }.items()
    },
    **{f"random {seed}": (random_fuzzy_controller(seed).systems[0], "") for seed in range(12)},
}
SYSTEMS = {name: case[0] for name, case in CASES.items()}
# A warning about sampling concerns every tool.
EVERY_TOOL = "other"


@dataclass
class Conversion:
    path: Path
    warned: set
    rows: np.ndarray
    expected: np.ndarray
    tolerance: np.ndarray

    def agrees(self, outputs):
        return bool(np.all(abs(outputs - self.expected) <= self.tolerance))


def convert(original, path, tool=None):
    """Save a system, and evaluate it where a rule fires: at both ends of the ranges, their middle and seeded points."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fuzzyctl.save(original, path, tool=tool)
    low, high = np.array([variable.limits for variable in original.inputs]).T
    rows = np.vstack([low, high, (low + high) / 2, np.random.default_rng(0).uniform(low, high, (3, len(low)))])
    expected, flags = Evaluator(original).with_status(rows)
    fired = flags & Status.NO_RULE == 0
    # The tools sample a Mamdani output, and compute a Sugeno one exactly.
    tolerance = [np.ptp(output.limits) * (0.005 if output.reads == "area" else 1e-6) for output in original.outputs]
    warned = {str(warning.message).split()[0] for warning in caught}
    return Conversion(path, warned, rows[fired], expected[fired], np.array(tolerance))


def judge(suffix, tool, folder, outputs_of):
    """Each case's file gives our outputs in the tool or came with a warning, and a promised case has no warning."""
    conversions = {}
    for number, (name, (original, promised)) in enumerate(CASES.items()):
        try:
            conversions[name] = convert(original, folder / f"{number}.{suffix}")
        except FuzzyctlError:
            assert f"{suffix}:{tool}" not in promised, name
    warned = {name for name, each in conversions.items() if each.warned & {tool, EVERY_TOOL}}
    assert [name for name in warned if f"{suffix}:{tool}" in CASES[name][1]] == []
    judged = {name: each for name, each in conversions.items() if name not in warned}
    outputs = outputs_of(judged.values())
    assert [name for (name, each), found in zip(judged.items(), outputs, strict=True) if not each.agrees(found)] == []
    return len(judged)


def test_octave_computes_our_outputs(tmp_path):
    def outputs_of(conversions):
        return octave_outputs({each.path: each.rows for each in conversions}, tmp_path).values()

    assert judge("fis", "Octave", tmp_path, outputs_of) >= 65


@pytest.mark.parametrize("suffix", ["fis", "fcl", "fll"])
def test_fuzzylite_computes_our_outputs(suffix, tmp_path):
    def outputs_of(conversions):
        return [fuzzylite_outputs(each.path, each.rows) for each in conversions]

    assert judge(suffix, "fuzzylite", tmp_path, outputs_of) >= 80


def test_standard_files_keep_to_the_grammar_of_jfuzzylogic(tmp_path):
    def outputs_of(conversions):
        return [Evaluator(c.path)(c.rows) if suits_jfuzzylogic(c.path.read_text()) else np.nan for c in conversions]

    assert judge("fcl", "jFuzzyLogic", tmp_path, outputs_of) >= 60


@pytest.mark.parametrize(
    "mistake",
    [
        ("ACCU : MAX;\n    AND", "ACCU : ASUM;\n    AND"),
        ("OR : MAX", "OR : SUM"),
        ("ACT : MIN", "ACT : BDIF"),
        ("AND : MIN", "AND : PROD"),
    ],
)
def test_the_grammar_refuses_what_jfuzzylogic_refuses_or_overrides(mistake, tmp_path):
    text = convert(system(), tmp_path / "s.fcl", "jfuzzylogic").path.read_text()
    assert suits_jfuzzylogic(text)
    assert not suits_jfuzzylogic(edited(text, *mistake))


def test_a_product_is_not_overridden_by_an_or_that_no_rule_uses(tmp_path):
    text = convert(SYSTEMS["product and max"], tmp_path / "s.fcl").path.read_text()
    assert "AND : PROD;\n    OR : ASUM;" in text
    assert "OR : MAX" not in text


def test_a_named_tool_gets_its_own_words(tmp_path):
    for_octave = [
        convert(SYSTEMS[name], tmp_path / f"{k}.fis", "octave")
        for k, name in enumerate(["probor", "singletons under max"])
    ]
    outputs = octave_outputs({each.path: each.rows for each in for_octave}, tmp_path)
    assert all(each.agrees(outputs[each.path]) and each.agrees(Evaluator(each.path)(each.rows)) for each in for_octave)
    for name, suffix in (("shape gaussian", "fcl"), ("signs as names", "fis"), ("singletons under probor", "fcl")):
        conversion = convert(SYSTEMS[name], tmp_path / f"{name}.{suffix}", "fuzzylite")
        assert not conversion.warned & {"MATLAB", "Octave", "fuzzylite", "jFuzzyLogic"}
        assert conversion.agrees(fuzzylite_outputs(conversion.path, conversion.rows))


def test_a_named_tool_that_lacks_a_feature_is_refused(tmp_path, cli):
    fuzzyctl.save(SYSTEMS["bisector"], tmp_path / "s.toml")
    result = cli("convert", tmp_path / "s.toml", tmp_path / "s.fis", "--tool", "octave")
    assert (result.code != 0, "Octave lacks a working bisector" in result.err) == (True, True)
    assert not (tmp_path / "s.fis").exists()
    with pytest.raises(FuzzyctlError, match=r"'octave' is not a tool that reads \.fcl files"):
        fuzzyctl.save(system(), tmp_path / "s.fcl", tool="octave")


def test_fuzzylite_refuses_the_cube_and_does_not_take_it_for_another_hedge(tmp_path):
    conversion = convert(SYSTEMS["cubed"], tmp_path / "s.fis")
    assert "fuzzylite" in conversion.warned
    assert np.isnan(fuzzylite_outputs(conversion.path, conversion.rows)).all()


SHARED = ("NumRules=2", "NumRules=3", "[Rules]", "[Rules]\n0 1, 1 (1) : 1", "AggMethod='sum'", "AggMethod='max'")
OCTAVE_FILES = [
    *(("2 1, 2 (1)", f"2 1, {code} (1)") for code in ("2.05", "2.2", "2.3", "2.4", "-2.2")),
    (*SHARED, "Version=2.0", "Version=1.0"),
    (*SHARED, "AndMethod='min'", "AndMethod='einstein_product'"),
    (
        *SHARED,
        "Version=2.0",
        "Version=1.0",
        "NumMFs=2\nMF1='open'",
        "NumMFs=3\nMF1='open'",
        "[20]",
        "[20]\nMF3='wide':'constant',[80]",
        "0 1, 1",
        "0 1, 3",
    ),
    ("'trimf',[0 10 20]", "'dsigmf',[1 5 3 4]", "Version=2.0", "Version=1.0"),
]


def test_we_compute_what_octave_computes_from_its_own_files(tmp_path):
    rows = np.array([[0, 1], [2.5, 1], [6, 0.4]])
    paths = [tmp_path / f"{number}.fis" for number in range(len(OCTAVE_FILES))]
    for path, changes in zip(paths, OCTAVE_FILES, strict=True):
        path.write_text(edited(VALVE_FIS, *changes))
    for path, expected in octave_outputs(dict.fromkeys(paths, rows), tmp_path).items():
        assert Evaluator(path)(rows) == pytest.approx(expected, rel=1e-9), path.read_text()


def test_we_compute_what_fuzzylite_computes_from_its_own_fcl(tmp_path):
    """It weighs each rule separately, although ACCU is MAX."""
    path = convert(system(GRID, y=VALUES), tmp_path / "s.fcl", "fuzzylite").path
    path.write_text(edited(path.read_text(), "UnboundedSum", "MAX"))
    rows = np.array([[0.3, 0.1], [2, -0.3]])
    assert Evaluator(path)(rows) == pytest.approx(fuzzylite_outputs(path, rows))
