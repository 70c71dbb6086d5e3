"""The position and the weight that an output set has in a weighted mean."""

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import SHAPES, Output, Term


def centre_and_area(term: Term, output: Output) -> tuple[float, float]:
    """A set's centre on the output's universe, and its area.

    A singleton has an area of 1. So has any set whose peak is all that the defuzzifier reads.

    Args:
        term: The set.
        output: The variable that it belongs to.
    """
    if term.shape not in SHAPES:
        raise FuzzyctlError(
            f"this method cannot start from the {term.shape} term '{term.name}'",
            "Give it a shape or a constant, or use the method fun, which takes any controller.",
        )
    peak = SHAPES[term.shape].peak
    if peak and (term.shape == "constant" or output.reads != "area"):
        return float(peak(*term.parameters)), 1.0
    edges = np.linspace(*output.range, 4001)
    x = (edges[1:] + edges[:-1]) / 2
    degrees = term.degree(x)
    if not degrees.any():
        raise FuzzyctlError(f"the set '{term.name}' lies outside the range of '{output.name}'", "Move it, or drop it.")
    return float(x @ degrees / degrees.sum()), float(degrees.mean() * (edges[-1] - edges[0]))
