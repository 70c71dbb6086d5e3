"""The model as flat arrays, and the compiled kernel that runs it."""

from fuzzyctl.engine.environment_names import EnvironmentNames, environment_names
from fuzzyctl.engine.environment_spaces import Actions
from fuzzyctl.engine.evaluator import Evaluator
from fuzzyctl.engine.machine import call_prepare, set_parameter
from fuzzyctl.engine.policy import Policy
from fuzzyctl.engine.probing import Probed, probe
from fuzzyctl.engine.program import Program, lower
from fuzzyctl.engine.stepper import STEP, Stepper, call_step, padded

__all__ = [
    "STEP",
    "Actions",
    "EnvironmentNames",
    "Evaluator",
    "Policy",
    "Probed",
    "Program",
    "Stepper",
    "call_prepare",
    "call_step",
    "environment_names",
    "lower",
    "padded",
    "probe",
    "set_parameter",
]
