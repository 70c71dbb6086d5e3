"""NEFCON's learning rules. Positions on the output's universe are scaled to [−1, 1], and E is the fuzzy error."""

from typing import NamedTuple

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching, kernel
from fuzzyctl.learning.reinforcement.directions import Directions, advance
from fuzzyctl.learning.reinforcement.fuzzy_error import fuzzy_error
from fuzzyctl.learning.reinforcement.practice import (
    PracticeLoop,
    load_numbers,
    random_draw,
    reading_was_lost,
    take_sample,
)
from fuzzyctl.sim import uniform

# Weaker evidence than this would strip both signs from every rule near the line where E changes sign.
_DECISIVE_STRENGTH, _DECISIVE_ERROR = 0.5, 0.1


class NefconNetwork(NamedTuple):
    """The rules are the given ones, then one for each cell of the grid that those leave open."""

    given: int
    #: For each rule, as views of the loop's numbers: its weight, 0 while it does not exist, and its output set.
    weights: Floats
    conclusions: Floats
    #: The peak of each output set.
    peaks: Floats
    # Offsets into the loop's memory.
    strengths: Integers
    degrees: Integers
    deviations: Integers
    #: The position among the degrees of each input's first set, and then their count.
    first_sets: Integers
    #: The rule of each cell, or −1 where a given rule covers it.
    cells: Integers
    #: For each rule: its strength in the action that E rates, and the samples in which it has fired.
    fired: Floats
    uses: Floats


@branching
def _sample_and_error(loop: PracticeLoop, net: NefconNetwork) -> float:
    """Take a sample, and return the E of its state. That rates the previous action, whose strengths go to `fired`."""
    unknown = reading_was_lost(loop)
    for rule in range(len(net.fired)):
        net.fired[rule] = loop.memory[net.strengths[rule]]
    is_first = take_sample(loop)
    unknown |= is_first or reading_was_lost(loop)
    for rule in range(len(net.fired)):
        net.fired[rule] = 0.0 if unknown else net.fired[rule]
        net.uses[rule] += net.fired[rule] > 0
    return 0.0 if reading_was_lost(loop) else fuzzy_error(loop.memory, net.deviations)


@branching
def _nearest(peaks: Floats, position: float) -> int:
    best = 0
    for term in range(len(peaks)):
        if abs(peaks[term] - position) < abs(peaks[best] - position):
            best = term
    return best


@branching
def _best_cell(loop: PracticeLoop, net: NefconNetwork) -> int:
    """The cell of each input's best-matching set."""
    cell = 0
    for k in range(len(net.first_sets) - 1):
        first, last = net.first_sets[k], net.first_sets[k + 1]
        best = first
        for term in range(first, last):
            if loop.memory[net.degrees[term]] > loop.memory[net.degrees[best]]:
                best = term
        cell = cell * (last - first) + best - first
    return cell


@kernel
def add_rules(loop: PracticeLoop, net: NefconNetwork, aims: Floats, steps: int) -> None:
    """Incremental learning, first phase: a cell that is met for the first time gets the output set nearest to E.

    Args:
        loop: The closed loop.
        net: The rules.
        aims: For each rule, the position that its conclusion should be nearest to.
        steps: The number of samples.
    """
    for _ in range(steps):
        error = _sample_and_error(loop, net)
        rule = net.cells[_best_cell(loop, net)]
        if rule >= 0 and net.weights[rule] == 0 and not reading_was_lost(loop):
            aims[rule], net.weights[rule], net.conclusions[rule] = error, 1.0, _nearest(net.peaks, error)
            load_numbers(loop)


@kernel
def shift_conclusions(loop: PracticeLoop, net: NefconNetwork, aims: Floats, rate: float, steps: int) -> None:
    """Second phase: a rule's aim moves by rate × strength × E, and it concludes the output set nearest to that.

    Args:
        loop: The closed loop.
        net: The rules.
        aims: For each rule, the position that its conclusion should be nearest to.
        rate: The learning rate.
        steps: The number of samples.
    """
    for _ in range(steps):
        error = _sample_and_error(loop, net)
        for rule in range(net.given, len(aims)):
            if net.fired[rule] > 0:
                aims[rule] = min(max(aims[rule] + rate * net.fired[rule] * error, -1.0), 1.0)
                term = _nearest(net.peaks, aims[rule])
                if term != net.conclusions[rule]:
                    net.conclusions[rule] = term
                    load_numbers(loop)


class Candidates(NamedTuple):
    """Decremental learning's full rule base. Each array but the last is (rules, output sets)."""

    #: 1 for a candidate that has not been deleted.
    alive: Floats
    #: Σ strength × the rise of |E|, and Σ strength, over the actions in which a candidate was drawn.
    error_rise: Floats
    weight: Floats
    #: Each rule's candidate in the previous action.
    previous: Integers


@kernel
def try_candidates(loop: PracticeLoop, net: NefconNetwork, candidates: Candidates, deleting: bool, steps: int) -> None:
    """Each action draws one remaining candidate for each cell, and charges it with the rise of the error that follows.

    Charging the error itself would mostly measure how hard the states were in which each candidate was drawn.

    Args:
        loop: The closed loop.
        net: The rules.
        candidates: The conclusions that each rule may still have.
        deleting: Whether to delete the candidates whose sign is against E.
        steps: The number of samples.
    """
    neutral, previous = _nearest(net.peaks, 0.0), candidates.previous
    for _ in range(steps):
        for rule in range(net.given, len(previous)):
            previous[rule] = net.conclusions[rule]
            net.conclusions[rule] = _draw(candidates.alive, rule, uniform(random_draw(loop, rule)))
        load_numbers(loop)
        before = 0.0 if reading_was_lost(loop) else fuzzy_error(loop.memory, net.deviations)
        error = _sample_and_error(loop, net)
        for rule in range(net.given, len(previous)):
            candidates.error_rise[rule, previous[rule]] += net.fired[rule] * (abs(error) - abs(before))
            candidates.weight[rule, previous[rule]] += net.fired[rule]
            if deleting and loop.memory[net.strengths[rule]] > _DECISIVE_STRENGTH and abs(error) > _DECISIVE_ERROR:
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


class SetTuning(NamedTuple):
    """What the tuning of the shared sets needs."""

    #: A shift of each output set, and then a widening of each input set.
    directions: Directions
    #: For each input set in each rule's condition: the rule's index, and that of the set's direction.
    uses: Integers


@kernel
def backpropagate(loop: PracticeLoop, net: NefconNetwork, tuning: SetTuning, rate: float, steps: int) -> None:
    """A rule's output set shifts by rate × strength × E. Its input sets widen if it pushed that way, or else narrow.

    Args:
        loop: The closed loop.
        net: The rules.
        tuning: How the sets may move.
        rate: The learning rate.
        steps: The number of samples.
    """
    directions, distances = tuning.directions, tuning.directions.distances
    for _ in range(steps):
        change = rate * _sample_and_error(loop, net)
        for k in range(len(tuning.uses)):
            rule, widening = tuning.uses[k, 0], tuning.uses[k, 1]
            if net.fired[rule] > 0:
                term = int(net.conclusions[rule])
                peak = net.peaks[term] + distances[term]
                share = change * net.fired[rule] * ((peak > 0) - (peak < 0))
                advance(directions, widening, (1 + distances[widening]) * share, loop.numbers)
        for rule in range(len(net.fired)):
            if net.fired[rule] > 0:
                advance(directions, int(net.conclusions[rule]), change * net.fired[rule], loop.numbers)
        load_numbers(loop)
