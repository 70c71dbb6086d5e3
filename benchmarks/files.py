"""Saving and loading large rule bases in each format, and streaming a table."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import best_time, table
from fuzzyctl.formats import ConversionWarning, load, read_table, save, write_table
from fuzzyctl.model import FuzzySystem, Output, Variable, grid, partition

_ROWS = 1_000_000


def _full_grid(sizes: tuple[int, ...]) -> FuzzySystem:
    labels = {f"x{k}": [f"s{j}" for j in range(size)] for k, size in enumerate(sizes)}
    inputs = [Variable(name, (-1, 1), partition(names)) for name, names in labels.items()]
    cells = ["ABCDE"[k % 5] for k in range(math.prod(sizes))]
    return FuzzySystem.from_rules("grid", inputs, [Output("y", (-1, 1), partition("ABCDE"))], grid(labels, "y", cells))


def _rule_bases(folder: Path) -> Iterator[list[object]]:
    systems = [_full_grid((6, 6, 6, 3, 3, 2)), _full_grid((6, 6, 6, 6, 6, 2))]
    for suffix in (".toml", ".fis", ".fcl", ".fll"):
        for system in systems:
            count = len(system.rules)
            # Each load gets a new path, because a file that was just read is not parsed again.
            paths = [folder / f"grid-{count}-{k}{suffix}" for k in range(3)]
            saving = min(best_time(partial(save, system, path), 1) for path in paths)
            loading = min(best_time(partial(load, path), 1) for path in paths)
            yield [suffix, f"{count:,}", 1e6 * saving / count, 1e6 * loading / count]


def run() -> None:
    with TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConversionWarning)
        table("Rule files", ["format", "rules", "save, µs a rule", "load, µs a rule"], _rule_bases(Path(name)))
        path, rows = Path(name, "rows.csv"), np.random.default_rng(0).uniform(-1, 1, (_ROWS, 3))
        theirs = best_time(lambda: np.savetxt(path, rows, delimiter=","), 1)
        writing = ["write", best_time(lambda: write_table(path, ["a", "b", "c"], rows), 2), theirs]
        theirs = best_time(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 2)
        reading = ["read", best_time(lambda: read_table(path).numbers(), 2), theirs]
        table(f"A table of {_ROWS:,} rows and 3 columns", ["", "fuzzyctl, s", "NumPy, s"], [writing, reading])
