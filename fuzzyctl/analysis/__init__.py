"""Questions about a rule base: what is wrong with it, why it gave an answer, and how small it can be."""

from fuzzyctl.analysis.checking import check
from fuzzyctl.analysis.crossings import crossing_rows
from fuzzyctl.analysis.explanation import Explanation, explain
from fuzzyctl.analysis.findings import Check, Finding
from fuzzyctl.analysis.holes import find_hole
from fuzzyctl.analysis.overview import design_html, signal_table
from fuzzyctl.analysis.simplification import Simplification, simplify
from fuzzyctl.analysis.tree import Tree, decision_tree

__all__ = [
    "Check",
    "Explanation",
    "Finding",
    "Simplification",
    "Tree",
    "check",
    "crossing_rows",
    "decision_tree",
    "design_html",
    "explain",
    "find_hole",
    "signal_table",
    "simplify",
]
