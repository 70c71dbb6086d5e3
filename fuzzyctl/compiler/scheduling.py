"""Giving each expression of a kernel its place.

An expression is computed once, only if a statement needs it, inside the innermost branch that holds all its uses,
and outside every loop in which it does not change. So whatever depends only on parameters costs nothing per step.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fuzzyctl.compiler.elementary import EXPANSIONS
from fuzzyctl.compiler.graph import Node, TraceError, Value, in_order, next_serial
from fuzzyctl.compiler.statements import BasicBlock

_CONTROL = ("branch", "loop", "switch")
_EFFECTS = ("store", "call", "return", *_CONTROL)


def schedule(body: BasicBlock) -> dict[BasicBlock, list[Node]]:
    """The nodes of each block within `body`, in the order in which they run."""
    nodes = _without_repeats(in_order(_effects(body)))
    earliest: dict[Node, BasicBlock] = {}
    for node in nodes:
        block = node.block or body
        if node.block is None:
            for operand in node.operands:
                if isinstance(operand, Node) and earliest[operand].depth > block.depth:
                    block = earliest[operand]
        earliest[node] = block

    latest: dict[Node, BasicBlock] = {}

    def note_uses(node: Node) -> None:
        for position, operand in enumerate(node.operands):
            if isinstance(operand, Node) and operand.block is None:
                block = _block_of_use(node, position)
                latest[operand] = _enclosing(latest.get(operand, block), block)

    for node in nodes:
        if node.block is not None:
            note_uses(node)
    for node in reversed(nodes):
        if node.block is None and node in latest:
            # A division may trap, so it must not run where the program would not have run it.
            node.block = latest[node] if node.op == "quotient" else _outside_loops(latest[node], earliest[node])
            note_uses(node)
    placed: dict[BasicBlock, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.block is not None:
            placed[node.block].append(node)
    return placed


def _effects(block: BasicBlock) -> Iterator[Node]:
    for node in block.statements:
        if node.op in _EFFECTS:
            yield node
        if node.op in _CONTROL:
            for inner in node.detail:
                yield from _effects(inner)


def _without_repeats(nodes: list[Node]) -> list[Node]:
    """Expand the elementary functions, and keep the first of each set of equal expressions."""
    kept: list[Node] = []
    replaced: dict[int, Value] = {}
    known: dict[tuple[Any, ...], Value] = {}

    def current(value: Value) -> Value:
        return replaced.get(value.serial, value) if isinstance(value, Node) else value

    def visit(node: Node) -> None:
        node.operands = tuple(map(current, node.operands))
        if node.block is not None:
            kept.append(node)
            return
        # The text of a zero tells its sign.
        operands = [(x.serial,) if isinstance(x, Node) else x or str(x) for x in node.operands]
        key = (node.op, node.kind, node.lanes, node.detail, *operands)
        if key in known:
            replaced[node.serial] = known[key]
        elif node.op in EXPANSIONS:
            since = next_serial()
            result = EXPANSIONS[node.op](*node.operands)
            for part in in_order([result], since):
                visit(part)
            known[key] = replaced[node.serial] = current(result)
        else:
            known[key] = node
            kept.append(node)

    for node in nodes:
        visit(node)
    for node in kept:
        if node.op == "carried":
            if len(node.operands) < 2:
                raise TraceError("a variable changes its kind in a loop: start it as 0.0, or with `spread`")
            node.operands = tuple(map(current, node.operands))
    return kept


def _block_of_use(node: Node, position: int) -> BasicBlock:
    block: BasicBlock = node.block
    if node.op == "merge":
        block = node.detail[position]
    elif node.op == "carried":
        block = node.detail if position else node.block.parent
    elif node.op == "loop":
        block = node.detail[0]
    return block


def _enclosing(a: Any, b: Any) -> BasicBlock:
    """The innermost block that holds both."""
    while a is not b:
        a, b = (a.parent, b) if a.depth > b.depth else (a, b.parent)
    block: BasicBlock = a
    return block


def _outside_loops(latest: BasicBlock, earliest: BasicBlock) -> BasicBlock:
    best = block = latest
    while block.parent and block.depth > earliest.depth:
        best, block = block.parent if block.repeats else best, block.parent
    return best
