"""Mamdani outputs: aggregating the implied sets, and defuzzifying the result."""

from fuzzyctl.engine.mamdani.output import Mamdani

__all__ = ["Mamdani"]
