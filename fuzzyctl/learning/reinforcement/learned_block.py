"""The one fuzzy system of a controller that a learner changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.methods.starts import system_for, with_systems
from fuzzyctl.learning.methods.variants import learner_space
from fuzzyctl.model import Address, Controller, FuzzySystem, Output, Range, Term, Variable, look_up
from fuzzyctl.parameters import ParameterSpace


@dataclass(frozen=True)
class LearnedBlock:
    """A controller, and which of its blocks learns."""

    controller: Controller
    #: The position among the controller's blocks of a fuzzy system with one output.
    position: int

    @classmethod
    def find(cls, controller: Controller, output: str | None) -> Self:
        """The system of a `controller` that gives this `output`, by default the last. Other outputs are split off."""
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
        """The fuzzy system that learns."""
        system = self.controller.blocks[self.position]
        assert isinstance(system, FuzzySystem)
        return system

    @property
    def output(self) -> Output:
        """That system's one output."""
        return self.system.outputs[0]

    def with_system(self, system: FuzzySystem) -> Self:
        """The same controller with another `system` for that output."""
        return replace(self, controller=with_systems(self.controller, [system], self.controller.description))

    def parameter_space(self, stretch: Range, *, readable: bool) -> ParameterSpace:
        """The space of the system's sets, each moving on its own. Its addresses are those of the system alone.

        Args:
            stretch: The least and the greatest length of an edge or a width, relative to its start.
            readable: Whether the sets keep their order, and those of an input go on overlapping.
        """
        return learner_space(replace(self.system, rule_bases=()), ["sets"], stretch=stretch, readable=readable)

    def sets(self, side: str) -> Iterator[tuple[Variable, Term, Address]]:
        """Each set of one `side`, "inputs" or "outputs", with its variable and its address in the system alone."""
        for v, variable in enumerate(getattr(self.system, side)):
            for t, term in enumerate(variable.terms):
                yield variable, term, ("blocks", 0, side, v, "terms", t)

    def in_controller(self, addresses: Iterable[Address]) -> list[Address]:
        """These `addresses` in the system alone, as addresses in the whole controller."""
        return [("blocks", self.position, *address[2:]) for address in addresses]
