"""Immutable definitions, valid once built: shapes, variables, rules, systems and controllers."""

from fuzzyctl.model.blocks import (
    OPERATIONS,
    Angle,
    Difference,
    Integrator,
    Limit,
    LowPass,
    Magnitude,
    Operation,
    Previous,
    Product,
    Sample,
    Sum,
)
from fuzzyctl.model.checks import Address, Range
from fuzzyctl.model.controller import Block, Controller, Signal, Status, as_controller
from fuzzyctl.model.formula import Formula
from fuzzyctl.model.modes import Guard, Mode, Modes, Transition
from fuzzyctl.model.operators import Operator
from fuzzyctl.model.parameters import unchecked, value_at, with_values
from fuzzyctl.model.rules import And, Conclusion, Condition, Is, Not, Or, Rule, RuleBase, propositions
from fuzzyctl.model.sentences import grid, parse_rule, phrase, sentence
from fuzzyctl.model.system import FuzzySystem
from fuzzyctl.model.variables import Fallback, Output, Term, Variable, partition

__all__ = [
    "OPERATIONS",
    "Address",
    "And",
    "Angle",
    "Block",
    "Conclusion",
    "Condition",
    "Controller",
    "Difference",
    "Fallback",
    "Formula",
    "FuzzySystem",
    "Guard",
    "Integrator",
    "Is",
    "Limit",
    "LowPass",
    "Magnitude",
    "Mode",
    "Modes",
    "Not",
    "Operation",
    "Operator",
    "Or",
    "Output",
    "Previous",
    "Product",
    "Range",
    "Rule",
    "RuleBase",
    "Sample",
    "Signal",
    "Status",
    "Sum",
    "Term",
    "Transition",
    "Variable",
    "as_controller",
    "grid",
    "parse_rule",
    "partition",
    "phrase",
    "propositions",
    "sentence",
    "unchecked",
    "value_at",
    "with_values",
]
