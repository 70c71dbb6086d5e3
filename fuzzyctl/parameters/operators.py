"""The parameters of the AND operators that have one."""

from fuzzyctl.model import Address, FuzzySystem
from fuzzyctl.parameters.parameter import Collector, Member


def add_operators(found: Collector, system: FuzzySystem, address: Address) -> None:
    """Add the share of the product in each "min-product", and the hardness of each "softmin"."""
    for b, base in enumerate(system.rule_bases):
        norm = base.conjunction
        if norm.name in ("min-product", "softmin"):
            (value,) = norm.parameters
            tunable = found.offer(f"{system.name}.operators.{b + 1}", "operators", value)
            member = Member(tunable, [(*address, "rule_bases", b, "conjunction", "parameters", 0)])
            if norm.name == "softmin":
                found.add([member], usual=(value / 20, value * 20), valid=(value / 1000, float("inf")))
            else:
                found.add([member], valid=(0.0, 1.0), step=0.2)
