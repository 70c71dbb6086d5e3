"""One step that runs or tracks, as each lane asks. A closed loop needs it when an operator takes over."""

from collections.abc import Callable

from fuzzyctl.compiler import Value, placeholder, select
from fuzzyctl.engine.step import Step


def with_operator(trace: Callable[..., Step], outputs: range) -> Step:
    """Trace a step whose rows of `outputs` hold, before it, what an operator applies, or NaN for the controller's own.

    If any output is applied by hand, the memory tracks all of them. `trace(tracking, applied)` gives each of the two
    steps that are joined.
    """
    running, given = trace(False, ()), [placeholder(row) for row in outputs]
    applied = [select(x == x, x, running.results[row]) for x, row in zip(given, outputs, strict=True)]
    tracking = trace(True, applied)
    by_hand: Value = False
    for x in given:
        by_hand = by_hand | (x == x)
    assert list(tracking.cells) == list(running.cells), "tracking works on the same memory"
    for row, value in (tracking.results | dict(zip(outputs, applied, strict=True))).items():
        running.results[row] = select(by_hand, value, running.results[row])
    running.fell_back = select(by_hand, False, running.fell_back)
    return running
