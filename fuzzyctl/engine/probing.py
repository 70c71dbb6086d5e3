"""Looking inside a controller: its signals, degrees and strengths as the engine computes them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.arrays import Floats
from fuzzyctl.engine.batches import Flags, as_rows, run_rows
from fuzzyctl.engine.program import Program, lower
from fuzzyctl.formats import ControllerLike, open_controller


@dataclass(frozen=True)
class Probed:
    """What the engine computed inside a controller, with a first axis over the rows."""

    #: Every input and every block's result, by name.
    signals: dict[str, Floats]
    #: By system and input: (rows, terms).
    degrees: dict[str, dict[str, Floats]]
    #: By system: (rows, rules), after the weights and the activation method.
    strengths: dict[str, Floats]
    #: The `Status` flags of each row.
    status: Flags


def probe(controller: ControllerLike | Program, rows: ArrayLike, *, samples: int | None = None) -> Probed:
    """Compute every inner value of a controller's first step, for each row of inputs.

    Args:
        controller: The controller. To probe it often, pass `lower(controller, probes=True)`.
        rows: The inputs, as an `Evaluator` takes them.
        samples: Defuzzify on this many points of each output's range, in place of exact integration.
    """
    program = (
        controller
        if isinstance(controller, Program)
        else lower(open_controller(controller), probes=True, samples=samples)
    )
    model = program.controller
    inputs = as_rows(rows, model).reshape(-1, len(model.inputs))
    flags = np.empty(len(inputs), np.uint8)
    results, _ = run_rows(program.stepper(), inputs, list(program.probes.values()), flags, None)
    names = [str(key[1]) for key in program.probes if key[0] == "signal"]
    counts = [n for system in model.systems for n in (*(len(v.terms) for v in system.inputs), len(system.rules))]
    parts = iter(np.split(results, np.cumsum([len(names), *counts]), axis=1))
    probed = Probed(dict(zip(names, next(parts).T, strict=True)), {}, {}, flags)
    for system in model.systems:
        probed.degrees[system.name] = {variable.name: next(parts) for variable in system.inputs}
        probed.strengths[system.name] = next(parts)
    return probed
