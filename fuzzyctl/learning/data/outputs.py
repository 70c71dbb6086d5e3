"""What an output set counts for in a weighted mean."""

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Output, Term
from fuzzyctl.model.shapes import SHAPES


def centre_and_area(term: Term, output: Output) -> tuple[float, float]:
    """On the output's universe. Singletons, and sets of which the defuzzifier reads the peak, all weigh 1."""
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
