"""A controller as a vector of genes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.analysis import find_hole
from fuzzyctl.engine.stepper import Floats
from fuzzyctl.model import Address, And, Controller, FuzzySystem, Is, Output, Variable, value_at, with_values
from fuzzyctl.tuning.cells import can_split, with_own_constants, with_shared_constants
from fuzzyctl.tuning.consequents import has_own_values, label_genes, value_genes, weight_genes
from fuzzyctl.tuning.conversions import conversions
from fuzzyctl.tuning.gains import operation_genes, scale_genes, with_stated_outputs
from fuzzyctl.tuning.genes import Choice, Choices, Genes, Number, Numbers
from fuzzyctl.tuning.selection import Selection
from fuzzyctl.tuning.sets import corner_genes
from fuzzyctl.tuning.switches import Switches, switch_genes, with_spare_rules, without_rules
from fuzzyctl.tuning.symmetry import Symmetry
from fuzzyctl.tuning.widths import width_genes


@dataclass(frozen=True, eq=False)
class Space:
    """The box that a method searches. The start is 0, and 1 is a sensible first step along any gene."""

    low: Floats
    high: Floats
    #: For the genes that switch a rule: 1 if it is on at the start, -1 if off. Otherwise 0.
    switches: NDArray[np.int64]

    @classmethod
    def between(cls, low: Floats | list[float], high: Floats | list[float]) -> "Space":
        return cls(np.asarray(low, dtype=float), np.asarray(high, dtype=float), np.zeros(len(low), np.int64))

    def __len__(self) -> int:
        return len(self.low)

    def fold(self, genes: Floats) -> Floats:
        """Reflects what lies outside back into the box."""
        width = self.high - self.low
        inside = (self.low <= genes) & (genes <= self.high)
        return np.where(inside, genes, self.high - abs((genes - self.low) % (2 * width) - width))


class Genome:
    """Decodes genes to the numbers at `addresses` of `controller`, and to a model only on request.

    With `only_mirror`, no symmetry is kept but that of mirroring all inputs and outputs at once.
    """

    def __init__(
        self,
        start: Controller,
        selection: Selection | None = None,
        *,
        symmetry: bool = True,
        only_mirror: bool = False,
        setpoints: Iterable[str] = (),
    ) -> None:
        self.start, self._selection = start, selection or Selection()
        self._symmetry, self._only_mirror = symmetry, only_mirror
        self._numbers: list[Number] = []
        self._choices: list[Choice] = []
        self._groups: list[Genes] = []
        self._scaled: set[str] = set()
        self._split: set[str] = set()
        blocks, converting = list(start.blocks), conversions(start, setpoints)
        for b, block in enumerate(blocks):
            if isinstance(block, FuzzySystem):
                blocks[b] = self._add_system(block, ("blocks", b))
            else:
                self._numbers += operation_genes(block, ("blocks", b), self._selection, block.name in converting)
        self._selection.check()
        #: Every number that could be tuned.
        self.parameters = self._selection.parameters
        #: The start, with whatever spare rules the genes can switch on.
        self.controller = with_stated_outputs(replace(start, blocks=tuple(blocks)), self._scaled)
        # Switches multiply the weights, so they must come after the numbers.
        if self._numbers:
            self._groups.insert(0, Numbers(self._numbers))
        if self._choices:
            self._groups.append(Choices(self._choices))
        self._lay_out()

    def _add_system(self, system: FuzzySystem, address: Address) -> FuzzySystem:
        selection, own_rules, complete = self._selection, len(system.rules), _is_full_grid(system)
        if selection.tunes(f"{system.name}.rules", "rules", own_rules):
            system, complete = with_spare_rules(system), False
        if split := [
            output.name
            for output in system.outputs
            if can_split(output) and selection.tunes(f"{system.name}.{output.name}.values", "values", own_rules)
        ]:
            system = with_own_constants(system, split)
            self._split.update(split)
        symmetry = Symmetry(system, keep=self._symmetry, whole=self._only_mirror)
        for side in ("inputs", "outputs"):
            for v, variable in enumerate(getattr(system, side)):
                self._add_variable(variable, (*address, side, v), symmetry, complete)
        self._numbers += weight_genes(symmetry, address, selection)
        self._groups += switch_genes(symmetry, own_rules, address, selection)
        return system

    def _add_variable(self, variable: Variable, address: Address, symmetry: Symmetry, complete: bool) -> None:
        selection, name = self._selection, f"{symmetry.system.name}.{variable.name}"
        for number in scale_genes(variable, address, name, selection):
            self._numbers.append(number)
            if isinstance(variable, Output):
                self._scaled.add(variable.name)
        if isinstance(variable, Output) and (variable.name in self._split or has_own_values(symmetry.system, variable)):
            kind = "values" if variable.name in self._split else "consequents"
            self._numbers += value_genes(symmetry, variable, address, selection, kind)
            return
        images = symmetry.images(variable)
        self._groups += corner_genes(variable, address, name, selection, images is not None)
        self._groups += width_genes(
            variable, address, name, selection, images, complete or isinstance(variable, Output)
        )
        if isinstance(variable, Output):
            self._choices += label_genes(symmetry, variable, address[:2], selection)

    def _lay_out(self) -> None:
        groups = self._groups
        self.addresses = list(dict.fromkeys(address for group in groups for address in group.addresses))
        column = {address: k for k, address in enumerate(self.addresses)}
        self._values = np.array([value_at(self.controller, address) for address in self.addresses])
        self._columns = [np.array([column[address] for address in group.addresses], dtype=int) for group in groups]
        ends = np.cumsum([0, *(len(group.box) for group in groups)]).tolist()
        self._genes = [slice(first, last) for first, last in pairwise(ends)]
        switches, switched = np.zeros(ends[-1], np.int64), []
        for group, genes in zip(groups, self._genes, strict=True):
            if isinstance(group, Switches):
                switches[genes] = np.where(group.on_at_start, 1, -1)
                switched += [column[address] for address in group.addresses]
        self._switched = np.array(switched, dtype=int)
        low, high = np.array([ends for group in groups for ends in group.box]).reshape(-1, 2).T
        self.space = Space(low, high, switches)

    def decode(self, genes: Floats) -> Floats:
        """A row of numbers for each row of genes."""
        values = np.tile(self._values, (len(genes), 1))
        for group, columns, own in zip(self._groups, self._columns, self._genes, strict=True):
            values[:, columns] = group.decode(genes[:, own], values[:, columns])
        return values

    def rule_counts(self, values: Floats) -> Floats:
        return np.asarray(count_rules(self.controller) - (values[:, self._switched] == 0).sum(axis=1), dtype=float)

    def build(self, genes: Floats) -> Controller:
        (values,) = self.decode(genes[None])
        controller = with_values(self.controller, dict(zip(self.addresses, values.tolist(), strict=True)))
        controller = without_rules(controller, {self.addresses[k] for k in self._switched if values[k] == 0})
        blocks = [with_shared_constants(b, self._split) if isinstance(b, FuzzySystem) else b for b in controller.blocks]
        return replace(controller, blocks=tuple(blocks))


def count_rules(controller: Controller) -> int:
    return sum(len(system.rules) for system in controller.systems)


def opens_hole(start: Controller, tuned: Controller) -> bool:
    """The genes rule this out for the usual shapes and operators, but not for all, such as an activation threshold."""
    pairs = zip(start.systems, tuned.systems, strict=True)
    return any(find_hole(after) is not None and find_hole(before) is None for before, after in pairs)


def _is_full_grid(system: FuzzySystem) -> bool:
    """Whether every combination of the inputs' sets has a rule for every output."""
    cells = set()
    for rule in system.rules:
        parts = rule.condition.operands if isinstance(rule.condition, And) else (rule.condition,)
        named = {part.variable: part.term for part in parts if isinstance(part, Is) and part.term and not part.hedges}
        if len(named) == len(parts) and named.keys() == set(system.reads) and rule.weight > 0:
            cells |= {(frozenset(named.items()), conclusion.variable) for conclusion in rule.conclusions}
    return len(cells) == len(system.outputs) * math.prod(len(variable.terms) for variable in system.inputs)
