"""`learn`: a controller that practises on a scenario's plant, by NEFCON or GARIC."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fuzzyctl.analysis import find_hole
from fuzzyctl.engine import lower
from fuzzyctl.formats import ControllerLike, open_controller
from fuzzyctl.learning.reinforcement import garic, nefcon
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.references import LEARNER_RATIO, dearer_than_allowed, open_references
from fuzzyctl.learning.reinforcement.results import Learning
from fuzzyctl.learning.reinforcement.settings import (
    GaricSettings,
    NefconSettings,
    blamed_on_table,
    practice_scenario,
    read_settings,
)
from fuzzyctl.learning.reinforcement.snapshots import Judge
from fuzzyctl.model import look_up
from fuzzyctl.sim import DEFAULT_EPISODES, Comparison, Progress, ScenarioLike, compare, episode_seeds, load_scenario

_METHODS: dict[str, tuple[Any, Any]] = {"nefcon": (nefcon, NefconSettings), "garic": (garic, GaricSettings)}
_ADVICE = {
    "nefcon": "Check that the fuzzy error has the sign of the action that helps, and that practice meets every state.",
    "garic": "Give it more steps or another seed, and check that the rules can hold the plant at all.",
}


def learn(
    method: str,
    scenario: ScenarioLike,
    controller: ControllerLike | None = None,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Learning:
    """Learn rules and sets with "nefcon", or repair a controller's sets with "garic".

    NEFCON keeps the rules of a given `controller` and adds others; without one it starts from no rules. `options`
    replace keys of the scenario's [learning.METHOD] table. The learner practises on one set of episodes, a second
    chooses its best snapshot, and a third, of `episodes`, scores that beside the start and the references.
    """
    method = str(method).lower()
    module, kind = look_up(method, _METHODS, "a method that learns in closed loop")
    episode_seeds(episodes, seed)  # Refuses bad ones before the long work.
    scenario, given = load_scenario(scenario), None if controller is None else open_controller(controller)
    settings = read_settings(scenario, method, kind, options)
    notes: list[str] = []
    with blamed_on_table(scenario, method, options):
        practice = practice_scenario(scenario, settings)
        start: LearnedBlock = module.start(scenario, given, settings)
        judge = Judge(scenario, settings.validation, seed, threads, progress)
        references = open_references(scenario, start, settings, notes)
        scores = [judge.measure(lower(one).stepper()) for one in references.values()]
        judge.reference_cost = min((cost for cost, failures in scores if not failures), default=math.inf)
        judge.score(lower(start.controller).stepper(), "start")
        found = module.train(practice, start, settings, judge, seed)
    result = start
    if found:
        description = f"Learned by {method.upper()} on {scenario.name}, with seed {seed}"
        blocks = [replace(found.blocks[0], name=method)] if len(found.blocks) == 1 else found.blocks
        result = replace(start, controller=replace(found, name=method, blocks=tuple(blocks), description=description))
    contestants = {"start": start.controller, **references, "learned": result.controller}
    comparison = compare(scenario, contestants, episodes=episodes, seed=seed, threads=threads)
    return Learning(
        method,
        result.controller,
        start.controller,
        len(result.system.rules),
        comparison,
        tuple(judge.history),
        judge.best,
        len(judge.seeds),
        _fault(method, judge, result, comparison),
        (*notes, *_notes(judge, result)),
    )


def _fault(method: str, judge: Judge, result: LearnedBlock, comparison: Comparison) -> tuple[str, str] | None:
    if judge.best.failures:
        cause = f"even the best snapshot failed in {judge.best.failures} of {len(judge.seeds)} validation episodes"
        return cause, _ADVICE[method]
    if not result.system.rules:
        return "no snapshot did better than no rules at all", _ADVICE[method]
    references = {label: one for label, one in comparison.results.items() if label not in ("start", "learned")}
    if dear := dearer_than_allowed(comparison["learned"], references, LEARNER_RATIO):
        return dear, f"{method.upper()} does not learn from the cost. To lower it, tune the result."
    return None


def _notes(judge: Judge, result: LearnedBlock) -> Iterator[str]:
    best, first, last = judge.best, judge.history[0], judge.history[-1]
    if judge.overflowed:
        yield "Learning diverged until its numbers overflowed, so the best snapshot is returned. Lower the rates."
    elif best is not first and (last.failures > best.failures or last.rank > first.rank):
        yield (
            f"Learning diverged: the last snapshot cost {last.cost:.4g} with {last.failures} failures,"
            f" so the best is returned, which cost {best.cost:.4g} with {best.failures}."
        )
    if best is first:
        yield "No snapshot beat the start, which is returned as it was."
    if result.system.rules and (hole := find_hole(result.system)):
        where = ", ".join(f"{name} = {value:.4g}" for name, value in hole.items())
        yield f"No rule fires at {where}, so that '{result.output.name}' falls back there."
