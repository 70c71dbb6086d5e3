"""GARIC (Berenji and Khedkar 1992): the sets of given rules, tuned from the failure signal alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.compiler import Function, Routine, Value, jacobian
from fuzzyctl.engine import WORTH_COMPILING, lower
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import half_range
from fuzzyctl.learning.methods.variants import output_function, with_function
from fuzzyctl.learning.reinforcement import garic_kernels as kernels
from fuzzyctl.learning.reinforcement.directions import Directions, numbers_of_kind, slide
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.learning.reinforcement.practice import Practice
from fuzzyctl.learning.reinforcement.references import LEARNER_RATIO, cost_limit
from fuzzyctl.learning.reinforcement.settings import GaricSettings
from fuzzyctl.learning.reinforcement.validation import Validator
from fuzzyctl.model import Address, Controller, FuzzySystem, Operator, RuleBase, Term
from fuzzyctl.sim import EpisodeSplit, Scenario

HIDDEN_UNITS = 5
_SAMPLES_PER_SNAPSHOT = 5_000
_PATIENCE, _MOST_PATIENCE = 10, 60
"""A run ends after the first number of snapshots without a failure, or after the second if it still costs too much."""
_STRETCH = 0.5, 3.0
"""The least and the greatest spread of a set, relative to its start."""
_OUTPUT_SHAPES = "triangle", "trapezoid", "constant"
# For each sloping edge of a shape, the indices among its parameters of the foot and of the top.
_EDGES = {
    **dict.fromkeys(("trapezoid", "pi-shape"), ((0, 1), (3, 2))),
    **dict.fromkeys(("ramp", "arc", "concave", "s-shape"), ((0, 1),)),
    "triangle": ((0, 1), (2, 1)),
    "z-shape": ((1, 0),),
}


def start(scenario: Scenario, given: Controller | None, settings: GaricSettings) -> LearnedBlock:
    """The system to tune, which `settings` names: in the `given` controller, or else in that of the `scenario`."""
    if not (scenario.limits or scenario.settings.finish or scenario.settings.plant.terminated == "failure"):
        fix = 'Add [limits], or for a Gymnasium environment terminated = "failure" under [plant].'
        raise FuzzyctlError(
            "GARIC learns from failures, and nothing in this scenario is one", fix, file=scenario.document.path
        )
    return LearnedBlock.find(scenario.open_controller(given), settings.output)


def train(scenario: Scenario, block: LearnedBlock, settings: GaricSettings, validator: Validator) -> Controller | None:
    """Practise until the controller no longer fails. Returns the best snapshot, or None if that is the start.

    Args:
        scenario: The scenario to practise on.
        block: The system to tune.
        settings: The rates and the most steps.
        validator: Scores the snapshots.
    """
    block = block.with_system(as_network(block.system))
    practice, actor = make_actor(scenario, block, validator.split)
    critic = make_critic(practice, block.controller, np.random.default_rng(validator.split.seed))
    rates = np.full(len(actor.directions.distances), settings.input_rate)
    rates[: len(list(_changes(block, "outputs")))] = settings.rate
    constants = settings.critic_rate, settings.exploration, settings.discount, settings.trace
    learner = kernels.GaricLearner(rates, np.zeros(len(rates)), np.zeros(1), *constants)
    best, without_failure = None, 0
    for done in range(0, settings.steps, _SAMPLES_PER_SNAPSHOT):
        steps = min(_SAMPLES_PER_SNAPSHOT, settings.steps - done)
        practice.run(kernels.practise, actor, critic, learner, steps=steps)
        numbers = np.append(practice.loop.numbers[:-1], actor.offset)
        if not np.isfinite([*numbers, *critic.b]).all():
            validator.overflowed = True
            break
        share = max(done / settings.steps, without_failure / (without_failure + 2))
        snapshot = validator.score(practice.program.stepper(numbers), "sets", practice.experience, share)
        best = numbers if snapshot is validator.best else best
        without_failure += snapshot.failures == 0
        # This aims below the limit for a success, because the test episodes differ from the validation episodes.
        is_cheap = validator.best.cost <= cost_limit(validator.reference_cost, (1 + LEARNER_RATIO) / 2)
        if without_failure >= (_PATIENCE if is_cheap else _MOST_PATIENCE):
            break
    return None if best is None else practice.controller_for(best)


def as_network(system: FuzzySystem) -> FuzzySystem:
    """The sets and rules of a `system` under GARIC's operators."""
    output = system.outputs[0]
    if not system.rules:
        raise FuzzyctlError(f"'{system.name}' has no rules for GARIC to tune", "Write some, or learn them with NEFCON.")
    for term in output.terms:
        if term.shape not in _OUTPUT_SHAPES or term.height != 1:
            cause = f"GARIC cannot use the {term.shape} '{term.name}' of '{output.name}'"
            raise FuzzyctlError(cause, "Give the output triangles, trapezoids or constants of height 1.")
    own = system.rule_bases[0]
    conjunction = own.conjunction if own.conjunction.name == "softmin" else Operator("softmin")
    base = RuleBase(system.rules, conjunction=conjunction, disjunction=own.disjunction)
    output = replace(output, defuzzifier=Operator("local-mean-of-maximum"), aggregation=Operator("sum"))
    return replace(system, outputs=(output,), rule_bases=(base,))


def _spreads(term: Term, address: Address) -> dict[Address, float]:
    """By address, each width of a set, and for each foot its signed distance from the top."""
    edges = _EDGES.get(term.shape, ())
    feet = {(*address, "parameters", foot): term.parameters[foot] - term.parameters[top] for foot, top in edges}
    return {foot: spread for foot, spread in feet.items() if spread} | numbers_of_kind(term, address, "width")


def _changes(block: LearnedBlock, side: str) -> Iterator[dict[Address, float]]:
    """A change for each set's centre and spreads, by an output's half range or by an input set's least spread."""
    for variable, term, address in block.sets(side):
        spreads = _spreads(term, address)
        if side == "outputs" or spreads:
            unit = half_range(variable) if side == "outputs" else min(map(abs, spreads.values()))
            yield slide(term, address, unit)
            yield from ({own: float(np.copysign(unit, spread))} for own, spread in spreads.items())


def make_actor(scenario: Scenario, block: LearnedBlock, split: EpisodeSplit) -> tuple[Practice, kernels.Actor]:
    """The closed loop in which a `block` practises on a `scenario`'s training episodes (`split`), and the actor."""
    # Damage may have moved a set past its neighbours, so the sets keep no order.
    space = block.parameter_space(_STRETCH, readable=False)
    directions = Directions.through(space, [*_changes(block, "outputs"), *_changes(block, "inputs")])
    addresses = block.in_controller([*space.addresses, ("blocks", 0, "outputs", 0, "offset")])
    practice, output = Practice(scenario, block.controller, addresses, split), block.output
    half_span = half_range(output) * output.scale
    routine = _gradient_routine(block.system, space.addresses, directions, half_span)
    inputs = practice.offsets([("signal", name) for name in block.system.reads])
    actor = kernels.Actor(
        directions, output.offset, half_span, inputs, routine.function, routine.code, routine.memory(1)
    )
    practice.keep_alive.append(routine)
    return practice, actor


def _gradient_routine(
    system: FuzzySystem, addresses: Sequence[Address], directions: Directions, half_span: float
) -> Routine:
    """A routine whose rows are the system's inputs, and then the action's derivative along each direction."""
    program = lower(system, addresses)
    derivatives = jacobian(output_function(program), parameters=range(len(addresses)))

    def along_directions(*inputs: Value) -> list[Value]:
        _, *by_number = derivatives(*inputs)
        return [
            sum((by_number[k] * (rate / half_span) for k, rate in zip(numbers, rates, strict=True) if rate), 0.0)
            for numbers, rates in zip(directions.numbers.tolist(), directions.number_rates.tolist(), strict=True)
        ]

    with np.errstate(all="ignore"):
        return with_function(program, Function.trace(along_directions, len(system.inputs))).routine_for(WORTH_COMPILING)


def make_critic(practice: Practice, controller: Controller, random: np.random.Generator) -> kernels.Critic:
    """A critic with `random` hidden weights. It reads from `practice` the inputs of the `controller`'s systems."""
    limits = {variable.name: variable.limits for system in controller.systems for variable in system.inputs}
    low, high = np.array(list(limits.values())).T
    size = len(limits) + 1
    return kernels.Critic(
        practice.offsets([("signal", name) for name in limits]),
        (low + high) / 2,
        (high - low) / 2,
        random.uniform(-1, 1, (HIDDEN_UNITS, size)),
        np.zeros(size),
        np.zeros(HIDDEN_UNITS),
        np.ones(size),
        np.ones(size),
        np.zeros(HIDDEN_UNITS),
    )
