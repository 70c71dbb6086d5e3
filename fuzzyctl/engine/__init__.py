"""Inference: a controller traced into one function, and the interfaces that run it."""

from fuzzyctl.engine.batches import FELL_BACK
from fuzzyctl.engine.environment_names import EnvironmentNames, environment_names
from fuzzyctl.engine.environment_spaces import Actions
from fuzzyctl.engine.evaluator import Evaluator
from fuzzyctl.engine.policy import Policy
from fuzzyctl.engine.probing import Probed, probe
from fuzzyctl.engine.program import WORTH_COMPILING, Probe, Program, lower
from fuzzyctl.engine.ranges import ANY_VALUE, written_ranges
from fuzzyctl.engine.stepper import Stepper
from fuzzyctl.engine.underflow import LOGARITHMIC_NORMS, has_endless_tail, may_underflow

__all__ = [
    "ANY_VALUE",
    "FELL_BACK",
    "LOGARITHMIC_NORMS",
    "WORTH_COMPILING",
    "Actions",
    "EnvironmentNames",
    "Evaluator",
    "Policy",
    "Probe",
    "Probed",
    "Program",
    "Stepper",
    "environment_names",
    "has_endless_tail",
    "lower",
    "may_underflow",
    "probe",
    "written_ranges",
]
