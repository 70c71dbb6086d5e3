"""The parameters for what the rules conclude, and with what weight."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np

from fuzzyctl.model import (
    SHAPES,
    Address,
    And,
    Controller,
    FuzzySystem,
    Is,
    Output,
    Rule,
    Term,
    concluded_output,
    value_at,
)
from fuzzyctl.parameters.parameter import Collector, Member, round_down
from fuzzyctl.parameters.sets import add_sets
from fuzzyctl.parameters.symmetry import Symmetry, middle

LIGHTEST_WEIGHT = 0.05
"""The least weight of a rule. It still fires then, so that no gap opens."""

_LABEL_STEP, _LABEL_REACH = 0.35, 2
"""In sets: a first step of a conclusion, and how far it may go among a few sets."""


def rule_addresses(system: FuzzySystem, address: Address) -> list[Address]:
    """The address of each of a system's rules.

    Args:
        system: The fuzzy system.
        address: Its own address in the controller.
    """
    bases = enumerate(system.rule_bases)
    return [(*address, "rule_bases", b, "rules", r) for b, base in bases for r in range(len(base.rules))]


def place_of(term: Term) -> float | None:
    """Where a set stands on its universe, or None for a linear or formula term.

    Args:
        term: The set.
    """
    if not term.extent:
        return None
    peak = SHAPES[term.shape].peak
    return float(peak(*term.parameters)) if peak else sum(term.extent) / 2


def place_at(controller: Controller, address: Address) -> float:
    """The number at an address, or for a conclusion the place of its set."""
    number = value_at(controller, address)
    if address[-1] == "term":
        return place_of(concluded_output(controller, address).terms[int(number)]) or 0.0
    return number


def grid_cell(rule: Rule) -> dict[str, str] | None:
    """The set that a rule names for each variable, if its condition is a plain AND without hedges."""
    parts = rule.condition.operands if isinstance(rule.condition, And) else (rule.condition,)
    named = {part.variable: part.term for part in parts if isinstance(part, Is) and part.term and not part.hedges}
    return named if len(named) == len(parts) else None


def is_full_grid(system: FuzzySystem) -> bool:
    """Whether there is exactly one rule for each output and each combination of the inputs' sets, and no other."""
    cells = []
    for rule in system.rules:
        cell = grid_cell(rule)
        if cell is None or cell.keys() != set(system.reads) or not rule.weight:
            return False
        cells += [(frozenset(cell.items()), conclusion.variable) for conclusion in rule.conclusions]
    return len(set(cells)) == len(cells) == len(system.outputs) * math.prod(len(v.terms) for v in system.inputs)


def add_consequents(
    found: Collector, mirrors: Symmetry, output: Output, address: Address, split: bool
) -> dict[int, Address]:
    """Add the parameters of an output and of the conclusions about it. If `split`, each rule has its own constant.

    Gives, by the position of each rule, the address of the number that says how much the rule concludes.
    """
    system, rules = mirrors.system, rule_addresses(mirrors.system, address[:2])
    conclusions = {
        r: (c, output.term(conclusion.term))
        for r, rule in enumerate(system.rules)
        for c, conclusion in enumerate(rule.conclusions)
        if conclusion.variable == output.name
    }
    if split or _has_own_values(found, system, output):
        _add_values(found, mirrors, output, address, "values" if split else "consequents")
        constants = {r: output.index[term.name] for r, (_, term) in conclusions.items() if term.shape == "constant"}
        return {r: (*address, "terms", t, "parameters", 0) for r, t in constants.items()}
    add_sets(found, mirrors, output, address, may_narrow=True)
    _add_labels(found, mirrors, output, rules)
    return {r: (*rules[r], "conclusions", c, "term") for r, (c, term) in conclusions.items() if term.extent}


def _has_own_values(found: Collector, system: FuzzySystem, output: Output) -> bool:
    """Whether the terms are the rules' own Sugeno consequents, rather than labelled sets that rules share."""
    if any(term.shape == "linear" for term in output.terms):
        return True
    if any(term.shape != "constant" for term in output.terms):
        return False
    in_order = len({a.parameters < b.parameters for a, b in pairwise(output.terms)}) <= 1
    distinct = len({term.parameters for term in output.terms}) == len(output.terms)
    rules = sum(conclusion.variable == output.name for rule in system.rules for conclusion in rule.conclusions)
    if found.free_conclusions or found.stretch:
        return found.free_conclusions and len(output.terms) >= rules
    return not (in_order and distinct) and 2 * len(output.terms) > rules


def _add_labels(found: Collector, mirrors: Symmetry, output: Output, rules: list[Address]) -> None:
    """A rule may conclude a set near its own instead. In a blank table it may conclude any."""
    system, is_symmetric = mirrors.system, mirrors.images(output) is not None
    places = {term.name: place for term in output.terms if (place := place_of(term)) is not None}
    # Sets that share a place have no order, so no rule moves to or from them.
    counts = Counter(places.values())
    choices = {place: output.index[name] for name, place in places.items() if counts[place] == 1}
    ladder = sorted(choices)
    reach = len(ladder) if mirrors.blank or found.free_conclusions else max(_LABEL_REACH, len(ladder) // 3)
    sets_per_step = len(ladder) / 5 if mirrors.blank else max(_LABEL_STEP, len(ladder) / 20)
    for orbit in mirrors.orbits():
        sides = sorted({(rule, output.name in reflection.mirrored) for rule, reflection in orbit})
        # A rule that is its own mirror image must go on concluding the middle set.
        if len(dict(sides)) < len(sides) or (not is_symmetric and any(flipped for _, flipped in sides)):
            continue
        for c, conclusion in enumerate(system.rules[sides[0][0]].conclusions):
            if conclusion.variable != output.name or places.get(conclusion.term) not in choices or len(ladder) < 2:
                continue
            members = []
            for r, flipped in sides:
                name, place = (
                    f"{system.name}.{output.name}.consequents.{r + 1}",
                    places[system.rules[r].conclusions[c].term],
                )
                members.append(
                    Member(found.offer(name, "consequents", place), [(*rules[r], "conclusions", c, "term")], flipped)
                )
            own = ladder.index(places[conclusion.term])
            near = ladder[max(own - reach, 0) : own + reach + 1]
            step = sets_per_step * float(np.diff(ladder[max(own - 1, 0) : own + 2]).mean())
            found.add(members, valid=(near[0], near[-1]), centre=middle(output), step=step, choices=choices)


def _add_values(found: Collector, mirrors: Symmetry, output: Output, address: Address, kind: str) -> None:
    """The constants and coefficients of Sugeno consequents."""
    system, done = mirrors.system, set[str]()
    for orbit in mirrors.orbits():
        for c, conclusion in enumerate(system.rules[orbit[0][0]].conclusions):
            if conclusion.variable != output.name or conclusion.term in done:
                continue
            images = [(system.rules[rule].conclusions[c].term, reflection.mirrored) for rule, reflection in orbit]
            done.update(name for name, _ in images)
            term = output.term(conclusion.term)
            # Counted from the end, the constant is -1 and the coefficients come before it.
            for k in range(-len(term.parameters), 0) if term.shape in ("constant", "linear") else ():
                signs = list(dict.fromkeys((name, mirrors.signs(output, flipped)[k]) for name, flipped in images))
                if len(dict(signs)) == len(signs):
                    _add_value(found, system, output, address, kind, k, signs)


def _add_value(
    found: Collector,
    system: FuzzySystem,
    output: Output,
    address: Address,
    kind: str,
    k: int,
    signs: list[tuple[str, int]],
) -> None:
    """One parameter for the number `k` of some terms, each with its sign relative to the first."""
    term, span = output.term(signs[0][0]), output.range[1] - output.range[0]
    start = term.parameters[k]
    if term.shape == "constant":
        suffix, centre, usual = "", middle(output), output.range
    else:
        span /= max(map(abs, system.inputs[k + 1].range)) if k < -1 else 1
        suffix, centre, usual = f".{system.reads[k + 1]}" if k < -1 else ".constant", 0.0, (start - span, start + span)
    members = [
        Member(
            found.offer(f"{system.name}.{output.name}.{kind}.{name}{suffix}", kind, output.term(name).parameters[k]),
            [(*address, "terms", output.index[name], "parameters", k + len(term.parameters))],
            sign < 0,
        )
        for name, sign in signs
    ]
    resolution = round_down(span / 40, 1) if kind == "values" else None
    found.add(members, usual=usual, centre=centre, step=span / 12, resolution=resolution)


def add_weights(found: Collector, mirrors: Symmetry, address: Address) -> None:
    """Add a weight for each rule and its mirror images.

    The rules are also listed under the kind "rules". Whether one exists is no number, so that is left to the tuner.
    """
    system, rules = mirrors.system, rule_addresses(mirrors.system, address)
    for orbit in mirrors.orbits():
        members = []
        for r in sorted({rule for rule, _ in orbit}):
            found.offer(f"{system.name}.rules.{r + 1}", "rules", 1.0)
            weight = found.offer(f"{system.name}.weights.{r + 1}", "weights", system.rules[r].weight)
            members.append(Member(weight, [(*rules[r], "weight")]))
        found.add(members, valid=(LIGHTEST_WEIGHT, 1.0), step=0.2)
