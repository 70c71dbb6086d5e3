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
"""The fewest and the most rows to hold out by default. Fewer would choose an epoch by chance, and more no better."""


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

    Args:
        method: The name of a method, such as "anfis".
        data: A table's path, a mapping or a data frame of columns, or an array.
        y: The targets, if they are not columns of `data`.
        inputs: The input columns, or names for those of a bare array. By default they are all but the targets and the
            columns that only label the rows.
        target: The target columns, or names for those of a bare array. By default it is the last column.
        ranges: The low and high end of some columns. By default a range is the span of the rows.
        controller: A controller to start from.
        validation: The rows that choose the best epoch: a share of the rows to hold out, or other data.
        test: Data on which the result is only scored.
        subset: If there are more rows than this, most epochs use only this many, and the last ones use all.
        default_rule: Whether a weak rule takes over where no learned rule fires. Without it, the output falls back
            there, and the status says so.
        clamp: Whether an output is held to its range.
        name: The controller's name. By default it is that of the file or of the method.
        seed: The same seed gives the same result.
        threads: The most threads to use. By default there is one for each core.
        progress: Called with the share of the work that is done, and a short remark.
        **options: The method's own options, such as `sets`, `rules` and `epochs`.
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
    """The controller's description, with its score on the test rows, or else on the validation or training rows."""
    last = [(one.name, *list(one.scores.items())[-1]) for one in fits]
    return f"Fitted by {method.name}. " + " ".join(f"{name}, {rows}: {score}." for name, rows, score in last)
