"""sin, cos, exp, log, tanh, arctan2 and powers, as plain arithmetic on traced values.

A call into the C library would handle one lane at a time. These have no branch and no call, and are good to about
1e-15. A power x^y is good to about 1e-15 × |y log x|.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from fuzzyctl.compiler.graph import (
    Value,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    select,
    shift_right_unsigned,
    within,
)

# Each constant is split so that its leading parts, times a whole number of turns, are exact.
_PI = 3.1415926218032837, 3.178650942459171e-08, 1.2246467991473532e-16
_LN2 = 0.6931471803691238, 1.9082149292705877e-10
_TWO_52 = 2.0**52
# Adding this rounds a number to a whole one, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * _TWO_52
_SIGN = -(2**63)

# For each series: the coefficient of x^k, the range of x, and how many coefficients are needed there.
_SERIES: dict[str, tuple[Callable[[int], float], float, float, int]] = {
    "(sin r / r - 1) / r²": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 3), 0.0, 2.47, 8),
    "(cos r - 1) / r²": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 2), 0.0, 2.47, 8),
    "(exp r - 1 - r) / r²": (lambda k: 1 / math.factorial(k + 2), -0.347, 0.347, 10),
    "(atanh r / r - 1) / r²": (lambda k: 1 / (2 * k + 3), 0.0, 0.0295, 7),
    "(atan r / r - 1) / r²": (lambda k: (-1) ** (k + 1) / (2 * k + 3), 0.0, 0.1716, 11),
}


@cache
def _coefficients(series: str) -> Sequence[float]:
    """Chebyshev economisation: the highest power is replaced by the lower ones that stay closest to it."""
    coefficient, low, high, count = _SERIES[series]
    result = np.array([coefficient(k) for k in range(2 * count + 2)])
    for degree in range(len(result) - 1, count - 1, -1):
        roots = (low + high + (high - low) * np.cos(np.pi * (np.arange(degree) + 0.5) / degree)) / 2
        result = (result - result[degree] * np.poly(roots)[::-1])[:degree]
    return [float(number) for number in result]


def _series(series: str, x: Value) -> Value:
    *lower, result = _coefficients(series)
    for coefficient in reversed(lower):
        result = multiply_add(result, x, coefficient)
    return result


def _half_turns(x: Value) -> tuple[Value, Value]:
    """What remains of x after whole half turns, and a sign bit that is set if their number is odd."""
    rounded = multiply_add(x, 1 / math.pi, _ROUNDER)
    turns = rounded - _ROUNDER
    for part in _PI:
        x = multiply_add(turns, -part, x)
    # Past about 1e15 no digits are left; the result still stays near ±1.
    return within(x, -1.6, 1.6), reinterpret(rounded, int) << 63


def _flipped(x: Value, sign_bit: Value) -> Value:
    return reinterpret(reinterpret(x, int) ^ sign_bit, float)


def _cosine_near_zero(x: Value) -> Value:
    return multiply_add(x * x, _series("(cos r - 1) / r²", x * x), 1.0)


def _sin(x: Value) -> Value:
    rest, odd = _half_turns(x)
    return _flipped(multiply_add(rest * (rest * rest), _series("(sin r / r - 1) / r²", rest * rest), rest), odd)


def _cos(x: Value) -> Value:
    rest, odd = _half_turns(x)
    return _flipped(_cosine_near_zero(rest), odd)


def cos_of_half_turns(x: Value) -> Value:
    """cos(π `x`), which needs less work than a cosine in radians."""
    rounded = x + _ROUNDER
    return _flipped(_cosine_near_zero((x - (rounded - _ROUNDER)) * math.pi), reinterpret(rounded, int) << 63)


def _exponential(x: Value) -> tuple[Value, Value]:
    """(p, g) with exp(x) = 2·p·(1 + g), for x from −708 to 710. The 2 lets the last octave fit."""
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER + 1022)
    octaves = rounded - (_ROUNDER + 1022)
    rest = multiply_add(octaves, -_LN2[1], multiply_add(octaves, -_LN2[0], x))
    growth = multiply_add(rest * rest, _series("(exp r - 1 - r) / r²", rest), rest)
    return reinterpret(reinterpret(rounded, int) << 52, float), growth


def _exp(x: Value) -> Value:
    power, growth = _exponential(within(x, -708.0, 710.0))
    return select(x < -708.0, 0.0, power * multiply_add(growth, 2.0, 2.0))


def _tanh(x: Value) -> Value:
    power, growth = _exponential(within(x + x, -40.0, 40.0))
    less_one = multiply_add(power + power, growth, power + power - 1.0)
    return less_one / (less_one + 2.0)


def log_of_normal(x: Value, octaves_added: Value = 0.0) -> Value:
    """The logarithm of `x` / 2^`octaves_added`, where `x` is finite and at least 2^−1022."""
    # This offset puts the fraction between √½ and √2.
    bits = reinterpret(x, int) + (reinterpret(1.0, int) - reinterpret(math.sqrt(0.5), int))
    fraction = reinterpret((bits & (2**52 - 1)) + reinterpret(math.sqrt(0.5), int), float)
    exponent = reinterpret(shift_right_unsigned(bits, 52) | reinterpret(_TWO_52, int), float)
    octaves = exponent - (_TWO_52 + 1023 + octaves_added)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    square, twice = ratio * ratio, ratio + ratio
    small = multiply_add(twice * square, _series("(atanh r / r - 1) / r²", square), octaves * _LN2[1])
    return multiply_add(octaves, _LN2[0], small + twice)


def _log(x: Value) -> Value:
    tiny = x < 2.0**-1022
    result = log_of_normal(select(tiny, x * _TWO_52, x), select(tiny, 52.0, 0.0))
    return select(x > 0.0, select(x < math.inf, result, x), select(x == 0.0, -math.inf, math.nan))


def _arctan2(y: Value, x: Value) -> Value:
    # Scaled so that no sum overflows. Beside an infinity, a finite side counts as 0.
    total = abs(x) + abs(y)
    scale = select(total > 1e300, 0.25, 1.0)
    endless = (abs(x) == math.inf) | (abs(y) == math.inf)
    across, up = (select(endless, 1.0 * (abs(side) == math.inf), abs(side) * scale) for side in (x, y))
    small, large = minimum(across, up), maximum(across, up)
    turned = small > math.tan(math.pi / 8) * large
    ratio = select(turned, small - large, small) / select(turned, small + large, maximum(large, 5e-324))
    square = ratio * ratio
    angle = multiply_add(ratio * square, _series("(atan r / r - 1) / r²", square), ratio)
    angle = select(turned, angle + math.pi / 4, angle)
    angle = select(up > across, math.pi / 2 - angle, angle)
    angle = select(reinterpret(x, int) < 0, math.pi - angle, angle)
    return select((x == x) & (y == y), _flipped(angle, reinterpret(y, int) & _SIGN), math.nan)


def _power(x: Value, y: Value) -> Value:
    size = np.exp(y * np.log(abs(x)))
    whole = np.equal(np.floor(y), y)
    # A whole power of a whole number is exact, as users expect of 2^3.
    size = select(whole & (y > 0) & np.equal(np.floor(x), x), np.rint(size), size)
    odd = np.not_equal(np.floor(0.5 * y), 0.5 * y)
    result = select(x < 0, select(whole, select(odd, -size, size), math.nan), size)
    return select(np.equal(y, 0) | np.equal(x, 1), 1.0, result)


EXPANSIONS: dict[str, Callable[..., Value]] = {
    "sin": _sin,
    "cos": _cos,
    "exp": _exp,
    "tanh": _tanh,
    "log": _log,
    "arctan2": _arctan2,
    "power": _power,
}
"""The operations that processors lack, in terms of those that they have."""
