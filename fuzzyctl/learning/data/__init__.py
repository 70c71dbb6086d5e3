"""Rows of inputs and targets, prepared for the learners."""
