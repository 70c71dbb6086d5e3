"""Derivatives, by the chain rule from a result back to what it depends on. They are graphs like any other."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzyctl.compiler.function import Function, call_routine
from fuzzyctl.compiler.graph import Node, TraceError, Value, in_order, parameter, select

_DIFFERENCE = 1e-6
"""The step, relative to an operand's size, with which a routine is differentiated."""


def _share(ahead: Value, tied: Value) -> tuple[Value, Value]:
    """At a corner each side counts half, so a partition of triangles has the right slope on a peak too."""
    first = select(ahead, 1.0, select(tied, 0.5, 0.0))
    return first, 1.0 - first


# The derivative of each operation's result y by each of its operands.
_PARTIALS: dict[str, Callable[..., Sequence[Value]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "subtract": lambda y, a, b: (1.0, -1.0),
    "negative": lambda y, x: (-1.0,),
    "multiply": lambda y, a, b: (b, a),
    "multiply_add": lambda y, a, b, c: (b, a, 1.0),
    "divide": lambda y, a, b: (np.divide(1.0, b), -y / b),
    "minimum": lambda y, a, b: _share(a < b, np.equal(a, b)),
    "maximum": lambda y, a, b: _share(a > b, np.equal(a, b)),
    "select": lambda y, condition, a, b: (0.0, 1.0 * condition, 1.0 * ~condition),
    "absolute": lambda y, x: (np.sign(x),),
    "sqrt": lambda y, x: (0.5 / y,),
    "exp": lambda y, x: (y,),
    "log": lambda y, x: (1.0 / x,),
    "sin": lambda y, x: (np.cos(x),),
    "cos": lambda y, x: (-np.sin(x),),
    "tanh": lambda y, x: (1.0 - y * y,),
    "arctan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "power": lambda y, a, b: (b * np.power(a, b - 1.0), select(np.equal(y, 0.0), 0.0, y * np.log(a))),
}
_FLAT = ("floor", "rint", "convert", "input", "parameter")


def gradient(result: Value, variables: Sequence[Value]) -> list[Value]:
    """The derivative of a traced `result` by each of the traced `variables`.

    A jump counts as flat. So a search inside a function, such as a bisection, has the derivative 0.
    """
    nodes, varying = in_order([result]), {_identity(variable) for variable in variables}
    if any(variable.op == "parameter" for variable in variables) and any(
        node.op == "call" and node.detail.reads_table for node in nodes
    ):
        raise TraceError("a routine reads the parameters for itself, so they have no derivative")
    for node in nodes:
        if node.kind is float and any(isinstance(x, Node) and _identity(x) in varying for x in node.operands):
            varying.add(node.serial)
    sums: dict[Any, Value] = {_identity(result): 1.0} if isinstance(result, Node) else {}
    for node in reversed(nodes):
        if node.op in _FLAT or node.op == "call" or node.serial not in sums:
            continue
        weight = sums[node.serial]
        operands = node.operands[0].operands if node.op == "result" else node.operands
        wanted = [isinstance(x, Node) and _identity(x) in varying for x in operands]
        partials = _differences(node, wanted) if node.op == "result" else _PARTIALS[node.op](node, *operands)
        for operand, partial, is_wanted in zip(operands, partials, wanted, strict=True):
            if is_wanted:
                sums[_identity(operand)] = sums.get(_identity(operand), 0.0) + _chained(weight, partial, node.op)
    return [sums.get(_identity(variable), 0.0) for variable in variables]


def _identity(node: Node) -> Any:
    """Two nodes for one input or one parameter are the same variable."""
    return (node.op, node.detail) if node.op in ("input", "parameter") else node.serial


def _chained(weight: Value, partial: Value, op: str) -> Value:
    """A branch that is not taken may hold an infinity or NaN. It must add nothing, and not NaN."""
    if op in ("select", "minimum", "maximum"):
        return select(partial > 0.0, weight * partial, 0.0)
    if not isinstance(partial, Node) and math.isfinite(partial):
        return weight * partial
    return select(np.equal(weight, 0.0), 0.0, weight * partial)


def _differences(result: Node, wanted: Sequence[bool]) -> list[Value]:
    """A routine is opaque, so it gets central differences by its operands."""
    call = result.operands[0]

    def slope(k: int) -> Value:
        step = _DIFFERENCE * (abs(call.operands[k]) + 1e-3)
        ahead, behind = (
            call_routine(call.detail, *call.operands[:k], call.operands[k] + change, *call.operands[k + 1 :])
            for change in (step, -step)
        )
        return (ahead[result.detail] - behind[result.detail]) / (2.0 * step)

    return [slope(k) if is_wanted else 0.0 for k, is_wanted in enumerate(wanted)]


def jacobian(function: Function, inputs: Sequence[int] = (), parameters: Sequence[int] = ()) -> Function:
    """A function that gives, for each result of `function` in turn, that result and then its derivatives.

    They are taken by the `inputs` at these positions, and then by the `parameters` at these positions.
    """

    def derivatives(*arguments: Value) -> list[Value]:
        variables = [*(arguments[k] for k in inputs), *map(parameter, parameters)]
        return [value for result in function(*arguments) for value in (result, *gradient(result, variables))]

    with np.errstate(all="ignore"):
        return Function.trace(derivatives, function.inputs)
