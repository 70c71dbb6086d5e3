"""The tuning methods by name."""

from dataclasses import dataclass

from fuzzyctl.model import look_up
from fuzzyctl.tuning.methods.genetic import BinaryGA, Ishibuchi, RealGA
from fuzzyctl.tuning.methods.method import SearchMethod
from fuzzyctl.tuning.methods.nsga2 import Nsga2
from fuzzyctl.tuning.methods.strategies import CmaEs, DifferentialEvolution, ParticleSwarm

DEFAULT_METHOD = "cma-es"


@dataclass(frozen=True)
class MethodEntry:
    method: type[SearchMethod]
    #: The parts that it tunes unless the caller chooses others. If None, the scenario's table decides.
    parts: tuple[str, ...] | None = None
    #: Its default for the setting `rule_cost`.
    rule_cost: float = 0.0


METHODS = {
    "cma-es": MethodEntry(CmaEs),
    "ga": MethodEntry(RealGA),
    "binary-ga": MethodEntry(BinaryGA),
    "de": MethodEntry(DifferentialEvolution),
    "pso": MethodEntry(ParticleSwarm),
    "nsga2": MethodEntry(Nsga2),
    "karr": MethodEntry(BinaryGA, ("feet",)),
    "ishibuchi": MethodEntry(Ishibuchi, ("rules",), 0.1),
    "structure": MethodEntry(CmaEs, ("default",), 0.05),
}


def method_name(name: str) -> str:
    """The name as `METHODS` spells it."""
    spellings = {known.replace("-", ""): known for known in METHODS} | {"nsgaii": "nsga2"}
    plain = name.lower().replace("-", "").replace("_", "")
    return spellings.get(plain) or look_up(name, {known: known for known in METHODS}, "a tuning method")
