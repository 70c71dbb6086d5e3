"""A program as instructions over rows of registers, a lane for each run, so that the twin vectorises.

A branch becomes a mask, which says in which lanes assignments take effect. Calls are expanded in place.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import IntEnum

import numpy as np

from fuzzyctl.firmware.codes import Codes
from fuzzyctl.firmware.fixed_point.program import (
    Assign,
    Call,
    Declare,
    Function,
    If,
    IntegerProgram,
    Repeat,
    Statement,
    tables_in,
    values_in,
    with_callees,
)
from fuzzyctl.firmware.fixed_point.values import Constant, Known, Operation, Read, Slot, Table, Value


class Op(IntEnum):
    ADD, SUBTRACT, MULTIPLY, LEFT, RIGHT, AND, OR, MIN, MAX, LESS, EQUAL, SELECT = range(12)
    SET, COPY, COPY_IF, LOOK_UP, LOAD, STORE_IF, CHECK, SKIP, LOOP = range(12, 21)


WORDS = 6
"""In an instruction: the operation, the register that it writes, and four operands."""

# The header, before the instructions and then the tables.
END, REGISTERS, INPUTS, OUTPUTS, HEADER = range(5)
# The first registers. The inputs follow, then the applied outputs, then the outputs.
STARTED, TRACKING, STATUS, BROKEN, FIRST_INPUT = range(5)

_OPERATIONS = {
    "+": Op.ADD,
    "-": Op.SUBTRACT,
    "*": Op.MULTIPLY,
    "<<": Op.LEFT,
    ">>": Op.RIGHT,
    "&": Op.AND,
    "&&": Op.AND,
    "|": Op.OR,
    "||": Op.OR,
    "min": Op.MIN,
    "max": Op.MAX,
    "<": Op.LESS,
    "<=": Op.LESS,
    ">": Op.LESS,
    ">=": Op.LESS,
    "==": Op.EQUAL,
    "!=": Op.EQUAL,
    "?:": Op.SELECT,
}


def assemble(program: IntegerProgram, check_every_range: bool = False) -> Codes:
    """One step or tracking step, after `init` in the lanes that have not started."""
    return _Assembler(program, check_every_range).code()


class _Assembler:
    def __init__(self, program: IntegerProgram, check_every_range: bool) -> None:
        self.program, self.check_every_range = program, check_every_range
        self.instructions: list[list[int]] = []
        self.top = self.most = FIRST_INPUT
        shared = [*program.inputs, *program.applied, *program.outputs, *program.state, *program.gains]
        self.homes: dict[Slot, int] = {slot: self.reserve() for slot in shared}
        #: The mask under which each variable was declared; under that same mask it needs no masking.
        self.declared_under: dict[Slot, int] = {}
        self.tables = tables_in(program.entries)
        starts = np.cumsum([0, *(table.entries.size for table in self.tables)])
        self.homes |= dict(zip(self.tables, starts.tolist(), strict=False))
        values = (value for function in with_callees(program.entries) for value in values_in(function))
        numbers = sorted({0, 1} | {value.low for value in values if isinstance(value, Constant)})
        self.constants = {number: self.result(Op.SET, number) for number in numbers}
        self.mask = self.constants[1]

    def code(self) -> Codes:
        program, zero = self.program, self.constants[0]
        with self.masked(self.result(Op.EQUAL, STARTED, zero)):
            self.block(program.init.body)
        self.emit(Op.SET, STARTED, 1)
        with self.masked(TRACKING):
            self.block(program.track.body)
            for output, applied in zip(program.outputs, program.applied, strict=True):
                self.emit(Op.COPY_IF, self.homes[output], self.homes[applied], self.mask)
            self.emit(Op.COPY_IF, STATUS, zero, self.mask)
        with self.masked(self.result(Op.EQUAL, TRACKING, zero)):
            self.emit(Op.COPY_IF, STATUS, self.expand(program.step), self.mask)
        header = [self.here, self.most, len(program.inputs), len(program.outputs)]
        return np.concatenate([header, np.ravel(self.instructions), *(t.entries.ravel() for t in self.tables)])

    @property
    def here(self) -> int:
        return HEADER + WORDS * len(self.instructions)

    def reserve(self, count: int = 1) -> int:
        self.top += count
        self.most = max(self.most, self.top)
        return self.top - count

    def emit(self, op: Op, *words: int) -> list[int]:
        self.instructions.append([op, *words, *[0] * (WORDS - 1 - len(words))])
        return self.instructions[-1]

    def result(self, op: Op, *operands: int) -> int:
        """The result gets a register of its own: a loop whose output is also its input is not vectorised."""
        return self.emit(op, self.reserve(), *operands)[1]

    @contextmanager
    def masked(self, mask: int) -> Iterator[None]:
        outer, top, self.mask = self.mask, self.top, mask
        skip = self.emit(Op.SKIP, 0, mask)
        yield
        skip[3], self.mask, self.top = self.here, outer, top

    def block(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            top = self.top
            match statement:
                case Declare():
                    top += self.declare(statement)
                case Assign():
                    self.assign(statement)
                case If(condition, then, otherwise):
                    taken = self.result(Op.AND, self.mask, self.value(condition))
                    with self.masked(taken):
                        self.block(then)
                    if otherwise:
                        with self.masked(self.result(Op.SUBTRACT, self.mask, taken)):
                            self.block(otherwise)
                case Repeat():
                    self.loop(statement)
            self.top = top

    def loop(self, loop: Repeat) -> None:
        """Every lane makes the greatest number of rounds, masked once it has reached its own stop."""
        rounds, start, stop = self.result(Op.SET, 0), self.value(loop.start), self.value(loop.stop)
        fixed = loop.start.high == 0 and loop.stop.low == loop.count
        if not fixed:
            self.check(self.result(Op.SUBTRACT, stop, start), 0, loop.count, wanted=True)
        again = self.here
        self.homes[loop.counter] = counter = rounds if fixed else self.result(Op.ADD, start, rounds)
        with (
            nullcontext() if fixed else self.masked(self.result(Op.AND, self.mask, self.result(Op.LESS, counter, stop)))
        ):
            self.block(loop.body)
        self.emit(Op.LOOP, rounds, loop.count, again)

    def declare(self, statement: Declare) -> int:
        """Gives the number of registers that the variable takes."""
        slot, count = statement.slot, len(statement.values)
        home = self.reserve(count)
        for entry, value in enumerate(statement.values):
            source = self.value(value)
            if count == 1 and source >= home + count and self.instructions[-1][1] == source:
                self.instructions[-1][1] = home
            else:
                self.emit(Op.COPY, home + entry, source)
        self.homes[slot], self.declared_under[slot] = home, self.mask
        return count

    def assign(self, statement: Assign) -> None:
        slot, index = statement.slot, statement.index
        home, source = self.homes[slot], self.value(statement.value)
        if statement.symbol:
            source = self.result(_OPERATIONS[statement.symbol], home, source)
        self.check(source, slot.low, slot.high, self.check_every_range)
        if index is not None and index.low != index.high:
            self.emit(Op.STORE_IF, home, self.value(index), slot.length or 1, source, self.mask)
        else:
            op = Op.COPY if self.declared_under.get(slot) == self.mask else Op.COPY_IF
            self.emit(op, home + (0 if index is None else index.low), source, self.mask)

    def expand(self, function: Function) -> int:
        self.block(function.body)
        return self.constants[0] if function.result is None else self.value(function.result)

    def check(self, register: int, low: int, high: int, wanted: bool) -> None:
        if wanted:
            self.emit(Op.CHECK, BROKEN, register, self.mask, low, high)

    def value(self, value: Value) -> int:
        register = self._value(value)
        self.check(register, value.low, value.high, self.check_every_range or isinstance(value, Known))
        return register

    def _value(self, value: Value) -> int:
        match value:
            case Constant():
                return self.constants[value.low]
            case Known():
                return self.value(value.operands[0])
            case Read(slot=slot, operands=(index,)) if isinstance(slot, Table) or index.low != index.high:
                op = Op.LOOK_UP if isinstance(slot, Table) else Op.LOAD
                return self.result(op, self.value(index), slot.length or 1, self.homes[slot])
            case Read(slot=slot):
                return self.homes[slot] + sum(index.low for index in value.operands)
            case Call(function=function):
                returned = self.reserve()
                arguments = [self.value(argument) for argument in value.operands]
                self.homes |= dict(zip(function.parameters, arguments, strict=True))
                self.emit(Op.COPY, returned, self.expand(function))
                self.top = returned + 1
                return returned
        assert isinstance(value, Operation)
        operands = [self.value(operand) for operand in value.operands]
        if value.symbol in (">", ">="):
            operands.reverse()
        if value.symbol in ("<=", ">=", "!="):
            operands.append(1)
        return self.result(_OPERATIONS[value.symbol], *operands)
