"""Users' functions, traced with their branches and loops, against Python running the same functions."""

import dataclasses
import importlib.util
import math
import time
from collections import namedtuple

import numpy as np
import pytest
from compiler.random_graphs import run

from fuzzyctl.compiler import Function, TraceError, kernel, select, trace_call

GAINS, CURVE = [0.5, -1.0, 2.0], np.array([0.0, 1.0, 4.0])
Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Valve:
    size: float

    def flow(self, drop):
        return self.size * math.sqrt(drop) if drop > 0 else -self.size * math.sqrt(-drop)


VALVE = Valve(3.0)


def early_returns(x, y):
    if x > 0:
        if y > 0:
            return 1, x
        x = x * y
    elif y < -1 or not -1 < x <= -0.5:
        return 2, y
    if x < y and y > 0.3:
        return 3, x - y
    return 4, x + y


def loop_with_exits(x, y):
    total = 0
    for k, gain in enumerate(GAINS):
        if x * gain > 1:
            break
        if y > k - 1:
            continue
        total += gain * x
    count = 0
    while count < 3:
        count += 1
        if total > count:
            return total, count
    return total, -count


def bisection(x, y):
    low, high = -3.0, 3.0
    for _ in range(40):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if middle**3 + middle < x else (low, middle)
    return low, y


def arrays(x, y):
    state, rates = np.array([x, y], dtype=float), np.zeros(2)
    alias = rates
    if x > y:
        rates[0] = 2 * x
    else:
        rates += np.tanh(state)
    rates[1] -= np.clip(state @ state, 0, 1) + np.maximum(state, 0).sum()
    return alias + np.linalg.solve([[x, 3], [2, x * y]], state) * np.linalg.norm(state)


def lists_and_helpers(x, y):
    def friction(speed):
        if abs(speed) < 0.2:
            return 0.0
        return math.copysign(y, speed)

    forces = [0.0] * 2
    forces[0] = sum(friction(gain * x) for gain in GAINS)
    if x > 1 or y > 0:
        forces[1] = y
    return forces


def objects_and_tables(x, y):
    point, pieces = Point(x, y=y), []
    for gain in GAINS:
        pieces.append(gain * point.y)
    scaled = (lambda z: z * x)(max(pieces))
    return VALVE.flow(x) + np.interp(y, [-1, 0, 1], CURVE) + scaled, CURVE[int(x) % 3] + min(x, y, 0.1)


def library(x, y):
    angles = math.atan(x) + math.asin(math.tanh(y)) + math.acos(math.sin(x)) + math.tan(y / 4) + math.degrees(x)
    powers = math.sinh(x) + math.cosh(y) + math.expm1(x) + math.log1p(x * x) + math.log(2 + y * y, 3) + 2**x
    steps = x // 0.3 + y % -0.7 + math.fmod(x, 0.4) + math.ceil(y) + round(x) + np.sign(y) + math.hypot(x, y)
    return angles + powers + math.asinh(x) + math.atanh(math.tanh(y) / 2) + math.log10(1 + abs(x)), steps


def raising(x, y):
    if x > 1:
        raise ValueError("too far")
    return GAINS[int(3 * x)], y


def traced(function):
    def results(*inputs):
        returned, raised = trace_call(function, *inputs)
        return [select(raised, math.nan, value) for value in returned]

    return Function.trace(results, 2)


def in_python(function, x, y):
    try:
        return np.array(function(x, y), float)
    except (ValueError, IndexError):
        return np.full(2, math.nan)


@pytest.mark.parametrize(
    "function",
    [early_returns, loop_with_exits, bisection, arrays, lists_and_helpers, objects_and_tables, library, raising],
)
def test_a_traced_function_computes_what_python_does(function):
    rows = np.random.default_rng(0).uniform(-2, 2, (2, 400))
    expected = [in_python(function, *row) for row in rows.T.tolist()]
    np.testing.assert_allclose(run(traced(function), rows).T, expected, rtol=1e-12, atol=1e-12)


def keeps_a_count(x, y):
    GAINS[0] = x
    return x, y


def fills_an_array(x, y):
    rates = np.zeros(2)
    rates.fill(1.0)
    return rates * x


def appends_sometimes(x, y):
    terms = [y]
    if x > 0:
        terms.append(x)
    return sum(terms), y


def converges(x, y):
    while abs(x) > 0.1:
        x /= 2
    return x, y


def falls_off_its_end(x, y):  # noqa: RET503
    if x > 0:
        return x, y


def takes_forever(x, y):
    for _ in range(10**9):
        x = x + y
    return x, y


@pytest.mark.parametrize(
    "function",
    [
        keeps_a_count,
        fills_an_array,
        appends_sometimes,
        converges,
        falls_off_its_end,
        takes_forever,
        lambda x, y: (x + time.time(), y),
        lambda x, y: (x * np.random.normal(), y),
        lambda x, y: (1.0 if isinstance(x, float) else 2.0, y),
    ],
)
def test_what_a_graph_would_get_wrong_is_refused(function):
    with pytest.raises(TraceError):
        traced(function)
    assert GAINS[0] == 0.5


def test_two_lambdas_on_one_line_are_told_apart():
    first, second = lambda x, y: (x, 1), lambda x, y: (y, 2)
    assert (traced(first)(5.0, 7.0), traced(second)(5.0, 7.0)) == ([5, 1], [7, 2])


def test_source_that_was_edited_after_it_ran_is_not_mistaken_for_the_function(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x, y):\n    return x + y, 0\n")
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("edited", path))
    spec.loader.exec_module(module)
    path.write_text("def f(x, y):\n    return x - y, 0\n")
    with pytest.raises(TraceError, match="source"):
        traced(module.f)


@kernel
def count_primes(sieve):
    count = 0
    for n in range(2, len(sieve)):
        if sieve[n]:
            continue
        count += 1
        multiple = n * n
        while multiple < len(sieve):
            sieve[multiple] = True
            multiple += n
        if n >= 7919:
            break
    # Whole numbers divide as in Python: these terms are −1 and 1.
    return count + -7 // len(sieve) + (-7 % len(sieve) - len(sieve) + 8)


def test_a_kernel_keeps_its_loops_and_branches():
    assert [count_primes(np.zeros(size, bool)) for size in (100, 7919, 20_000)] == [25, 999, 1000]
