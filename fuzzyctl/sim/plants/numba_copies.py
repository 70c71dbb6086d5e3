"""Making a user's ordinary Python functions fit for numba, without touching the originals."""

import hashlib
import random
import uuid
from collections.abc import Sequence
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import register_jitable

from fuzzyctl.compiler import nested_codes
from fuzzyctl.errors import FuzzyctlError

OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_GENERATORS = random.Random, np.random.RandomState, np.random.Generator


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    """numba's own clips only arrays."""
    return np.minimum(np.maximum(a, a_min), a_max)


register_jitable(**OPTIONS)(_clip)


class Rebuilder:
    """Copies a function, and those that it calls, into ones that numba inlines.

    `evidence` gathers all that the result depends on, so that an edit anywhere gives another cache key.
    """

    def __init__(self) -> None:
        self.evidence: list[object] = []
        self.files: set[str] = set()
        self._copies: dict[FunctionType, FunctionType] = {}

    def rebuilt(self, value: Any, names: Sequence[str] = ()) -> Any:
        """`names` are the attributes that may be asked of a module."""
        value = getattr(value, "py_func", value)
        if isinstance(getattr(value, "__self__", value), _GENERATORS):
            raise FuzzyctlError(
                "the plant draws its own random numbers, so no seed would repeat an episode",
                "Take them from after_step's fourth argument, or give the scenario noise or a drawn parameter.",
            )
        if isinstance(value, ModuleType | SimpleNamespace) or (is_dataclass(value) and not isinstance(value, type)):
            return self._namespace(value, names)
        if isinstance(value, FunctionType) and not (value.__module__ or "").startswith("numpy"):
            return self._function(value)
        if isinstance(value, list) and value and all(isinstance(item, int | float) for item in value):
            value = np.array(value)
        self.evidence.append(_contents(value))
        return _clip if value is np.clip else value

    def _namespace(self, holder: Any, names: Sequence[str]) -> ModuleType:
        """numba reads a module's attributes as constants, so a module stands in for other holders too."""
        stand_in = ModuleType(getattr(holder, "__name__", "constants"))
        for name in names:
            if name in vars(holder) if isinstance(holder, ModuleType) else hasattr(holder, name):
                self.evidence.append(name)
                setattr(
                    stand_in, name, self.rebuilt(getattr(holder, name), [other for other in names if other != name])
                )
        return stand_in

    def _function(self, function: FunctionType) -> FunctionType:
        if function in self._copies:
            self.evidence.append(list(self._copies).index(function))
            return self._copies[function]
        codes = list(nested_codes(function.__code__))
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        cells = tuple(CellType() for _ in function.__closure__ or ())
        scope = {"__builtins__": __builtins__, "__name__": __name__}
        copy = self._copies[function] = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        self.files.add(Path(function.__code__.co_filename).name)
        for code in codes:
            constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
            self.evidence.append((code.co_code, code.co_names, code.co_varnames, constants))
        self.evidence.append(_contents(function.__defaults__))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.rebuilt(original.cell_contents, names)
        known = function.__globals__
        scope |= {name: self.rebuilt(known[name], names) for name in names if name in known}
        register_jitable(boundscheck=True, **OPTIONS)(copy)
        return copy


def _contents(value: Any) -> object:
    """Of something that numba freezes into the code."""
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [_contents(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, int | float | complex | str | bytes | np.generic | Enum):
        return repr(value)
    module = getattr(value, "__module__", None) or ""
    if isinstance(value, BuiltinFunctionType | np.ufunc | type) or (callable(value) and module.startswith("numpy")):
        members = getattr(value, "_fields", None) or getattr(value, "__members__", None)
        return module, getattr(value, "__name__", ""), repr(members)
    # Other data fails to compile or is never read. What another callable does is unknown, so it is not cached.
    return uuid.uuid4() if callable(value) else type(value).__name__
