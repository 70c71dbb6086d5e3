"""The expression graph. Arithmetic on a `Node` records an operation instead of computing a number.

Plain numbers stay plain: an operation whose operands are all known is computed at once. So one function, written
with operators and NumPy, serves for numbers, for arrays and for tracing.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

Value = Any
"""A plain number or a `Node`."""

Kind = Any
"""`float`, `int` (64 bits, wrapping) or `bool`. In a kernel, a pointer has a kind of its own."""

_serials = itertools.count()


class TraceError(TypeError):
    """Code did something with a traced value that a graph cannot record."""


class Node:
    """A value that is known only when the compiled code runs."""

    __slots__ = ("block", "detail", "kind", "lanes", "op", "operands", "serial")

    def __init__(self, op: str, operands: tuple[Value, ...], kind: Kind, lanes: int, detail: Any = None) -> None:
        self.op, self.operands, self.kind, self.detail = op, operands, kind, detail
        #: How many numbers it holds side by side, one for each row or episode; 0 for one number that all share.
        self.lanes = lanes
        #: Nodes are numbered as they are made, so each comes after its operands.
        self.serial = next(_serials)
        #: In a kernel, the block of statements in which it is computed.
        self.block: Any = None

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TraceError("a traced value cannot choose a branch here: use np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in UFUNCS:
            return NotImplemented
        return elementwise(UFUNCS[ufunc], *operands)

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or function not in (np.where, np.clip):
            return NotImplemented
        return elementwise(select if function is np.where else clip, *arguments)


def is_traced(value: Any) -> bool:
    """Whether `value` is a node of a graph."""
    return isinstance(value, Node)


def placeholder(position: int) -> Any:
    """The input at `position` of a function that is being traced. It differs from lane to lane."""
    return Node("input", (), float, 1, position)


def parameter(position: int) -> Any:
    """The number at `position` in the table, which all lanes share and which can change without compiling."""
    return Node("parameter", (), float, 0, position)


def in_order(roots: Iterable[Value], since: int = 0) -> list[Node]:
    """The nodes that the `roots` depend on, each after its operands. Serial numbers below `since` are left out."""
    found: dict[int, Node] = {}
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node.serial not in found and node.serial >= since:
            found[node.serial] = node
            pending += node.operands
    return [found[serial] for serial in sorted(found)]


def next_serial() -> int:
    """A number below the serial number of every later node."""
    return next(_serials)


def elementwise(function: Callable[..., Value], *operands: Any) -> Any:
    """Apply `function` to the `operands`, item by item where some are arrays."""
    for operand in operands:
        if isinstance(operand, np.ndarray | list | tuple):
            arrays = (np.array(each, dtype=object) for each in operands)
            return np.frompyfunc(function, len(operands), 1)(*arrays)
    return function(*operands)


def kind_of(value: Value) -> Kind:
    """The kind of `value`, traced or not."""
    if isinstance(value, Node):
        return value.kind
    if isinstance(value, float | np.floating):
        return float
    if isinstance(value, bool | np.bool_):
        return bool
    if isinstance(value, int | np.integer):
        return int
    raise TraceError(f"{type(value).__name__} is not a number")


def lanes_of(*values: Value) -> int:
    """The lanes of a result that is computed from these `values`."""
    lanes = 0
    for value in values:
        if isinstance(value, Node) and value.lanes > lanes:
            lanes = value.lanes
    return lanes


def convert(value: Value, kind: Kind) -> Value:
    """`value` as a number of this `kind`, as Python's `float`, `int` and `bool` would give it."""
    if not isinstance(value, Node):
        return kind(value)
    if value.kind is kind:
        return value
    return invert(equal(value, 0)) if kind is bool else Node("convert", (value,), kind, value.lanes)


def common_kind(a: Value, b: Value, lanes: int) -> Kind:
    """The kind in which `a` and `b` are combined, for a result with this many `lanes`."""
    first, second = kind_of(a), kind_of(b)
    if first is float or second is float:
        return float
    # Truths in lanes count as floats, because many processors cannot convert a vector of integers.
    counts = (first is int and isinstance(a, Node)) or (second is int and isinstance(b, Node))
    return int if counts or not lanes else float


def _known(function: Callable[..., Any], *numbers: Any) -> Any:
    """Compute as the processor would: a division by zero gives an infinity, not an exception."""
    with np.errstate(all="ignore"):
        return function(*numbers).item()


def _binary(
    op: str, plain: Callable[..., Any], neutral: float | None = None, commutes: bool = False, result: Kind = None
) -> Callable[[Value, Value], Value]:
    def record(a: Value, b: Value) -> Value:
        """Apply the operation to `a` and `b`, either of which may be traced."""
        a_traced, b_traced = isinstance(a, Node), isinstance(b, Node)
        if a_traced and b_traced and a.kind is b.kind is float:
            return Node(op, (a, b), result or float, a.lanes or b.lanes)
        if not (a_traced or b_traced):
            return _known(plain, *(int(x) if kind_of(x) is bool else x for x in (a, b)))
        lanes = lanes_of(a, b)
        if op == "multiply" and kind_of(a) is kind_of(b) is bool:
            return both(a, b)
        kind = float if op in ("divide", "arctan2") else common_kind(a, b, lanes)
        a, b = convert(a, kind), convert(b, kind)
        if not b_traced and b == neutral:
            return a
        if commutes and not a_traced and a == neutral:
            return b
        return Node(op, (a, b), result or kind, lanes)

    return record


add = _binary("add", np.add, 0, commutes=True)
subtract = _binary("subtract", np.subtract, 0)
multiply = _binary("multiply", np.multiply, 1, commutes=True)
divide = _binary("divide", np.divide, 1)
#: As in the processor, these two give their second operand when either is NaN.
minimum = _binary("minimum", lambda a, b: np.where(a < b, a, b), math.inf, commutes=True)
maximum = _binary("maximum", lambda a, b: np.where(a > b, a, b), -math.inf, commutes=True)
less = _binary("less", np.less, result=bool)
less_equal = _binary("less_equal", np.less_equal, result=bool)
equal = _binary("equal", np.equal, result=bool)
arctan2 = _binary("arctan2", np.arctan2)


def _unary(plain: np.ufunc) -> Callable[[Value], Value]:
    def record(x: Value) -> Value:
        if not isinstance(x, Node):
            return _known(plain, float(x))
        return Node(plain.__name__, (convert(x, float),), float, x.lanes)

    return record


_UNARY: dict[np.ufunc, Callable[[Value], Value]] = {
    plain: _unary(plain)
    for plain in (np.negative, np.absolute, np.floor, np.rint, np.sqrt, np.exp, np.log, np.sin, np.cos, np.tanh)
}


def negative(x: Value) -> Value:
    """Minus `x`."""
    return _UNARY[np.negative](x) if kind_of(x) is float else subtract(0, x)


def absolute(x: Value) -> Value:
    """The magnitude of `x`."""
    return maximum(x, negative(x)) if kind_of(x) is int else _UNARY[np.absolute](x)


def _is(value: Value, number: float) -> bool:
    return not isinstance(value, Node) and bool(value == number)


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """`a` × `b` + `c`, with one rounding where the processor can.

    Nothing else is ever fused or reordered. That is why every way of running a graph gives the same bits.
    """
    if not (isinstance(a, Node) or isinstance(b, Node)):
        return a * b + c
    if _is(a, 1) or _is(b, 1) or _is(c, 0):
        return add(multiply(a, b), c)
    return Node("multiply_add", (convert(a, float), convert(b, float), convert(c, float)), float, lanes_of(a, b, c))


def power(base: Value, exponent: Value) -> Value:
    """`base` to the `exponent`. Small whole exponents multiply, as a programmer would by hand."""
    if not isinstance(exponent, Node):
        if not isinstance(base, Node):
            return _known(np.power, float(base), float(exponent))
        if exponent in (0, 0.5, 1):
            return 1.0 if exponent == 0 else base if exponent == 1 else np.sqrt(base)
        if exponent in range(-16, 17):
            if exponent < 0:
                return 1.0 / power(base, -exponent)
            half = power(base, exponent // 2)
            return half * half * base if exponent % 2 else half * half
    return Node("power", (convert(base, float), convert(exponent, float)), float, lanes_of(base, exponent))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`if_true` where the `condition` holds and `if_false` elsewhere. Both are computed."""
    if not isinstance(condition, Node):
        return if_true if condition else if_false
    condition = convert(condition, bool)
    if_true, if_false = True if if_true is condition else if_true, False if if_false is condition else if_false
    known = not (isinstance(if_true, Node) or isinstance(if_false, Node))
    if if_true is if_false or (known and if_true == if_false):
        return if_true
    lanes, kind = lanes_of(condition, if_true, if_false), kind_of(if_true)
    if kind is bool and kind_of(if_false) is bool:
        if known:
            return condition if if_true else invert(condition)
    elif kind in (float, int, bool):
        kind = common_kind(if_true, if_false, lanes)
    operands = condition, convert(if_true, kind), convert(if_false, kind)
    return (type(if_true) if isinstance(if_true, Node) else Node)("select", operands, kind, lanes)


def clip(x: Value, low: Value, high: Value) -> Value:
    """`x` held between `low` and `high`. NaN gives `low`."""
    return minimum(maximum(x, low), high)


def within(x: Value, low: Value, high: Value) -> Value:
    """`x` held between `low` and `high`. NaN stays NaN."""
    return minimum(high, maximum(low, x))


def _bitwise(op: str, plain: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    def record(a: Value, b: Value) -> Value:
        """Apply the operation to the integers or truths `a` and `b`, either of which may be traced."""
        kinds = {kind_of(a), kind_of(b)}
        if float in kinds:
            raise TraceError(f"'{op}' takes integers or truths")
        if not (isinstance(a, Node) or isinstance(b, Node)):
            return plain(a, b)
        if kinds != {bool}:
            return Node(op, (convert(a, int), convert(b, int)), int, lanes_of(a, b))
        for known, other in ((a, b), (b, a)):
            if not isinstance(known, Node) and op != "xor":
                return other if known == (op == "and") else bool(known)
        return Node(op, (a, b), bool, lanes_of(a, b))

    return record


both, either, _xor = _bitwise("and", operator.and_), _bitwise("or", operator.or_), _bitwise("xor", operator.xor)
shift_right_unsigned = _bitwise("shift_right_unsigned", lambda a, b: int(a) % 2**64 >> b)


def invert(x: Value) -> Value:
    """The opposite of the truth `x`, or the complement of an integer's bits."""
    if kind_of(x) is not bool:
        return _xor(x, -1)
    if not isinstance(x, Node):
        return not x
    return x.operands[0] if x.op == "not" else Node("not", (x,), bool, x.lanes)


def reinterpret(x: Value, kind: Kind) -> Value:
    """The 64 bits of `x`, read as a number of this `kind`."""
    if not isinstance(x, Node):
        return np.array(x).view(kind).item()
    return Node("reinterpret", (x,), kind, x.lanes)


def remainder(a: Value, b: Value) -> Value:
    """Python's `a` % `b`, which has the sign of `b`."""
    whole = kind_of(a) is kind_of(b) is int
    rest = a - b * _bitwise("quotient", operator.floordiv)(a, b) if whole else multiply_add(-b, np.floor(a / b), a)
    return select(less(rest * np.sign(b), 0), rest + b, rest)


def floor_divide(a: Value, b: Value) -> Value:
    """Python's `a` // `b`."""
    if kind_of(a) is kind_of(b) is int:
        return _bitwise("quotient", operator.floordiv)(a - remainder(a, b), b)
    return np.rint((a - remainder(a, b)) / b)


UFUNCS: dict[np.ufunc, Callable[..., Value]] = _UNARY | {
    np.add: add,
    np.subtract: subtract,
    np.multiply: multiply,
    np.divide: divide,
    np.floor_divide: floor_divide,
    np.remainder: remainder,
    np.power: power,
    np.negative: negative,
    np.positive: lambda x: x,
    np.absolute: absolute,
    np.sign: lambda x: subtract(less(0, x), less(x, 0)),
    np.minimum: minimum,
    np.maximum: maximum,
    np.arctan2: arctan2,
    np.less: less,
    np.less_equal: less_equal,
    np.greater: lambda a, b: less(b, a),
    np.greater_equal: lambda a, b: less_equal(b, a),
    np.equal: equal,
    np.not_equal: lambda a, b: invert(equal(a, b)),
    np.bitwise_and: both,
    np.bitwise_or: either,
    np.bitwise_xor: _xor,
    np.invert: invert,
    np.left_shift: _bitwise("shift_left", operator.lshift),
    np.right_shift: _bitwise("shift_right", operator.rshift),
}
"""What each of NumPy's functions records."""

OPERATIONS: dict[str, Callable[..., Value]] = {ufunc.__name__: record for ufunc, record in UFUNCS.items()} | {
    "multiply_add": multiply_add,
    "select": select,
    "convert": lambda truth: convert(truth, float),
    "and": both,
    "or": either,
    "xor": _xor,
    "not": invert,
}
"""How to record each operation again, on other operands."""


def _define_operator(name: str, ufunc: np.ufunc, reflected: bool) -> None:
    record = UFUNCS[ufunc]

    def forward(a: Node, b: Any) -> Any:
        return elementwise(record, a, b) if isinstance(b, np.ndarray) else record(a, b)

    setattr(Node, f"__{name}__", forward if ufunc.nin == 2 else lambda x: record(x))
    if reflected:
        setattr(Node, f"__r{name}__", lambda a, b: record(b, a))


for _names, _reflected in (
    ("add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:power", True),
    ("and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift rshift:right_shift", True),
    ("lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal", False),
    ("neg:negative pos:positive abs:absolute invert", False),
):
    for _pair in _names.split():
        _define_operator(_pair.split(":")[0], getattr(np, _pair.split(":")[-1]), _reflected)
