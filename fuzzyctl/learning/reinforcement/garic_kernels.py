"""GARIC's learning rules: the critic, the stochastic action modifier, and the update of the actor's sets."""

import math
from typing import Any, NamedTuple

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import WIDTH, branching, call, kernel, store
from fuzzyctl.learning.reinforcement.directions import Directions, advance
from fuzzyctl.learning.reinforcement.practice import (
    PracticeLoop,
    failed,
    load_numbers,
    random_draw,
    reading_was_lost,
    take_sample,
)
from fuzzyctl.sim import normal


class Actor(NamedTuple):
    """The action selection network. It is the controller itself, so this holds only what learning needs besides."""

    #: A direction for the centre and for each spread of each set.
    directions: Directions
    #: The output's own offset. Exploration is added to it, as the last of the loop's numbers.
    offset: float
    #: Half the range of the output's signal.
    half_span: float
    #: Where the system's inputs are in the loop's memory.
    inputs: Integers
    #: The address, the code and the memory of the routine that gives the action's derivative along each direction.
    gradient: int
    code: Integers
    memory: Floats


class Critic(NamedTuple):
    """The action evaluation network: v = B·x + C·h, with h = sigmoid(A·x), and x the scaled state followed by a 1."""

    #: Where each signal of the state is in the loop's memory, and the middle and half the width of its range.
    offsets: Integers
    middles: Floats
    half_spans: Floats
    a: Floats
    b: Floats
    c: Floats
    #: x in this sample, x in the one before, and h in the last call of `value`.
    state: Floats
    previous: Floats
    hidden: Floats


@branching
def value(critic: Critic, state: Floats) -> float:
    """The `critic`'s estimate of the discounted reward that follows a `state`."""
    total = 0.0
    for j in range(len(state)):
        total += critic.b[j] * state[j]
    for i in range(len(critic.c)):
        activation = 0.0
        for j in range(len(state)):
            activation += critic.a[i, j] * state[j]
        critic.hidden[i] = 1 / (1 + math.exp(-activation))
        total += critic.c[i] * critic.hidden[i]
    return total


@branching
def update_critic(critic: Critic, state: Floats, target: float, rate: float) -> float:
    """Move the `critic`'s value of a `state` towards a `target` at some `rate`. Returns the temporal difference."""
    difference = target - value(critic, state)
    size = 0.0
    for j in range(len(state)):
        size += state[j] ** 2
    for i in range(len(critic.c)):
        size += critic.hidden[i] ** 2
    change = rate * difference / size
    for j in range(len(state)):
        critic.b[j] += change * state[j]
    for i in range(len(critic.c)):
        hidden = critic.hidden[i]
        for j in range(len(state)):
            critic.a[i, j] += change * hidden * (1 - hidden) * math.copysign(1.0, critic.c[i]) * state[j]
        critic.c[i] += change * hidden
    return difference


class GaricLearner(NamedTuple):
    """The settings of the learning rules, and what they remember from sample to sample."""

    #: For each direction: its learning rate, and its eligibility trace, a fading sum of deviation × derivative.
    rates: Floats
    eligibility: Floats
    #: Its one element is the last temporal difference, which GARIC calls the internal reinforcement.
    difference: Floats
    critic_rate: float
    exploration: float
    discount: float
    trace_decay: float


@kernel
def practise(loop: PracticeLoop, actor: Actor, critic: Critic, learner: GaricLearner, steps: int) -> None:
    """Let the `actor` and the `critic` learn for so many `steps` of the `loop`, with the rates of the `learner`.

    The only reward is −1 for a failure.
    """
    eligibility = learner.eligibility
    for _ in range(steps):
        # The actor explores more after a step that turned out worse than expected.
        spread = learner.exploration * math.exp(-min(max(learner.difference[0], -1.0), 1.0))
        deviation = normal(random_draw(loop, 0))
        loop.numbers[-1] = actor.offset + spread * deviation * actor.half_span
        load_numbers(loop)
        is_first = take_sample(loop)
        if is_first:
            learner.difference[0] = 0.0
        decay = 0.0 if is_first else learner.trace_decay
        if reading_was_lost(loop):
            deviation = 0.0
        else:
            _read_state(critic, loop.memory)
            differentiate_action(loop, actor)
            if not is_first:
                target = learner.discount * value(critic, critic.state)
                _reinforce(loop, actor, critic, learner, critic.previous, target)
        for k in range(len(eligibility)):
            eligibility[k] = decay * eligibility[k] + deviation * actor.memory[(len(actor.inputs) + k) * WIDTH]
        if failed(loop):
            _reinforce(loop, actor, critic, learner, critic.state, -1.0)


@branching
def differentiate_action(loop: Any, actor: Any) -> None:
    """Fill the `actor`'s memory with the derivatives of the action that the `loop` has just taken, in half ranges."""
    for k in range(len(actor.inputs)):
        store(actor.memory.start, k * WIDTH, loop.memory[actor.inputs[k]])
    call(actor.gradient, actor.code.start, loop.table.start, actor.memory.start, 1)


@branching
def _read_state(critic: Critic, memory: Floats) -> None:
    for j in range(len(critic.offsets)):
        critic.previous[j] = critic.state[j]
        critic.state[j] = min(max((memory[critic.offsets[j]] - critic.middles[j]) / critic.half_spans[j], -1.0), 1.0)


@branching
def _reinforce(
    loop: PracticeLoop, actor: Actor, critic: Critic, learner: GaricLearner, state: Floats, target: float
) -> None:
    """Sets move towards the deviations that turned out better than the critic expected, and away from the others."""
    difference = learner.difference[0] = update_critic(critic, state, target, learner.critic_rate)
    for k in range(len(learner.rates)):
        advance(actor.directions, k, learner.rates[k] * difference * learner.eligibility[k], loop.numbers)
