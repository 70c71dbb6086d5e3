"""The figures of a controller's design, under the import path that the manual gives for them."""

from fuzzyctl.analysis.figures import plot, plot_sets

__all__ = ["plot", "plot_sets"]
