"""Arithmetic formulas as data: parsed here, and never handed to Python's own evaluator.

The operators, loosest first, are `or`, `and`, `+ -`, `* / %`, unary `-`, `^` and the prefixes
`!` (not) and `~` (minus). Truth is 1 or 0. The formula of a block also has `< <= > >= == !=`, which bind just more
tightly than `and`, and the choice `if(condition, a, b)`. Those of sets and operators keep to what other tools read.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import MAX_DEPTH, look_up, settle

MAX_FORMULA_LENGTH = 10_000


def _truncate(x: Any) -> Any:
    return np.sign(x) * np.floor(abs(x))


_UNARY: dict[str, Callable[[Any], Any]] = {
    "abs": abs,
    "fabs": abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceil": lambda x: -np.floor(-x),
    "round": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": lambda x: np.log(x) / np.log(10),
    "log1p": lambda x: np.log(1 + x),
    "sin": np.sin,
    "cos": np.cos,
    "tan": lambda x: np.sin(x) / np.cos(x),
    "asin": lambda x: np.arctan2(x, np.sqrt(1 - x * x)),
    "acos": lambda x: np.arctan2(np.sqrt(1 - x * x), x),
    "atan": lambda x: np.arctan2(x, 1.0),
    "sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "tanh": np.tanh,
    "asinh": lambda x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    "acosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
    "atanh": lambda x: np.log((1 + x) / (1 - x)) / 2,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "min": np.minimum,
    "max": np.maximum,
    "pow": np.power,
    "atan2": np.arctan2,
    "fmod": lambda a, b: a - b * _truncate(a / b),
    "lt": lambda a, b: 1.0 * (a < b),
    "le": lambda a, b: 1.0 * (a <= b),
    "gt": lambda a, b: 1.0 * (a > b),
    "ge": lambda a, b: 1.0 * (a >= b),
    "eq": lambda a, b: 1.0 * np.equal(a, b),
    "neq": lambda a, b: 1.0 - np.equal(a, b),
}
_INFIX: dict[str, tuple[float, Callable[[Any, Any], Any]]] = {
    "or": (1, lambda a, b: 1.0 - np.equal(a, 0.0) * np.equal(b, 0.0)),
    "and": (2, lambda a, b: (1.0 - np.equal(a, 0.0)) * (1.0 - np.equal(b, 0.0))),
    "+": (3, np.add),
    "-": (3, np.subtract),
    "*": (4, np.multiply),
    "/": (4, np.divide),
    "%": (4, lambda a, b: a - b * np.floor(a / b)),
    "^": (6, np.power),
    "**": (6, np.power),
}
_PREFIX: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "-": (5, np.negative),
    "+": (5, lambda x: x),
    "~": (7, np.negative),
    "!": (7, lambda x: 1.0 * np.equal(x, 0.0)),
}
TOKEN = re.compile(r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d][\w.]*)|\*\*|\S")

_SIGNAL_TOKEN = re.compile(f"[<>=!]=|{TOKEN.pattern}")
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "neq"}
_COMPARISON_RANK = 2.5
_NEARLY_ZERO = 1e-150

_MEANINGS: dict[str, Callable[..., Any]] = {
    **_UNARY,
    **_BINARY,
    **{symbol: function for symbol, (_, function) in _INFIX.items()},
    **{f"prefix {symbol}": function for symbol, (_, function) in _PREFIX.items()},
}


def _inside(name: str, low: float, high: float = np.inf) -> Callable[[Any], Any]:
    """A function whose argument is first held to where it is defined."""
    return lambda x: _UNARY[name](np.clip(x, low, high))


def made_finite(function: Callable[..., Any]) -> Callable[..., Any]:
    """This `function` with 0 for NaN and a huge number for an infinity, so that later operations give no NaN."""

    def finite(*operands: Any) -> Any:
        # In this order of operands NaN stays NaN, so the huge numbers enter no interval that lacks them.
        value = np.minimum(1 / _NEARLY_ZERO, np.maximum(-1 / _NEARLY_ZERO, function(*operands)))
        return np.where(np.equal(value, value), value, 0.0)

    return finite


_SIGNAL_MEANINGS: dict[str, Callable[..., Any]] = {
    **_MEANINGS,
    **{symbol: _BINARY[name] for symbol, name in _COMPARISONS.items()},
    **{name: _inside(name, 0.0) for name in ("sqrt", "log", "log10")},
    **{name: _inside(name, -1.0, 1.0) for name in ("asin", "acos", "atanh")},
    "log1p": _inside("log1p", -1.0),
    "acosh": _inside("acosh", 1.0),
    # The quotient is then 0 or huge, but finite, so that later operations on it give no NaN either.
    "/": lambda a, b: a / np.where(np.equal(b, 0.0), _NEARLY_ZERO, b),
    "if": lambda condition, a, b: np.where(np.equal(condition, 0.0), b, a),
}
_MAY_BE_UNDEFINED = ("^", "**", "pow", "%", "fmod", "exp", "sinh", "cosh", "log", "log10", "log1p", "atanh")
_SIGNAL_MEANINGS |= {name: made_finite(_SIGNAL_MEANINGS[name]) for name in _MAY_BE_UNDEFINED}

_Step = float | str | tuple[int, str]
"""In postfix order: a number, a variable, or the name of an operation with its count of operands."""


@dataclass(frozen=True)
class Formula:
    """A formula over named variables. Calling it works on numbers, arrays and traced values.

    Args:
        text: The formula, such as "2 * a + sin(b)".
    """

    text: str
    _steps: tuple[_Step, ...] = field(init=False, repr=False, compare=False)

    _meanings: ClassVar = _MEANINGS

    def __post_init__(self) -> None:
        if len(self.text) > MAX_FORMULA_LENGTH:
            raise FuzzyctlError(f"the formula is longer than {MAX_FORMULA_LENGTH:,} characters", "Shorten it.")
        settle(self, _steps=_Parser(self.text, isinstance(self, SignalFormula)).parse())

    def __reduce__(self) -> tuple[type["Formula"], tuple[str]]:
        return type(self), (self.text,)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for step in self._steps if isinstance(step, str)))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Evaluate the formula for these `values` of its variables."""

        def leaf(step: float | str) -> Any:
            value = values[step] if isinstance(step, str) else step
            return np.float64(value) if isinstance(value, int | float) else value

        with np.errstate(all="ignore"):
            return self.read(leaf, self.meaning)

    def meaning(self, name: str) -> Callable[..., Any]:
        """What the operation with this `name` computes: a function, an operator, or "prefix " and an operator."""
        return self._meanings[name]

    def read(self, leaf: Callable[[float | str], Any], meaning: Callable[[str], Callable[..., Any]]) -> Any:
        """The result when `leaf` gives each number's and variable's value, and `meaning` each operation by name."""
        stack: list[Any] = []
        for step in self._steps:
            if isinstance(step, tuple):
                count, name = step
                stack[-count:] = [meaning(name)(*stack[-count:])]
            else:
                stack.append(leaf(step))
        return stack[0]


class SignalFormula(Formula):
    """The formula of a block. It has comparisons and a choice, and holds each argument to its function's domain."""

    _meanings: ClassVar = _SIGNAL_MEANINGS


class _Parser:
    def __init__(self, text: str, of_signals: bool) -> None:
        self.text, self.of_signals = text, of_signals
        token = _SIGNAL_TOKEN if of_signals else TOKEN
        self.tokens = [(match.lastgroup, match[0]) for match in token.finditer(text)][::-1]
        self.ranks = {symbol: rank for symbol, (rank, _) in _INFIX.items()}
        self.ranks |= dict.fromkeys(_COMPARISONS if of_signals else (), _COMPARISON_RANK)
        self.steps: list[_Step] = []

    def parse(self) -> tuple[_Step, ...]:
        self.expression(0, 0)
        if self.tokens:
            raise self.unexpected("an operator")
        return tuple(self.steps)

    def peek(self) -> str:
        return self.tokens[-1][1] if self.tokens else ""

    def unexpected(self, wanted: str) -> FuzzyctlError:
        found = f"has '{self.peek()}'" if self.tokens else "ends"
        fix = "Compare like gt(x, 1)." if self.peek() in ("<", ">", "=") else "Write it like 2 * max(x, 1) - x^2."
        if self.of_signals and self.peek() in ("=", "?", "if", "&", "|"):
            fix = "Write a choice like if(x == 1 and y > 0, a, b)."
        return FuzzyctlError(f"the formula '{self.text[:80]}' {found} where {wanted} belongs", fix)

    def expect(self, symbol: str) -> None:
        if self.peek() != symbol:
            raise self.unexpected(f"'{symbol}'")
        self.tokens.pop()

    def expression(self, floor: float, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise FuzzyctlError(f"the formula nests deeper than {MAX_DEPTH} levels", "Simplify it.")
        self.operand(depth + 1)
        while self.peek() in self.ranks and self.ranks[self.peek()] > floor:
            symbol = self.tokens.pop()[1]
            self.expression(self.ranks[symbol] - (symbol in ("^", "**")), depth + 1)
            self.steps.append((2, symbol))
            if symbol in _COMPARISONS and self.peek() in _COMPARISONS:
                cause = f"the formula '{self.text[:80]}' chains two comparisons"
                raise FuzzyctlError(cause, "Write it like 0 < x and x < 1.")

    def operand(self, depth: int) -> None:
        if not self.tokens or not (self.tokens[-1][0] or self.peek() in (*_PREFIX, "(")):
            raise self.unexpected("a number, a name or a bracket")
        kind, word = self.tokens.pop()
        if kind == "number":
            self.steps.append(float(word))
        elif word == "(":
            self.expression(0, depth)
            self.expect(")")
        elif word in _PREFIX:
            self.expression(_PREFIX[word][0], depth)
            self.steps.append((1, f"prefix {word}"))
        elif word == "pi":
            self.steps.append(np.pi)
            if self.peek() == "(":
                self.expect("(")
                self.expect(")")
        elif self.peek() == "(":
            self.call(word, depth)
        else:
            self.steps.append(word)

    def call(self, name: str, depth: int) -> None:
        counts = dict.fromkeys(_UNARY, 1) | dict.fromkeys(_BINARY, 2) | ({"if": 3} if self.of_signals else {})
        count = look_up(name, counts, "a function that formulas know")
        for opener in "(,,"[:count]:
            self.expect(opener)
            self.expression(0, depth)
        while self.of_signals and name in ("min", "max") and self.peek() == ",":
            self.steps.append((2, name))
            self.expect(",")
            self.expression(0, depth)
        self.expect(")")
        self.steps.append((count, name))
