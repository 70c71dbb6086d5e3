"""Arithmetic formulas as data: parsed here, and never handed to Python's own evaluator.

The operators, loosest first, are `or`, `and`, `+ -`, `* / %`, unary `-`, `^` and the prefixes
`!` (not) and `~` (minus). Truth is 1 or 0.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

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
_INFIX: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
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

_Step = float | str | tuple[int, Callable[..., Any]]
"""In postfix order: a number, a variable, or a function with its count of arguments."""


@dataclass(frozen=True)
class Formula:
    """A formula over named variables. Calling it works on numbers, arrays and traced values.

    Args:
        text: The formula, such as "2 * a + sin(b)".
    """

    text: str
    _steps: tuple[_Step, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if len(self.text) > MAX_FORMULA_LENGTH:
            raise FuzzyctlError(f"the formula is longer than {MAX_FORMULA_LENGTH:,} characters", "Shorten it.")
        settle(self, _steps=_Parser(self.text).parse())

    def __reduce__(self) -> tuple[type["Formula"], tuple[str]]:
        return Formula, (self.text,)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for step in self._steps if isinstance(step, str)))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Evaluate the formula for these `values` of its variables."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, tuple):
                    count, function = step
                    stack[-count:] = [function(*stack[-count:])]
                else:
                    value = values[step] if isinstance(step, str) else step
                    stack.append(np.float64(value) if isinstance(value, int | float) else value)
        return stack[0]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [(match.lastgroup, match[0]) for match in TOKEN.finditer(text)][::-1]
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
        return FuzzyctlError(f"the formula '{self.text[:80]}' {found} where {wanted} belongs", fix)

    def expect(self, symbol: str) -> None:
        if self.peek() != symbol:
            raise self.unexpected(f"'{symbol}'")
        self.tokens.pop()

    def expression(self, floor: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise FuzzyctlError(f"the formula nests deeper than {MAX_DEPTH} levels", "Simplify it.")
        self.operand(depth + 1)
        while self.peek() in _INFIX and _INFIX[self.peek()][0] > floor:
            rank, function = _INFIX[self.tokens.pop()[1]]
            self.expression(rank - 1 if function is np.power else rank, depth + 1)
            self.steps.append((2, function))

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
            rank, function = _PREFIX[word]
            self.expression(rank, depth)
            self.steps.append((1, function))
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
        functions: dict[str, Callable[..., Any]] = {**_UNARY, **_BINARY}
        function = look_up(name, functions, "a function that formulas know")
        count = 2 if name in _BINARY else 1
        for opener in "(,"[:count]:
            self.expect(opener)
            self.expression(0, depth)
        self.expect(")")
        self.steps.append((count, function))
