"""What other tools call the model's shapes and operators. Where two words mean the same, writers use the first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from fuzzyctl.errors import FuzzyctlError, suggest

T = TypeVar("T")


class Spelling(NamedTuple):
    """The shape that a file's word stands for, and the order of its parameters there."""

    shape: str
    #: For each of the model's parameters, its position in the file; empty if they agree.
    order: tuple[int, ...] = ()

    def in_model_order(self, numbers: Sequence[T]) -> list[T]:
        return [numbers[position] for position in self.order] if self.order else list(numbers)

    def in_file_order(self, parameters: Sequence[T]) -> list[T]:
        return [value for _, value in sorted(zip(self.order or range(len(parameters)), parameters, strict=True))]


MATLAB_SHAPES = {
    "trimf": Spelling("triangle"),
    "trapmf": Spelling("trapezoid"),
    "gaussmf": Spelling("gaussian", (1, 0)),
    "gauss2mf": Spelling("gaussian-product", (1, 0, 3, 2)),
    "gbellmf": Spelling("bell", (2, 0, 1)),
    "sigmf": Spelling("sigmoid", (1, 0)),
    "dsigmf": Spelling("sigmoid-difference", (1, 0, 3, 2)),
    "psigmf": Spelling("sigmoid-product", (1, 0, 3, 2)),
    "smf": Spelling("s-shape"),
    "zmf": Spelling("z-shape"),
    "pimf": Spelling("pi-shape"),
    "constant": Spelling("constant"),
    "linear": Spelling("linear"),
}
OCTAVE_SHAPES = {"dsigmf": Spelling("sigmoid-excess", (1, 0, 3, 2))}
"""The shapes that Octave computes differently from MATLAB."""
FIS_SHAPES = MATLAB_SHAPES | {
    "rampmf": Spelling("ramp"),
    "linsmf": Spelling("ramp"),
    "linzmf": Spelling("ramp", (1, 0)),
    "discretemf": Spelling("points"),
    "cosinemf": Spelling("cosine"),
    "spikemf": Spelling("spike"),
    "concavemf": Spelling("concave"),
    "rectmf": Spelling("rectangle"),
    "binarymf": Spelling("step"),
    "function": Spelling("formula"),
}
FUZZYLITE_SHAPES = {
    "Triangle": Spelling("triangle"),
    "Trapezoid": Spelling("trapezoid"),
    "Rectangle": Spelling("rectangle"),
    "Ramp": Spelling("ramp"),
    "Binary": Spelling("step"),
    "Discrete": Spelling("points"),
    "Gaussian": Spelling("gaussian"),
    "GaussianProduct": Spelling("gaussian-product"),
    "Bell": Spelling("bell"),
    "Sigmoid": Spelling("sigmoid"),
    "SigmoidDifference": Spelling("sigmoid-difference", (0, 1, 3, 2)),
    "SigmoidProduct": Spelling("sigmoid-product", (0, 1, 3, 2)),
    "SShape": Spelling("s-shape"),
    "ZShape": Spelling("z-shape"),
    "PiShape": Spelling("pi-shape"),
    "Cosine": Spelling("cosine"),
    "Spike": Spelling("spike"),
    "Concave": Spelling("concave"),
    "Arc": Spelling("arc"),
    "SemiEllipse": Spelling("semi-ellipse"),
    "Constant": Spelling("constant"),
    "Linear": Spelling("linear"),
    "Function": Spelling("formula"),
}
JFUZZYLOGIC_SHAPES = {
    "TRIAN": Spelling("triangle"),
    "TRAPE": Spelling("trapezoid"),
    "GAUSS": Spelling("gaussian"),
    "GAUSS2": Spelling("gaussian-product"),
    "GBELL": Spelling("bell", (2, 0, 1)),
    "SIGM": Spelling("sigmoid", (1, 0)),
    "DSIGM": Spelling("sigmoid-excess", (1, 0, 3, 2)),
}

MATLAB_NORMS = {"min": "min", "prod": "product", "max": "max", "probor": "probabilistic-sum", "sum": "sum"}
OCTAVE_NORMS = {word: name for word, name in MATLAB_NORMS.items() if word != "probor"} | {
    "algebraic_product": "product",
    "bounded_difference": "bounded-difference",
    "drastic_product": "drastic-product",
    "einstein_product": "einstein-product",
    "hamacher_product": "hamacher-product",
    "algebraic_sum": "probabilistic-sum",
    "bounded_sum": "bounded-sum",
    "drastic_sum": "drastic-sum",
    "einstein_sum": "einstein-sum",
    "hamacher_sum": "hamacher-sum",
}
FIS_NORMS = {
    **MATLAB_NORMS,
    **OCTAVE_NORMS,
    "nilpotent_minimum": "nilpotent-min",
    "normalized_sum": "normalised-sum",
    "nilpotent_maximum": "nilpotent-max",
}
FLL_NORMS = {
    "Minimum": "min",
    "AlgebraicProduct": "product",
    "BoundedDifference": "bounded-difference",
    "DrasticProduct": "drastic-product",
    "EinsteinProduct": "einstein-product",
    "HamacherProduct": "hamacher-product",
    "NilpotentMinimum": "nilpotent-min",
    "Maximum": "max",
    "UnboundedSum": "sum",
    "AlgebraicSum": "probabilistic-sum",
    "BoundedSum": "bounded-sum",
    "NormalizedSum": "normalised-sum",
    "DrasticSum": "drastic-sum",
    "EinsteinSum": "einstein-sum",
    "HamacherSum": "hamacher-sum",
    "NilpotentMaximum": "nilpotent-max",
}
JFUZZYLOGIC_AGGREGATIONS = {"MAX": "max", "BSUM": "bounded-sum", "PROBOR": "probabilistic-sum", "SUM": "sum"}
FCL_NORMS = {
    "MIN": "min",
    "PROD": "product",
    "BDIF": "bounded-difference",
    "MAX": "max",
    "ASUM": "probabilistic-sum",
    "BSUM": "bounded-sum",
    "SUM": "sum",
    "DPROD": "drastic-product",
    "EPROD": "einstein-product",
    "HPROD": "hamacher-product",
    "NMIN": "nilpotent-min",
    "NSUM": "normalised-sum",
    "DSUM": "drastic-sum",
    "ESUM": "einstein-sum",
    "HSUM": "hamacher-sum",
    "NMAX": "nilpotent-max",
    "PROBOR": "probabilistic-sum",
    "DMIN": "drastic-product",
    "DMAX": "drastic-sum",
    "HAMACHER": "hamacher-product",
    "EINSTEIN": "einstein-sum",
    "NIPMIN": "nilpotent-min",
    "NIPMAX": "nilpotent-max",
}

DE_MORGAN = {
    "min": "max",
    "product": "probabilistic-sum",
    "bounded-difference": "bounded-sum",
    "drastic-product": "drastic-sum",
    "einstein-product": "einstein-sum",
    "hamacher-product": "hamacher-sum",
    "nilpotent-min": "nilpotent-max",
}
"""The OR that goes with each AND."""

FIS_DEFUZZIFIERS = {
    "centroid": "centroid",
    "bisector": "bisector",
    "mom": "mean-of-maximum",
    "som": "smallest-of-maximum",
    "lom": "largest-of-maximum",
    "wtaver": "weighted-average",
    "wtsum": "weighted-sum",
}
FLL_DEFUZZIFIERS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mean-of-maximum",
    "SmallestOfMaximum": "smallest-of-maximum",
    "LargestOfMaximum": "largest-of-maximum",
    "WeightedAverage": "weighted-average",
    "WeightedSum": "weighted-sum",
}
FCL_DEFUZZIFIERS = {
    "COG": "centroid",
    "COA": "bisector",
    "MM": "mean-of-maximum",
    "LM": "smallest-of-maximum",
    "RM": "largest-of-maximum",
    "COGS": "weighted-average",
    "COGSS": "weighted-sum",
    "COGF": "weighted-average",
}
TSUKAMOTO = {"weighted-average": "tsukamoto", "weighted-sum": "tsukamoto-sum"}
"""What each of other tools' weighted defuzzifiers is called here when its output has monotonic sets."""

FLL_ACTIVATIONS = {
    "General": "general",
    "First": "first",
    "Last": "last",
    "Highest": "highest",
    "Lowest": "lowest",
    "Proportional": "proportional",
    "Threshold >": "above",
    "Threshold >=": "at-least",
    "Threshold <": "below",
    "Threshold <=": "at-most",
    "Threshold ==": "equal-to",
    "Threshold !=": "other-than",
}

OCTAVE_HEDGES: dict[int, tuple[str, ...]] = {
    0: (),
    5: ("somewhat",),
    20: ("very",),
    30: ("cubed",),
    40: ("very", "very"),
}
"""The hedges in a .fis rule, by the hundredths of a set's number."""
OCTAVE_SUGENO_HEDGES = {0: (), 5: ("very",), 20: ("somewhat",), 30: ("cube-root",), 40: ("somewhat", "somewhat")}
"""On a Sugeno conclusion Octave raises the rule's strength to the inverse of the hedge's power."""
FUZZYLITE_HEDGES = OCTAVE_HEDGES | {1: ("seldom",), 30: ("extremely",)}


def look_up_word(word: str, table: Mapping[str, T], what: str) -> T:
    """What a word of a file stands for, in any letter case. `what` names the kind of word in an error."""
    for name, value in table.items():
        if name.lower() == word.lower():
            return value
    raise FuzzyctlError(f"'{word[:60]}' is not {what}", suggest(word[:60], table))
