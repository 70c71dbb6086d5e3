"""Running any list of rules in integers, on degrees or on their negative logarithms."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add

from fuzzyctl.firmware.fixed_point import (
    OCTAVE_BITS,
    Body,
    Constant,
    CTable,
    CValue,
    Slot,
    all_of,
    known,
    maximum,
    minimum,
    power_of_half,
)
from fuzzyctl.firmware.forms.engines.degrees import ABSENT, MembershipCurve, degree_function, fuzzify, neg_log_function
from fuzzyctl.firmware.forms.engines.norms import ZERO_IF_ANY_IS, Precision
from fuzzyctl.firmware.forms.engines.rules import Clause, Compound, FireRule, in_order
from fuzzyctl.firmware.forms.surface import CodedSurface, NoForm
from fuzzyctl.model import Operator

_LOOP_FROM = 4
_LINEAR_OCTAVES = 12
"""Below 2**-12, the result hardly depends on the common size of the strengths, so weaker ones are scaled up to it."""
_IN_LOGARITHMS: dict[str, Callable[[CValue, CValue], CValue]] = {"min": maximum, "max": minimum, "product": add}


class RuleList:
    """Runs every rule. Rules with the same norm and number of conditions share a loop, and the rest are written out."""

    def __init__(self, surface: CodedSurface, clauses: Sequence[Clause], precision: Precision) -> None:
        self.surface, self.clauses, self.precision = surface, clauses, precision
        self.logarithmic = precision.logarithmic
        self.curves = in_order(clauses)
        self.numbers = {curve: number for number, curve in enumerate(self.curves)}
        self.patterns: defaultdict[tuple[Operator | None, int], list[Clause]] = defaultdict(list)
        for clause in clauses:
            self.patterns[clause.condition.norm, len(clause.curves or ())].append(clause)
        self._tables: dict[tuple[Operator | None, int], tuple[CTable, CTable, CTable]] = {}

    def run(self, body: Body, inputs: Sequence[Slot], start: Callable[[], FireRule], relative: bool) -> None:
        """Write the fuzzification and the rules.

        Args:
            body: The function to write into.
            inputs: Its parameters.
            start: Begins the defuzzifier, and gives what each rule calls.
            relative: Whether multiplying all strengths by one factor leaves the result as it is.
        """
        function = neg_log_function if self.logarithmic else degree_function
        degrees = fuzzify(body, function(self.surface, self.curves, self.precision), self.curves, inputs)
        if not self.logarithmic:
            self._visit(body, degrees, start())
            return
        body.comment("Find the strongest rule. All strengths are then scaled up alike, and so keep their precision.")
        least = body.variable("least", ABSENT, (0, ABSENT))
        self._visit(body, degrees, lambda neg_log, _: body.assign(least, minimum(least.value, neg_log)))
        lift = body.let("lift", least.value if relative else maximum(least.value - (_LINEAR_OCTAVES << OCTAVE_BITS), 0))
        fire = start()

        def fire_scaled(neg_log: CValue, conclusion: CValue) -> None:
            with body.when(neg_log < ABSENT):
                # No rule is stronger than the one that the first pass found, so this difference is not negative.
                fire(body.let("strength", power_of_half(known(neg_log - lift, 0), self.precision.bits)), conclusion)

        self._visit(body, degrees, fire_scaled)

    def _visit(self, body: Body, degrees: Slot, fire: FireRule) -> None:
        for (norm, count), clauses in self.patterns.items():
            if not count or len(clauses) < _LOOP_FROM:
                for clause in clauses:
                    body.comment(clause.text)
                    truth = self._truth(body, degrees, clause.condition)
                    fire(self._weighted(body, truth, Constant(self._weight(clause))), Constant(clause.conclusion))
                continue
            sets, weights, conclusions = self._tables_of(norm, count)
            body.comment(f"{len(clauses)} rules, such as: {clauses[0].text}")
            with body.repeat("rule", len(clauses)) as rule:
                row = body.let("row", rule * count)
                own = [body.let(f"degree {k}", degrees[sets[row + k]]) for k in range(count)]
                with body.when(self._may_fire(norm, own)):
                    fire(self._weighted(body, self._joined(body, norm, own), weights[rule]), conclusions[rule])

    def _may_fire(self, norm: Operator | None, degrees: Sequence[CValue]) -> CValue:
        """A test that spares a rule its multiplications if one of its degrees is 0."""
        multiplies = norm is not None and norm.name in ZERO_IF_ANY_IS and norm.name != "min" and not self.logarithmic
        return all_of([degree > 0 for degree in degrees] if multiplies else [])

    def _tables_of(self, norm: Operator | None, count: int) -> tuple[CTable, CTable, CTable]:
        clauses, name = self.patterns[norm, count], self.surface.output.name
        if (norm, count) not in self._tables:
            sets = [[self.numbers[curve] for curve in clause.curves or ()] for clause in clauses]
            self._tables[norm, count] = (
                CTable(f"{name}_rule_sets", sets, "A row for each rule: the sets of its condition."),
                CTable(f"{name}_rule_weights", [self._weight(clause) for clause in clauses], "Each rule's weight."),
                CTable(f"{name}_rule_conclusions", [c.conclusion for c in clauses], "Each rule's conclusion."),
            )
        return self._tables[norm, count]

    def _weight(self, clause: Clause) -> int:
        if self.logarithmic:
            return round(-math.log2(clause.weight) * (1 << OCTAVE_BITS))
        return self.precision.degree(clause.weight)

    def _weighted(self, body: Body, truth: CValue, weight: CValue) -> CValue:
        if self.logarithmic:
            return body.let("neg_log", minimum(truth + weight, ABSENT))
        return body.let("strength", self.precision.weighted(truth, weight))

    def _truth(self, body: Body, degrees: Slot, condition: MembershipCurve | Compound) -> CValue:
        if isinstance(condition, MembershipCurve):
            return degrees[self.numbers[condition]]
        return self._joined(body, condition.norm, [self._truth(body, degrees, part) for part in condition.operands])

    def _joined(self, body: Body, norm: Operator | None, operands: Sequence[CValue]) -> CValue:
        if self.logarithmic and (norm is not None and len(operands) == 1):
            return operands[0]
        if self.logarithmic:
            if norm is None or norm.name not in _IN_LOGARITHMS:
                raise NoForm("only min, max and product work on logarithms")
            return reduce(_IN_LOGARITHMS[norm.name], operands)
        if norm is None:
            return self.precision.one - operands[0]
        return self.precision.combine(body, norm, operands)
