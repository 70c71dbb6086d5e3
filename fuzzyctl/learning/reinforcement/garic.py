"""GARIC (Berenji and Khedkar 1992): the sets of given rules, tuned from the failure signal alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import half_range
from fuzzyctl.learning.reinforcement import garic_kernels as kernels
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.moves import Move, Moves, shift
from fuzzyctl.learning.reinforcement.references import LEARNER_RATIO, cost_limit
from fuzzyctl.learning.reinforcement.rig import Practice
from fuzzyctl.learning.reinforcement.settings import GaricSettings
from fuzzyctl.learning.reinforcement.snapshots import Judge
from fuzzyctl.model import Address, And, Controller, FuzzySystem, Is, Operator, Rule, RuleBase, Term, sentence
from fuzzyctl.sim import Scenario

HIDDEN_UNITS = 5
_ROUND = 5_000
"""Samples between snapshots."""
_PATIENCE, _MOST_PATIENCE = 10, 60
"""Snapshots without a failure after which the repair is done; and if it still costs too much, given up."""
_NARROWEST, _WIDEST = 0.5, 3.0
"""Of a spread, against its first width."""
# The parameters that are the corners a, b, c and d of each shape that the local mean of maximum takes.
_CORNERS = {"triangle": (0, 1, 1, 2), "trapezoid": (0, 1, 2, 3), "constant": (0, 0, 0, 0)}
# The foot and the top of each sloping edge.
_EDGES = {"triangle": ((0, 1), (2, 1)), "trapezoid": ((0, 1), (3, 2)), "ramp": ((0, 1),)}


def start(scenario: Scenario, given: Controller | None, settings: GaricSettings) -> LearnedBlock:
    if not (scenario.limits or scenario.settings.finish or scenario.settings.plant.terminated == "failure"):
        fix = 'Add [limits], or for a Gymnasium environment terminated = "failure" under [plant].'
        raise FuzzyctlError(
            "GARIC learns from failures, and nothing in this scenario is one", fix, file=scenario.document.path
        )
    return LearnedBlock.find(scenario.open_controller(given), settings.output)


def train(
    scenario: Scenario, block: LearnedBlock, settings: GaricSettings, judge: Judge, seed: int
) -> Controller | None:
    """The best snapshot, or None if that is the start."""
    block = block.with_system(as_network(block.system))
    practice, actor = make_actor(scenario, block, seed)
    critic = make_critic(practice, block.controller, np.random.default_rng(seed))
    rates = np.full(len(actor.by_move), settings.input_rate)
    rates[: sum(1 for _ in _moves(block, "outputs"))] = settings.rate
    constants = settings.critic_rate, settings.exploration, settings.discount, settings.trace
    learning = kernels.Learning(rates, np.zeros(len(rates)), np.zeros(1), *constants)
    best, sound = None, 0
    for done in range(0, settings.steps, _ROUND):
        practice.run(kernels.practise, actor, critic, learning, steps=min(_ROUND, settings.steps - done))
        values = np.append(practice.rig.values[:-1], actor.start[-1])
        if not np.isfinite([*values, *critic.b]).all():
            judge.overflowed = True
            break
        share = max(done / settings.steps, sound / (sound + 2))
        snapshot = judge.score(practice.program.stepper(values), "sets", *practice.experience, share)
        best = values if snapshot is judge.best else best
        sound += snapshot.failures == 0
        # Some room is left, since the episodes that judge the result are others.
        cheap = judge.best.cost <= cost_limit(judge.reference_cost, (1 + LEARNER_RATIO) / 2)
        if sound >= (_PATIENCE if cheap else _MOST_PATIENCE):
            break
    return None if best is None else practice.controller_for(best)


def as_network(system: FuzzySystem) -> FuzzySystem:
    """The same sets and rules under GARIC's operators."""
    output = system.outputs[0]
    if not system.rules:
        raise FuzzyctlError(f"'{system.name}' has no rules for GARIC to tune", "Write some, or learn them with NEFCON.")
    for term in output.terms:
        if term.shape not in _CORNERS or term.height != 1:
            cause = f"GARIC cannot use the {term.shape} '{term.name}' of '{output.name}'"
            raise FuzzyctlError(cause, "Give the output triangles, trapezoids or constants of height 1.")
    for rule in system.rules:
        _operands(system, rule)
    own = system.rule_bases[0].conjunction
    base = RuleBase(system.rules, conjunction=own if own.name == "softmin" else "softmin")
    output = replace(output, defuzzifier=Operator("local-mean-of-maximum"), aggregation=Operator("sum"))
    return replace(system, outputs=(output,), rule_bases=(base,))


def _operands(system: FuzzySystem, rule: Rule) -> list[tuple[str, str | None]]:
    parts = rule.condition.operands if isinstance(rule.condition, And) else (rule.condition,)
    plain = [p for p in parts if isinstance(p, Is) and p.variable in system.reads and p.term and not p.hedges]
    conclusion, *others = rule.conclusions
    if len(plain) < len(parts) or others or conclusion.hedges or conclusion.strength_hedges:
        cause = f'GARIC cannot tune the rule "{sentence(rule)}"'
        raise FuzzyctlError(cause, "Join plain sets of inputs with 'and', and write a rule for each side of an 'or'.")
    return [(part.variable, part.term) for part in plain]


def _edges(term: Term, place: Address) -> list[tuple[Address, Address, float]]:
    """The foot and the top of each sloping edge, and the run from the top to the foot."""
    return [
        ((*place, "parameters", foot), (*place, "parameters", top), term.parameters[foot] - term.parameters[top])
        for foot, top in _EDGES.get(term.shape, ())
        if term.parameters[foot] != term.parameters[top] and term.height == 1
    ]


def _moves(block: LearnedBlock, side: str) -> Iterator[Move]:
    """A set's centre and spreads. An output's move in half ranges, and an input's in its own narrower spread."""
    for variable, term, place in block.sets(side):
        edges = _edges(term, place)
        if side == "outputs" or edges:
            unit = half_range(variable) if side == "outputs" else min(abs(run) for *_, run in edges)
            yield shift(term, place, variable, unit)
            for foot, _, run in edges:
                width = abs(run) / unit
                yield Move({foot: run / width}, (_NARROWEST - 1) * width, (_WIDEST - 1) * width)


def make_actor(scenario: Scenario, block: LearnedBlock, seed: int) -> tuple[Practice, kernels.Actor]:
    system, output = block.system, block.output
    moves, addresses = Moves.of([*_moves(block, "outputs"), *_moves(block, "inputs")])
    practice = Practice(
        scenario, block.controller, [*addresses, ("blocks", block.position, "outputs", 0, "offset")], seed
    )
    position = {address: k for k, address in enumerate(addresses)}
    corners = {
        term.name: [position[*place, "parameters", corner] for corner in _CORNERS[term.shape]]
        for _, term, place in block.sets("outputs")
    }
    sets = list(block.sets("inputs"))
    index: dict[tuple[str, str | None], int] = {(v.name, term.name): k for k, (v, term, _) in enumerate(sets)}
    reads = [[index[operand] for operand in _operands(system, rule)] for rule in system.rules]
    longest = max(map(len, reads))
    edges, axes = [], []
    for k, (variable, term, place) in enumerate(sets):
        for foot, top, _ in _edges(term, place):
            edges.append([k, *practice.places([("signal", variable.name)]), position[foot], position[top]])
            axes.append([variable.offset, variable.scale, *variable.range])
    actor = kernels.Actor(
        moves,
        practice.program.values,
        half_range(output),
        half_range(output) * output.scale,
        system.rule_bases[0].conjunction.parameters[0],
        practice.places([("strength", system.name, rule) for rule in range(len(system.rules))]),
        np.array([rule.weight for rule in system.rules]),
        np.array([corners[rule.conclusions[0].term] for rule in system.rules], np.int64),
        np.array([read + [-1] * (longest - len(read)) for read in reads], np.int64),
        practice.places([("degree", system.name, variable.name, term.name) for variable, term, _ in sets]),
        np.array(edges, np.int64).reshape(-1, 4),
        np.array(axes, float).reshape(-1, 4),
        *(np.zeros(count) for count in (len(sets), len(addresses), len(moves.distances))),
    )
    return practice, actor


def make_critic(practice: Practice, controller: Controller, random: np.random.Generator) -> kernels.Critic:
    """It sees the inputs of every fuzzy system, each scaled by its range."""
    limits = {variable.name: variable.limits for system in controller.systems for variable in system.inputs}
    low, high = np.array(list(limits.values())).T
    size = len(limits) + 1
    return kernels.Critic(
        practice.places([("signal", name) for name in limits]),
        (low + high) / 2,
        (high - low) / 2,
        random.uniform(-1, 1, (HIDDEN_UNITS, size)),
        np.zeros(size),
        np.zeros(HIDDEN_UNITS),
        np.ones(size),
        np.ones(size),
        np.zeros(HIDDEN_UNITS),
    )
