"""Small controller files in each format, ways to load and run them, and systems with every feature to convert."""

from dataclasses import replace

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import FuzzyctlError, FuzzySystem, Output, Term, Variable, partition
from fuzzyctl.model import Formula

# The tipping example that textbooks and every toolbox use.
TIPPER_FIS = """\
[System]
Name='tipper'
Type='mamdani'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=3
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'

[Input1]
Name='service'
Range=[0 10]
NumMFs=3
MF1='poor':'gaussmf',[1.5 0]
MF2='good':'gaussmf',[1.5 5]
MF3='excellent':'gaussmf',[1.5 10]

[Input2]
Name='food'
Range=[0 10]
NumMFs=2
MF1='rancid':'trapmf',[0 0 1 3]
MF2='delicious':'trapmf',[7 9 10 10]

[Output1]
Name='tip'
Range=[0 30]
NumMFs=3
MF1='cheap':'trimf',[0 5 10]
MF2='average':'trimf',[10 15 20]
MF3='generous':'trimf',[20 25 30]

[Rules]
1 1, 1 (1) : 2
2 0, 2 (1) : 1
3 2, 3 (1) : 2
"""

# One valve in four formats. At level 2.5 and flow 1: low 0.75, high 0.25, fast 0.5, so the rules
# fire at 0.75 and 0.25, and the valve is (0.75 × 80 + 0.25 × 20) / 1 = 65.
VALVE_FIS = """\
[System]
Name='tank'
Type='sugeno'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='min'
OrMethod='max'
ImpMethod='prod'
AggMethod='sum'
DefuzzMethod='wtaver'

[Input1]
Name='level'
Range=[0 10]
NumMFs=2
MF1='low':'trimf',[-10 0 10]
MF2='high':'trimf',[0 10 20]

[Input2]
Name='flow'
Range=[0 2]
NumMFs=1
MF1='fast':'trimf',[0 2 4]

[Output1]
Name='valve'
Range=[0 100]
NumMFs=2
MF1='open':'constant',[80]
MF2='shut':'constant',[20]

[Rules]
1 0, 1 (1) : 1
2 1, 2 (1) : 1
"""

VALVE_FCL = """\
FUNCTION_BLOCK tank
VAR_INPUT
    level : REAL;
    flow : REAL;
END_VAR
VAR_OUTPUT
    valve : REAL;
END_VAR
FUZZIFY level
    TERM low := (0, 1) (10, 0);
    TERM high := (0, 0) (10, 1);
END_FUZZIFY
FUZZIFY flow
    TERM fast := (0, 0) (2, 1);
END_FUZZIFY
DEFUZZIFY valve
    TERM open := 80;
    TERM shut := 20;
    METHOD : COGS;
    DEFAULT := 0;
END_DEFUZZIFY
RULEBLOCK main
    AND : MIN;
    ACCU : MAX;
    RULE 1 : IF level IS low THEN valve IS open;
    RULE 2 : IF level IS high AND flow IS fast THEN valve IS shut;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""

VALVE_FLL = """\
Engine: tank
InputVariable: level
  range: 0 10
  term: low Ramp 10 0
  term: high Ramp 0 10
InputVariable: flow
  range: 0 2
  term: fast Ramp 0 2
OutputVariable: valve
  range: 0 100
  aggregation: none
  defuzzifier: WeightedAverage
  default: nan
  term: open Constant 80
  term: shut Constant 20
RuleBlock: main
  conjunction: Minimum
  activation: General
  rule: if level is low then valve is open
  rule: if level is high and flow is fast then valve is shut
"""

VALVE_TOML = """\
format = 1
name = "tank"

[inputs.level]
range = [0, 10]
sets = "low high"

[inputs.flow]
range = [0, 2]
sets.fast = { ramp = [0, 2] }

[outputs.valve]
unit = "%"
range = [0, 100]
sets = { open = 80, shut = 20 }

[rules]
and = "min"
sentences = [
    "if level is low then valve is open",
    "if level is high and flow is fast then valve is shut",
]
"""

VALVES = {"fis": VALVE_FIS, "fcl": VALVE_FCL, "fll": VALVE_FLL, "toml": VALVE_TOML}


def edited(text, *changes):
    """The text with each old, new pair replaced once."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


class Sample:
    """A text to load from a file, with changes."""

    def __init__(self, folder, suffix, text=None):
        self.path = folder / f"sample.{suffix}"
        self.text = text or VALVES[suffix]

    def load(self, *changes):
        self.path.write_text(edited(self.text, *changes), encoding="utf-8")
        return fuzzyctl.load(self.path)

    def system(self, *changes):
        return self.load(*changes).systems[0]

    def output(self, *changes, at=(2.5, 1)):
        return pytest.approx(fuzzyctl.Evaluator(self.load(*changes)).with_status(np.array(at, float))[0].squeeze())

    def check_refused(self, changes, line_with, words):
        """Loading fails with these words, a fix, this file and the first line that holds `line_with`."""
        with pytest.raises(FuzzyctlError) as caught:
            self.load(*changes)
        text = edited(self.text, *changes)
        assert words in str(caught.value)
        assert caught.value.fix
        assert (caught.value.file, caught.value.line) == (self.path, text[: text.index(line_with)].count("\n") + 1)


RULES = ["if a is N and b is not P then y is P", "if a is P or b is P then y is N with 0.5", "if a is Z then y is Z"]
THREE = partition("NZP")
VALUES = (Term("N", "constant", (-1,)), Term("Z", "constant", (0.2,)), Term("P", "constant", (2,)))
PARAMETERS = {
    "triangle": (-1.5, -1, 0.5),
    "trapezoid": (-1, -1, 0, 1),
    "rectangle": (-0.5, 1),
    "ramp": (0.7, -0.2),
    "step": (0.1, -1),
    "points": (-2, 0.2, 0, 1, 0.5, 0.3),
    "constant": (-1,),
    "gaussian": (0.2, 0.5),
    "gaussian-product": (-0.3, 0.2, 0.1, 0.4),
    "bell": (0.1, 0.4, 2),
    "sigmoid": (0.3, -5),
    "sigmoid-difference": (-0.4, 6, 0.5, 9),
    "sigmoid-excess": (-0.4, 3, 0.5, 9),
    "sigmoid-product": (-0.4, 6, 0.5, -9),
    "pi-shape": (-0.9, -0.2, 0.1, 0.6),
    "cosine": (0.1, 1.2),
    "spike": (0.1, 4),
}


def system(rules=RULES, a=THREE, y=THREE, operators=None, **output):
    """Scaled and shifted, so that a writer must bake that in."""
    inputs = [Variable("a", (-1, 1), a, scale=4, offset=1), Variable("b", (-1, 1), THREE, scale=0.5)]
    outputs = [Output("y", (-1, 1), y, **{"scale": 8, "offset": -2} | output)]
    return FuzzySystem.from_rules("s", inputs, outputs, rules, **operators or {})


def with_shape(shape):
    """A system with this shape on an input and, unless it is a singleton, on the output."""
    sets = (Term("N", shape, PARAMETERS.get(shape, (-0.6, 0.4))), *THREE[1:])
    return system(a=sets, y=THREE if shape == "constant" else sets)


LINEAR = (Term("N", "linear", (1, -2, 0.5)), *VALUES[1:])
FORMULA = (Term("N", "formula", formula=Formula("-a^2 * 1e-1 + sin(b)"), height=0.5), *VALUES[1:])
MONOTONIC = (Term("N", "ramp", (1, -1)), Term("Z", "s-shape", (-1, 0.5)), Term("P", "ramp", (0, 1)))
EVERYWHERE = {
    "singletons under the centroid": system(y=VALUES),
    "linear": system(y=LINEAR),
    "formula": system(y=FORMULA),
    "weighted sum": system(y=LINEAR, defuzzifier="weighted-sum", offset=0),
    "peaks": system(defuzzifier="weighted-average"),
    "tsukamoto": system(y=MONOTONIC, defuzzifier="tsukamoto"),
    "centre of sums": system(defuzzifier="centre-of-sums"),
    "maximum": system(defuzzifier="largest-of-maximum", operators={"conjunction": "product"}),
    "rare norms": system(aggregation="normalised-sum", operators={"conjunction": "einstein-product"}),
    "height": system(a=(replace(THREE[0], height=0.5), *THREE[1:])),
    "hedges": system(["if a is not very N and b is extremely Z then somewhat y is P", "always y is Z with 0.1"]),
    "negated brackets": system(["if not (a is N or b is P) then y is P", "if not a is P then y is N"]),
    "two conclusions": system(["if a is N then very y is P and y is Z with 0.5", "if a is P then y is N and y is Z"]),
    "narrow spike": system(y=(Term("N", "triangle", (0.5, 0.5, 0.5)), *THREE[1:])),
}
