"""Running a user's functions as plain Python, and turning their exceptions into messages with a line."""

import math
import re
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import counted
from fuzzyctl.errors import FuzzyctlError

# How `math` refuses an argument, before Python 3.14 and since.
_DOMAIN_ERROR = re.compile(r"math domain error|expected (a|argument) .*, got ")


def evaluate(function: Callable[..., Any], arguments: Sequence[Any], count: int) -> Floats:
    """Call a plant's function in Python. As in compiled code, arithmetic that fails gives NaN."""
    try:
        with np.errstate(all="ignore"):
            returned = function(*arguments)
    except Exception as error:
        if isinstance(error, ArithmeticError) or (isinstance(error, ValueError) and _DOMAIN_ERROR.match(str(error))):
            return np.full(count, math.nan)
        raise user_error(error, function) from None
    results = np.ravel(np.array(returned, dtype=object))
    if len(results) != count or not all(isinstance(item, int | float | complex | np.generic) for item in results):
        code = function.__code__
        cause = f"the plant's function '{function.__name__}' returns {repr(returned)[:60]}"
        fix = f"Return {counted(count, 'number')}, in the order in which they are declared."
        raise FuzzyctlError(cause, fix, file=code.co_filename, line=code.co_firstlineno)
    return np.array([math.nan if isinstance(item, complex) else item for item in results], dtype=float)


def user_error(error: BaseException, source: str | Callable[..., Any]) -> FuzzyctlError:
    """Turn an exception from the user's code into one message, with the last line of their file that ran.

    Args:
        error: The exception.
        source: The path of the user's file, or a function of that file.
    """
    file = source if isinstance(source, str) else source.__code__.co_filename
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if isinstance(error, FuzzyctlError):
        return error.at(file, lines[-1] if lines else None)
    if isinstance(error, SyntaxError):
        return FuzzyctlError(
            f"this is not valid Python ({error.msg})", "Mend it.", file=error.filename, line=error.lineno
        )
    cause = f"this raised {type(error).__name__}: {str(error).rstrip('.')}"
    return FuzzyctlError(cause, "Mend that line.", file=file, line=lines[-1] if lines else None)
