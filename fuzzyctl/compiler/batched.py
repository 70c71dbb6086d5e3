"""A function as a routine over rows of lanes, in two ways that give the same bits.

`compiled` makes machine code for the function itself. That is the quickest to run, but takes time to make, in
proportion to its length. `interpreted` hands the instructions as data to one loop that all functions share. That suits
a function which is used only briefly, or one as long as a base of ten thousand rules.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from fuzzyctl.compiler.function import Function, Instruction
from fuzzyctl.compiler.graph import OPERATIONS, Value, minimum, select
from fuzzyctl.compiler.kernels import Kernel
from fuzzyctl.compiler.routine import SIGNATURE, Routine, address_of, aligned_zeros, padded
from fuzzyctl.compiler.statements import WIDTH, Pointer, call, count_up, load, pointer_at, repeat, store, switch

MAX_COMPILED = 6_000
"""The most instructions that are worth machine code of their own."""


def _rows(function: Function, targets: Sequence[int] | None) -> tuple[Sequence[int], Sequence[int]]:
    """The rows of the inputs, and those of the results."""
    after_inputs = range(function.inputs, function.inputs + len(function.results))
    return range(function.inputs), after_inputs if targets is None else targets


def compiled(function: Function, targets: Sequence[int] | None = None) -> Routine:
    """Machine code for a `function`. It reads the first rows, and writes the rows `targets` or else the next ones."""
    sources, targets = _rows(function, targets)
    count = 1 + max([*sources, *targets])

    def run(code: Pointer, table: Pointer, rows: Pointer, lanes: Value) -> None:
        stride = padded(lanes)

        def one_vector(first: Value) -> None:
            here = rows[first:]
            inputs = [load(here, row * stride) for row in sources]
            results = function.inline(inputs, table, rows[count * stride :], WIDTH, minimum(lanes - first, WIDTH))
            for row, value in zip(targets, results, strict=True):
                store(here, row * stride, value)

        count_up(0, lanes, WIDTH, one_vector)

    kernel = Kernel(run, SIGNATURE, with_constants=True)
    return Routine(kernel.address, kernel.constants, count, function.work_size(WIDTH), keep=(kernel, function))


# The shared loop reads an instruction as five integers: its case, the row of its result, and three operands. An operand
# from 0 up is a row. A negative one counts back from the start of the code to a constant, which fills a whole vector.
_WORDS = 5
_CHAINED = ("minimum", "maximum", "multiply", "add")
_ON_TRUTHS = ("and", "or", "xor", "not")
_ARITIES = {
    **dict.fromkeys(
        ["positive", "negative", "absolute", "floor", "rint", "sqrt", "exp", "log", "sin", "cos", "tanh", "not"], 1
    ),
    **dict.fromkeys(
        [
            "add",
            "subtract",
            "multiply",
            "divide",
            "minimum",
            "maximum",
            "less",
            "less_equal",
            "equal",
            "and",
            "or",
            "xor",
        ],
        2,
    ),
    **dict.fromkeys(("arctan2", "power"), 2),
    **dict.fromkeys(("select", "multiply_add"), 3),
}
# A pair (inner, outer) computes outer(inner(a, b), c) in one instruction, as most rules need.
_Case = str | tuple[str, str]
_CASES: list[_Case] = [*_ARITIES, *product(_CHAINED, _CHAINED), "parameter", "call"]
_CASE_NUMBERS = {case: number for number, case in enumerate(_CASES)}


def _arithmetic(case: _Case, table: Pointer, position: Value) -> tuple[Callable[..., Value], int]:
    """What a case computes, and from how many operands."""
    if case == "parameter":
        return lambda: table[position], 0
    if isinstance(case, tuple):
        return lambda a, b, c: OPERATIONS[case[1]](OPERATIONS[case[0]](a, b), c), 3
    if case in _ON_TRUTHS:
        return lambda *truths: OPERATIONS[case](*(truth > 0.0 for truth in truths)), _ARITIES[case]
    return OPERATIONS[case], _ARITIES[case]


@cache
def _shared_loop() -> Kernel:
    def run(code: Pointer, table: Pointer, rows: Pointer, lanes: Value) -> None:
        stride = padded(lanes)

        def one_instruction(at: Pointer) -> Pointer:
            out, references = rows[at[1] * stride :], [at[2 + k] for k in range(3)]
            starts = [select(r < 0, pointer_at(code)[r * WIDTH :], rows[r * stride :]) for r in references]
            # A constant's mask is 0, so that every vector reads it at offset 0.
            masks = [~(reference >> 63) for reference in references]

            def compute(case: _Case) -> None:
                if case == "call":
                    call(references[0], references[1], table, out, lanes)
                    return
                operation, arity = _arithmetic(case, table, references[0])

                def one_vector(k: Value) -> None:
                    store(out, k, operation(*(load(starts[n], k & masks[n]) for n in range(arity))))

                count_up(0, lanes, WIDTH, one_vector)

            switch(at[0], [partial(compute, case) for case in _CASES])
            return at[_WORDS:]

        repeat(lambda at: at[0] >= 0, one_instruction, code)

    return Kernel(run, SIGNATURE)


def interpreted(function: Function, targets: Sequence[int] | None = None) -> Routine:
    """The shared loop with a `function` as its data. Its rows and `targets` are as for `compiled`."""
    assembler = _Assembler(function, *_rows(function, targets))
    work = max((routine.rows for routine in function.routines), default=0)
    for position in assembler.in_work_rows:
        assembler.words[position] += assembler.rows
    # The constants lie in front of the instructions, each as a whole vector.
    constants = np.repeat(np.array(assembler.constants[::-1], float), WIDTH)
    data = aligned_zeros(len(constants) + len(assembler.words) + 1).view(np.int64)
    data[: len(constants)], data[len(constants) :] = constants.view(np.int64), [*assembler.words, -1]
    scratch = max((routine.scratch for routine in function.routines), default=0)
    return Routine(_shared_loop().address, data[len(constants) :], assembler.rows + work, scratch, keep=function)


class _Assembler:
    """Gives each value a row, which is free again after its last use."""

    def __init__(self, function: Function, sources: Sequence[int], targets: Sequence[int]) -> None:
        self.words: list[int] = []
        self.constants: list[float] = []
        #: Positions in `words` to which the final count of rows is added: a called routine uses the rows after ours.
        self.in_work_rows: list[int] = []
        self.rows = 1 + max([*sources, *targets])
        steps, results = _with_chains(function), function.results
        last_use = {operand: position for position, (_, operands, _) in steps.items() for operand in operands}
        last_use |= dict.fromkeys(results, -1)
        # A result goes straight to its row, unless that row has an input which may still be needed.
        read = {sources[detail] for case, _, detail in steps.values() if case == "input"}
        direct = {result: row for result, row in zip(results, targets, strict=True) if row not in read}
        fixed, free, homes = self.rows, list[int](), dict[int, int]()
        for position, (case, operands, detail) in steps.items():
            if case == "constant":
                self.constants.append(float(detail))
                homes[position] = -len(self.constants)
                continue
            if case == "input" and last_use[position] >= 0:
                homes[position] = sources[detail]
                continue
            references = [homes[operand] for operand in operands]
            if case == "call":
                self._call(detail, references)
                # A call has no row. Its count of operands is kept, complemented, so that its results can be found.
                homes[position] = ~len(references)
            else:
                if (home := direct.get(position)) is None:
                    home, self.rows = (free.pop(), self.rows) if free else (self.rows, self.rows + 1)
                homes[position] = home
                if case == "result":
                    self.in_work_rows.append(len(self.words) + 2)
                    self._emit("positive", home, ~references[0] + detail)
                elif case == "input":
                    self._emit("positive", home, sources[detail])
                else:
                    self._emit(case, home, *([detail] if case == "parameter" else references))
            for operand in set(operands):
                if last_use[operand] == position and homes[operand] >= fixed:
                    free.append(homes[operand])
        for result, row in zip(results, targets, strict=True):
            if homes[result] != row:
                self._emit("positive", row, homes[result])

    def _emit(self, case: _Case, row: int, a: int, b: int = 0, c: int = 0) -> None:
        self.words += (_CASE_NUMBERS[case], row, a, b, c)

    def _call(self, routine: Routine, references: Sequence[int]) -> None:
        for row, reference in enumerate(references):
            self.in_work_rows.append(len(self.words) + 1)
            self._emit("positive", row, reference)
        self.in_work_rows.append(len(self.words) + 1)
        self._emit("call", 0, routine.function, address_of(routine.code))


def _with_chains(function: Function) -> dict[int, tuple[_Case, tuple[int, ...], Value]]:
    """The instructions by position, with each min, max, product or sum joined to its only user.

    A truth is stored as 0.0 or 1.0, so converting it to a number is only a copy.
    """
    instructions: Sequence[Instruction] = function.instructions
    uses = Counter([*function.results, *(operand for each in instructions for operand in each.operands)])
    steps: dict[int, tuple[_Case, tuple[int, ...], Value]] = {}
    for position, (op, operands, detail, _) in enumerate(instructions):
        inner = operands[0] if op in _CHAINED else -1
        if inner >= 0 and uses[inner] == 1 and steps[inner][0] in _CHAINED:
            inner_op, inner_operands, _ = steps.pop(inner)
            steps[position] = (str(inner_op), op), (*inner_operands, operands[1]), None
        else:
            steps[position] = "positive" if op == "convert" else op, operands, detail
    return steps
