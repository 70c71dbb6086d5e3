"""Numerical searches over a control surface, for questions that geometry cannot answer."""
