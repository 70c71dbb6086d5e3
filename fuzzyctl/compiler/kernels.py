"""Kernels: Python functions over pointers and numbers, traced and compiled to C functions."""

import ctypes
import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from fuzzyctl.compiler.graph import Kind, Value, convert, reinterpret
from fuzzyctl.compiler.llvm_text import Printer
from fuzzyctl.compiler.machine import Effort, machine_code
from fuzzyctl.compiler.routine import address_of
from fuzzyctl.compiler.statements import (
    BYTES,
    FLOATS,
    INTEGERS,
    BasicBlock,
    Pointer,
    call,
    count_up,
    inside,
    pointer_at,
    statement,
)
from fuzzyctl.compiler.tracing import branching

F = TypeVar("F", bound=Callable[..., Any])


class Kernel:
    """A function as machine code.

    Args:
        function: It is traced once. It takes a node for each argument, and returns an integer or nothing.
        kinds: The kind of each argument.
        with_constants: Whether the first argument points to `constants`, so that kernels which differ only in their
            numbers share their code. The function may pass that argument on, but does not read it.
        effort: How hard LLVM works.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        kinds: Sequence[Kind],
        with_constants: bool = False,
        effort: Effort = Effort.USUAL,
    ) -> None:
        with inside(BasicBlock(None)) as body, np.errstate(all="ignore"):
            arguments = [statement("argument", (), kind) for kind in kinds]
            result = function(*arguments)
            statement("return", () if result is None else (convert(result, int),))
        printed = Printer(body, arguments, None if result is None else int, arguments[0] if with_constants else None)
        self._code = machine_code(printed.text, effort)
        self.address = self._code.address
        self.constants = np.array([*printed.constants, 0], np.int64)
        self._native = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(kinds))(self.address)

    def __call__(self, *arguments: int | np.ndarray) -> int:
        """Run it without Python's global lock. The `arguments` are integers, and arrays for the pointers."""
        result: int = self._native(*(address_of(x) if isinstance(x, np.ndarray) else x for x in arguments))
        return result


class Array(tuple[Any, ...]):
    """In a kernel, a contiguous array. Indices are not checked, and only a known one may count from the end.

    Args:
        start: The pointer to its first item.
        shape: The length of each axis.
    """

    def __new__(cls, start: Pointer, shape: tuple[Value, ...]) -> Self:
        # A tuple, so that branches and loops can carry it like any other group of numbers.
        return super().__new__(cls, (start, shape))

    @property
    def start(self) -> Pointer:
        """The address of its first item."""
        return super().__getitem__(0)

    @property
    def shape(self) -> Any:
        """Its length along each axis."""
        return super().__getitem__(1)

    def _at(self, index: Any) -> tuple[Value, tuple[Value, ...]]:
        indices = index if isinstance(index, tuple) else (index,)
        offset: Value = 0
        for axis, length in enumerate(self.shape):
            position = indices[axis] if axis < len(indices) else 0
            offset = offset * length + (position + length if isinstance(position, int) and position < 0 else position)
        return offset, self.shape[len(indices) :]

    def __getitem__(self, index: Any) -> Any:
        offset, rest = self._at(index)
        return Array(self.start[offset:], rest) if rest else self.start[offset]

    def __setitem__(self, index: Any, value: Value) -> None:
        self.start[self._at(index)[0]] = value

    def fill(self, value: Value) -> None:
        """Give every item this `value`."""
        count_up(0, math.prod(self.shape), 1, lambda k: self.start.__setitem__(k, value))


_POINTERS = {np.dtype(float): FLOATS, np.dtype(np.int64): INTEGERS, np.dtype(bool): BYTES, np.dtype(np.uint8): BYTES}


def kernel(function: F) -> F:
    """Compile a `function` on its first call, for the kinds of its arguments. It may branch and loop.

    The arguments are numbers, contiguous arrays, and tuples of these. It returns an integer, and runs without
    Python's global lock.
    """
    traceable = branching(function)

    @functools.cache
    def compiled(layout: Any) -> Kernel:
        def unpacking(packed: Pointer) -> Any:
            return traceable(*_unpacked(layout, (packed[k] for k in range(2**31))))

        return Kernel(unpacking, [INTEGERS], effort=Effort.MOST)

    @functools.wraps(function)
    def run(*arguments: Any) -> int:
        words: list[int] = []
        return compiled(_packed(arguments, words))(np.array(words, np.int64))

    return cast(F, run)


def _packed(value: Any, words: list[int]) -> Any:
    """Append a value to the words, and give its layout."""
    if type(value) is int:
        words.append(value)
        return int, None
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        words += [address_of(value), *value.shape]
        return Array, (_POINTERS[value.dtype], value.ndim)
    if isinstance(value, tuple):
        return type(value), tuple([_packed(item, words) for item in value])
    kind = float if isinstance(value, float) else bool if isinstance(value, bool | np.bool_) else int
    words.append(struct.unpack("q", struct.pack("d", value))[0] if kind is float else int(value))
    return kind, None


def _unpacked(layout: Any, words: Iterator[Value]) -> Any:
    kind, parts = layout
    if kind is Array:
        return Array(pointer_at(next(words), parts[0]), tuple(next(words) for _ in range(parts[1])))
    if parts is not None:
        return tuple.__new__(kind, [_unpacked(part, words) for part in parts])
    return reinterpret(next(words), float) if kind is float else convert(next(words), kind)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_FAST_CALL = 0x80
_HEADER_WORDS = object.__basicsize__ // 8


def quick_call(target: Kernel, fixed: Sequence[int | np.ndarray], given: Sequence[type]) -> Callable[..., int]:
    """A built-in function that calls a kernel in tens of nanoseconds, where ctypes takes a microsecond.

    It keeps Python's global lock, so its arrays need no other. Nothing about its arguments is checked.

    Args:
        target: The kernel, which returns an integer.
        fixed: Its first arguments, which are the same in every call.
        given: The type of each further argument: `bytes`, `int`, or `np.ndarray` for a contiguous array.
    """
    entry, definition = _entry(len(fixed), tuple(given))
    api = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value for name in _PYTHON_API]
    words = [*api, target.address, *(address_of(x) if isinstance(x, np.ndarray) else x for x in fixed)]
    handle = np.array(words, np.int64).view(_Handle)
    handle.keep = entry, target, fixed
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function: Callable[..., int] = make(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.byref(definition), handle, None)
    return function


_PYTHON_API = ("PyLong_FromLongLong", "PyLong_AsLongLong")


class _Handle(np.ndarray):
    keep: object


@functools.cache
def _entry(fixed: int, given: tuple[type, ...]) -> tuple[Kernel, _MethodDefinition]:
    def contents(python_object: Value, kind: type, as_integer: Value) -> Value:
        if kind is int:
            return call(as_integer, python_object, result=int)
        # An array's first field points to its data, and a bytes object ends with its data.
        return python_object + (bytes.__basicsize__ - 1) if kind is bytes else _first_field(python_object)

    def entry(handle: Value, objects: Pointer, _: Value) -> Value:
        words = pointer_at(_first_field(handle), INTEGERS)
        arguments = [contents(objects[k], kind, words[1]) for k, kind in enumerate(given)]
        result = call(words[2], *(words[3 + k] for k in range(fixed)), *arguments, result=int)
        return call(words[0], result, result=int)

    compiled = Kernel(entry, [int, INTEGERS, int])
    return compiled, _MethodDefinition(b"kernel", compiled.address, _FAST_CALL, None)


def _first_field(python_object: Value) -> Value:
    return pointer_at(python_object, INTEGERS)[_HEADER_WORDS]
