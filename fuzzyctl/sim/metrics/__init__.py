"""Measures of how a closed loop behaves."""
