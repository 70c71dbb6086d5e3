"""A teacher for distillation: anything with `predict`, a Python function, or a controller without memory."""

import inspect
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.engine import Evaluator, Policy, Stepper, lower
from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.formats import open_controller
from fuzzyctl.learning.reinforcement.actions import action_range
from fuzzyctl.learning.results import Fit
from fuzzyctl.learning.stream import Stream
from fuzzyctl.model import Controller, FuzzySystem, Signal, distinct, look_up
from fuzzyctl.sim import Scenario, connections, python_stepper, run_file, user_error

_ROWS_TO_DECIDE = 3
_SAVED_MODELS = (".pkl", ".pickle", ".joblib", ".zip", ".pt", ".pth", ".onnx", ".keras", ".h5")


class Teacher:
    """A teacher of any kind, behind one interface. Its `inputs` and `actions` have the scenario's names.

    Args:
        scenario: The scenario that it controls.
        source: Anything that `distill` takes as a teacher.
        inputs: The signals in an observation, if the user lists them.
    """

    #: Gives a row of actions for each row of inputs.
    label: Callable[[Floats], Floats]
    #: Runs the teacher in closed loop.
    stepper: Stepper

    def __init__(self, scenario: Scenario, source: Any, inputs: Sequence[str] | None) -> None:
        source = scenario.open_baseline() if source is None else _opened(source)
        if source is None:
            raise FuzzyctlError("there is no teacher", "Give one with --teacher, or name a baseline in the scenario.")
        readable, self.actions = connections(scenario, None)
        if isinstance(source, Fit | Stream):
            source = source.evaluator if isinstance(source, Fit) else Evaluator(source.controller)
        if isinstance(source, Policy) and not inputs and _reads_any(scenario, source.controller, readable):
            source = source.controller
        if isinstance(source, Controller):
            self._from_controller(scenario, source, inputs)
            return
        columns = _columns(scenario, source, readable)
        self.inputs = _inputs(scenario, readable, inputs, columns)
        self.label = _PythonTeacher(source, self.inputs, self.actions, columns, _answers(scenario, source))
        outputs: list[Signal | str] = [Signal(name, action_range(scenario, name)) for name in self.actions]
        self.stepper = python_stepper(self.label, list(self.inputs), outputs, "teacher")

    def _from_controller(self, scenario: Scenario, controller: Controller, inputs: Sequence[str] | None) -> None:
        if controller.has_memory:
            cause = f"the teacher '{controller.name}' has memory, which rules on its inputs alone cannot imitate"
            raise FuzzyctlError(cause, "Give a teacher whose action depends only on the present readings.")
        if inputs:
            raise FuzzyctlError(f"the teacher '{controller.name}' names its own inputs", "Leave the inputs out.")
        self.inputs, outputs = connections(scenario, controller)
        self.actions = tuple(name for name in outputs if name in scenario.actuators)
        evaluate, columns = Evaluator(controller), [outputs.index(name) for name in self.actions]
        self.label = lambda observations: evaluate.with_status(observations)[0][:, columns]
        self.stepper = lower(controller).stepper()


def _inputs(
    scenario: Scenario, readable: Sequence[str], given: Sequence[str] | None, columns: Sequence[str]
) -> tuple[str, ...]:
    """The scenario's signal for each column of an observation. The teacher's own names decide wherever they can."""
    known = dict.fromkeys((*readable, "time"))
    own = tuple(map(scenario.wired, columns))
    if not given:
        for name in own:
            if name not in known:
                cause = f"the teacher was fitted to a column '{name}', which is no sensor or set point of the scenario"
                fix = f"List as inputs the signals that stand for {', '.join(columns)}, in that order."
                raise FuzzyctlError(cause, f"{suggest(name, known)} {fix}")
        return own or tuple(readable)
    distinct(given, "inputs")
    for name in given:
        look_up(name, known, "a sensor or a set point of the scenario")
    if own and len(own) != len(given):
        cause = f"{len(given)} inputs are listed, and the teacher was fitted to {', '.join(columns)}"
        raise FuzzyctlError(cause, "List one for each column.")
    # The listed signals that the teacher does not name stand for its other columns, in order.
    others = (name for name in given if name not in own)
    return tuple(name if name in given else next(others) for name in own) or tuple(given)


def _reads_any(scenario: Scenario, controller: Controller, readable: Sequence[str]) -> bool:
    """Whether any input has a name of the scenario. A controller fitted to bare arrays has none, and goes by order."""
    return any(scenario.wired(name) in readable for name in controller.input_names)


def _columns(scenario: Scenario, source: Any, readable: Sequence[str]) -> tuple[str, ...]:
    """A teacher's own names for what it reads. scikit-learn remembers those of the data frame that it was fitted to."""
    if isinstance(source, Evaluator) and _reads_any(scenario, source.controller, readable):
        return source.controller.input_names
    return tuple(map(str, getattr(source, "feature_names_in_", ())))


def _answers(scenario: Scenario, source: Any) -> tuple[str, ...]:
    """The scenario's names for the columns of an answer, which our evaluators and estimators know."""
    last = source[-1] if hasattr(source, "named_steps") else source  # A pipeline's last step gives the answer.
    controller = last.controller if isinstance(last, Evaluator) else getattr(last, "controller_", None)
    return tuple(map(scenario.wired, getattr(controller, "output_names", ())))


def _opened(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return open_controller(source) if isinstance(source, FuzzySystem) else source
    file, _, name = os.fspath(source).rpartition(":")
    if not file.lower().endswith(".py"):
        file, name = os.fspath(source), "teacher"
    if Path(file).suffix.lower() in _SAVED_MODELS:
        fix = "Load it in a Python file of your own, as teacher = …, and give that file."
        raise FuzzyctlError("fuzzyctl does not load saved models, since loading one can run code", fix, file=file)
    if not file.lower().endswith(".py"):
        return open_controller(file)
    if not Path(file).is_file():
        raise FuzzyctlError("there is no such file", "Give the teacher's path.", file=file)
    scope = run_file(Path(file))
    if name not in scope:
        raise FuzzyctlError(f"it defines no '{name}'", "Define it, or name the teacher as in FILE.py:NAME.", file=file)
    return _opened(scope[name]) if isinstance(scope[name], FuzzySystem) else scope[name]


class _PythonTeacher:
    """Calls a teacher in Python: on whole batches if it answers those as it does single rows, or else row by row."""

    def __init__(
        self, source: Any, inputs: Sequence[str], actions: Sequence[str], columns: Sequence[str], answers: Sequence[str]
    ) -> None:
        self._function = self._ask = getattr(source, "predict", source)
        if not callable(self._ask):
            fix = "Give a function of an observation, an object with predict, or a controller."
            raise FuzzyctlError(f"a {type(source).__name__} cannot be a teacher", fix)
        with suppress(ValueError):  # Some built-in functions have no signature.
            if "deterministic" in inspect.signature(self._ask).parameters:
                self._ask = partial(self._ask, deterministic=True)
        self._inputs, self._actions, self._predicts = inputs, actions, hasattr(source, "predict")
        self._label: Callable[[Floats], Floats] | None = None
        self._columns, self._answers = list(columns), answers

    def __call__(self, observations: Floats) -> Floats:
        actions = (self._label or self._choose(observations))(observations)
        for row in observations[~np.isfinite(actions).all(axis=1)][:1]:
            where = ", ".join(f"{name} = {value:.4g}" for name, value in zip(self._inputs, row, strict=True))
            raise FuzzyctlError(f"the teacher returned NaN or infinity at {where}", "Make it give a finite action.")
        return actions

    def _choose(self, observations: Floats) -> Callable[[Floats], Floats]:
        if self._columns:
            return self._all_at_once
        different = np.unique(observations, axis=0)
        # The trial is not square, so that a function of one observation cannot mistake its rows for inputs.
        trial = different[np.arange(len(self._inputs) + len(self._actions) + 1) % len(different)]
        label = self._all_at_once if self._takes_batches(trial) else self._one_by_one
        # Equal rows, as at the start of episodes, would hide a function that mixes them up.
        self._label = label if len(different) >= _ROWS_TO_DECIDE else None
        return label

    def _takes_batches(self, trial: Floats) -> bool:
        together, apart = (_attempt(label, trial) for label in (self._all_at_once, self._one_by_one))
        if together is None or apart is None:
            # If both fail, the error to show is that of the usual way to call such a teacher.
            return apart is None and (together is not None or self._predicts)
        return np.allclose(apart, together, rtol=1e-4, atol=1e-5 * abs(together).max())

    def _one_by_one(self, observations: Floats) -> Floats:
        return np.concatenate([self._answer(row, 1) for row in observations])

    def _all_at_once(self, observations: Floats) -> Floats:
        return self._answer(observations, len(observations))

    def _answer(self, observations: Floats, count: int) -> Floats:
        fix = f"It is given {', '.join(self._inputs)}, in that order, and must return {', '.join(self._actions)}."
        try:
            answer = self._ask(self._with_names(observations.copy()))
            # Stable-Baselines3 returns its state too.
            answer = answer[0] if self._predicts and isinstance(answer, tuple) else answer
            names, values = self._columns_of(answer)
        except Exception as error:
            cause = f"the teacher failed with {type(error).__name__}: {str(error).rstrip('.')[:200]}"
            raise _located(FuzzyctlError(cause, fix), error, self._function) from None
        actions = self._in_order(names, values)
        if actions.squeeze().shape != np.empty((count, len(self._actions))).squeeze().shape:
            raise FuzzyctlError(f"the teacher returned shape {actions.shape} for shape {observations.shape}", fix)
        return actions.reshape(count, -1)

    def _with_names(self, observations: Floats) -> Any:
        """A model that was fitted to a data frame gets one, since a pipeline may pick its columns by name."""
        if not self._columns or not find_spec("pandas"):
            return observations
        return import_module("pandas").DataFrame(observations, columns=self._columns)

    def _columns_of(self, answer: Any) -> tuple[Sequence[str], Floats]:
        """The names of an answer's columns, if it has any, and its numbers."""
        if hasattr(answer, "keys") and (names := [key for key in answer.keys() if isinstance(key, str)]):  # noqa: SIM118
            return names, np.stack([np.asarray(answer[name], dtype=float) for name in names], axis=-1)
        return self._answers if set(self._answers) & set(self._actions) else (), np.asarray(answer, dtype=float)

    def _in_order(self, names: Sequence[str], values: Floats) -> Floats:
        """An answer with names is put in the scenario's order. A lone column can only be the lone action."""
        if not names or len(names) == len(self._actions) == 1:
            return values
        for action in self._actions:
            if action not in names:
                fix = f"Name its answers {', '.join(self._actions)}, or return a plain array in that order."
                raise FuzzyctlError(f"the teacher gives {', '.join(names)}, but not '{action}'", fix)
        return values[..., [names.index(action) for action in self._actions]]


def _attempt(label: Callable[[Floats], Floats], observations: Floats) -> Floats | None:
    try:
        return label(observations)
    except FuzzyctlError:
        return None


def _located(fault: FuzzyctlError, error: Exception, function: Any) -> FuzzyctlError:
    """The fault with the file and line of the error, if the teacher is a plain function that the user wrote."""
    if not inspect.isfunction(function):
        return fault
    located = user_error(error, function)
    return fault.at(located.file, located.line)
