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
from fuzzyctl.learning.reinforcement.fuzzy_error import blank_controller, check_stated, error_blocks
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.moves import Move, Moves, parameters, peak, shift
from fuzzyctl.learning.reinforcement.rig import Practice
from fuzzyctl.learning.reinforcement.settings import NefconSettings
from fuzzyctl.learning.reinforcement.snapshots import Judge, Snapshot
from fuzzyctl.model import Controller, FuzzySystem, Rule, RuleBase, Sum, Variable, grid, propositions
from fuzzyctl.sim import Scenario

MAX_CELLS = 5_000
_SNAPSHOTS = 20
"""In each phase that has any."""
_DRIFT = 0.25
"""The fuzzy error never charges for effort, so sets drift outwards. They stop once the cost has risen by this."""
_LEAST_GAP = 0.05
"""Between the peaks of output sets, in half ranges."""
_NARROWEST, _WIDEST = 0.6, 2.0
"""Of an input set, against its first width."""


def start(scenario: Scenario, given: Controller | None, settings: NefconSettings) -> LearnedBlock:
    """Only a given controller keeps its rules. The scenario's own lends its sets and its other blocks."""
    check_stated(settings)
    if given is None and scenario.settings.controller is None:
        return LearnedBlock.find(blank_controller(scenario, settings), settings.output)
    block = LearnedBlock.find(scenario.open_controller(given), settings.output)
    if given or settings.rules == "given":
        return block
    return block.with_system(_with_rules(replace(block.system, rule_bases=block.system.rule_bases[:1]), 0, []))


def train(
    scenario: Scenario, block: LearnedBlock, settings: NefconSettings, judge: Judge, seed: int
) -> Controller | None:
    """The best snapshot, or None if that is the start."""
    learner = _Learner(scenario, block, settings, judge, seed)
    if len(learner.net.weights) > learner.net.given:
        (learner.add_rules if settings.rules == "incremental" else learner.remove_rules)()
    learner.tune_sets()
    return learner.result()


class _Learner:
    def __init__(self, scenario: Scenario, block: LearnedBlock, settings: NefconSettings, judge: Judge, seed: int):
        _check_sets(block.system)
        given, cells = len(block.system.rules), np.zeros(0, np.int64)
        if settings.rules != "given":
            system, cells = _with_open_cells(block.system)
            block = block.with_system(system)
        elif not given:
            raise FuzzyctlError("there are no rules to keep", "Give a controller that has some.", address=("rules",))
        self.block, self.settings, self.judge = block, settings, judge
        system, output, rules = block.system, block.output, block.rule_addresses()
        self.moves, addresses = Moves.of([*_shifts(block), *_widenings(block)])
        self._weights = slice(len(addresses), len(addresses) + len(rules))
        self._conclusions = slice(self._weights.stop, None)
        addresses += [(*rule, "weight") for rule in rules] + [(*rule, "conclusions", 0, "term") for rule in rules]
        watchers = error_blocks(scenario, block.controller, settings)
        self.practice = practice = Practice(scenario, block.controller, addresses, seed, watchers)
        self.net = kernels.Network(
            given,
            practice.rig.values[self._weights],
            practice.rig.values[self._conclusions],
            (_peaks(output) - sum(output.range) / 2) / half_range(output),
            practice.places([("strength", system.name, rule) for rule in range(len(rules))]),
            practice.places([("degree", system.name, v.name, term.name) for v, term, _ in block.sets("inputs")]),
            practice.places([("signal", watcher.name) for watcher in watchers if isinstance(watcher, Sum)]),
            np.cumsum([0, *(len(variable.terms) for variable in system.inputs)], dtype=np.int64),
            cells,
            np.zeros(len(rules)),
            np.zeros(len(rules)),
        )
        #: Where each cell's peaks lie, in half ranges.
        self._places = (
            np.array(list(product(*(_peaks(v) / half_range(v) for v in system.inputs)))) if len(cells) else np.empty(0)
        )
        self._steps = settings.set_steps + (len(rules) > given) * (settings.first_steps + settings.second_steps)
        #: The values of the best snapshot of the learner's own, which may be worse than the start.
        self._best = practice.rig.values.copy()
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
            blame = np.divide(candidates.blame, candidates.weight, out=np.full(shape, math.inf), where=tried)
            values = self._pruned()
            values[self._conclusions][net.given :] = blame.argmin(axis=1)[net.given :]
            values[self._weights][net.given :] *= tried.any(axis=1)[net.given :]
            self._snapshot("rules", self._filled(values))

    def tune_sets(self) -> None:
        """It goes on from the best rules."""
        self.practice.load(self._best)
        order = np.argsort(self.net.peaks, kind="stable")
        gaps = np.diff(self.net.peaks[order])
        least = np.minimum(gaps, _LEAST_GAP) - gaps
        neighbours = order[:-1].copy(), order[1:].copy()
        sharing = kernels.Sharing(self.moves, self._best.copy(), _readers(self.block), *neighbours, least)
        for steps in _rounds(self.settings.set_steps):
            self.practice.run(kernels.backpropagate, self.net, sharing, self.settings.set_rate, steps=steps)
            snapshot, best = self._snapshot("sets", self.practice.rig.values.copy()), self._best_snapshot
            if best and not best.failures and snapshot.cost - best.cost > _DRIFT * abs(best.cost):
                return

    def _pruned(self) -> Floats:
        """The present values, without the learned rules that seldom fired."""
        values, given = self.practice.rig.values.copy(), self.net.given
        values[self._weights][given:] *= self.net.uses[given:] > self.settings.rare * self.practice.experience[0]
        return values

    def _filled(self, values: Floats) -> Floats:
        """A cell without a rule takes the conclusion of the nearest learned one, so that the plant meets no hole."""
        # Here, so that the other methods do not wait for it to load.
        from scipy.spatial import KDTree

        weights, conclusions, cells = values[self._weights], values[self._conclusions], self.net.cells
        learned = (cells >= 0) & (weights[cells] > 0)
        if self.settings.fill and learned.any():
            empty = (cells >= 0) & ~learned
            _, nearest = KDTree(self._places[learned]).query(self._places[empty])
            conclusions[cells[empty]], weights[cells[empty]] = conclusions[cells[learned][nearest]], 1.0
        return values

    def _snapshot(self, phase: str, values: Floats) -> Snapshot:
        samples, falls = self.practice.experience
        stepper = self.practice.program.stepper(values)
        snapshot = self.judge.score(stepper, phase, samples, falls, samples / max(self._steps, 1))
        if self._best_snapshot is None or snapshot.rank < self._best_snapshot.rank:
            self._best, self._best_snapshot = values, snapshot
        return snapshot

    def result(self) -> Controller | None:
        if self.judge.best is self.judge.history[0]:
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
    ends = np.unique(np.rint(steps * np.linspace(0, 1, _SNAPSHOTS + 1) ** 2).astype(int))
    return [int(last - first) for first, last in pairwise(ends)]


def _check_sets(system: FuzzySystem) -> None:
    for variable in system.variables.values():
        if len(variable.terms) < 2:
            raise FuzzyctlError(f"'{variable.name}' has fewer than two sets", "Give it more: NEFCON adds none.")
        for term in variable.terms:
            if peak(term) is None:
                cause = f"NEFCON cannot use the {term.shape} '{term.name}' of '{variable.name}'"
                raise FuzzyctlError(cause, "Use a shape with a peak, such as a triangle or a constant.")


def _peaks(variable: Variable) -> Floats:
    return np.array([peak(term) for term in variable.terms], float)


def _with_open_cells(system: FuzzySystem) -> tuple[FuzzySystem, Integers]:
    """Add a rule of weight 0 for each cell at whose peak no rule is over half true. Gives each cell's rule, or −1."""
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


def _shifts(block: LearnedBlock) -> Iterator[Move]:
    for output, term, place in block.sets("outputs"):
        # The engine cannot redraw a curved Mamdani set inside the loop.
        fixed = block.output.reads == "area" and term.shape != "constant" and not term.corners
        yield Move({}, 0.0, 0.0) if fixed else shift(term, place, output, half_range(output))


def _widenings(block: LearnedBlock) -> Iterator[Move]:
    """A set scales about its peak, and never so far down that it parts from a neighbour."""
    for variable, term, place in block.sets("inputs"):
        centre = _peaks(variable)[variable.index[term.name]]
        arms = {address: value - centre for address, value in parameters(term, place, "position").items()}
        narrowest = min(_NARROWEST * max(1.0, 2 * _touching_scale(variable)), 1.0)
        yield Move(arms | parameters(term, place, "width"), narrowest - 1, _WIDEST - 1)


def _touching_scale(variable: Variable) -> float:
    """The scale of all sets at which some two neighbours would only just meet: 0.5 for a partition."""
    sets = sorted(
        (centre, term.extent or (centre, centre)) for centre, term in zip(_peaks(variable), variable.terms, strict=True)
    )
    return float(max((b - a) / max(high - a + b - low, 1e-300) for (a, (_, high)), (b, (low, _)) in pairwise(sets)))


def _readers(block: LearnedBlock) -> Integers:
    first = len(block.output.terms)
    moves = {(variable.name, term.name): move for move, (variable, term, _) in enumerate(block.sets("inputs"), first)}
    pairs = [
        (position, moves[part.variable, part.term])
        for position, rule in enumerate(block.system.rules)
        for part in propositions(rule.condition)
        if part.term and (part.variable, part.term) in moves and "not" not in part.hedges
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)
