"""Small systems that the tests of check, explain, plot and simplify share."""

from itertools import product

import numpy as np

from fuzzyctl import Evaluator, FuzzySystem, Output, Status, Term, Variable, grid, partition

LEVELS = ("low", "mid", "high")


def three(name, ends=(0, 10), **options):
    return Variable(name, ends, partition(LEVELS, ends), **options)


def values(name="y", **places):
    places = places or {"low": 0, "mid": 5, "high": 10}
    return Output(name, (0, 10), [Term(term, "constant", (position,)) for term, position in places.items()])


def areas(name="y", **options):
    return Output(name, (-5, 15), partition(LEVELS, (0, 10)), **options)


def system(inputs, rules, outputs=None, name="s", **operators):
    return FuzzySystem.from_rules(name, inputs, outputs or [values()], rules, **operators)


def table(inputs, cell=lambda *_: "mid", output=None, extra=(), **operators):
    """A full grid; `cell` takes each input's set by position and gives the conclusion, or None."""
    output = output or values()
    cells = [cell(*positions) for positions in product(*(range(len(v.terms)) for v in inputs))]
    rules = grid({v.name: list(v.index) for v in inputs}, output.name, cells)
    return system(inputs, [*rules, *extra], [output], **operators)


def diagonal(i, j):
    return LEVELS[min(max(i + j - 1, 0), 2)]


def two_sets(name, first, second, ends=(0, 10), shape="trapezoid", **options):
    return Variable(name, ends, [Term("low", shape, first), Term("high", shape, second)], **options)


def tipper():
    service = [Term(name, "gaussian", (centre, 1.5)) for name, centre in (("poor", 0), ("good", 5), ("great", 10))]
    food = [Term("rancid", "trapezoid", (0, 0, 1, 3)), Term("tasty", "trapezoid", (7, 9, 10, 10))]
    tips = [Term(name, "triangle", (p - 5, p, p + 5)) for name, p in (("cheap", 5), ("fair", 15), ("rich", 25))]
    rules = [
        "if service is poor or food is rancid then tip is cheap",
        "if service is good then tip is fair",
        "if service is great or food is tasty then tip is rich",
    ]
    inputs = [Variable("service", (0, 10), service), Variable("food", (0, 10), food)]
    return system(inputs, rules, [Output("tip", (0, 30), tips)], "tipper")


def falls_back(model, rows):
    """Whether the engine finds no rule at each row, or at one witness."""
    rows = [list(rows.values())] if isinstance(rows, dict) else rows
    return Evaluator(model).with_status(np.array(rows, dtype=float))[1] & Status.NO_RULE != 0


def lattice(count, steps, ends=(0, 8)):
    return np.array(list(product(np.linspace(*ends, steps), repeat=count)))


def random_system(seed, **operators):
    """Sets with whole-number corners on [0, 8], so that half steps visit every kind of place, and tangled rules."""
    random = np.random.default_rng(seed)
    names = "abc"[: random.integers(1, 4)]

    def corners():
        return tuple(np.sort(random.integers(-2, 11, 4)).tolist())

    def condition(depth):
        if depth == 0 or random.random() < 0.25:
            hedge = random.choice(["", "", "", "not ", "very "])
            return f"{random.choice(list(names))} is {hedge}{random.choice(LEVELS)}"
        joined = random.choice([" and ", " and ", " or "]).join(condition(depth - 1) for _ in range(2))
        return f"{random.choice(['', '', '', 'not '])}({joined})"

    inputs = [Variable(name, (0, 8), [Term(level, "trapezoid", corners()) for level in LEVELS]) for name in names]
    rules = [f"if {condition(2)} then y is {random.choice(LEVELS)}" for _ in range(random.integers(1, 9))]
    return system(inputs, rules, **operators)
