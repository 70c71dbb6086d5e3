"""`fit`: from data to a scored controller, by any of the methods."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import ControllerLike, open_controller
from fuzzyctl.learning.assessment import assessed
from fuzzyctl.learning.data.columns import Column, Data
from fuzzyctl.learning.data.ranges import axis_for, out_of_range_note, stated_ranges
from fuzzyctl.learning.data.samples import Samples, naming_file_in_errors, read_samples
from fuzzyctl.learning.data.task import SUBSET, Fitted, Task
from fuzzyctl.learning.methods import online
from fuzzyctl.learning.methods.registry import METHODS, FitMethod, find_method, share, whole
from fuzzyctl.learning.methods.starts import system_for, with_systems
from fuzzyctl.learning.results import Fit, TargetFit
from fuzzyctl.model import Controller, Range
from fuzzyctl.sim import Progress

_HELD_OUT_SHARE = 0.1
_HELD_OUT_ROWS = (100, 5_000)
"""By default: fewer rows than this would choose by chance, and more would choose no better."""


def fit(
    method: str,
    data: Data,
    y: ArrayLike | None = None,
    *,
    inputs: Column | Sequence[Column] | None = None,
    target: Column | Sequence[Column] | None = None,
    ranges: Mapping[str, Range] | None = None,
    controller: ControllerLike | None = None,
    validation: float | Data | None = None,
    test: Data | None = None,
    subset: int = SUBSET,
    default_rule: bool = True,
    clamp: bool = True,
    name: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Fit:
    """Learn rules from rows of inputs and targets. Each target gets a fuzzy system of its own.

    `data` is a table's path, a mapping or data frame of columns, or an array. The last column is the target,
    unless `y` gives the targets or `target` names them; the other columns are the inputs, unless `inputs` lists
    them. For bare arrays, those two give the names.

    `controller` is one to start from. `validation` is the share of the rows to hold out, or other data; it chooses
    the best epoch, while `test` only scores the result. Of more than `subset` rows, most epochs use that many and the
    last ones all. Where no learned rule fires, a weak `default_rule` takes over; without it, the output falls back and
    the status says so. Without `clamp`, an output may leave its range.
    `options` are the method's own, such as `sets`, `rules` and `epochs`.
    """
    chosen = find_method(method)
    options = chosen.checked(options)
    random, subset = np.random.default_rng(whole(0, 2**63)(seed, "the seed")), whole(10)(subset, "'subset'")
    start = _starting_controller(chosen, controller, ranges)
    samples = read_samples(data if y is None else (data, y), inputs, target, start, chosen.classifies)
    parts = _parts(samples, validation, chosen, random) | (
        {} if test is None else {"test": samples.read_same_columns(test)}
    )
    name = name or (Path(data).stem if isinstance(data, str | os.PathLike) else chosen.name)
    fits, notes = [], [note for part in parts.values() for note in part.notes]

    def train(task: Task) -> Fitted:
        fitted = (online.trainer(chosen) if chosen.online else chosen.module.train)(task, **options)
        return fitted if clamp else _unclamped(fitted)

    with naming_file_in_errors(data), threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        stated = stated_ranges(ranges, samples)
        for k, goal in enumerate(samples.targets):
            begun = system_for(start, goal) if start else None
            if begun and not begun.rules and chosen.name != "wang-mendel":
                raise FuzzyctlError(f"the controller has no rules for '{goal}'", "Let wang-mendel write them first.")
            *axes, output = (
                axis_for(column, samples, stated, chosen.margin, begun)
                for column in (*(begun.reads if begun else samples.inputs), goal)
            )
            for label, some in (("rows", samples), ("test rows", parts.get("test", samples[:0]))):
                notes += filter(
                    None, (out_of_range_note(axis, some.column(axis.name), label) for axis in (*axes, output))
                )
            rows = {key: parts[key].rows(axes, output, threads) for key in parts.keys() - {"test"}}
            task = Task(
                begun.name if begun else name if len(samples.targets) == 1 else f"{goal}_rules",
                tuple(axes),
                output,
                rows["training"],
                rows.get("validation"),
                begun,
                samples.classes,
                subset,
                random,
                _part_of(progress, k, len(samples.targets)),
            )
            fits.append(assessed(train, task, parts, chosen, default_rule))
            notes += task.notes
    systems, description = [one.system for one in fits], _description(chosen, fits)
    if start:
        result = with_systems(start, systems, description)
    else:
        result = Controller(name, systems, inputs=samples.inputs, outputs=samples.targets, description=description)
    return Fit(
        chosen.name, result, start, tuple(fits), tuple(dict.fromkeys(notes)), samples.sources[: len(samples.inputs)]
    )


def _starting_controller(
    method: FitMethod, controller: ControllerLike | None, ranges: Mapping[str, Range] | None
) -> Controller | None:
    if controller is None:
        return None
    if not method.continues:
        able = ", ".join(name for name, other in METHODS.items() if other.continues)
        raise FuzzyctlError(f"{method.name} makes its own sets and rules", f"To start from a controller, use: {able}.")
    if ranges and method.name != "anfis":
        raise FuzzyctlError(f"{method.name} keeps the controller's ranges", "Leave the ranges out.")
    return open_controller(controller)


def _parts(samples: Samples, validation: Any, method: FitMethod, random: np.random.Generator) -> dict[str, Samples]:
    """The training rows, in their order, and any validation rows."""
    if validation is None:
        count = min(int(len(samples) * _HELD_OUT_SHARE), _HELD_OUT_ROWS[1])
        if not method.iterates or count < _HELD_OUT_ROWS[0]:
            count = 0
    elif isinstance(validation, Real):
        count = min(int(np.ceil(len(samples) * share(validation, "the validation share"))), len(samples) - 1)
    else:
        return {"training": samples, "validation": samples.read_same_columns(validation)}
    if count == 0:
        return {"training": samples}
    held = np.zeros(len(samples), dtype=bool)
    held[random.choice(len(samples), count, replace=False)] = True
    return {"training": samples[np.flatnonzero(~held)], "validation": samples[np.flatnonzero(held)]}


def _unclamped(fitted: Fitted) -> Fitted:
    outputs = tuple(replace(output, clamp=False) for output in fitted.system.outputs)
    return replace(fitted, system=replace(fitted.system, outputs=outputs))


def _part_of(progress: Progress | None, part: int, parts: int) -> Progress:
    return lambda done, remark: progress((part + done) / parts, remark) if progress else None


def _description(method: FitMethod, fits: Sequence[TargetFit]) -> str:
    """The saved file states its own score, on the rows that had the least say in it."""
    last = [(one.name, *list(one.scores.items())[-1]) for one in fits]
    return f"Fitted by {method.name}. " + " ".join(f"{name}, {rows}: {score}." for name, rows, score in last)
