"""`distill`: a few rules that imitate a teacher, also in the states that their own mistakes lead to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzyctl.engine import Stepper, lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.fitting import fit
from fuzzyctl.learning.methods.registry import find_method, share, whole
from fuzzyctl.learning.reinforcement.actions import action_range
from fuzzyctl.learning.reinforcement.references import STUDENT_RATIO, excess_cost
from fuzzyctl.learning.reinforcement.results import Learning
from fuzzyctl.learning.reinforcement.teachers import Teacher
from fuzzyctl.learning.reinforcement.validation import Experience, Snapshot, Validator, learning_split
from fuzzyctl.model import Controller, FuzzySystem, Range
from fuzzyctl.sim import (
    DEFAULT_EPISODES,
    EpisodeSplit,
    Progress,
    Scenario,
    ScenarioLike,
    load_scenario,
    simulate,
)

_MOST_ROUNDS = 100
_RULES, _EPISODES_IN_A_ROUND = 16, 64
_MARGIN = 0.1
"""How far a range reaches beyond the values seen, as a share of their span."""


def distill(
    scenario: ScenarioLike,
    teacher: Any = None,
    *,
    inputs: Sequence[str] | None = None,
    method: str = "anfis",
    rounds: int = 5,
    samples: int = 2_000,
    scatter: float = 0.05,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Learning:
    """Fit a few rules that imitate a teacher.

    The first round has the teacher label states that it visits itself, and each later round states that the student
    visits. The validation episodes choose the best round's student, and the test episodes compare it with the teacher.

    Args:
        scenario: A scenario, its file or a built-in name.
        teacher: An object with `predict`, a function of an observation, a controller, or "FILE.py:NAME". By default it
            is the scenario's baseline.
        inputs: The signals in an observation. By default they are the scenario's sensors and then its set points.
        method: The method of `fit` that makes the student.
        rounds: How often states are labelled and the student is fitted.
        samples: How many visited states each round labels.
        scatter: How many more it labels anywhere within the ranges, as a share of `samples`.
        episodes: The number of test episodes.
        seed: The same seed gives the same result.
        threads: How many threads run episodes. By default there is one for each core.
        progress: Called with the share of the work that is done, and a short remark.
        **options: The options of the method, such as `rules`.
    """
    chosen = find_method(method)
    options = chosen.checked(options)
    rounds, samples = whole(1, _MOST_ROUNDS)(rounds, "'rounds'"), whole(10, 10**7)(samples, "'samples'")
    scatter = share(scatter, "'scatter'")
    scenario = load_scenario(scenario)
    validator = Validator(scenario, learning_split(scenario, seed, None, episodes), threads, progress)
    teacher, count = (
        Teacher(scenario, teacher, [inputs] if isinstance(inputs, str) else inputs),
        validator.split.validation,
    )
    teachers_score = validator.score(teacher.stepper, "teacher", Experience())
    if teachers_score.failures == count:
        fix = f"Check that it expects {', '.join(teacher.inputs)}, in that order, and run it alone first."
        raise FuzzyctlError(f"the teacher itself fails in all {count} validation episodes", fix)
    examples, driver = _Examples(scenario, teacher, validator.split, threads), teacher.stepper
    students: list[tuple[Snapshot, Controller]] = []
    for number in range(rounds):
        examples.add(driver, samples, scatter)
        student = examples.student(chosen.name, options)
        driver = lower(student).stepper()
        students.append((validator.score(driver, "student", examples.experience, (number + 1) / rounds), student))
    # Of equally good students, the one that has seen the most examples is kept.
    best, student = min(reversed(students), key=lambda pair: pair[0].rank)
    test = validator.split.compare(scenario, {"teacher": teacher.stepper, "student": student}, threads=threads)
    fault = None
    if best.failures > teachers_score.failures:
        cause = f"the best student failed in {best.failures} of {count} validation episodes"
        fault = f"{cause}, and its teacher in {teachers_score.failures}", "Allow more rules or more rounds."
    elif excess := excess_cost(test["student"], {"teacher": test["teacher"]}, STUDENT_RATIO):
        fault = excess, "Allow more rules or more rounds."
    constant = ", ".join(name for name in teacher.inputs if name not in student.input_names)
    notes = (f"The student does not read {constant}, which never changed.",) if constant else ()
    rules, history = sum(len(system.rules) for system in student.systems), tuple(validator.history)
    return Learning("distill", student, None, test, validator.split, rules, history, best, fault, notes)


class _Examples:
    """The states visited so far, and the teacher's actions in them."""

    def __init__(self, scenario: Scenario, teacher: Teacher, split: EpisodeSplit, threads: int | None) -> None:
        self._scenario, self._teacher, self._split, self._threads = scenario, teacher, split, threads
        self._random = np.random.default_rng(split.seed)
        self._limits = {name: limits for name in teacher.actions if (limits := action_range(scenario, name))}
        self.states, self._actions = np.empty((0, len(teacher.inputs))), np.empty((0, len(teacher.actions)))
        self.experience = Experience()

    def add(self, driver: Stepper, count: int, scatter: float) -> None:
        """Label states from the next training episodes under this driver, and a few more around them."""
        scenario, episodes, before = self._scenario, _EPISODES_IN_A_ROUND, self.experience
        first = int(self._split.training_seeds(before.episodes + 1)[-1])
        run = simulate(scenario, driver, episodes=episodes, seed=first, traces=episodes, threads=self._threads)
        names = tuple(f"{name}.measured" if name in scenario.sensors else name for name in self._teacher.inputs)
        visited = replace(run, input_signals=names).controller_inputs()
        states = self._random.choice(visited, min(count, len(visited)), replace=False)
        # A rule that no state reaches could take any value, and leave a cliff right beside the visited states.
        scattered = self._random.uniform(visited.min(0), visited.max(0), (round(scatter * count), states.shape[1]))
        states = np.concatenate([states, scattered])
        self.states = np.concatenate([self.states, states])
        self._actions = np.concatenate([self._actions, self._teacher.label(states)])
        self.experience = Experience(len(self.states), before.episodes + episodes, before.failures + run.failures)

    def student(self, method: str, options: dict[str, Any]) -> Controller:
        scenario, teacher = self._scenario, self._teacher
        columns = {name: column for name, column in zip(teacher.inputs, self.states.T, strict=True) if np.ptp(column)}
        inputs = list(columns)
        for name, column in zip(teacher.actions, self._actions.T, strict=True):
            # Clipping at the limits would leave the rules a corner to fit, which the student's own clamp makes anyway.
            columns[name] = np.clip(column, *_widened(self._limits[name], 1.0)) if name in self._limits else column
            if not np.ptp(columns[name]):
                cause = f"the teacher's {name} is always {columns[name][0]:g}"
                raise FuzzyctlError(cause, "Check the order and the units of its inputs.")
        spans = {name: (column.min(), column.max()) for name, column in columns.items()}
        found = fit(
            method,
            columns,
            inputs=inputs,
            target=teacher.actions,
            ranges={name: _widened(span, _MARGIN) for name, span in spans.items()},
            name="student",
            seed=self._split.seed,
            threads=self._threads,
            **(_anfis_options(options, len(inputs)) if method == "anfis" else options),
        ).controller
        units = scenario.units | {name: scenario.sensor_unit(name) for name in scenario.sensors}
        return replace(
            found,
            blocks=tuple(_for_plant(system, units, self._limits) for system in found.systems),
            description=f"Distilled on {scenario.name} by {method}, with seed {self._split.seed}",
        )


def _anfis_options(options: dict[str, Any], inputs: int) -> dict[str, Any]:
    """ANFIS's options for a student.

    It gets few epochs, because the closed loop gains little from a fit's last digits. It gets a grid only if that has
    exactly the number of rules asked for, or if its sets are of a shape that needs one.
    """
    defaults: dict[str, Any] = {"epochs": 20, "refine": 20}
    if "sets" not in options:
        rules = options.get("rules", _RULES)
        fills_grid = round(rules ** (1 / inputs)) ** inputs == rules
        is_curved = options.get("shape", "bell") in ("bell", "gaussian")
        defaults |= {"rules": rules, "layout": "clusters" if is_curved and not fills_grid else "grid"}
    return defaults | options


def _for_plant(system: FuzzySystem, units: Mapping[str, str], limits: Mapping[str, Range]) -> FuzzySystem:
    """The system with the plant's units, and clamped to the action's limits."""
    (output,) = system.outputs
    low, high = ((end - output.offset) / output.scale for end in limits.get(output.name, output.limits))
    output = replace(output, range=(low, high), unit=units[output.name], clamp=True)
    return replace(system, inputs=tuple(replace(v, unit=units[v.name]) for v in system.inputs), outputs=(output,))


def _widened(span: Range, part: float) -> Range:
    """The span widened on each side by this part of its length, and rounded so that the file is readable."""
    margin = part * (span[1] - span[0])
    digits = 1 - math.floor(math.log10(margin))
    return round(float(span[0] - margin), digits), round(float(span[1] + margin), digits)
