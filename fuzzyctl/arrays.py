"""The names of the array types, for annotations everywhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def plain_numbers(value: Any) -> Any:
    """Turn NumPy's numbers and arrays into Python's numbers and lists, also inside lists and dictionaries.

    Args:
        value: Anything. A tuple becomes a list, and any other object stays as it is.
    """
    if isinstance(value, Mapping):
        return {plain_numbers(key): plain_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_numbers(item) for item in value]
    if not hasattr(value, "__array__"):
        return value
    array = np.asarray(value)
    if array.dtype in (np.float16, np.float32):
        # By way of its digits, so that a sample time of 0.1 stays 0.1.
        array = array.astype(str).astype(float)
    return plain_numbers(array.tolist()) if array.dtype == object else array.tolist()
