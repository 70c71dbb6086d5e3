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
from fuzzyctl.learning.reinforcement.references import LEARNER_RATIO, excess_cost, open_references
from fuzzyctl.learning.reinforcement.results import Learning
from fuzzyctl.learning.reinforcement.settings import (
    GaricSettings,
    NefconSettings,
    errors_located_in_table,
    practice_scenario,
    read_settings,
)
from fuzzyctl.learning.reinforcement.validation import Experience, Validator, learning_split
from fuzzyctl.model import look_up
from fuzzyctl.sim import DEFAULT_EPISODES, Comparison, Progress, ScenarioLike, load_scenario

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
    """Let a controller learn by practising on a scenario's plant.

    It practises on the training episodes. The validation episodes choose its best snapshot, and the test episodes
    compare that with the start and with the references.

    Args:
        method: "nefcon" learns rules and sets from a fuzzy error. "garic" repairs sets from failures alone.
        scenario: A scenario, its file or a built-in name.
        controller: The controller to start from. NEFCON keeps its rules and adds others. By default it is the
            scenario's own, of which NEFCON keeps no rule.
        episodes: The number of test episodes.
        seed: The same seed gives the same result.
        threads: How many threads run episodes. By default there is one for each core.
        progress: Called with the share of the work that is done, and a short remark.
        **options: Keys of the scenario's [learning.METHOD] table, which they replace.
    """
    method = str(method).lower()
    module, kind = look_up(method, _METHODS, "a method that learns in closed loop")
    scenario, given = load_scenario(scenario), None if controller is None else open_controller(controller)
    settings = read_settings(scenario, method, kind, options)
    notes: list[str] = []
    with errors_located_in_table(scenario, method, options):
        practice = practice_scenario(scenario, settings)
        start: LearnedBlock = module.start(scenario, given, settings)
        validator = Validator(
            scenario, learning_split(scenario, seed, settings.validation, episodes), threads, progress
        )
        references = open_references(scenario, start, settings, notes)
        scores = [validator.measure(lower(one).stepper()) for one in references.values()]
        validator.reference_cost = min((cost for cost, failures in scores if not failures), default=math.inf)
        validator.score(lower(start.controller).stepper(), "start", Experience())
        found = module.train(practice, start, settings, validator)
    result = start
    if found:
        description = f"Learned by {method.upper()} on {scenario.name}, with seed {seed}"
        blocks = [replace(found.blocks[0], name=method)] if len(found.blocks) == 1 else found.blocks
        result = replace(start, controller=replace(found, name=method, blocks=tuple(blocks), description=description))
    controllers = {"start": start.controller, **references, "learned": result.controller}
    test = validator.split.compare(scenario, controllers, threads=threads)
    return Learning(
        method,
        result.controller,
        start.controller,
        test,
        validator.split,
        len(result.system.rules),
        tuple(validator.history),
        validator.best,
        _fault(method, validator, result, test),
        (*notes, *_notes(validator, result)),
    )


def _fault(method: str, validator: Validator, result: LearnedBlock, comparison: Comparison) -> tuple[str, str] | None:
    if validator.best.failures:
        failed = f"{validator.best.failures} of {validator.split.validation} validation episodes"
        return f"even the best snapshot failed in {failed}", _ADVICE[method]
    if not result.system.rules:
        return "no snapshot did better than no rules at all", _ADVICE[method]
    references = {label: one for label, one in comparison.results.items() if label not in ("start", "learned")}
    if excess := excess_cost(comparison["learned"], references, LEARNER_RATIO):
        return excess, f"{method.upper()} does not learn from the cost. To lower it, tune the result."
    return None


def _notes(validator: Validator, result: LearnedBlock) -> Iterator[str]:
    best, first, last = validator.best, validator.history[0], validator.history[-1]
    if validator.overflowed:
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
