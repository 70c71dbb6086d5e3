"""Test vectors: seeded calls that exercise a controller's edge cases, range and memory, with the twin's answers."""

from collections.abc import Sequence

import numpy as np

from fuzzyctl.arrays import Integers
from fuzzyctl.firmware.codes import Field, code_limits
from fuzzyctl.firmware.fixed_point import Twin
from fuzzyctl.firmware.targets import Vectors

HOST_CALLS = 20_000
"""The compiled C is compared with the twin in this many calls on this computer."""

_RUN = 32
"""The number of calls in one run of jumps or of drift."""


def _edges(fields: Sequence[Field]) -> Integers:
    """Rows with all inputs at one edge case, and then with each input alone at it.

    The cases are 0, both ends of the range, the invalid code, just beyond both ends, and the extremes of the C type.
    """
    edge_codes = np.array(
        [
            [
                int(np.clip(round(f.code(0.0)), f.min_code, f.max_code)),
                f.min_code,
                f.max_code,
                f.invalid_code,
                max(f.min_code - 1, f.invalid_code + 1),
                min(f.max_code + 1, -f.invalid_code - 1),
                f.invalid_code + 1,
                -f.invalid_code - 1,
            ]
            for f in fields
        ]
    ).T
    alone = [
        np.where(np.arange(len(fields)) == k, row, edge_codes[0]) for row in edge_codes[1:] for k in range(len(fields))
    ]
    return np.vstack([edge_codes, *alone])


def _walks_and_jumps(fields: Sequence[Field], count: int, random: np.random.Generator) -> Integers:
    """Runs of rows that jump anywhere, and runs that drift near 0 or a common value, as in a closed loop."""
    low, high = code_limits(fields)
    runs = []
    for run in range(-(-count // _RUN)):
        if run % 2 == 0:
            runs.append(random.integers(low, high, (_RUN, len(fields)), endpoint=True))
            continue
        model = fields[int(random.integers(len(fields)))]
        common = model.value(random.uniform(model.min_code, model.max_code)) * random.integers(2)
        start = np.array([field.code(common) for field in fields])
        start = np.where((low <= start) & (start <= high), start, random.uniform(low, high))
        steps = random.normal(0, (high - low) * 10 ** random.uniform(-3.5, -1.5), (_RUN, len(fields)))
        runs.append(np.clip(np.rint(start + steps.cumsum(axis=0)), low, high).astype(np.int64))
    return np.vstack(runs)[:count]


def input_rows(inputs: Sequence[Field], count: int, random: np.random.Generator) -> Integers:
    """`count` rows of codes for the `inputs`: first the edge cases, then walks and jumps drawn from `random`."""
    return np.vstack([_edges(inputs), _walks_and_jumps(inputs, count, random)])[:count]


def vectors_for(twin: Twin, inputs: Sequence[Field], outputs: Sequence[Field], count: int, seed: int = 0) -> Vectors:
    """`count` calls with the `twin`'s answers, for these `inputs`, `outputs` and `seed`. One in fifty calls `track`."""
    random = np.random.default_rng(seed)
    codes = input_rows(inputs, count, random)
    track = (random.random(count) < 0.02) & (np.arange(count) >= len(_edges(inputs)))
    # Manual operation often goes with a failed sensor.
    blind = np.flatnonzero(track)[::2]
    codes[blind, random.integers(len(inputs), size=len(blind))] = inputs[0].invalid_code
    applied = np.column_stack([random.integers(f.min_code, f.max_code, count, endpoint=True) for f in outputs])
    return Vectors(codes, *twin.run(codes, track, applied), track=track)
