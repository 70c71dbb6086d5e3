"""SONFIN (Juang and Lin 1998): starts empty, and grows Sugeno rules, sets and consequent terms as rows come."""

import math
from typing import NamedTuple

import numpy as np

from fuzzyctl.arrays import Floats, Integers, Mask
from fuzzyctl.compiler import branching, kernel
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.sugeno import BellNetwork

_FIRST_SIGMA = 0.15
"""The first rule's sigma for one input. Like distances, it grows with the root of the number of inputs."""
_OVERLAP = 0.6
"""A new rule's sigma, as a share of the distance to the nearest rule."""
_LEAST_SIMILARITY = 0.7
"""An existing set is reused if its overlap with the new one is at least this share of their union."""
_HALF_LIFE = 2_000
"""Rows after which the threshold for a new rule has halved."""
_FIRST_VARIANCE = 100.0
"""The variance of a new consequent parameter, over that of the noise."""
_REVIEW_WEIGHT = 2.0
"""A rule looks for a new term whenever its shares of rows have added up to this."""
_IDLE = 4.0
"""A term is idle if it saves less than this many rows' worth of the tolerated error."""
_MOST_INPUT_TERMS = 400
"""The work for each row grows with the square of the number of terms."""
_SIGMAS = (0.08, 4.0)


class SonfinState(NamedTuple):
    """Arrays with room for the most rules allowed."""

    #: (inputs, sets, 2): centre and sigma; and how many sets each input has.
    sets: Floats
    counts: Integers
    #: (rules, inputs): each rule's sets, and the row that made it, which is the origin of its linear consequent.
    cells: Integers
    anchors: Floats
    #: (rules, inputs + 1), the constant last; and which of them are in use.
    consequents: Floats
    used: Mask
    #: (terms, 2): the rule and the position of each term in use; and the covariance of those terms.
    terms: Integers
    covariance: Floats
    #: (rules, inputs + 1, 4): weighted sums since the rule's last review, of z, z², z × error and error².
    evidence: Floats
    #: The number of rules, of rows seen and of terms.
    totals: Integers


class Learner:
    """SONFIN's rules, which start empty.

    Args:
        inputs: The number of inputs.
        rules: The most rules.
        threshold: A row on which no rule is stronger than this makes a new rule. It falls as rows go by.
        tolerance: A rule gains a term while its error is above this share of the target's range.
        forgetting: How quickly the consequents forget old rows.
        rate: The learning rate of the sets.
    """

    def __init__(
        self,
        inputs: int,
        *,
        rules: int = 40,
        threshold: float = 0.2,
        tolerance: float = 0.005,
        forgetting: float = 0.1,
        rate: float = 0.5,
    ) -> None:
        terms = rules + min(rules * inputs, _MOST_INPUT_TERMS)
        self._settings = (threshold, 2 * tolerance, forgetting**2, rate)
        self.state = SonfinState(
            np.zeros((inputs, rules, 2)),
            np.zeros(inputs, dtype=np.intp),
            np.zeros((rules, inputs), dtype=np.intp),
            np.zeros((rules, inputs)),
            np.zeros((rules, inputs + 1)),
            np.zeros((rules, inputs + 1), dtype=bool),
            np.zeros((terms, 2), dtype=np.intp),
            np.zeros((terms, terms)),
            np.zeros((rules, inputs + 1, 4)),
            np.zeros(3, dtype=np.intp),
        )

    def learn(self, rows: Rows) -> Floats:
        """Learn the `rows` in order, and return the error on each just before it was learned."""
        errors, shape = np.empty(len(rows)), self.state.consequents.shape
        # Room for each rule's share, output and regressors, and for each term's gain.
        work = np.zeros(shape[0]), np.zeros(shape[0]), np.ones(shape), np.zeros(len(self.state.terms))
        _learn(self.state, np.array(rows.x.T, order="C"), np.array(rows.y), errors, *self._settings, work)
        return errors

    def rescale(self, gains: Floats, shifts: Floats) -> None:
        """Follow a change of scale. `gains` and `shifts` map each input, and then the target, to gain × x + shift."""
        state = self.state
        state.sets[:] *= gains[:-1, None, None]
        state.sets[:, :, 0] += shifts[:-1, None]
        state.sets[:, :, 1].clip(*_SIGMAS, out=state.sets[:, :, 1])
        state.anchors[:] = state.anchors * gains[:-1] + shifts[:-1]
        state.consequents[:] *= gains[-1] / np.append(gains[:-1], 1.0)
        state.consequents[:, -1] += shifts[-1]
        state.evidence[:] = 0

    def network(self, consequents: Floats) -> BellNetwork:
        """The present rules with these `consequents`, whose planes are given about the rules' anchors."""
        state, rules = self.state, self.state.totals[0]
        sets = np.vstack([sets[:count] for sets, count in zip(state.sets, state.counts, strict=True)])
        consequents = consequents[:rules].copy()
        consequents[:, -1] -= (consequents[:, :-1] * state.anchors[:rules]).sum(axis=1)
        table = RuleTable(tuple(state.counts.tolist()), state.cells[:rules].copy())
        return BellNetwork(table, sets, consequents, np.ones(rules), "gaussian")

    def _without_idle_terms(self) -> Floats:
        """The consequents without the terms that only fit noise. The other terms are adjusted for each that goes."""
        state, count = self.state, self.state.totals[2]
        indices, covariance = tuple(state.terms[:count].T), state.covariance[:count, :count].copy()
        values, optional = state.consequents[indices], indices[1] < len(state.counts)
        while optional.any():
            # What the squared error over the remembered rows would rise by without each term.
            losses = values[optional] ** 2 / covariance.diagonal()[optional]
            if losses.min() > _IDLE * self._settings[1] ** 2:
                break
            term = np.flatnonzero(optional)[losses.argmin()]
            slopes = covariance[term] / covariance[term, term]
            values -= slopes * values[term]
            covariance -= np.outer(covariance[term], slopes).T
            optional[term] = False
        consequents = np.zeros_like(state.consequents)
        consequents[indices] = values * (optional | (indices[1] == len(state.counts)))
        return consequents

    def fitted(self, task: Task) -> Fitted:
        """The rules as they stand, with the names and scales of the `task`."""
        network = self.network(self._without_idle_terms())
        return Fitted(network.system(task), {"input_terms": int(np.count_nonzero(network.consequents[:, :-1]))})


@kernel
def _learn(
    state: SonfinState,
    rows: Floats,
    targets: Floats,
    errors: Floats,
    threshold: float,
    tolerance: float,
    drift: float,
    rate: float,
    work: tuple[Floats, Floats, Floats, Floats],
) -> None:
    room, (shares, rule_outputs, regressors, gains) = len(state.consequents), work
    for n in range(len(targets)):
        x, target = rows[n], targets[n]
        output, strongest = _forward(state, x, shares, regressors, rule_outputs)
        errors[n] = target - output
        rules = state.totals[0]
        if rules == 0 or (rules < room and strongest < threshold / (1 + state.totals[1] / _HALF_LIFE)):
            _add_rule(state, x, target)
            output, _ = _forward(state, x, shares, regressors, rule_outputs)
        _least_squares(state, shares, regressors, gains, target - output, drift)
        for rule in range(state.totals[0]):
            if shares[rule] > 1e-4:
                _descend(state, rule, x, rate * (target - output) * shares[rule] * (rule_outputs[rule] - output))
                _review(state, rule, shares[rule], regressors[rule], target - output, tolerance)
        state.totals[1] += 1


@branching
def _forward(
    state: SonfinState, x: Floats, shares: Floats, regressors: Floats, rule_outputs: Floats
) -> tuple[float, float]:
    """The output and the strongest rule's strength. Fills in each rule's share, regressors and own output."""
    rules, highest = state.totals[0], -math.inf
    for rule in range(rules):
        shares[rule], rule_outputs[rule] = 0.0, state.consequents[rule, -1]
        for j in range(len(x)):
            k = state.cells[rule, j]
            shares[rule] -= 0.5 * ((x[j] - state.sets[j, k, 0]) / state.sets[j, k, 1]) ** 2
            regressors[rule, j] = x[j] - state.anchors[rule, j]
            rule_outputs[rule] += state.consequents[rule, j] * regressors[rule, j]
        highest = max(highest, shares[rule])
    total, output = 0.0, 0.0
    for rule in range(rules):
        shares[rule] = math.exp(shares[rule] - highest)
        total += shares[rule]
    for rule in range(rules):
        shares[rule] /= total
        output += shares[rule] * rule_outputs[rule]
    return output, math.exp(highest)


@branching
def _add_rule(state: SonfinState, x: Floats, target: float) -> None:
    rule, first = state.totals[0], _FIRST_SIGMA * math.sqrt(len(x))
    sigma = 1.25 * first if rule else first
    for other in range(rule):
        squares = 0.0
        for j in range(len(x)):
            squares += (x[j] - state.sets[j, state.cells[other, j], 0]) ** 2
        sigma = max(min(sigma, _OVERLAP * math.sqrt(squares)), 0.75 * first)
    for j in range(len(x)):
        state.cells[rule, j], state.anchors[rule, j] = _similar_set(state, j, x[j], sigma), x[j]
    for other in range(rule):
        shared = 0
        for j in range(len(x)):
            shared += state.cells[other, j] == state.cells[rule, j]
        if shared == len(x):
            return
    state.consequents[rule, -1] = target
    _add_term(state, rule, len(x))
    state.totals[0] += 1


@branching
def _similar_set(state: SonfinState, j: int, centre: float, sigma: float) -> int:
    """The position of the input's most similar set, or of a new one. Sets are compared as intervals of their area."""
    chosen, most = state.counts[j], _LEAST_SIMILARITY
    for k in range(state.counts[j]):
        apart, reach = abs(centre - state.sets[j, k, 0]), 1.25 * (sigma + state.sets[j, k, 1])
        overlap = min(reach - apart, 2.5 * min(sigma, state.sets[j, k, 1]))
        if overlap / (2 * reach - overlap) > most:
            chosen, most = k, overlap / (2 * reach - overlap)
    if chosen == state.counts[j]:
        state.sets[j, chosen, 0], state.sets[j, chosen, 1] = centre, sigma
        state.counts[j] += 1
    return int(chosen)


@branching
def _add_term(state: SonfinState, rule: int, j: int) -> None:
    term = state.totals[2]
    state.terms[term, 0], state.terms[term, 1], state.used[rule, j] = rule, j, True
    state.covariance[term, term] = _FIRST_VARIANCE
    state.totals[2] += 1


@branching
def _least_squares(
    state: SonfinState, shares: Floats, regressors: Floats, gains: Floats, error: float, drift: float
) -> None:
    """One recursive step over the terms in use.

    Old rows are forgotten by letting the variances of firing rules drift up to a ceiling. Dividing by a forgetting
    factor instead would blow up the rules that a steady plant leaves idle.
    """
    count, variance = state.totals[2], 1.0
    gains.fill(0.0)
    for term in range(count):
        rule, j, row = state.terms[term, 0], state.terms[term, 1], state.covariance[term]
        if row[term] < _FIRST_VARIANCE:
            row[term] += drift * shares[rule] * (1.0 if j == regressors.shape[1] - 1 else 10.0)
        regressor = shares[rule] * regressors[rule, j]
        for other in range(count):
            gains[other] += row[other] * regressor
    for term in range(count):
        rule, j = state.terms[term, 0], state.terms[term, 1]
        variance += gains[term] * shares[rule] * regressors[rule, j]
    for term in range(count):
        row, gain = state.covariance[term], gains[term] / variance
        state.consequents[state.terms[term, 0], state.terms[term, 1]] += gain * error
        for other in range(count):
            row[other] -= gain * gains[other]


@branching
def _descend(state: SonfinState, rule: int, x: Floats, step: float) -> None:
    """Move the rule's sets by `step` times the derivatives of its log strength, measured in their own sigmas."""
    for j in range(len(x)):
        k = state.cells[rule, j]
        centre, sigma = state.sets[j, k, 0], state.sets[j, k, 1]
        distance = (x[j] - centre) / sigma
        state.sets[j, k, 0] = centre + sigma * min(max(step * distance, -0.05), 0.05)
        widened = sigma * (1 + min(max(step * distance**2, -0.05), 0.05))
        state.sets[j, k, 1] = min(max(widened, _SIGMAS[0]), _SIGMAS[1])


@branching
def _review(state: SonfinState, rule: int, share: float, regressors: Floats, error: float, tolerance: float) -> None:
    """If the rule's error stays above the tolerance, give it the unused input that best explains that error."""
    evidence = state.evidence[rule]
    for j in range(len(regressors)):
        evidence[j, 0] += share * regressors[j]
        evidence[j, 1] += share * regressors[j] ** 2
        evidence[j, 2] += share * regressors[j] * error
        evidence[j, 3] += share * error**2
    weight = evidence[-1, 0]
    if weight < _REVIEW_WEIGHT:
        return
    # An input is made orthogonal to the constant first, and must explain a fifth of what that leaves.
    chosen, most = -1, max((evidence[-1, 3] - evidence[-1, 2] ** 2 / weight) / 5, weight * tolerance**2)
    for j in range(len(regressors) - 1):
        variation = evidence[j, 1] - evidence[j, 0] ** 2 / weight
        explained = (evidence[j, 2] - evidence[j, 0] * evidence[-1, 2] / weight) ** 2 / (variation + 1e-9)
        if not state.used[rule, j] and explained > most:
            chosen, most = j, explained
    if chosen >= 0 and state.totals[2] - state.totals[0] < _MOST_INPUT_TERMS:
        _add_term(state, rule, chosen)
    evidence.fill(0.0)
