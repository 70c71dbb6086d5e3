"""Seeded random expressions, written with NumPy so that they also run on plain arrays."""

import numpy as np

from fuzzyctl.compiler import Function, interpreted, multiply_add

SMOOTH = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: a * a,
    lambda a, b, c: -a,
    lambda a, b, c: a / (1.5 + b * b),
    lambda a, b, c: np.sqrt(0.5 + a * a),
    lambda a, b, c: np.exp(np.tanh(a)),
    lambda a, b, c: np.log(1.5 + np.sin(a)),
    lambda a, b, c: np.cos(a) * c,
    lambda a, b, c: np.arctan2(a, 2.0 + np.cos(b)),
    lambda a, b, c: (1.1 + np.tanh(a)) ** np.sin(b),
    lambda a, b, c: np.minimum(a, b),
    lambda a, b, c: np.maximum(a * b, c),
    lambda a, b, c: abs(a),
    lambda a, b, c: np.where(a < b, c, 2.0 * a),
]
# These divide by zero, overflow and jump.
WILD = [
    *SMOOTH,
    lambda a, b, c: np.divide(a, b),
    lambda a, b, c: np.sqrt(a),
    lambda a, b, c: np.log(a),
    lambda a, b, c: np.exp(300.0 * a),
    lambda a, b, c: np.power(a, b),
    lambda a, b, c: np.arctan2(a, b),
    lambda a, b, c: np.floor(3.0 * a) + np.rint(b),
    lambda a, b, c: multiply_add(a, b, c),
    lambda a, b, c: np.where((a <= b) & ~np.equal(b, c) | (c > 0.0) ^ (a > 0.0), a, b),
]


def random_expression(seed, operations, length=14):
    """A function of three inputs that returns its last four values."""
    rng = np.random.default_rng(seed)
    steps = [(rng.integers(len(operations)), rng.integers(0, 3 + k, 3), rng.normal()) for k in range(length)]

    def expression(*inputs):
        values = list(inputs)
        for operation, (a, b, c), constant in steps:
            third = constant if c % 3 == 0 else values[c]
            values.append(operations[operation](values[a], values[b], third))
        return values[-4:]

    return expression


def run(function, rows, make=interpreted, table=(0.0,)):
    """(inputs, lanes) → (results, lanes)."""
    function = function if isinstance(function, Function) else Function.trace(function, len(rows))
    inputs, lanes = np.shape(rows)
    routine = make(function)
    memory = routine.memory(lanes)
    routine.view(memory, lanes)[:inputs] = rows
    routine.run(np.array(table, float), memory, lanes)
    return routine.view(memory, lanes)[inputs : inputs + len(function.results)]
