"""The one fuzzy system of a controller that a learner changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.methods.starts import system_for, with_systems
from fuzzyctl.model import Address, Controller, FuzzySystem, Output, Term, Variable, look_up


@dataclass(frozen=True)
class LearnedBlock:
    controller: Controller
    #: The position among the controller's blocks of a fuzzy system with one output.
    position: int

    @classmethod
    def find(cls, controller: Controller, output: str | None) -> Self:
        """The system that gives this output, by default the last. Its other outputs get a system of their own."""
        outputs = dict.fromkeys(name for system in controller.systems for name in system.writes)
        if not outputs:
            raise FuzzyctlError(f"the controller '{controller.name}' has no fuzzy system", "Give one that has.")
        output = output or list(outputs)[-1]
        look_up(output, outputs, f"a fuzzy output of '{controller.name}'", "output")
        system = system_for(controller, output)
        controller = with_systems(controller, [system], controller.description)
        return cls(controller, controller.blocks.index(system))

    @property
    def system(self) -> FuzzySystem:
        system = self.controller.blocks[self.position]
        assert isinstance(system, FuzzySystem)
        return system

    @property
    def output(self) -> Output:
        return self.system.outputs[0]

    def with_system(self, system: FuzzySystem) -> Self:
        return replace(self, controller=with_systems(self.controller, [system], self.controller.description))

    def sets(self, side: str) -> Iterator[tuple[Variable, Term, Address]]:
        """Each set of the "inputs" or the "outputs", with its variable and its address."""
        for v, variable in enumerate(getattr(self.system, side)):
            for t, term in enumerate(variable.terms):
                yield variable, term, ("blocks", self.position, side, v, "terms", t)

    def rule_addresses(self) -> list[Address]:
        bases = enumerate(self.system.rule_bases)
        return [
            ("blocks", self.position, "rule_bases", b, "rules", r) for b, base in bases for r in range(len(base.rules))
        ]
