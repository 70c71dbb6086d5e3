"""The tuning methods by name."""

from dataclasses import dataclass

from fuzzyctl.model.checks import look_up
from fuzzyctl.tuning.methods.genetic import BinaryGA, Ishibuchi, RealGA
from fuzzyctl.tuning.methods.method import Method
from fuzzyctl.tuning.methods.nsga2 import Nsga2
from fuzzyctl.tuning.methods.strategies import CmaEs, DifferentialEvolution, ParticleSwarm

DEFAULT_METHOD = "cma-es"


@dataclass(frozen=True)
class Recipe:
    method: type[Method]
    #: What it tunes whatever the scenario says, unless the caller chooses; None leaves that to the scenario.
    parts: tuple[str, ...] | None = None
    #: The default of the setting of that name.
    rule_cost: float = 0.0


METHODS = {
    "cma-es": Recipe(CmaEs),
    "ga": Recipe(RealGA),
    "binary-ga": Recipe(BinaryGA),
    "de": Recipe(DifferentialEvolution),
    "pso": Recipe(ParticleSwarm),
    "nsga2": Recipe(Nsga2),
    "karr": Recipe(BinaryGA, ("feet",)),
    "ishibuchi": Recipe(Ishibuchi, ("rules",), 0.1),
    "structure": Recipe(CmaEs, ("default",), 0.05),
}


def method_name(name: str) -> str:
    """The name as `METHODS` spells it."""
    spellings = {known.replace("-", ""): known for known in METHODS} | {"nsgaii": "nsga2"}
    plain = name.lower().replace("-", "").replace("_", "")
    return spellings.get(plain) or look_up(name, {known: known for known in METHODS}, "a tuning method")
