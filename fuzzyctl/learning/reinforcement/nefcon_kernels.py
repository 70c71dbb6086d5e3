"""NEFCON's learning rules. Places on the output's universe are scaled to [−1, 1], and E is the fuzzy error."""

from typing import NamedTuple

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching, kernel
from fuzzyctl.learning.reinforcement.fuzzy_error import fuzzy_error
from fuzzyctl.learning.reinforcement.moves import Moves, apply_moves
from fuzzyctl.learning.reinforcement.rig import Rig, chance, reload, sample, was_lost
from fuzzyctl.sim import uniform

# Weaker evidence than this would strip both signs from every rule near the line where E changes sign.
_DECISIVE_STRENGTH, _DECISIVE_ERROR = 0.5, 0.1


class Network(NamedTuple):
    """The rules are the given ones, then one for each cell of the grid that those leave open."""

    given: int
    #: For each rule, as views of the rig's values: its weight, 0 while it does not exist, and its output set.
    weights: Floats
    conclusions: Floats
    #: The peak of each output set.
    peaks: Floats
    # Places in the rig's memory.
    strengths: Integers
    degrees: Integers
    deviations: Integers
    #: The position among the degrees of each input's first set, and then their count.
    first_sets: Integers
    #: The rule of each cell, or −1 where a given rule covers it.
    cells: Integers
    #: For each rule: its strength in the action that E judges, and the samples in which it has fired.
    fired: Floats
    uses: Floats


@branching
def _judged_sample(rig: Rig, net: Network) -> float:
    """Take a sample. The E of the state that it met judges the action before, whose strengths go to `fired`."""
    unknown = was_lost(rig)
    for rule in range(len(net.fired)):
        net.fired[rule] = rig.memory[net.strengths[rule]]
    fresh = sample(rig)
    unknown |= fresh or was_lost(rig)
    for rule in range(len(net.fired)):
        net.fired[rule] = 0.0 if unknown else net.fired[rule]
        net.uses[rule] += net.fired[rule] > 0
    return 0.0 if was_lost(rig) else fuzzy_error(rig.memory, net.deviations)


@branching
def _nearest(peaks: Floats, place: float) -> int:
    best = 0
    for term in range(len(peaks)):
        if abs(peaks[term] - place) < abs(peaks[best] - place):
            best = term
    return best


@branching
def _best_cell(rig: Rig, net: Network) -> int:
    """The cell of each input's best-matching set."""
    cell = 0
    for k in range(len(net.first_sets) - 1):
        first, last = net.first_sets[k], net.first_sets[k + 1]
        best = first
        for term in range(first, last):
            if rig.memory[net.degrees[term]] > rig.memory[net.degrees[best]]:
                best = term
        cell = cell * (last - first) + best - first
    return cell


@kernel
def add_rules(rig: Rig, net: Network, aims: Floats, steps: int) -> None:
    """Incremental learning, first phase: a cell met for the first time gets the output set nearest to E."""
    for _ in range(steps):
        error = _judged_sample(rig, net)
        rule = net.cells[_best_cell(rig, net)]
        if rule >= 0 and net.weights[rule] == 0 and not was_lost(rig):
            aims[rule], net.weights[rule], net.conclusions[rule] = error, 1.0, _nearest(net.peaks, error)
            reload(rig)


@kernel
def shift_conclusions(rig: Rig, net: Network, aims: Floats, rate: float, steps: int) -> None:
    """Second phase: a rule's aim moves by rate × strength × E, and it concludes the output set nearest to that."""
    for _ in range(steps):
        error = _judged_sample(rig, net)
        for rule in range(net.given, len(aims)):
            if net.fired[rule] > 0:
                aims[rule] = min(max(aims[rule] + rate * net.fired[rule] * error, -1.0), 1.0)
                term = _nearest(net.peaks, aims[rule])
                if term != net.conclusions[rule]:
                    net.conclusions[rule] = term
                    reload(rig)


class Candidates(NamedTuple):
    """Decremental learning's full rule base. Each array but the last is (rules, output sets)."""

    alive: Floats
    #: Σ strength × the rise of |E|, and Σ strength, over the actions in which a candidate was drawn.
    blame: Floats
    weight: Floats
    #: Room for each rule's candidate in the action that is judged.
    judged: Integers


@kernel
def try_candidates(rig: Rig, net: Network, candidates: Candidates, deleting: bool, steps: int) -> None:
    """Each action draws one living candidate for each cell, and charges it with the rise of the error that follows.

    The error itself would rank them alike in the long run, but it mostly tells in which states each was drawn.
    While `deleting`, the candidates of the wrong sign die.
    """
    neutral, judged = _nearest(net.peaks, 0.0), candidates.judged
    for _ in range(steps):
        for rule in range(net.given, len(judged)):
            judged[rule] = net.conclusions[rule]
            net.conclusions[rule] = _draw(candidates.alive, rule, uniform(chance(rig, rule)))
        reload(rig)
        before = 0.0 if was_lost(rig) else fuzzy_error(rig.memory, net.deviations)
        error = _judged_sample(rig, net)
        for rule in range(net.given, len(judged)):
            candidates.blame[rule, judged[rule]] += net.fired[rule] * (abs(error) - abs(before))
            candidates.weight[rule, judged[rule]] += net.fired[rule]
            if deleting and rig.memory[net.strengths[rule]] > _DECISIVE_STRENGTH and abs(error) > _DECISIVE_ERROR:
                for term in range(len(net.peaks)):
                    if term != neutral and net.peaks[term] * error < 0:
                        candidates.alive[rule, term] = 0.0


@branching
def _draw(alive: Floats, rule: int, share: float) -> int:
    count = 0.0
    for term in range(alive.shape[1]):
        count += alive[rule, term]
    left, term = share * count - alive[rule, 0], 0
    while left >= 0:
        term += 1
        left -= alive[rule, term]
    return term


class Sharing(NamedTuple):
    """The moves are a shift of each output set, then a widening of each input set."""

    moves: Moves
    #: The rig's values at distance 0.
    start: Floats
    #: A rule and the move of an input set that it reads, for every such pair.
    readers: Integers
    #: An output set, the next above it, and the least difference of their shifts, for every such pair.
    below: Integers
    above: Integers
    least: Floats


@kernel
def backpropagate(rig: Rig, net: Network, sharing: Sharing, rate: float, steps: int) -> None:
    """A rule's output set shifts by rate × strength × E. Its input sets widen if it pushed that way, else narrow."""
    distances = sharing.moves.distances
    for _ in range(steps):
        change = rate * _judged_sample(rig, net)
        for k in range(len(sharing.readers)):
            rule, move = sharing.readers[k, 0], sharing.readers[k, 1]
            term = int(net.conclusions[rule])
            push = net.peaks[term] + distances[term]
            distances[move] += (1 + distances[move]) * change * net.fired[rule] * ((push > 0) - (push < 0))
        for rule in range(len(net.fired)):
            if net.fired[rule] > 0:
                _shift(sharing, int(net.conclusions[rule]), change * net.fired[rule])
        apply_moves(sharing.moves, sharing.start, rig.values)
        reload(rig)


@branching
def _shift(sharing: Sharing, term: int, change: float) -> None:
    """An output set stops short of its neighbours, so that the labels keep their order."""
    distances = sharing.moves.distances
    distance = min(max(distances[term] + change, sharing.moves.low[term]), sharing.moves.high[term])
    for k in range(len(sharing.least)):
        if sharing.below[k] == term:
            distance = min(distance, distances[sharing.above[k]] - sharing.least[k])
        elif sharing.above[k] == term:
            distance = max(distance, distances[sharing.below[k]] + sharing.least[k])
    distances[term] = distance
