"""What a kernel adds to expressions: memory, branches, loops and calls.

Each function here appends a statement to the kernel that is being traced. Pure expressions have no place of their
own; `scheduling` gives them one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from fuzzyctl.compiler.graph import Kind, Node, TraceError, Value, common_kind, convert, kind_of, lanes_of, select

WIDTH = 8
"""The lanes of one vector in memory that kernels share. LLVM maps it onto whatever the processor has."""

FLOATS, INTEGERS, BYTES = "double*", "i64*", "i8*"
"""The kinds of pointer."""

Pointer = Any
"""In a kernel, the address of numbers. It is indexed like an array, without checks; `p[n:]` is n items further on."""


class BasicBlock:
    """Statements that run in order: a kernel's body, one side of a branch, or the test or the body of a loop."""

    def __init__(self, parent: "BasicBlock | None", repeats: bool = False) -> None:
        self.parent, self.repeats = parent, repeats
        self.depth: int = parent.depth + 1 if parent else 0
        self.statements: list[Node] = []


_open_block: ContextVar[BasicBlock] = ContextVar("open block")


@contextmanager
def inside(block: BasicBlock) -> Iterator[BasicBlock]:
    """Send the statements that are traced meanwhile to `block`."""
    token = _open_block.set(block)
    try:
        yield block
    finally:
        _open_block.reset(token)


def _node(op: str, operands: tuple[Value, ...], kind: Kind, lanes: int = 0, detail: Any = None) -> Any:
    return (_Pointer if isinstance(kind, str) else Node)(op, operands, kind, lanes, detail)


def statement(op: str, operands: tuple[Value, ...], kind: Kind = None, lanes: int = 0, detail: Any = None) -> Any:
    """Append a node to the open block. The arguments `op`, `operands`, `kind`, `lanes` and `detail` are the node's."""
    node = _node(op, operands, kind, lanes, detail)
    node.block = _open_block.get()
    node.block.statements.append(node)
    return node


class _Pointer(Node):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return load(self, index, 0)
        if isinstance(index.start, Node):
            return _node("offset", (self, convert(index.start, int)), self.kind)
        base, known = _split(self, index.start)
        return _node("offset", (base, known), self.kind) if known else base

    def __setitem__(self, index: Value, value: Value) -> None:
        store(self, index, value, 0)

    def __iter__(self) -> Any:
        raise TraceError("a pointer has no length")


def _split(pointer: Pointer, index: Value) -> tuple[Pointer, int]:
    """An address as a pointer and a known offset, which the processor adds for free."""
    if isinstance(index, Node):
        base, known = _split(pointer, 0)
        if index.op == "add" and not isinstance(index.operands[1], Node):
            return base[index.operands[0] :], known + index.operands[1]
        return base[index:], known
    if pointer.op == "offset" and not isinstance(pointer.operands[1], Node):
        return pointer.operands[0], pointer.operands[1] + int(index)
    return pointer, int(index)


def _item_kind(pointer: Pointer) -> Kind:
    return float if pointer.kind == FLOATS else int


def load(pointer: Pointer, index: Value, lanes: int = WIDTH) -> Value:
    """Read a vector of this many `lanes` at `pointer` + `index`. An index with lanes picks an item for each lane."""
    if lanes_of(index):
        return statement("gather", (pointer, index), _item_kind(pointer), index.lanes)
    base, offset = _split(pointer, index)
    return statement("load", (base,), _item_kind(pointer), lanes, offset)


def store(pointer: Pointer, index: Value, value: Value, lanes: int = WIDTH) -> None:
    """Write `value` as a vector of this many `lanes`, at `pointer` + `index`."""
    assert lanes_of(value) in (0, lanes) and not lanes_of(index)
    base, offset = _split(pointer, index)
    statement("store", (base, convert(value, _item_kind(pointer))), None, lanes, offset)


def pointer_at(address: Value, kind: str = FLOATS) -> Pointer:
    """A pointer of this `kind` to an `address`, which is an integer or another pointer."""
    return _node("pointer", (address,), kind)


def address(number: int) -> Value:
    """An integer that goes into the constants and never into cached code, such as an address. Its value is `number`."""
    return Node("address", (), int, 0, number)


def spread(value: Value, lanes: int = WIDTH) -> Value:
    """One `value` in each of this many `lanes`."""
    return value if lanes_of(value) else Node("spread", (value,), kind_of(value), lanes)


def lane_numbers(lanes: int) -> Value:
    """0, 1, 2 and so on, in this many `lanes`."""
    return Node("lane_numbers", (), int, lanes)


def any_lane(truths: Value) -> Value:
    """Whether `truths` holds in at least one lane."""
    return Node("any", (convert(truths, bool),), bool, 0) if lanes_of(truths) else truths


def across_lanes(join: Callable[[Value, Value], Value], vector: Value) -> Value:
    """One number from the lanes of a `vector`, which `join` combines in pairs, in a fixed order."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = join(*(Node("part", (vector,), vector.kind, half, start) for start in (0, half)))
    return Node("first", (vector,), vector.kind, 0)


def call(function: Value | str, *arguments: Value, result: Kind = None) -> Any:
    """Call a C `function`, by address or by name, with these `arguments`. It returns the kind `result`, or nothing."""
    if isinstance(function, str):
        return statement("call", arguments, result, 0, function)
    return statement("call", (pointer_at(function), *arguments), result)


def local(count: int, kind: str = FLOATS) -> Pointer:
    """Room on the stack for `count` numbers, as a pointer of this `kind`."""
    return statement("local", (), kind, 0, count)


def allocate(count: Value, kind: str = FLOATS) -> Pointer:
    """Room on the heap for `count` numbers, as a pointer of this `kind`. Give it back with `release`."""
    return call("malloc", 8 * count + 8, result=kind)


def release(*pointers: Pointer) -> None:
    """Give back the `pointers` that `allocate` gave."""
    for pointer in pointers:
        call("free", pointer)


class Undefined:
    """The value of a variable that has none here. Any use of it is an error."""


def is_number(value: Any) -> bool:
    """Whether `value` is a single number, traced or not."""
    return isinstance(value, Node | int | float | np.number | np.bool_)


def map_pairs(join: Callable[[Value, Value], Value], a: Any, b: Any) -> Any:
    """Apply `join` to the numbers of `a` and `b`, which are numbers or containers of the same shape."""
    if is_number(a) and is_number(b):
        return join(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return {key: map_pairs(join, a.get(key, Undefined), b.get(key, Undefined)) for key in a | b}
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a if a is b else np.frompyfunc(join, 2, 1)(a, b) if a.shape == b.shape else Undefined()
    alike = (isinstance(a, list) and isinstance(b, list)) or (isinstance(a, tuple) and type(a) is type(b))
    if alike and len(a) == len(b):
        items = [map_pairs(join, *pair) for pair in zip(a, b, strict=True)]
        if a is b and all(new is old for new, old in zip(items, a, strict=True)):
            return a
        return items if isinstance(a, list) else tuple.__new__(type(a), items)
    if a is Undefined or b is Undefined:
        # A variable that only one side sets may be used where that side has run.
        defined = b if a is Undefined else a
        if defined is Undefined:
            return Undefined
        return map_pairs(lambda x, _: join(*((_blank(x), x) if a is Undefined else (x, _blank(x)))), defined, defined)
    return a if a is b or (isinstance(a, str) and a == b) else Undefined()


def _blank(like: Value) -> Value:
    """A stand-in for a value on the side of a branch that does not define it."""
    if not isinstance(like, Node) or _open_block.get(None) is None:
        return like
    return pointer_at(0, like.kind) if isinstance(like, _Pointer) else like.kind(0)


def branch(condition: Value, then: Callable[[], Any], otherwise: Callable[[], Any] = lambda: None) -> Any:
    """Call `then` if the `condition` holds, and else `otherwise`, and return what that call returns.

    A condition that all lanes share makes a real branch. One that differs by lane runs both sides, which therefore
    must not write to memory.
    """
    if not isinstance(condition, Node):
        return then() if condition else otherwise()
    condition = convert(condition, bool)
    if condition.lanes:
        return _joined(lambda a, b: select(condition, a, b), then(), otherwise())
    sides = BasicBlock(_open_block.get()), BasicBlock(_open_block.get())
    with inside(sides[0]):
        first = then()
    with inside(sides[1]):
        second = otherwise()
    if not (sides[0].statements or sides[1].statements):
        return _joined(lambda a, b: _select_or_undefined(condition, a, b), first, second)
    statement("branch", (condition,), detail=sides)

    def merged(a: Value, b: Value) -> Value:
        a, b = True if a is condition else a, False if b is condition else b
        if a is b or (not isinstance(a, Node) and not isinstance(b, Node) and a == b):
            return a
        if (kind := _shared_kind(a, b)) is None:
            return Undefined()
        return statement("merge", (_as(a, kind), _as(b, kind)), kind, lanes_of(a, b), sides)

    return _joined(merged, first, second)


def _joined(join: Callable[[Value, Value], Value], first: Any, second: Any) -> Any:
    """Variables that are the same on both sides of a branch are still the same afterwards."""
    known: dict[tuple[int, int], tuple[Value, ...]] = {}

    def once(a: Value, b: Value) -> Value:
        if a is b:
            return a
        if (id(a), id(b)) not in known:
            known[id(a), id(b)] = join(a, b), a, b
        return known[id(a), id(b)][0]

    return map_pairs(once, first, second)


def _shared_kind(a: Value, b: Value) -> Kind:
    if kind_of(a) == kind_of(b):
        return kind_of(a)
    return None if isinstance(a, _Pointer) or isinstance(b, _Pointer) else common_kind(a, b, 0)


def _as(value: Value, kind: Kind) -> Value:
    return value if isinstance(kind, str) else convert(value, kind)


def _select_or_undefined(condition: Value, a: Value, b: Value) -> Value:
    return Undefined() if _shared_kind(a, b) is None else select(condition, a, b)


def repeat(test: Callable[[Any], Value], body: Callable[[Any], Any], start: Any) -> Any:
    """While `test` of the values holds, replace them by `body` of the values. Return the last values.

    `start` is a number or a container of numbers. Each keeps its kind and its lanes through the loop.
    """
    header = BasicBlock(_open_block.get(), repeats=True)
    rounds, carried = BasicBlock(header), []

    def carry(first: Value, _: Value) -> Value:
        carried.append(statement("carried", (_as(first, kind_of(first)),), kind_of(first), lanes_of(first), rounds))
        return carried[-1]

    def close(variable: Node, following: Value) -> Value:
        if _shared_kind(variable, following) == variable.kind and lanes_of(following) in (0, variable.lanes):
            variable.operands += (_as(following, variable.kind),)
        return variable

    with inside(header):
        values = map_pairs(carry, start, start)
        condition = convert(test(values), bool)
        if lanes_of(condition):
            raise TraceError("the lanes would leave this loop at different times")
        with inside(rounds):
            values = map_pairs(close, values, body(values))
    statement("loop", (condition,), detail=(header, rounds))
    return map_pairs(lambda last, _: statement("after", (last,), last.kind, last.lanes), values, values)


def count_up(start: Value, stop: Value, step: int, body: Callable[[Value], Any]) -> None:
    """Call `body` with each k from `start` to below `stop`, in steps of `step`, as a loop in the kernel."""
    repeat(lambda k: k < stop, lambda k: (body(k), k + step)[1], start)


def switch(case: Value, cases: Sequence[Callable[[], Any]]) -> None:
    """Run the one of the `cases` whose position is `case`."""
    blocks = [BasicBlock(_open_block.get()) for _ in cases]
    for block, run in zip(blocks, cases, strict=True):
        with inside(block):
            run()
    statement("switch", (case,), detail=blocks)
