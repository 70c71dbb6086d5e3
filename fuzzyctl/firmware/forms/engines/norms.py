"""Degrees as integers, and the norms that combine them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from fuzzyctl.firmware.fixed_point import (
    OCTAVE_BITS,
    Body,
    CValue,
    Operand,
    divide,
    known,
    maximum,
    minimum,
    multiply_by_constant,
    power_of_half,
    total,
)
from fuzzyctl.firmware.forms.surface import NoForm
from fuzzyctl.model import Operator

#: The norms whose result is 0 whenever one operand is.
ZERO_IF_ANY_IS = ("min", "product", "bounded-difference", "einstein-product", "hamacher-product", "min-product")


@dataclass(frozen=True)
class Precision:
    """How exactly an engine computes, and its arithmetic on degrees."""

    #: The bits of a degree: 16, or 30 where weak rules must be weighed against each other.
    bits: int
    #: How far the straight pieces of a curved set may stray from it, as a share of the degree.
    tolerance: float
    #: The number of points on the output's range, for a centroid that has no closed form.
    samples: int
    #: Whether strengths are found as logarithms, which no product of weak degrees can underflow.
    logarithmic: bool = False

    @property
    def one(self) -> int:
        """The code of the degree 1."""
        return (1 << self.bits) - 1

    def degree(self, share: float) -> int:
        """The code of a `share` from 0 to 1. Any share above 0 has a code above 0."""
        return max(round(share * self.one), int(share > 0))

    def product(self, a: CValue, b: Operand) -> CValue:
        """The product of the degrees `a` and `b`.

        It is rounded up, so 0 and 1 act exactly and a weak rule still fires.
        """
        return (a * b + self.one) >> self.bits

    def weighted(self, degree: CValue, weight: CValue) -> CValue:
        """`degree` × `weight`, without a multiplication if the weight is always 1."""
        return degree if weight.low == self.one else self.product(degree, weight)

    def combine(self, body: Body, norm: Operator, operands: Sequence[CValue]) -> CValue:
        """The `operands` combined by a `norm`. Raises `NoForm` if that has no integer form."""
        if len(operands) == 1:
            return operands[0]
        if norm.name in _WHOLE_NORMS:
            return _WHOLE_NORMS[norm.name](self, body, operands, *norm.parameters)
        if norm.name not in _PAIR_NORMS:
            raise NoForm(f"the engine has no integer form of the norm {norm.name}")
        return reduce(lambda a, b: _PAIR_NORMS[norm.name](self, body, body.let("partial", a), b), operands)

    def ratio(self, part: CValue, whole: CValue) -> CValue:
        """`part` / `whole`, as a degree."""
        return divide(maximum(part, 0), maximum(whole, 1), self.bits)


def _either(p: Precision, a: CValue, b: CValue) -> CValue:
    """The probabilistic sum."""
    return p.one - p.product(p.one - a, p.one - b)


_PAIR_NORMS: dict[str, Callable[[Precision, Body, CValue, CValue], CValue]] = {
    "min": lambda p, body, a, b: minimum(a, b),
    "product": lambda p, body, a, b: p.product(a, b),
    "bounded-difference": lambda p, body, a, b: maximum(a + b - p.one, 0),
    "einstein-product": lambda p, body, a, b: p.ratio(p.product(a, b), p.product(p.one - a, p.one - b) + p.one),
    "hamacher-product": lambda p, body, a, b: p.ratio(p.product(a, b), _either(p, a, b)),
    "max": lambda p, body, a, b: maximum(a, b),
    "probabilistic-sum": lambda p, body, a, b: _either(p, a, b),
    "bounded-sum": lambda p, body, a, b: minimum(a + b, p.one),
    "normalised-sum": lambda p, body, a, b: minimum(a + b, p.one),
    "einstein-sum": lambda p, body, a, b: p.ratio(a + b, p.product(a, b) + p.one),
}


def _softmin(p: Precision, body: Body, operands: Sequence[CValue], hardness: float) -> CValue:
    if not 0 <= hardness <= 10_000:
        raise NoForm(f"the engine has no integer form of a softmin of hardness {hardness:g}")
    degrees = [body.let("degree", operand) for operand in operands]
    least = body.let("least", reduce(minimum, degrees))
    octaves = hardness * math.log2(math.e) * 2**OCTAVE_BITS / p.one
    # The least of the degrees is at most each of them.
    excesses = [body.let("excess", known(degree - least, 0)) for degree in degrees]
    weights = [
        body.let("weight", power_of_half(maximum(multiply_by_constant(e, octaves, 15)[0], 0), p.bits)) for e in excesses
    ]
    weighted = total([p.product(excess, weight) for excess, weight in zip(excesses, weights, strict=True)])
    return minimum(least + p.ratio(body.let("weighted", weighted), total(weights)), p.one)


def _blend(p: Precision, body: Body, operands: Sequence[CValue], share: float) -> CValue:
    if not 0 <= share <= 1:
        raise NoForm(f"the engine has no integer form of a min-product blend with the share {share:g}")
    degrees = [body.let("degree", operand) for operand in operands]
    parts = (
        p.product(reduce(minimum, degrees), p.degree(1 - share)),
        p.product(reduce(p.product, degrees), p.degree(share)),
    )
    return minimum(total([body.let("part", part) for part in parts]), p.one)


_WHOLE_NORMS: dict[str, Callable[..., CValue]] = {"softmin": _softmin, "min-product": _blend}
