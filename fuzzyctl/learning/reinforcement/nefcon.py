"""NEFCON (Nauck and Kruse): rules and then shared sets, learned from a fuzzy error."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.engine import probe
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import half_range
from fuzzyctl.learning.reinforcement import nefcon_kernels as kernels
from fuzzyctl.learning.reinforcement.directions import Directions, numbers_of_kind, slide
from fuzzyctl.learning.reinforcement.fuzzy_error import blank_controller, check_stated, error_blocks
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.practice import Practice
from fuzzyctl.learning.reinforcement.settings import NefconSettings
from fuzzyctl.learning.reinforcement.validation import Snapshot, Validator
from fuzzyctl.model import SHAPES, Address, Controller, FuzzySystem, Rule, RuleBase, Sum, Variable, grid, propositions
from fuzzyctl.parameters import rule_addresses
from fuzzyctl.sim import Scenario

MAX_CELLS = 5_000
_SNAPSHOTS_PER_PHASE = 20
_MOST_COST_RISE = 0.25
"""The fuzzy error never charges for effort, so sets drift outwards. They stop once the cost has risen by this share."""
_STRETCH = 0.6, 2.0
"""The least and the greatest width of an input set, relative to its start."""


def start(scenario: Scenario, given: Controller | None, settings: NefconSettings) -> LearnedBlock:
    """The system that learns, which `settings` names.

    A `given` controller keeps its rules. Without one, the `scenario`'s controller lends its sets and its other blocks.
    """
    check_stated(settings)
    if given is None and scenario.settings.controller is None:
        return LearnedBlock.find(blank_controller(scenario, settings), settings.output)
    block = LearnedBlock.find(scenario.open_controller(given), settings.output)
    if given or settings.rules == "given":
        return block
    return block.with_system(_with_rules(replace(block.system, rule_bases=block.system.rule_bases[:1]), 0, []))


def train(scenario: Scenario, block: LearnedBlock, settings: NefconSettings, validator: Validator) -> Controller | None:
    """Learn rules, and then tune the sets. Returns the best snapshot, or None if that is the start.

    Args:
        scenario: The scenario to practise on.
        block: The system that learns.
        settings: The fuzzy error, the rates and the steps.
        validator: Scores the snapshots.
    """
    learner = _Learner(scenario, block, settings, validator)
    if len(learner.net.weights) > learner.net.given:
        (learner.add_rules if settings.rules == "incremental" else learner.remove_rules)()
    learner.tune_sets()
    return learner.result()


class _Learner:
    def __init__(self, scenario: Scenario, block: LearnedBlock, settings: NefconSettings, validator: Validator) -> None:
        _check_sets(block.system)
        given, cells = len(block.system.rules), np.zeros(0, np.int64)
        if settings.rules != "given":
            system, cells = _with_open_cells(block.system)
            block = block.with_system(system)
        elif not given:
            raise FuzzyctlError("there are no rules to keep", "Give a controller that has some.", address=("rules",))
        self.block, self.settings, self.validator = block, settings, validator
        system, output, rules = block.system, block.output, rule_addresses(block.system, ("blocks", block.position))
        space = block.parameter_space(_STRETCH, readable=True)
        self._directions = Directions.through(space, list(_changes(block)))
        addresses = block.in_controller(space.addresses)
        self._weights = slice(len(addresses), len(addresses) + len(rules))
        self._conclusions = slice(self._weights.stop, None)
        addresses += [(*rule, "weight") for rule in rules] + [(*rule, "conclusions", 0, "term") for rule in rules]
        error_signals = error_blocks(scenario, block.controller, settings)
        self.practice = practice = Practice(scenario, block.controller, addresses, validator.split, error_signals)
        self.net = kernels.NefconNetwork(
            given,
            practice.loop.numbers[self._weights],
            practice.loop.numbers[self._conclusions],
            (_peaks(output) - sum(output.range) / 2) / half_range(output),
            practice.offsets([("strength", system.name, rule) for rule in range(len(rules))]),
            practice.offsets([("degree", system.name, v.name, term.name) for v, term, _ in block.sets("inputs")]),
            practice.offsets([("signal", one.name) for one in error_signals if isinstance(one, Sum)]),
            np.cumsum([0, *(len(variable.terms) for variable in system.inputs)], dtype=np.int64),
            cells,
            np.zeros(len(rules)),
            np.zeros(len(rules)),
        )
        #: Where each cell's peaks lie, in half ranges.
        self._cell_centres = (
            np.array(list(product(*(_peaks(v) / half_range(v) for v in system.inputs)))) if len(cells) else np.empty(0)
        )
        self._steps = settings.set_steps + (len(rules) > given) * (settings.first_steps + settings.second_steps)
        #: The numbers of the best snapshot of the learner's own, which may be worse than the start.
        self._best = practice.loop.numbers.copy()
        self._best_snapshot: Snapshot | None = None

    def add_rules(self) -> None:
        settings, aims = self.settings, np.zeros(len(self.net.weights))
        self.practice.run(kernels.add_rules, self.net, aims, steps=settings.first_steps)
        self._snapshot("rules", self._filled(self._pruned()))
        for steps in _rounds(settings.second_steps):
            self.practice.run(kernels.shift_conclusions, self.net, aims, settings.rule_rate, steps=steps)
            self._snapshot("rules", self._filled(self._pruned()))

    def remove_rules(self) -> None:
        net, shape = self.net, (len(self.net.weights), len(self.net.peaks))
        candidates = kernels.Candidates(np.ones(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape[0], np.int64))
        net.weights[net.given :] = 1.0
        self.practice.run(kernels.try_candidates, net, candidates, True, steps=self.settings.first_steps)
        for steps in _rounds(self.settings.second_steps):
            self.practice.run(kernels.try_candidates, net, candidates, False, steps=steps)
            # A mean, since a sum would favour the candidates that were seldom drawn.
            tried: Any = (candidates.weight > 0) & (candidates.alive > 0)
            mean_rise = np.divide(candidates.error_rise, candidates.weight, out=np.full(shape, math.inf), where=tried)
            numbers = self._pruned()
            numbers[self._conclusions][net.given :] = mean_rise.argmin(axis=1)[net.given :]
            numbers[self._weights][net.given :] *= tried.any(axis=1)[net.given :]
            self._snapshot("rules", self._filled(numbers))

    def tune_sets(self) -> None:
        """Backpropagate the fuzzy error into the sets, starting from the best rules."""
        self.practice.load(self._best)
        tuning = kernels.SetTuning(self._directions, _uses(self.block))
        for steps in _rounds(self.settings.set_steps):
            self.practice.run(kernels.backpropagate, self.net, tuning, self.settings.set_rate, steps=steps)
            snapshot, best = self._snapshot("sets", self.practice.loop.numbers.copy()), self._best_snapshot
            if best and not best.failures and snapshot.cost - best.cost > _MOST_COST_RISE * abs(best.cost):
                return

    def _pruned(self) -> Floats:
        """The present numbers, without the learned rules that seldom fired."""
        numbers, given = self.practice.loop.numbers.copy(), self.net.given
        numbers[self._weights][given:] *= self.net.uses[given:] > self.settings.rare * self.practice.experience.samples
        return numbers

    def _filled(self, numbers: Floats) -> Floats:
        """A cell without a rule takes the conclusion of the nearest learned one, so that the plant meets no hole."""
        # It is imported here, so that the other methods do not wait for it to load.
        from scipy.spatial import KDTree

        weights, conclusions, cells = numbers[self._weights], numbers[self._conclusions], self.net.cells
        learned = (cells >= 0) & (weights[cells] > 0)
        if self.settings.fill and learned.any():
            empty = (cells >= 0) & ~learned
            _, nearest = KDTree(self._cell_centres[learned]).query(self._cell_centres[empty])
            conclusions[cells[empty]], weights[cells[empty]] = conclusions[cells[learned][nearest]], 1.0
        return numbers

    def _snapshot(self, phase: str, numbers: Floats) -> Snapshot:
        experience = self.practice.experience
        stepper = self.practice.program.stepper(numbers)
        snapshot = self.validator.score(stepper, phase, experience, experience.samples / max(self._steps, 1))
        if self._best_snapshot is None or snapshot.rank < self._best_snapshot.rank:
            self._best, self._best_snapshot = numbers, snapshot
        return snapshot

    def result(self) -> Controller | None:
        if self.validator.best is self.validator.history[0]:
            return None
        block = replace(self.block, controller=self.practice.controller_for(self._best))
        learned = [rule for rule in block.system.rules[self.net.given :] if rule.weight > 0]
        return block.with_system(_with_rules(block.system, self.net.given, learned)).controller


def _with_rules(system: FuzzySystem, kept: int, rules: list[Rule]) -> FuzzySystem:
    """These rules follow the first `kept`, in the last rule base and under its operators."""
    *bases, last = system.rule_bases or (RuleBase([]),)
    own = last.rules[: kept - sum(len(base.rules) for base in bases)]
    return replace(system, rule_bases=(*bases, replace(last, rules=(*own, *rules))))


def _rounds(steps: int) -> list[int]:
    """The steps between snapshots. They grow, because the first steps change the most."""
    ends = np.unique(np.rint(steps * np.linspace(0, 1, _SNAPSHOTS_PER_PHASE + 1) ** 2).astype(int))
    return [int(last - first) for first, last in pairwise(ends)]


def _check_sets(system: FuzzySystem) -> None:
    for variable in system.variables.values():
        if len(variable.terms) < 2:
            raise FuzzyctlError(f"'{variable.name}' has fewer than two sets", "Give it more: NEFCON adds none.")
        for term in variable.terms:
            if term.shape not in SHAPES or not SHAPES[term.shape].peak:
                cause = f"NEFCON cannot use the {term.shape} '{term.name}' of '{variable.name}'"
                raise FuzzyctlError(cause, "Use a shape with a peak, such as a triangle or a constant.")


def _peaks(variable: Variable) -> Floats:
    return np.array([peak(*term.parameters) for term in variable.terms if (peak := SHAPES[term.shape].peak)], float)


def _with_open_cells(system: FuzzySystem) -> tuple[FuzzySystem, Integers]:
    """Add a rule of weight 0 for each cell at whose peak no rule is over half true.

    Also returns the index of each cell's rule, or −1 for a cell that gets none.
    """
    count = math.prod(len(variable.terms) for variable in system.inputs)
    if count > MAX_CELLS:
        fix = f"Keep to {MAX_CELLS:,}, with fewer inputs or sets, or split it into chained systems."
        raise FuzzyctlError(f"the grid of '{system.name}' has {count:,} cells", fix)
    centres = np.array(list(product(*(v.offset + v.scale * _peaks(v) for v in system.inputs))))
    is_open = np.ones(count, bool)
    if system.rules:
        weights = np.array([rule.weight for rule in system.rules])
        is_open = ~(probe(system, centres).strengths[system.name] > weights / 2).any(axis=1)
    labels, output = {v.name: list(v.index) for v in system.inputs}, system.outputs[0]
    rules = grid(labels, output.name, [output.terms[0].name if cell else None for cell in is_open])
    cells = np.where(is_open, len(system.rules) + np.cumsum(is_open) - 1, -1).astype(np.int64)
    return _with_rules(system, len(system.rules), [replace(rule, weight=0.0) for rule in rules]), cells


def _changes(block: LearnedBlock) -> Iterator[dict[Address, float]]:
    """A shift of each output set by half the range, and then a doubling of each input set about its peak."""
    for output, term, address in block.sets("outputs"):
        yield slide(term, address, half_range(output))
    for variable, term, address in block.sets("inputs"):
        peak = _peaks(variable)[variable.index[term.name]]
        corners = {own: value - peak for own, value in numbers_of_kind(term, address, "position").items()}
        yield corners | numbers_of_kind(term, address, "width")


def _uses(block: LearnedBlock) -> Integers:
    """For each input set in each rule's condition: the rule's index, and the index of the set among the `_changes`."""
    first = len(block.output.terms)
    indices = {(variable.name, term.name): k for k, (variable, term, _) in enumerate(block.sets("inputs"), first)}
    pairs = [
        (position, indices[part.variable, part.term])
        for position, rule in enumerate(block.system.rules)
        for part in propositions(rule.condition)
        if part.term and (part.variable, part.term) in indices and "not" not in part.hedges
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)
