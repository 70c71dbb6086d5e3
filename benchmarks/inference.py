"""Inference beside ferrifuzz at resolution 100 on all cores, or pyfuzzylite where ferrifuzz lacks the feature.

pyfuzzylite needs an older NumPy: name a Python that has it in PYFUZZYLITE_PYTHON, as `make bench` does.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import fuzzyctl
from benchmarks.harness import best_time, ferrifuzz_system, table
from fuzzyctl import Evaluator, FuzzySystem, Output, Term, Variable, compiler, grid, partition
from fuzzyctl.model import Operator

REFERENCE = Path(__file__).parent.parent / "tests" / "reference"
ROWS = 1_000_000
CALLS = 5_000


def reference(name: str, *, output: dict[str, Any] | None = None, **operators: Any) -> FuzzySystem:
    """A reference controller, with some of its operators changed."""
    (system,) = fuzzyctl.load(REFERENCE / f"{name}.fis").systems
    return replace(
        system,
        outputs=(replace(system.outputs[0], **output or {}),),
        rule_bases=(replace(system.rule_bases[0], **operators),),
    )


def random_grid(*counts: int, sets: int) -> FuzzySystem:
    """Uneven triangles, and a random output set in each cell."""
    rng = np.random.default_rng(sum(counts))

    def terms(count: int) -> tuple[Term, ...]:
        peaks = np.linspace(-1, 1, count) + np.pad(rng.uniform(-0.5, 0.5, count - 2) / count, 1)
        return partition([f"t{k}" for k in range(count)], peaks)

    inputs = [Variable(f"x{k}", (-1, 1), terms(count)) for k, count in enumerate(counts)]
    cells = [f"t{rng.integers(sets)}" for _ in product(*map(range, counts))]
    rules = grid({variable.name: list(variable.index) for variable in inputs}, "y", cells)
    return FuzzySystem.from_rules("grid", inputs, [Output("y", (-1, 1), terms(sets))], rules)


def _with_terms(system: FuzzySystem, defuzzifier: str, make: Any) -> FuzzySystem:
    output = system.outputs[0]
    terms = [Term(term.name, *make(*term.parameters)) for term in output.terms]
    return replace(system, outputs=(Output(output.name, output.range, terms, defuzzifier=defuzzifier),))


def _ferrifuzz_families() -> Iterator[tuple[str, FuzzySystem]]:
    for name in ("pd7x7", "uneven7x7", "pd3x3", "overlap5x5", "sugeno4"):
        yield name, reference(name)
    yield "random 11×11", random_grid(11, 11, sets=9)
    yield "random 5×5×5", random_grid(5, 5, 5, sets=7)
    linear = _with_terms(reference("pd7x7"), "weighted-average", lambda a, b, c: ("linear", (a, c, b)))
    yield "first-order Sugeno 7×7", linear
    yield "pd7x7, product implication", reference("pd7x7", implication="product")
    yield "overlap5x5, product implication", reference("overlap5x5", implication="product")
    yield "gauss5x5", reference("gauss5x5")
    yield "gauss5x5, product implication", reference("gauss5x5", implication="product")
    yield "pd7x7, Einstein AND", reference("pd7x7", conjunction="einstein-product")
    for name, method in product(("pd7x7", "gauss5x5"), ("bisector", "mean-of-maximum")):
        yield f"{name}, {method}", reference(name, output={"defuzzifier": method})


def _pyfuzzylite_families() -> Iterator[tuple[str, FuzzySystem]]:
    for name, norm in product(("pd7x7", "gauss5x5"), ("sum", "probabilistic-sum")):
        yield f"{name}, {norm} aggregation", reference(name, output={"aggregation": norm})
    yield "pd7x7, Einstein implication", reference("pd7x7", implication="einstein-product")
    yield "pd7x7, highest 3 rules", reference("pd7x7", activation=Operator("highest", (3,)))
    yield "Tsukamoto 7×7", _with_terms(reference("pd7x7"), "tsukamoto", lambda a, b, c: ("ramp", (a, c)))


def _rows(system: FuzzySystem, count: int) -> np.ndarray:
    return np.random.default_rng(1).uniform(-1, 1, (count, len(system.inputs)))


def _call_time(function: Any, rows: np.ndarray) -> float:
    lists = rows[:CALLS].tolist()
    return best_time(lambda: [function(row) for row in lists], 9) / len(lists)


def _beside_ferrifuzz(name: str, system: FuzzySystem) -> list[object]:
    rows = _rows(system, ROWS if name in ("pd7x7", "uneven7x7") else ROWS // 4)
    ours, peer = Evaluator(system), ferrifuzz_system(system)
    columns = {name: np.ascontiguousarray(column) for name, column in zip(system.reads, rows.T, strict=True)}
    gap = np.median(abs(ours(rows[:999])[:, 0] - [peer.evaluate(row)[0] for row in rows[:999].tolist()]))
    assert gap < 0.02 * np.ptp(system.outputs[0].range), f"ferrifuzz computes something else for {name}"
    batch, peer_batch = best_time(lambda: ours(rows)), best_time(lambda: peer.compute_batch(columns), 2)
    call, peer_call = _call_time(ours, rows), _call_time(peer.evaluate, rows)
    return [name, batch / len(rows) * 1e9, peer_batch / batch, call * 1e6, peer_call / call]


def _beside_pyfuzzylite(python: str, name: str, system: FuzzySystem) -> list[object]:
    ours, rows = Evaluator(system), _rows(system, 20_000)
    with tempfile.TemporaryDirectory() as folder:
        fuzzyctl.save(system, path := Path(folder, "peer.fll"))
        command = [python, str(Path(__file__).with_name("pyfuzzylite_peer.py")), str(path)]
        peer_row, peer_call = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    row, call = best_time(lambda: ours(rows), 3) / len(rows), _call_time(ours, rows[:500])
    return [name, row * 1e9, peer_row / row, call * 1e6, peer_call / call]


def _growth(*counts: int) -> list[object]:
    system = random_grid(*counts, sets=7)
    compiled, start = compiler.counts["compiled"], time.perf_counter()
    evaluate = Evaluator(system)
    evaluate(_rows(system, 1)[0])
    first, compiled = time.perf_counter() - start, compiler.counts["compiled"] - compiled
    rows = _rows(system, 20_000)
    return [
        len(system.rules),
        first * 1e3,
        compiled,
        best_time(lambda: evaluate(rows)) / len(rows) * 1e9,
    ]


def run() -> None:
    header = ["controller", "ns a row", "× peer", "µs a call", "× peer"]
    table("Inference beside ferrifuzz", header, (_beside_ferrifuzz(*family) for family in _ferrifuzz_families()))
    if python := os.environ.get("PYFUZZYLITE_PYTHON"):
        table(
            "Inference beside pyfuzzylite", header, (_beside_pyfuzzylite(python, *f) for f in _pyfuzzylite_families())
        )
    else:
        print("\nNot run: the features that only pyfuzzylite has. Set PYFUZZYLITE_PYTHON, or use `make bench`.")
    sizes = [(6, 6, 4), (6, 6, 6, 6), (6, 6, 6, 6, 6, 2)]
    header = ["rules", "ms to lower and first evaluate", "compilations", "ns a row"]
    table("A new controller", header, (_growth(*counts) for counts in sizes))
