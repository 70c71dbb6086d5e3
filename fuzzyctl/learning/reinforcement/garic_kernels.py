"""GARIC's learning rules: the gradient of the action, the critic, and the stochastic action modifier."""

import math
from typing import NamedTuple

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching, kernel
from fuzzyctl.learning.reinforcement.moves import Moves, apply_moves
from fuzzyctl.learning.reinforcement.rig import Rig, chance, failed, reload, sample, was_lost
from fuzzyctl.sim import normal


class Actor(NamedTuple):
    """The action selection network, as places in the rig's memory and positions among its values."""

    moves: Moves
    #: The rig's values at distance 0. The last is the output's offset, which carries the random deviation.
    start: Floats
    #: The output's half range, on its universe and as a signal.
    half_range: float
    half_span: float
    hardness: float
    #: For each rule: its strength, its weight, and the corners a, b, c and d of its output set.
    strengths: Integers
    weights: Floats
    corners: Integers
    #: (rules, operands): the input sets that a rule reads, and then −1.
    operands: Integers
    #: For each input set, its degree.
    degrees: Integers
    #: For each sloping edge of an input set: the set, its input's signal, its foot and its top.
    edges: Integers
    #: The offset, the scale and the ends of the range of each edge's input.
    axes: Floats
    # Room for the derivatives of the action by each degree, value and move.
    by_degree: Floats
    by_value: Floats
    by_move: Floats


@branching
def action_gradient(actor: Actor, memory: Floats, values: Floats) -> None:
    """Fill `by_move`, for the action in half ranges that the engine has just inferred.

    F = Σ w·z / Σ w, where z is the middle of the output set's cut at the rule's strength w.
    """
    for room in (actor.by_degree, actor.by_value, actor.by_move):
        for k in range(len(room)):
            room[k] = 0.0
    total = moment = 0.0
    for rule in range(len(actor.strengths)):
        strength = memory[actor.strengths[rule]]
        base, top = _middles(actor, values, rule)
        total, moment = total + strength, moment + strength * (base + strength * (top - base))
    if not total > 0:
        return
    for rule in range(len(actor.strengths)):
        strength = memory[actor.strengths[rule]]
        for corner in range(4):
            share = strength if corner == 1 or corner == 2 else 1 - strength
            actor.by_value[actor.corners[rule, corner]] += strength / total * share / 2
        base, top = _middles(actor, values, rule)
        _through_softmin(actor, memory, rule, (base + 2 * strength * (top - base) - moment / total) / total)
    _through_edges(actor, memory, values)
    moves = actor.moves
    for k in range(len(moves.factor)):
        actor.by_move[moves.move[k]] += moves.factor[k] * actor.by_value[moves.position[k]] / actor.half_range


@branching
def _middles(actor: Actor, values: Floats, rule: int) -> tuple[float, float]:
    """Of the base and of the top of a rule's output set."""
    base = values[actor.corners[rule, 0]] + values[actor.corners[rule, 3]]
    return base / 2, (values[actor.corners[rule, 1]] + values[actor.corners[rule, 2]]) / 2


@branching
def _through_softmin(actor: Actor, memory: Floats, rule: int, by_strength: float) -> None:
    """∂w/∂μ = e^(−kμ)·(1 + k·(w − μ)) / Σ e^(−kμ), for a rule of weight 1."""
    hardness, weight, strength = actor.hardness, actor.weights[rule], memory[actor.strengths[rule]]
    total = 0.0
    for k in range(actor.operands.shape[1]):
        if actor.operands[rule, k] >= 0:
            total += math.exp(-hardness * memory[actor.degrees[actor.operands[rule, k]]])
    for k in range(actor.operands.shape[1]):
        if actor.operands[rule, k] >= 0:
            degree = memory[actor.degrees[actor.operands[rule, k]]]
            slope = math.exp(-hardness * degree) * (weight + hardness * (strength - weight * degree)) / total
            actor.by_degree[actor.operands[rule, k]] += by_strength * slope


@branching
def _through_edges(actor: Actor, memory: Floats, values: Floats) -> None:
    """On an edge, μ = (x − foot) / (top − foot)."""
    edges, axes = actor.edges, actor.axes
    for e in range(len(edges)):
        x = min(max((memory[edges[e, 1]] - axes[e, 0]) / axes[e, 1], axes[e, 2]), axes[e, 3])
        foot, top = edges[e, 2], edges[e, 3]
        run = values[top] - values[foot]
        degree = (x - values[foot]) / run
        if 0 < degree < 1:
            actor.by_value[foot] += actor.by_degree[edges[e, 0]] * (degree - 1) / run
            actor.by_value[top] -= actor.by_degree[edges[e, 0]] * degree / run


class Critic(NamedTuple):
    """The action evaluation network: v = B·x + C·h, with h = sigmoid(A·x) and x the scaled state and a 1."""

    #: The state's places in the rig's memory, and the middle and half span of each.
    places: Integers
    middles: Floats
    spans: Floats
    a: Floats
    b: Floats
    c: Floats
    #: x in this sample and in the one before; h of the last `value`.
    state: Floats
    previous: Floats
    hidden: Floats


@branching
def value(critic: Critic, state: Floats) -> float:
    total = 0.0
    for j in range(len(state)):
        total += critic.b[j] * state[j]
    for i in range(len(critic.c)):
        drive = 0.0
        for j in range(len(state)):
            drive += critic.a[i, j] * state[j]
        critic.hidden[i] = 1 / (1 + math.exp(-drive))
        total += critic.c[i] * critic.hidden[i]
    return total


@branching
def criticise(critic: Critic, state: Floats, target: float, rate: float) -> float:
    """Move a state's value towards a target. Gives the internal reinforcement, which is their difference."""
    surprise = target - value(critic, state)
    size = 0.0
    for j in range(len(state)):
        size += state[j] ** 2
    for i in range(len(critic.c)):
        size += critic.hidden[i] ** 2
    change = rate * surprise / size
    for j in range(len(state)):
        critic.b[j] += change * state[j]
    for i in range(len(critic.c)):
        hidden = critic.hidden[i]
        for j in range(len(state)):
            critic.a[i, j] += change * hidden * (1 - hidden) * math.copysign(1.0, critic.c[i]) * state[j]
        critic.c[i] += change * hidden
    return surprise


class Learning(NamedTuple):
    #: For each move: its rate, and its eligibility, a fading sum of deviation × gradient.
    rates: Floats
    eligibility: Floats
    #: The last internal reinforcement, as the one element.
    surprise: Floats
    critic_rate: float
    exploration: float
    discount: float
    fading: float


@kernel
def practise(rig: Rig, actor: Actor, critic: Critic, learning: Learning, steps: int) -> None:
    """The only reward is −1 for a failure."""
    eligibility = learning.eligibility
    for _ in range(steps):
        # Bad news widens the search.
        spread = learning.exploration * math.exp(-min(max(learning.surprise[0], -1.0), 1.0))
        deviation = normal(chance(rig, 0))
        apply_moves(actor.moves, actor.start, rig.values)
        rig.values[-1] = actor.start[-1] + spread * deviation * actor.half_span
        reload(rig)
        fresh = sample(rig)
        if fresh:
            learning.surprise[0] = 0.0
        fading = 0.0 if fresh else learning.fading
        if was_lost(rig):
            deviation = 0.0
        else:
            _look(critic, rig.memory)
            action_gradient(actor, rig.memory, rig.values)
            if not fresh:
                _reinforce(actor, critic, learning, critic.previous, learning.discount * value(critic, critic.state))
        for m in range(len(eligibility)):
            eligibility[m] = fading * eligibility[m] + deviation * actor.by_move[m]
        if failed(rig):
            _reinforce(actor, critic, learning, critic.state, -1.0)


@branching
def _look(critic: Critic, memory: Floats) -> None:
    for j in range(len(critic.places)):
        critic.previous[j] = critic.state[j]
        critic.state[j] = min(max((memory[critic.places[j]] - critic.middles[j]) / critic.spans[j], -1.0), 1.0)


@branching
def _reinforce(actor: Actor, critic: Critic, learning: Learning, state: Floats, target: float) -> None:
    """Sets move towards the deviations that turned out better than the critic expected, and away from the others."""
    surprise = learning.surprise[0] = criticise(critic, state, target, learning.critic_rate)
    for m in range(len(learning.rates)):
        actor.moves.distances[m] += learning.rates[m] * surprise * learning.eligibility[m]
