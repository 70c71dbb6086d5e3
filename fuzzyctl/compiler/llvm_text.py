"""A scheduled kernel as LLVM's intermediate language.

Numbers can be left out of the text and read from an array of constants. Kernels that differ only in their numbers
then have the same text, and so share their machine code.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from fuzzyctl.compiler.graph import Kind, Node, Value, kind_of
from fuzzyctl.compiler.scheduling import schedule
from fuzzyctl.compiler.statements import BYTES, BasicBlock

_TYPES = {float: "double", int: "i64", bool: "i1", None: "void"}
# For floats, and for integers or truths.
_INSTRUCTIONS = {
    "add": ("fadd", "add"),
    "subtract": ("fsub", "sub"),
    "multiply": ("fmul", "mul"),
    "divide": ("fdiv", ""),
    "quotient": ("", "sdiv"),
    "less": ("fcmp olt", "icmp slt"),
    "less_equal": ("fcmp ole", "icmp sle"),
    "equal": ("fcmp oeq", "icmp eq"),
    "and": ("", "and"),
    "or": ("", "or"),
    "xor": ("", "xor"),
    "shift_left": ("", "shl"),
    "shift_right": ("", "ashr"),
    "shift_right_unsigned": ("", "lshr"),
}
_PICKS = {"minimum": ("fcmp olt", "icmp slt"), "maximum": ("fcmp ogt", "icmp sgt")}
_INTRINSICS = {"absolute": "fabs", "floor": "floor", "rint": "rint", "sqrt": "sqrt", "multiply_add": "fmuladd"}
_CONVERSIONS = {(bool, int): "zext", (int, float): "sitofp", (float, int): "fptosi"}
_READ_AT_USE = ("address", "fixed_load")
"""These are read from memory wherever they are used, which is cheaper than keeping them in a register."""
# Without the alignment, every vector that is spilled to the stack straddles two cache lines.
_ATTRIBUTES = 'attributes #0 = { nounwind alignstack=64 "min-legal-vector-width"="512" "prefer-vector-width"="512" }'
_STRUCTURAL = (0.0, 1.0, -1.0, math.inf, -math.inf)
"""The numbers that always stand in the text, since LLVM has quicker instructions for them."""


def _type(kind: Kind, lanes: int = 0) -> str:
    scalar = _TYPES.get(kind, "ptr")
    return f"<{lanes} x {scalar}>" if lanes else scalar


def _bits(number: float) -> int:
    bits: int = struct.unpack("q", struct.pack("d", number))[0]
    return bits


class Printer:
    """Prints one function, named `kernel`.

    Args:
        body: Its statements.
        arguments: The nodes of its arguments.
        result: The kind that it returns, or None.
        constants: The argument that points to the constants. Without it, all numbers stand in the text.
    """

    def __init__(self, body: BasicBlock, arguments: Sequence[Node], result: Kind, constants: Node | None) -> None:
        self._placed = schedule(body)
        self._names: dict[Node, str] = {node: f"%a{position}" for position, node in enumerate(arguments)}
        self._constants_pointer = None if constants is None else self._names[constants]
        #: The position of each constant, by its bits.
        self.constants: dict[int, int] = {}
        self._lines: list[str] = []
        self._locals: list[str] = []
        self._declarations: dict[str, None] = {}
        self._label, self._count = "start", 0
        #: Constants and spread values that the present basic block has already.
        self._at_hand: dict[Any, str] = {}
        #: For each side of a branch: its last label, and the line at which values for a merge can be added.
        self._ends: dict[BasicBlock, tuple[str, int]] = {}
        self._block(body)
        signature = ", ".join(f"{_type(node.kind)} {self._names[node]}" for node in arguments)
        head = f"define {_type(result)} @kernel({signature}) #0 {{\nstart:"
        self.text = "\n".join([head, *self._locals, *self._lines, "}", *self._declarations, _ATTRIBUTES, "!0 = !{}"])

    def _fresh(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def _emit(self, instruction: str) -> str:
        name = self._fresh()
        self._lines.append(f"{name} = {instruction}")
        return name

    def _begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._label, self._at_hand = label, {}

    def _operand(self, value: Value, lanes: int = 0) -> str:
        """A value's name, spread over the lanes if it has none of its own."""
        if isinstance(value, Node):
            if value.op not in _READ_AT_USE and (value.lanes or not lanes):
                return self._names[value]
            key: Any = (value.serial, lanes)
        elif not (self._constants_pointer and isinstance(value, float) and value == value and value not in _STRUCTURAL):
            kind = kind_of(value)
            text = f"0x{_bits(value) % 2**64:016X}" if kind is float else str((int(value) + 2**63) % 2**64 - 2**63)
            return f"splat ({_type(kind)} {text})" if lanes else text
        else:
            key = (value, lanes, "number")
        if key not in self._at_hand:
            kind = kind_of(value)
            if lanes:
                vector = _type(kind, lanes)
                first = self._emit(f"insertelement {vector} poison, {_type(kind)} {self._operand(value)}, i32 0")
                instruction = f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
            elif isinstance(value, Node) and value.op == "fixed_load":
                instruction = f"load double, ptr {self._address(value, value.operands[0])}, !invariant.load !0"
            else:
                bits = value.detail if isinstance(value, Node) else _bits(value)
                position = self.constants.setdefault(bits, len(self.constants))
                at = self._emit(f"getelementptr i64, ptr {self._constants_pointer}, i64 {position}")
                instruction = f"load {_type(kind)}, ptr {at}, !invariant.load !0"
            self._at_hand[key] = self._emit(instruction)
        return self._at_hand[key]

    def _block(self, block: BasicBlock) -> None:
        for node in self._placed[block]:
            if node.op in _INSTRUCTIONS or node.op in _PICKS:
                self._names[node] = self._binary(node)
            elif node.op in _INTRINSICS:
                self._names[node] = self._intrinsic(node)
            elif node.op not in ("argument", "carried", *_READ_AT_USE):
                self._names[node] = getattr(self, f"_{node.op}")(node, *node.operands)

    def _binary(self, node: Node) -> str:
        a, b = (self._operand(value, node.lanes) for value in node.operands)
        kind = kind_of(node.operands[0])
        both = _type(kind, node.lanes)
        if node.op in _INSTRUCTIONS:
            return self._emit(f"{_INSTRUCTIONS[node.op][kind is not float]} {both} {a}, {b}")
        first = self._emit(f"{_PICKS[node.op][kind is not float]} {both} {a}, {b}")
        return self._emit(f"select {_type(bool, node.lanes)} {first}, {both} {a}, {both} {b}")

    def _intrinsic(self, node: Node) -> str:
        each = _type(float, node.lanes)
        name = f"{each} @llvm.{_INTRINSICS[node.op]}.{f'v{node.lanes}' if node.lanes else ''}f64"
        self._declarations[f"declare {name}({', '.join([each] * len(node.operands))})"] = None
        return self._emit(f"call {name}({', '.join(self._typed(value, node.lanes) for value in node.operands)})")

    def _typed(self, value: Value, lanes: int = 0) -> str:
        return f"{_type(kind_of(value), lanes)} {self._operand(value, lanes)}"

    def _negative(self, node: Node, x: Node) -> str:
        return self._emit(f"fneg {self._typed(x, node.lanes)}")

    def _not(self, node: Node, x: Node) -> str:
        return self._emit(f"xor {self._typed(x, node.lanes)}, {self._operand(True, node.lanes)}")

    def _select(self, node: Node, *operands: Value) -> str:
        return self._emit(f"select {', '.join(self._typed(value, node.lanes) for value in operands)}")

    def _convert(self, node: Node, x: Node) -> str:
        if x.kind is bool and node.kind is float:
            return self._select(node, x, 1.0, 0.0)
        result = _type(node.kind, node.lanes)
        converted = self._emit(f"{_CONVERSIONS[x.kind, node.kind]} {self._typed(x, node.lanes)} to {result}")
        # Without this, LLVM may assume that the float was in range.
        return self._emit(f"freeze {result} {converted}") if x.kind is float else converted

    def _reinterpret(self, node: Node, x: Node) -> str:
        return self._emit(f"bitcast {self._typed(x, node.lanes)} to {_type(node.kind, node.lanes)}")

    def _spread(self, node: Node, x: Value) -> str:
        return self._operand(x, node.lanes)

    def _lane_numbers(self, node: Node) -> str:
        return f"<{', '.join(f'i64 {lane}' for lane in range(node.lanes))}>"

    def _any(self, node: Node, truths: Node) -> str:
        bits = self._emit(f"bitcast {self._typed(truths, truths.lanes)} to i{truths.lanes}")
        return self._emit(f"icmp ne i{truths.lanes} {bits}, 0")

    def _part(self, node: Node, vector: Node) -> str:
        picked = ", ".join(f"i32 {node.detail + lane}" for lane in range(node.lanes))
        whole = self._typed(vector, vector.lanes)
        return self._emit(f"shufflevector {whole}, {whole}, <{node.lanes} x i32> <{picked}>")

    def _first(self, node: Node, vector: Node) -> str:
        return self._emit(f"extractelement {self._typed(vector, vector.lanes)}, i32 0")

    def _pointer(self, node: Node, address: Value) -> str:
        if isinstance(kind_of(address), str):
            return self._operand(address)
        return self._emit(f"inttoptr {self._typed(address)} to ptr")

    def _offset(self, node: Node, base: Node, index: Value) -> str:
        return self._emit(f"getelementptr {base.kind[:-1]}, {self._typed(base)}, {self._typed(index)}")

    def _address(self, node: Node, base: Node) -> str:
        return self._offset(node, base, node.detail) if node.detail else self._operand(base)

    def _load(self, node: Node, base: Node) -> str:
        if base.kind == BYTES:
            return self._emit(f"zext i8 {self._emit(f'load i8, ptr {self._address(node, base)}')} to i64")
        return self._emit(f"load {_type(node.kind, node.lanes)}, ptr {self._address(node, base)}, align 8")

    def _store(self, node: Node, base: Node, value: Value) -> str:
        stored = self._typed(value, node.lanes)
        if base.kind == BYTES:
            self._lines.append(f"store i8 {self._emit(f'trunc {stored} to i8')}, ptr {self._address(node, base)}")
        else:
            self._lines.append(f"store {stored}, ptr {self._address(node, base)}, align 8")
        return ""

    def _gather(self, node: Node, base: Node, indices: Node) -> str:
        """Lane by lane, which most processors do sooner than their own instruction for it."""
        item, vector, result = _type(node.kind), _type(node.kind, node.lanes), "poison"
        for lane in range(node.lanes):
            index = self._emit(f"extractelement {self._typed(indices, node.lanes)}, i32 {lane}")
            at = self._emit(f"getelementptr {item}, {self._typed(base)}, i64 {index}")
            loaded = self._emit(f"load {item}, ptr {at}")
            result = self._emit(f"insertelement {vector} {result}, {item} {loaded}, i32 {lane}")
        return result

    def _local(self, node: Node) -> str:
        name = self._fresh()
        self._locals.append(f"{name} = alloca [{node.detail} x i64], align 64")
        return name

    def _call(self, node: Node, *operands: Value) -> str:
        if node.detail:
            callee = f"@{node.detail}"
            kinds = ", ".join(_type(kind_of(value)) for value in operands)
            self._declarations[f"declare {_type(node.kind)} {callee}({kinds})"] = None
        else:
            callee, operands = self._operand(operands[0]), operands[1:]
        instruction = f"call {_type(node.kind)} {callee}({', '.join(map(self._typed, operands))})"
        if node.kind is not None:
            return self._emit(instruction)
        self._lines.append(instruction)
        return ""

    def _return(self, node: Node, *value: Value) -> str:
        self._lines.append(f"ret {self._typed(value[0]) if value else 'void'}")
        return ""

    def _sides(self, blocks: Sequence[BasicBlock], labels: Sequence[str], end: str) -> str:
        for block, label in zip(blocks, labels, strict=True):
            self._begin(label)
            self._block(block)
            self._ends[block] = self._label, len(self._lines)
            self._lines.append(f"br label %{end}")
        self._begin(end)
        return ""

    def _branch(self, node: Node, condition: Node) -> str:
        then, otherwise, end = (self._fresh("b") for _ in range(3))
        self._lines.append(f"br {self._typed(condition)}, label %{then}, label %{otherwise}")
        self._sides(node.detail, [then, otherwise], end)
        self._ends[node.detail] = end, len(self._lines) - 1
        return ""

    def _switch(self, node: Node, case: Node) -> str:
        end, *labels = (self._fresh("b") for _ in range(1 + len(node.detail)))
        cases = " ".join(f"i64 {position}, label %{label}" for position, label in enumerate(labels))
        self._lines.append(f"switch {self._typed(case)}, label %{end} [{cases}]")
        return self._sides(node.detail, labels, end)

    def _incoming(self, value: Value, lanes: int, end: tuple[str, int]) -> str:
        """A value as it leaves a basic block. What it takes to make it goes in front of that block's last line."""
        label, line = end
        lines, at_hand, self._lines, self._at_hand = self._lines, self._at_hand, [], {}
        name = self._operand(value, lanes)
        lines[line] = "\n".join([*self._lines, lines[line]])
        self._lines, self._at_hand = lines, at_hand
        return f"[{name}, %{label}]"

    def _phi(self, node: Node, name: str, ends: Sequence[tuple[str, int]], label_line: int) -> str:
        pairs = [self._incoming(value, node.lanes, end) for value, end in zip(node.operands, ends, strict=True)]
        self._lines[label_line] += f"\n{name} = phi {_type(node.kind, node.lanes)} {', '.join(pairs)}"
        return name

    def _merge(self, node: Node, *_: Value) -> str:
        return self._phi(node, self._fresh(), [self._ends[side] for side in node.detail], self._ends[node.detail][1])

    def _loop(self, node: Node, condition: Value) -> str:
        (header, body), (test, rounds, end) = node.detail, (self._fresh("b") for _ in range(3))
        carried = [variable for variable in self._placed[header] if variable.op == "carried"]
        self._names |= {variable: self._fresh() for variable in carried}
        entry = self._label, len(self._lines)
        self._lines.append(f"br label %{test}")
        self._begin(test)
        self._block(header)
        self._lines.append(f"br {self._typed(condition)}, label %{rounds}, label %{end}")
        self._begin(rounds)
        self._block(body)
        again = self._label, len(self._lines)
        self._lines.append(f"br label %{test}")
        for variable in carried:
            self._phi(variable, self._names[variable], [entry, again], entry[1] + 1)
        self._begin(end)
        return ""

    def _after(self, node: Node, variable: Node) -> str:
        return self._names[variable]
