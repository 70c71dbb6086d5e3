"""Integer codes and the values that they stand for: value = offset + scale × code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.model import Range

Codes = NDArray[np.int64]
Values = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Coding:
    scale: float
    offset: float
    min_code: int
    max_code: int

    @classmethod
    def spanning(cls, span: Range, steps: int) -> Self:
        """At most `steps` steps over a range. A range that holds 0 has the code 0 for it."""
        low, high = span
        if not low < 0 <= high or steps < 2:
            return cls((high - low) / steps, low, 0, steps)
        # A few steps fewer often put both ends and 0 on codes: 4092 for [-1, 3].
        for count in range(steps, steps - max(steps // 32, 2), -1):
            below = count * -low / (high - low)
            if abs(below - round(below)) < 1e-9:
                return cls((high - low) / count, 0.0, -round(below), count - round(below))
        scale = (high - low) / steps
        return cls(scale, 0.0, math.ceil(low / scale), math.floor(high / scale))

    @classmethod
    def of_values(cls, values: Sequence[float]) -> Self:
        """Codes of at most 16 bits for a few values: exact where those are short decimals, as class labels are."""
        size = max(map(abs, values)) or 1.0
        for scale in (10.0**power for power in range(4, -7, -1)):
            codes = [value / scale for value in values]
            if (
                size / scale <= 32767
                and all(abs(code - round(code)) < 1e-9 for code in codes)
                and (scale <= 1 or size > 32767)
            ):
                return cls(scale, 0.0, round(min(codes)), round(max(codes)))
        return cls(size / 32767, 0.0, round(min(values) / size * 32767), round(max(values) / size * 32767))

    @property
    def count(self) -> int:
        return self.max_code - self.min_code + 1

    def value(self, code: Any) -> Any:
        return self.offset + self.scale * code

    def code(self, value: Any) -> Any:
        """Where a value lies among the codes, unrounded."""
        return (value - self.offset) / self.scale


@dataclass(frozen=True)
class Field(Coding):
    """An input or output of the C, as the JSON lists it."""

    name: str
    #: Its name in the C struct.
    field: str
    #: "int16_t" or "int32_t".
    c_type: str
    unit: str = ""

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        return cls(**{key: entry[key] for key in cls.__dataclass_fields__})

    @property
    def invalid_code(self) -> int:
        """The least code of the C type, which stands for NaN."""
        return int(np.iinfo(self.c_type.removesuffix("_t")).min)


def code_limits(codings: Sequence[Coding]) -> Codes:
    """A row of the least codes, and a row of the greatest."""
    return np.array([(coding.min_code, coding.max_code) for coding in codings]).T


def encode(fields: Sequence[Field], values: ArrayLike) -> Codes:
    """The nearest codes of rows of values. NaN gives the invalid code; only the C type limits the rest."""
    invalid = np.array([field.invalid_code for field in fields])
    scales, offsets = np.array([(field.scale, field.offset) for field in fields]).T
    with np.errstate(over="ignore"):
        exact = (np.asarray(values, dtype=float) - offsets) / scales
    return np.where(np.isnan(exact), invalid, np.clip(np.rint(exact), invalid + 1, -invalid - 1)).astype(np.int64)


def decode(fields: Sequence[Coding], codes: ArrayLike) -> Values:
    """The values that rows of codes stand for."""
    scales, offsets = np.array([(field.scale, field.offset) for field in fields]).T
    values: Values = offsets + scales * np.asarray(codes)
    return values
