"""A plant's function that cannot be traced, compiled by numba. Only such a plant imports numba."""

import hashlib
import math
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, overload, register_jitable
from numba.np.unsafe.ndarray import to_fixed_tuple

from fuzzyctl.compiler import WIDTH, Routine
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import cache_folder
from fuzzyctl.sim.plants.numba_copies import OPTIONS, Rebuilder

_REASON = re.compile(
    r"(it has to return|Untyped global|Unknown attribute|Use of unsupported|Can(not|'t) unify)[^\n:.]*"
)
_SIGNATURE = types.void(*(types.CPointer(kind) for kind in (types.int64, types.float64, types.float64)), types.int64)

_compiled: dict[str, Routine] = {}


def numba_routine(function: Callable[..., Any], samples: Sequence[tuple[float, ...]], count: int) -> Routine:
    """A routine for a `function` that takes tuples like the `samples` and returns `count` numbers.

    Its rows are a flag for the lanes that run, the items of the tuples, and the results.
    """
    rebuilder = Rebuilder()
    try:
        copy = rebuilder.rebuilt(function)
    except FuzzyctlError as error:
        raise error.at(function.__code__.co_filename, function.__code__.co_firstlineno) from None
    shapes = [getattr(sample, "_fields", len(sample)) for sample in samples]
    ours = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("numba_*.py"))]
    key = hashlib.sha256(repr((shapes, count, rebuilder.evidence, ours)).encode()).hexdigest()[:40]
    if key not in _compiled:
        try:
            native = _cached(key, _for_one_lane(copy, samples, count))
        except Exception as error:
            raise _not_compilable(function, rebuilder.files, error) from None
        rows = 1 + sum(map(len, samples)) + count
        _compiled[key] = Routine(native.address, np.zeros(1, np.int64), rows, keep=native)
    return _compiled[key]


def _cached(key: str, in_one_lane: Any) -> Any:
    """numba keeps compiled code beside a function's file, so each key gets an empty file to stand for it."""

    def compiled(file: str, cache: bool) -> Any:
        # A global and not a closure, whose pickle would change numba's own key in every process.
        lifted = FunctionType(_over_lanes.__code__.replace(co_filename=file), globals() | {"_in_one_lane": in_one_lane})
        return numba.cfunc(_SIGNATURE, cache=cache, error_model="numpy")(lifted)

    stand_in = cache_folder("code") / "numba" / key / "plant.py"
    # An unwritable or damaged cache costs a compilation, and nothing else.
    for _ in range(2):
        with suppress(Exception):
            if not stand_in.exists():
                cache_folder("code").mkdir(mode=0o700, parents=True, exist_ok=True)
                stand_in.parent.mkdir(parents=True, exist_ok=True)
                stand_in.touch()
            return compiled(str(stand_in), cache=True)
        had_code = any(stand_in.parent.rglob("*.nbi")) if stand_in.parent.is_dir() else False
        shutil.rmtree(stand_in.parent, ignore_errors=True)
        if not had_code:
            break
    return compiled(__file__, cache=False)


_in_one_lane: Any = None
"""Each copy of `_over_lanes` gets its own."""


def _over_lanes(code: Any, table: Any, rows: Any, lanes: int) -> None:
    for lane in range(lanes):
        if rows[lane] != 0:
            _in_one_lane(rows, lane, (lanes + WIDTH - 1) & -WIDTH)


def _for_one_lane(function: Callable[..., Any], samples: Sequence[tuple[float, ...]], count: int) -> Any:
    read, write = _reader(samples), _writer(1 + sum(map(len, samples)), count)
    as_tuple, not_numbers = _tuple_maker(count), (math.nan,) * count

    def in_one_lane(rows: Any, lane: int, stride: int) -> None:
        # Nothing can be raised through the loop.
        try:
            write(rows, lane, stride, as_tuple(function(*read(rows, lane, stride))))
        except Exception:
            write(rows, lane, stride, not_numbers)

    return register_jitable(**OPTIONS)(in_one_lane)


def _tuple_maker(count: int) -> Callable[[Any], Any]:
    """For a function that returns a list or an array, as one written for SciPy does."""

    def as_tuple(results: Any) -> Any:
        return results

    def from_sequence(results: Any) -> Any:
        if len(results) != count:
            raise ValueError
        return to_fixed_tuple(np.asarray(results), count)

    overload(as_tuple, jit_options=OPTIONS, strict=False)(
        lambda results: from_sequence if isinstance(results, types.Array | types.List) else as_tuple
    )
    return as_tuple


def _cell(builder: Any, values: Any, row: int) -> Any:
    rows, lane, stride, *_ = values
    return builder.gep(rows, [builder.add(lane, builder.mul(stride, stride.type(row)))])


def _reader(samples: Sequence[tuple[float, ...]]) -> Any:
    kinds = [numba.typeof(sample) for sample in samples]
    result = types.BaseTuple.from_types(kinds)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = (builder.load(_cell(builder, values, 1 + row)) for row in range(sum(map(len, samples))))
        tuples = [context.make_tuple(builder, kind, [next(items) for _ in kind]) for kind in kinds]
        return context.make_tuple(builder, result, tuples)

    return intrinsic(lambda _, rows, lane, stride: (result(rows, lane, stride), generate))


def _writer(first_row: int, count: int) -> Any:
    def typing(_: Any, rows: Any, lane: Any, stride: Any, results: Any) -> Any:
        many = isinstance(results, types.BaseTuple)
        kinds = list(results) if many else [results]
        if len(kinds) != count or not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
            raise TypeError(f"it has to return a tuple of {count} numbers on every path")

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            for k, kind in enumerate(kinds):
                value = builder.extract_value(values[3], k) if many else values[3]
                builder.store(context.cast(builder, value, kind, types.float64), _cell(builder, values, first_row + k))
            return context.get_dummy_value()

        return types.none(rows, lane, stride, results), generate

    return intrinsic(typing)


def _not_compilable(function: Callable[..., Any], files: set[str], error: Exception) -> FuzzyctlError:
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    file, line = function.__code__.co_filename, function.__code__.co_firstlineno
    for found in re.finditer(r'File "([^"\n]+)", line (\d+)', text):
        if Path(found[1]).name in files:
            file, line = found[1], int(found[2])
            break
    reason = _REASON.search(text)
    detail = f" ({reason[0][:1].lower()}{reason[0][1:120]})" if reason else ""
    return FuzzyctlError(
        f"the plant's function '{function.__name__}' cannot be compiled{detail}",
        "Keep to numbers, tuples and math, or run it slowly as plain Python with compile = false under [plant].",
        file=file,
        line=line,
    )
