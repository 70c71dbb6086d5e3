"""`distill`: a few rules that imitate a teacher, also in the states that their own mistakes lead to."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzyctl.engine import Stepper, lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.fitting import fit
from fuzzyctl.learning.methods.registry import find_method, share, whole
from fuzzyctl.learning.reinforcement.actions import action_range
from fuzzyctl.learning.reinforcement.references import STUDENT_RATIO, dearer_than_allowed
from fuzzyctl.learning.reinforcement.results import Learning
from fuzzyctl.learning.reinforcement.snapshots import Judge, Snapshot
from fuzzyctl.learning.reinforcement.teachers import Teacher
from fuzzyctl.model import Controller, FuzzySystem, Range
from fuzzyctl.sim import (
    DEFAULT_EPISODES,
    Progress,
    Scenario,
    ScenarioLike,
    compare,
    episode_seeds,
    load_scenario,
    simulate,
)

_FIRST_STREAM, _MOST_ROUNDS = 100, 100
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
    """Fit rules to a teacher: an object with `predict`, a function of an observation, a controller, or "FILE.py:NAME".

    The default is the scenario's baseline. An observation holds the `inputs`, by default the scenario's sensors and
    then its set points. The first round labels `samples` states that the teacher visits, and each later one as many
    that the student does. The share `scatter` more lie anywhere within their ranges. `method` and `options`, such as
    `rules`, are those of `fit`. The best round's student is scored against the teacher on `episodes` others.
    """
    chosen = find_method(method)
    options = chosen.checked(options)
    rounds, samples = whole(1, _MOST_ROUNDS)(rounds, "'rounds'"), whole(10, 10**7)(samples, "'samples'")
    scatter = share(scatter, "'scatter'")
    episode_seeds(episodes, seed)  # Refuses bad ones before the long work.
    scenario = load_scenario(scenario)
    master = Teacher(scenario, teacher, [inputs] if isinstance(inputs, str) else inputs)
    lessons = _Lessons(scenario, master, seed, threads)
    judge = Judge(scenario, None, seed, threads, progress)
    if judge.score(master.stepper, "teacher").failures == len(judge.seeds):
        fix = f"Check that it expects {', '.join(master.inputs)}, in that order, and run it alone first."
        raise FuzzyctlError(f"the teacher itself fails in all {len(judge.seeds)} validation episodes", fix)
    students: list[tuple[Snapshot, Controller]] = []
    driver = master.stepper
    for number in range(rounds):
        lessons.add(driver, number, samples, scatter)
        student = lessons.student(chosen.name, options)
        driver = lower(student).stepper()
        done = (number + 1) / rounds
        students.append((judge.score(driver, "student", len(lessons.states), lessons.falls, done), student))
    # Of equals, the one that has seen the most.
    best, student = min(reversed(students), key=lambda pair: pair[0].rank)
    comparison = compare(
        scenario, {"teacher": master.stepper, "student": student}, episodes=episodes, seed=seed, threads=threads
    )
    fault = None
    if best.failures > judge.history[0].failures:
        cause = f"the best student failed in {best.failures} of {len(judge.seeds)} validation episodes"
        fault = f"{cause}, and its teacher in {judge.history[0].failures}", "Allow more rules or more rounds."
    elif dear := dearer_than_allowed(comparison["student"], {"teacher": comparison["teacher"]}, STUDENT_RATIO):
        fault = dear, "Allow more rules or more rounds."
    rules, notes = sum(len(system.rules) for system in student.systems), tuple(_notes(master, student))
    history = tuple(judge.history)
    return Learning("distill", student, None, rules, comparison, history, best, len(judge.seeds), fault, notes)


class _Lessons:
    """The states visited so far, and the teacher's actions in them."""

    def __init__(self, scenario: Scenario, teacher: Teacher, seed: int, threads: int | None) -> None:
        self._scenario, self._teacher, self._seed, self._threads = scenario, teacher, seed, threads
        self._random = np.random.default_rng(seed)
        self._limits = {name: limits for name in teacher.actions if (limits := action_range(scenario, name))}
        self.states, self._actions = np.empty((0, len(teacher.inputs))), np.empty((0, len(teacher.actions)))
        self.falls = 0

    def add(self, driver: Stepper, number: int, count: int, scatter: float) -> None:
        """Label states from new episodes under this driver, and a few more around them."""
        scenario, episodes = self._scenario, _EPISODES_IN_A_ROUND
        run = simulate(
            scenario,
            driver,
            episodes=episodes,
            seed=self._seed,
            stream=_FIRST_STREAM + number,
            traces=episodes,
            threads=self._threads,
        )
        names = tuple(f"{name}.measured" if name in scenario.sensors else name for name in self._teacher.inputs)
        visited = replace(run, input_signals=names).controller_inputs()
        states = self._random.choice(visited, min(count, len(visited)), replace=False)
        # Rules that no state pins down would take any value, and could leave cliffs just off the beaten track.
        scattered = self._random.uniform(visited.min(0), visited.max(0), (round(scatter * count), states.shape[1]))
        states = np.concatenate([states, scattered])
        self.states = np.concatenate([self.states, states])
        self._actions = np.concatenate([self._actions, self._teacher.label(states)])
        self.falls += run.failures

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
            seed=self._seed,
            threads=self._threads,
            **(_anfis_options(options, len(inputs)) if method == "anfis" else options),
        ).controller
        units = scenario.units | {name: scenario.sensor_unit(name) for name in scenario.sensors}
        return replace(
            found,
            blocks=tuple(_for_plant(system, units, self._limits) for system in found.systems),
            description=f"Distilled on {scenario.name} by {method}, with seed {self._seed}",
        )


def _anfis_options(options: dict[str, Any], inputs: int) -> dict[str, Any]:
    """Few epochs, since the closed loop gains little from a fit's last digits, and a grid only if it uses all rules."""
    defaults: dict[str, Any] = {"epochs": 20, "refine": 20}
    if "sets" not in options:
        rules = options.get("rules", _RULES)
        defaults |= {
            "rules": rules,
            "layout": "grid" if round(rules ** (1 / inputs)) ** inputs == rules else "clusters",
        }
    return defaults | options


def _for_plant(system: FuzzySystem, units: Mapping[str, str], limits: Mapping[str, Range]) -> FuzzySystem:
    """With the plant's units, and clamped to the action's limits."""
    (output,) = system.outputs
    low, high = ((end - output.offset) / output.scale for end in limits.get(output.name, output.limits))
    output = replace(output, range=(low, high), unit=units[output.name], clamp=True)
    return replace(system, inputs=tuple(replace(v, unit=units[v.name]) for v in system.inputs), outputs=(output,))


def _widened(span: Range, part: float) -> Range:
    """By this part of its length on each side, and rounded for the file's sake."""
    margin = part * (span[1] - span[0])
    digits = 1 - math.floor(math.log10(margin))
    return round(float(span[0] - margin), digits), round(float(span[1] + margin), digits)


def _notes(teacher: Teacher, student: Controller) -> Iterator[str]:
    if constant := [name for name in teacher.inputs if name not in student.input_names]:
        yield f"The student does not read {', '.join(constant)}, which never changed."
