"""What Python's built-in functions, `math` and NumPy do with traced values.

A user's function may call only what is listed here or is known to be pure. Anything else raises `TraceError`.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyctl.compiler.graph import (
    UFUNCS,
    Node,
    TraceError,
    Value,
    both,
    convert,
    either,
    elementwise,
    maximum,
    minimum,
    reinterpret,
    select,
    within,
)

MAX_TABLE = 128
"""The longest table that is traced as one comparison for each entry."""


class OwnList(list[Any]):
    """A list that the traced function has made, and may therefore change."""

    def __add__(self, other: Any) -> "OwnList":
        return OwnList([*self, *other]) if isinstance(other, list) else NotImplemented

    def __mul__(self, count: Any) -> "OwnList":
        return OwnList(list(self) * count) if isinstance(count, int) else NotImplemented


@dataclass(frozen=True, eq=False)
class TracedRange:
    """A `range` with a traced end. A traced step must be above 0."""

    start: Value
    stop: Value
    step: Value = 1

    def includes(self, count: Value) -> Value:
        """Whether a `count` that began at the start has not reached the stop."""
        return count < self.stop if isinstance(self.step, Node) or self.step > 0 else count > self.stop


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`np.where`: `if_true` where the `condition` holds, and else `if_false`."""
    return elementwise(select, condition, if_true, if_false)


def _items(values: Any) -> Iterator[Any]:
    if isinstance(values, tuple | list) or (isinstance(values, np.ndarray) and values.dtype == object):
        for value in values.flat if isinstance(values, np.ndarray) else values:
            yield from _items(value)
    else:
        yield values


def _has_nodes(values: Any) -> bool:
    return any(isinstance(item, Node) for item in _items(values))


def _range(*ends: Value) -> Any:
    if not _has_nodes(ends):
        return range(*ends)
    return TracedRange(0, *ends) if len(ends) == 1 else TracedRange(*ends)


def _extreme(pick: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    """Python's own keep the earlier operand when either is NaN."""
    return lambda *values: functools.reduce(lambda a, b: pick(b, a), values[0] if len(values) == 1 else values)


def _keeping_nan(pick: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def picked(a: Value, b: Value) -> Value:
        return select(a == a, pick(a, b), a) if isinstance(a, Node) else pick(a, b)

    return picked


def _truncate(x: Value) -> Value:
    return select(x < 0, -np.floor(-x), np.floor(x))


def _copysign(x: Value, y: Value) -> Value:
    # The reciprocal tells the sign of a zero.
    return select((y < 0) | (np.divide(1.0, y) < 0), -abs(x), abs(x))


def _log1p(x: Value) -> Value:
    """Kahan's way of undoing the rounding in 1 + x."""
    total = 1.0 + x
    return select(np.equal(total, 1.0) | np.equal(x, math.inf), x, np.log(total) * (x / (total - 1.0)))


def _expm1(x: Value) -> Value:
    half = np.tanh(0.5 * x)
    return select(abs(x) < 1.0, 2.0 * half / (1.0 - half), np.exp(x) - 1.0)


def _asinh(x: Value) -> Value:
    return _copysign(_log1p(abs(x) + x * x / (1.0 + np.sqrt(1.0 + x * x))), x)


def _interpolate(x: Any, xs: Any, ys: Any) -> Any:
    if len(xs) > MAX_TABLE:
        raise TraceError("it looks up a long table")

    def at(x: Value) -> Value:
        start, base, slope = xs[0], ys[0], 0.0
        for k in range(len(xs)):
            rise = np.divide(ys[k + 1] - ys[k], xs[k + 1] - xs[k]) if k + 1 < len(xs) else 0.0
            passed = x >= xs[k]
            start, base, slope = select(passed, xs[k], start), select(passed, ys[k], base), select(passed, rise, slope)
        return base + slope * (within(x, xs[0], xs[-1]) - start)

    return elementwise(at, x)


def _solve(matrix: Any, right: Any) -> Any:
    """Gauss-Jordan elimination, with the largest pivot swapped to the top by selection."""
    rows, count = np.column_stack([np.array(matrix, dtype=object), np.array(right, dtype=object)]), len(matrix)
    for k in range(count):
        for other in range(k + 1, count):
            swap = abs(rows[other, k]) > abs(rows[k, k])
            rows[k], rows[other] = where(swap, rows[other], rows[k]), where(swap, rows[k], rows[other])
        rows[k] = elementwise(UFUNCS[np.divide], rows[k], rows[k, k])
        for other in set(range(count)) - {k}:
            rows[other] = rows[other] - rows[k] * rows[other, k]
    return rows[:, count:].reshape(np.shape(right))


_NUMPY: dict[Any, Callable[..., Value]] = UFUNCS | {
    np.minimum: _keeping_nan(minimum),
    np.maximum: _keeping_nan(maximum),
    np.sign: lambda x: select(x == x, UFUNCS[np.sign](x), x),
    np.fabs: abs,
    np.square: lambda x: x * x,
    np.cbrt: lambda x: _copysign(abs(x) ** (1 / 3), x),
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.ceil: lambda x: -np.floor(-x),
    np.trunc: _truncate,
    np.fmod: lambda x, y: _copysign(abs(x) % abs(y), x),
    np.copysign: _copysign,
    np.heaviside: lambda x, middle: select(x == 0, middle, select(x == x, 1.0 * (x > 0), x)),
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.arcsin: lambda x: np.arctan2(x, np.sqrt((1.0 - x) * (1.0 + x))),
    np.arccos: lambda x: np.arctan2(np.sqrt((1.0 - x) * (1.0 + x)), x),
    np.arctan: lambda x: np.arctan2(x, 1.0),
    np.sinh: lambda x: (_expm1(x) - _expm1(-x)) / 2,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.arcsinh: _asinh,
    np.arccosh: lambda x: _log1p(x - 1.0 + np.sqrt(x - 1.0) * np.sqrt(x + 1.0)),
    np.arctanh: lambda x: (_log1p(x) - _log1p(-x)) / 2,
    np.exp2: lambda x: 2.0**x,
    np.expm1: _expm1,
    np.log1p: _log1p,
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.radians: lambda x: x * (math.pi / 180),
    np.degrees: lambda x: x * (180 / math.pi),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == math.inf,
    np.isfinite: lambda x: abs(x) < math.inf,
    np.logical_and: lambda a, b: both(convert(a, bool), convert(b, bool)),
    np.logical_or: lambda a, b: either(convert(a, bool), convert(b, bool)),
    np.logical_not: lambda x: ~convert(x, bool),
    np.where: select,
    np.clip: within,
    np.round: np.rint,
}
_MATH_NAMES = {"pow": "power", "atan2": "arctan2"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_MATH = {
    id(function): _NUMPY[same]
    for name, function in vars(math).items()
    if callable(function)
    and name not in ("remainder", "__loader__")
    and (same := getattr(np, _MATH_NAMES.get(name, name), None)) in _NUMPY
}
_SHARED: dict[int, Callable[..., Any]] = _MATH | {
    id(math.log): lambda x, *base: np.log(x) / np.log(*base) if base else np.log(x),
    id(min): _extreme(minimum),
    id(max): _extreme(maximum),
    id(float): lambda x: convert(x, float),
    id(bool): lambda x: convert(x, bool),
    id(range): _range,
}

FOR_KERNELS = _SHARED | {
    id(int): lambda x: convert(x, int),
    id(len): lambda items: items.shape[0] if hasattr(items, "shape") else len(items),
    id(math.copysign): lambda x, y: select(reinterpret(y, int) < 0, -abs(x), abs(x)),
}
"""What our own code calls in place of a built-in function, by that function's id."""

_FOR_USERS: dict[int, Callable[..., Any]] = {
    **_SHARED,
    **{id(function): functools.partial(elementwise, twin) for function, twin in _NUMPY.items()},
    id(int): lambda x: _truncate(convert(x, float)),
    id(round): np.rint,
    id(np.float64): lambda x: convert(x, float),
    id(np.interp): _interpolate,
    id(np.min): lambda values: functools.reduce(_NUMPY[np.minimum], _items(values)),
    id(np.max): lambda values: functools.reduce(_NUMPY[np.maximum], _items(values)),
    id(np.linalg.norm): lambda values: np.sqrt(sum(x * x for x in _items(values))),
    id(np.linalg.solve): _solve,
    id(np.linalg.inv): lambda matrix: _solve(matrix, np.eye(len(matrix))),
}

# These only move items about, or combine them by arithmetic, so they work on traced values as they are.
_PLAIN_BUILTINS = frozenset({abs, pow, sum, len, zip, enumerate, reversed, tuple, dict, math.prod})
_PLAIN_NUMPY = frozenset(
    [
        "array",
        "asarray",
        "append",
        "concatenate",
        "stack",
        "hstack",
        "vstack",
        "column_stack",
        "reshape",
        "ravel",
        "flatten",
        "transpose",
        "copy",
        "tolist",
        "roll",
        "flip",
        "diag",
        "diff",
        "cumsum",
        "dot",
        "matmul",
        "outer",
        "cross",
        "sum",
        "prod",
        "mean",
        "polyval",
        "zeros_like",
        "ones_like",
        "empty_like",
        "full",
    ]
)


def is_numpy(function: Any) -> bool:
    """Whether `function` is NumPy's, and does not draw random numbers."""
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None) or ""
    is_ours = module.split(".")[0] == "numpy" and "random" not in module
    return isinstance(function, np.ufunc) or isinstance(owner, np.ndarray) or is_ours


def call(function: Any, arguments: Sequence[Any], keywords: dict[str, Any], unconditional: bool) -> Any:
    """Call a library's `function` for a user, with `arguments` and `keywords` that may be traced.

    `unconditional` tells that the call is not inside a branch on a traced value.
    """
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if function is list:
        return OwnList(*arguments)
    if isinstance(owner, OwnList) and name in ("append", "extend") and unconditional:
        return function(*arguments)
    if isinstance(function, type) and issubclass(function, tuple):
        return function(*arguments, **keywords)
    arguments = [tuple(each) if isinstance(each, Iterator) and function in (min, max) else each for each in arguments]
    traced = _has_nodes([*arguments, *keywords.values(), owner])
    if traced and id(function) in _FOR_USERS:
        return _FOR_USERS[id(function)](*arguments, **keywords)
    if isinstance(function, type | type(len)) and function in _PLAIN_BUILTINS:
        return function(*arguments, **keywords)
    if "out" in keywords or (isinstance(function, np.ufunc) and len(arguments) > function.nin):
        raise TraceError(f"{name} writes into an array")
    if is_numpy(function) and name in _PLAIN_NUMPY:
        if keywords.get("dtype") in (float, np.float64) and traced:
            del keywords["dtype"]
        result = function(*arguments, **keywords)
    elif not traced and (is_numpy(function) or id(function) in _FOR_USERS or owner is math):
        result = function(*(_as_floats(each) for each in arguments), **keywords)
    else:
        raise TraceError(f"it calls {name or type(function).__name__}")
    if result is None:
        raise TraceError(f"{name} changes an array")
    # As objects, the items of a new array can later be replaced by traced values.
    return result.astype(object) if isinstance(result, np.ndarray) and result.dtype == float else result


def _as_floats(value: Any) -> Any:
    return value.astype(float) if isinstance(value, np.ndarray) and value.dtype == object else value
