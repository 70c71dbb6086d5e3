"""The twin's one kernel. It reads any program as data, so a new controller compiles nothing."""

from functools import cache
from typing import Any

import numpy as np
from numba import carray

from fuzzyctl.engine.jit import callback, kernel, subroutine
from fuzzyctl.engine.stepper import STEP, padded
from fuzzyctl.firmware.codes import Codes
from fuzzyctl.firmware.fixed_point.bytecode import (
    BROKEN,
    END,
    FIRST_INPUT,
    HEADER,
    INPUTS,
    OUTPUTS,
    REGISTERS,
    STARTED,
    STATUS,
    TRACKING,
    WORDS,
    Op,
)

_LANES = 128


@subroutine
def _interpret(code: Any, r: Codes, lanes: int) -> None:
    """One step. `r` is [register, lane]. A lane that a mask has switched off computes on, so indices are clipped."""
    at, end = HEADER, code[END]
    while at < end:
        op, to, a, b, c, d = code[at], code[at + 1], code[at + 2], code[at + 3], code[at + 4], code[at + 5]
        at += WORDS
        if op == Op.ADD:
            for i in range(lanes):
                r[to, i] = r[a, i] + r[b, i]
        elif op == Op.SUBTRACT:
            for i in range(lanes):
                r[to, i] = r[a, i] - r[b, i]
        elif op == Op.MULTIPLY:
            for i in range(lanes):
                r[to, i] = r[a, i] * r[b, i]
        elif op == Op.LEFT:
            for i in range(lanes):
                r[to, i] = r[a, i] << (r[b, i] & 63)
        elif op == Op.RIGHT:
            for i in range(lanes):
                r[to, i] = r[a, i] >> (r[b, i] & 63)
        elif op == Op.AND:
            for i in range(lanes):
                r[to, i] = r[a, i] & r[b, i]
        elif op == Op.OR:
            for i in range(lanes):
                r[to, i] = r[a, i] | r[b, i]
        elif op == Op.MIN:
            for i in range(lanes):
                r[to, i] = min(r[a, i], r[b, i])
        elif op == Op.MAX:
            for i in range(lanes):
                r[to, i] = max(r[a, i], r[b, i])
        elif op == Op.LESS:
            # c is 1 for "at most".
            for i in range(lanes):
                r[to, i] = r[a, i] < r[b, i] + c
        elif op == Op.EQUAL:
            # c is 1 for "unequal".
            for i in range(lanes):
                r[to, i] = (r[a, i] == r[b, i]) ^ c
        elif op == Op.SELECT:
            for i in range(lanes):
                r[to, i] = r[c, i] ^ ((r[b, i] ^ r[c, i]) & -r[a, i])
        elif op == Op.SET:
            for i in range(lanes):
                r[to, i] = a
        elif op == Op.COPY:
            for i in range(lanes):
                r[to, i] = r[a, i]
        elif op == Op.COPY_IF:
            for i in range(lanes):
                r[to, i] ^= (r[to, i] ^ r[a, i]) & -r[b, i]
        elif op == Op.LOOK_UP:
            for i in range(lanes):
                r[to, i] = code[np.uint64(end + c + min(max(r[a, i], 0), b - 1))]
        elif op == Op.LOAD:
            for i in range(lanes):
                r[to, i] = r[np.uint64(c + min(max(r[a, i], 0), b - 1)), i]
        elif op == Op.STORE_IF:
            for i in range(lanes):
                if r[d, i]:
                    r[np.uint64(to + min(max(r[a, i], 0), b - 1)), i] = r[c, i]
        elif op == Op.CHECK:
            for i in range(lanes):
                r[to, i] |= r[b, i] & ((r[a, i] < c) | (r[a, i] > d))
        elif op == Op.SKIP:
            active = 0
            for i in range(lanes):
                active |= r[a, i]
            at = at if active else b
        else:
            for i in range(lanes):
                r[to, i] += 1
            at = b if r[to, 0] < a else at


@kernel
def run_sequences(code: Codes, given: Codes, results: Codes) -> bool:
    """Run each lane of [step, row, lane] from `init`; false if a value left its stated range.

    The given rows are the inputs, then optionally the applied outputs and whether to track.
    The rows of the results are the outputs and the status.
    """
    r = np.zeros((code[REGISTERS], _LANES), np.int64)
    outputs, codes = code[OUTPUTS], code[INPUTS] + code[OUTPUTS]
    for first in range(0, given.shape[2], _LANES):
        lanes = min(_LANES, given.shape[2] - first)
        for i in range(lanes):
            r[STARTED, i] = 0
        for step in range(given.shape[0]):
            for row in range(given.shape[1]):
                to = FIRST_INPUT + row if row < codes else TRACKING
                for i in range(lanes):
                    r[to, i] = given[step, row, np.uint64(first + i)]
            _interpret(code, r, lanes)
            for row in range(outputs + 1):
                source = FIRST_INPUT + codes + row if row < outputs else STATUS
                for i in range(lanes):
                    results[step, row, np.uint64(first + i)] = r[source, i]
    broken = 0
    for i in range(_LANES):
        broken |= r[BROKEN, i]
    return broken == 0


def _step_values(code: Any, table: Any, memory: Any, lanes: int) -> None:
    """A `Stepper`'s function. The table has a scale, an offset and an invalid code for each input and output."""
    inputs, outputs = code[INPUTS], code[OUTPUTS]
    rows = carray(memory, (inputs + outputs + 1 + code[REGISTERS], padded(lanes)))
    r = rows[inputs + outputs + 1 :].view(np.int64)
    for k in range(inputs):
        scale, offset, invalid = table[3 * k], table[3 * k + 1], table[3 * k + 2]
        for i in range(lanes):
            exact = (rows[k, i] - offset) / scale
            r[FIRST_INPUT + k, i] = min(max(np.rint(exact), invalid + 1), -invalid - 1) if exact == exact else invalid
    _interpret(code, r, lanes)
    for k in range(inputs, inputs + outputs):
        for i in range(lanes):
            rows[k, i] = table[3 * k + 1] + table[3 * k] * r[FIRST_INPUT + outputs + k, i]
    for i in range(lanes):
        rows[inputs + outputs, i] = r[STATUS, i]


@cache
def step_function() -> Any:
    """Compiled on first use, because most exports never close a loop."""
    return callback(STEP)(_step_values)
