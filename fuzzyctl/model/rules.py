"""Rules and rule bases: design steps 4, 6 and 7."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model.checks import MAX_DEPTH, look_up, positive, settle
from fuzzyctl.model.operators import ACTIVATIONS, HEDGES, S_NORMS, T_NORMS, Operator, resolve


def _hedges(names: Iterable[str]) -> tuple[str, ...]:
    names = tuple(names)
    for name in names:
        look_up(name, HEDGES, "a hedge")
    return names


@dataclass(frozen=True, slots=True)
class Is:
    """The proposition that a variable is in a set, such as "error is very PS".

    Args:
        variable: The variable's name. For an output, the degree is how far earlier rules have activated the set.
        term: The set's name. None stands for "any", whose degree is always 1.
        hedges: Words that change the degree, such as "very" or "not".
    """

    variable: str
    term: str | None
    hedges: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        settle(self, hedges=_hedges(self.hedges))


@dataclass(frozen=True, slots=True)
class And:
    """The condition that all `operands` hold. Without operands it is always 1, which makes a default rule."""

    operands: tuple["Condition", ...]

    def __post_init__(self) -> None:
        settle(self, operands=tuple(self.operands))


@dataclass(frozen=True, slots=True)
class Or:
    """The condition that any of the `operands` holds."""

    operands: tuple["Condition", ...]

    def __post_init__(self) -> None:
        settle(self, operands=tuple(self.operands))
        if not self.operands:
            raise FuzzyctlError("an OR has no operands", "Give it a condition.")


@dataclass(frozen=True, slots=True)
class Not:
    """The condition that the `operand` does not hold: 1 minus its degree."""

    operand: "Condition"


Condition = Is | And | Or | Not


def propositions(condition: Condition, depth: int = 0) -> Iterator[Is]:
    """Yield every `Is` of a condition, from left to right.

    Args:
        condition: The condition.
        depth: How deep the condition lies in its rule, for the limit on nesting.
    """
    if depth > 3 * MAX_DEPTH:
        raise FuzzyctlError(f"a rule nests deeper than {MAX_DEPTH} brackets", "Simplify it.")
    if isinstance(condition, Is):
        yield condition
    else:
        for operand in (condition.operand,) if isinstance(condition, Not) else condition.operands:
            yield from propositions(operand, depth + 1)


def with_propositions(condition: Condition, change: Mapping[Is, Condition]) -> Condition:
    """Copy a `condition`, replacing each proposition that is a key of `change` by its value there."""
    if isinstance(condition, Is):
        return change.get(condition, condition)
    if isinstance(condition, Not):
        return Not(with_propositions(condition.operand, change))
    return type(condition)(tuple(with_propositions(operand, change) for operand in condition.operands))


@dataclass(frozen=True, slots=True)
class Conclusion:
    """What a rule says about one output, such as "heat is PB".

    Args:
        variable: The output's name.
        term: The name of its set.
        hedges: Words before the set's name. They change the output set, as in MATLAB.
        strength_hedges: Words before the output's name. They change the rule's strength, as in fuzzylite.
    """

    variable: str
    term: str
    hedges: tuple[str, ...] = ()
    strength_hedges: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        settle(self, hedges=_hedges(self.hedges), strength_hedges=_hedges(self.strength_hedges))


@dataclass(frozen=True, slots=True)
class Rule:
    """A fuzzy rule. `parse_rule` reads one from a sentence.

    Args:
        condition: The part after "if".
        conclusions: The parts after "then".
        weight: From 0 to 1. The rule's strength is its condition's degree times this.
    """

    condition: Condition
    conclusions: tuple[Conclusion, ...]
    weight: float = 1.0

    def __post_init__(self) -> None:
        weight = positive(self.weight, "a rule's weight", "weight", or_zero=True)
        if weight > 1:
            raise FuzzyctlError(f"a rule's weight is {weight:g}", "Give a weight from 0 to 1.", address=("weight",))
        settle(self, conclusions=tuple(self.conclusions), weight=weight)
        if not self.conclusions:
            raise FuzzyctlError("a rule concludes nothing", "Name an output and one of its sets.")


_PARTNERS = {"min": "max", "product": "probabilistic-sum", "bounded-difference": "bounded-sum"}


@dataclass(frozen=True, init=False)
class RuleBase:
    """Rules that share their operators. Each operator is an `Operator` or its name.

    Args:
        rules: The rules.
        name: The rule base's name, which may be empty.
        conjunction: The T-norm for AND.
        disjunction: The S-norm for OR. The default is the De Morgan dual of the three common ANDs, and else max.
        implication: The T-norm that applies a rule's strength to its output set.
        activation: Which of the rules that fire take part. Under "general", all do.
    """

    rules: tuple[Rule, ...]
    _: KW_ONLY
    name: str
    conjunction: Operator
    disjunction: Operator
    implication: Operator
    activation: Operator

    def __init__(
        self,
        rules: Iterable[Rule],
        *,
        name: str = "",
        conjunction: Operator | str = "min",
        disjunction: Operator | str | None = None,
        implication: Operator | str = "min",
        activation: Operator | str = "general",
    ) -> None:
        conjunction = resolve(conjunction, T_NORMS, "a T-norm", "conjunction")
        disjunction = disjunction or _PARTNERS.get(conjunction.name, "max")
        settle(
            self,
            rules=tuple(rules),
            name=name,
            conjunction=conjunction,
            disjunction=resolve(disjunction, S_NORMS, "an S-norm", "disjunction"),
            implication=resolve(implication, T_NORMS, "a T-norm", "implication"),
            activation=resolve(activation, ACTIVATIONS, "an activation method", "activation"),
        )
        for field in ("conjunction", "implication"):
            norm = getattr(self, field)
            # Beyond these ends the blend gives negative strengths, and an average outside its values.
            if norm.name == "min-product" and not 0 <= norm.parameters[0] <= 1:
                cause = f"the share of min-product is {norm.parameters[0]:g}"
                raise FuzzyctlError(cause, "Give a share from 0 to 1.", address=(field,))
