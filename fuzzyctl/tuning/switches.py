"""Genes for which rules exist.

Besides its own rules a system may take on spare ones that read a single input. As soon as it loses a rule it gains
a light default rule, so that no gap can open.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fuzzyctl.arrays import Floats, Mask
from fuzzyctl.model import Address, And, Conclusion, Controller, FuzzySystem, Is, Output, Rule, propositions
from fuzzyctl.parameters import LIGHTEST_WEIGHT, Selection, Symmetry, middle, place_of, rule_addresses, tuned_together

FLIPPED = 1.0
"""A switch's gene above this takes its rule from on to off, or from off to on."""

_ALWAYS = And(())


def with_spare_rules(system: FuzzySystem) -> FuzzySystem:
    """Adds "if x is A then …" for each set of each input, and last the default rule, with typical conclusions."""
    rows: defaultdict[Is, list[Rule]] = defaultdict(list)
    for rule in system.rules:
        if isinstance(rule.condition, And):
            for proposition in propositions(rule.condition):
                rows[proposition].append(rule)
    taken = {rule.condition for rule in system.rules}
    spare = [
        Rule(part, _typical(system, rules)) for part, rules in rows.items() if part not in taken and len(rules) > 1
    ]
    if _ALWAYS not in taken:
        spare.append(Rule(_ALWAYS, _typical(system, system.rules), LIGHTEST_WEIGHT))
    *others, last = system.rule_bases
    return replace(system, rule_bases=(*others, replace(last, rules=(*last.rules, *spare))))


def _typical(system: FuzzySystem, rules: Iterable[Rule]) -> tuple[Conclusion, ...]:
    """For each output, the set that these rules conclude on average."""
    concluded: defaultdict[str, list[str]] = defaultdict(list)
    for rule in rules:
        for conclusion in rule.conclusions:
            concluded[conclusion.variable].append(conclusion.term)
    return tuple(Conclusion(o.name, _central(o, concluded[o.name])) for o in system.outputs if o.name in concluded)


def _central(output: Output, names: list[str]) -> str:
    """The set nearest to the mean place of the named ones. A tie goes to the inner set, which keeps symmetry."""
    places = {term.name: place for term in output.terms if (place := place_of(term)) is not None}
    if not all(name in places for name in names):
        return names[len(names) // 2]
    mean, span = np.mean([places[name] for name in names]), output.range[1] - output.range[0]
    return min(places, key=lambda n: (round(abs(places[n] - mean) / span, 9), abs(places[n] - middle(output))))


class Switches:
    """The genes that switch rules on and off. A rule that is off has the weight 0."""

    def __init__(self, start: Controller, selection: Selection, symmetry: bool) -> None:
        #: The weights that the genes switch.
        self.addresses: list[Address] = []
        self._on: list[bool] = []
        # For each address, the genes that decide it: its own or, for a default rule, those of the system's own rules.
        self._deciders: list[list[int]] = []
        self._is_spare: list[bool] = []
        blocks = list(start.blocks)
        for b, block in enumerate(blocks):
            if isinstance(block, FuzzySystem) and selection.tunes_any(f"{block.name}.rules", len(block.rules)):
                blocks[b] = system = with_spare_rules(block)
                self._add(Symmetry(system, keep=symmetry), len(block.rules), ("blocks", b), selection)
        #: The start with its spare rules.
        self.controller = replace(start, blocks=tuple(blocks))
        #: For each gene, whether its rules are on at the start.
        self.on_at_start = np.array(self._on, dtype=bool)

    def _add(self, mirrors: Symmetry, own_rules: int, address: Address, selection: Selection) -> None:
        system, first_gene = mirrors.system, len(self._on)
        rules = rule_addresses(system, address)
        for orbit in mirrors.orbits():
            members = sorted({rule for rule, _ in orbit})
            is_spare = members[0] >= own_rules
            if system.rules[members[0]].condition == _ALWAYS:
                # The spare default rule comes last, and is on as soon as one of the system's own rules is off.
                deciders = [gene for gene in range(first_gene, len(self._on)) if self._on[gene]]
                members = members if is_spare else []
            elif is_spare or tuned_together(
                [selection.look_up(f"{system.name}.rules.{r + 1}", "rules", 1.0) for r in members]
            ):
                deciders = [len(self._on)]
                self._on.append(not is_spare)
            else:
                continue
            for r in members:
                self.addresses.append((*rules[r], "weight"))
                self._deciders.append(deciders)
                self._is_spare.append(is_spare)

    def are_on(self, genes: Floats) -> Mask:
        """For each row of the switches' genes, whether the rule at each of the `addresses` is on."""
        flipped = genes > FLIPPED
        changed = np.array([flipped[:, deciders].any(axis=1) for deciders in self._deciders], dtype=bool)
        return np.asarray(np.array(self._is_spare, dtype=bool) == changed.reshape(-1, len(genes)).T)


def without_rules(controller: Controller, weights: set[Address]) -> Controller:
    """Drops the rules whose weights have these addresses."""
    blocks = list(controller.blocks)
    for b, block in enumerate(blocks):
        if isinstance(block, FuzzySystem):
            bases = []
            for k, base in enumerate(block.rule_bases):
                address = "blocks", b, "rule_bases", k, "rules"
                kept = [rule for r, rule in enumerate(base.rules) if (*address, r, "weight") not in weights]
                bases.append(replace(base, rules=tuple(kept)))
            blocks[b] = replace(block, rule_bases=tuple(bases))
    return replace(controller, blocks=tuple(blocks))
