"""The methods on functions whose optimum is known."""

import numpy as np
import pytest

from fuzzyctl.tuning import BinaryGA, CmaEs, DifferentialEvolution, Ishibuchi, Nsga2, ParticleSwarm, RealGA, Space
from fuzzyctl.tuning.methods.nsga2 import crowding, ranks
from fuzzyctl.tuning.switches import FLIPPED

SINGLE = [BinaryGA, CmaEs, DifferentialEvolution, ParticleSwarm, RealGA]


def minimise(method, function, generations):
    for _ in range(generations):
        genes = method.ask()
        assert (method.space.low <= genes).all() and (genes <= method.space.high).all()
        method.tell(function(genes))
    return method.best


def line_fitter(seed, **options):
    """y = C1·x + C2 with six bits each on [-2, 5]; the fitness is 400 less the squared error."""
    space = Space.between([-2, -2], [5, 5])
    return BinaryGA(space, seed, bits=6, mutation=0.005, fitness=lambda error: 400 - error, scattered=True, **options)


def squared_error(genes):
    x = np.array([1.0, 2, 4, 6])
    return ((genes[:, :1] * x + genes[:, 1:] - x) ** 2).sum(axis=1)


def test_a_bit_string_decodes_as_in_the_textbook():
    strings = np.array([[0, 0, 0, 1, 1, 1, 0, 1, 0, 1, 0, 0], [0] * 6 + [1] * 6])
    assert line_fitter(0, gray=False).decode(strings) == pytest.approx(np.array([[-1.22, 0.22], [-2, 5]]), abs=0.005)


def test_neighbouring_gray_codes_differ_in_one_bit():
    method = line_fitter(0)
    genes = np.repeat(np.linspace(-2, 5, 64)[:, None], 2, axis=1)
    strings = method.encode(genes)
    assert (abs(np.diff(strings[:, :6], axis=0)).sum(axis=1) == 1).all()
    assert method.decode(strings) == pytest.approx(genes)


@pytest.mark.parametrize("seed", range(5))
def test_the_binary_ga_fits_the_line_and_its_best_never_gets_worse(seed):
    method, best = line_fitter(seed), []
    for _ in range(600):
        method.tell(squared_error(method.ask()))
        best.append(method.scores.min())
        if method.codes(method.best).tolist() == [27, 18]:
            break
    assert method.codes(method.best).tolist() == [27, 18]
    assert (np.diff(best) <= 0).all()


def test_strings_reproduce_in_proportion_to_their_fitness():
    method = BinaryGA(Space.between([0], [1]), 0, 4000, bits=2, crossover=0, mutation=0, fitness=np.abs, scattered=True)
    parents = method.codes(method.ask())[:, 0]
    method.tell(parents * 1.0)
    shares = np.bincount(method.codes(method.ask())[:, 0], minlength=4) / 4000
    assert shares == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6], abs=0.03)


@pytest.mark.parametrize("kind", SINGLE)
def test_each_method_finds_a_minimum_that_lies_partly_on_the_box(kind):
    def bowl(genes):
        return ((genes - [2, -1, 0.5, 9]) ** 2 * [1, 3, 2, 0.3]).sum(axis=1)

    best = minimise(kind(Space.between([-4] * 4, [4] * 4), 1), bowl, 120)
    assert best == pytest.approx([2, -1, 0.5, 4], abs=0.1)


@pytest.mark.parametrize("kind", SINGLE)
def test_the_seed_decides_the_candidates(kind):
    def asked(seed):
        method = kind(Space.between([-4] * 3, [4] * 3), seed)
        minimise(method, lambda genes: abs(genes - 1).sum(axis=1), 3)
        return method.ask().tolist()

    assert asked(1) == asked(1) != asked(2)


def test_cma_es_takes_a_single_gene_and_hundreds():
    for count, generations, error in ((1, 60, 0.05), (200, 150, 0.4)):
        method = CmaEs(Space.between([-4] * count, [4] * count))
        assert abs(minimise(method, lambda genes: ((genes - 1) ** 2).sum(axis=1), generations) - 1).mean() < error


def test_ishibuchi_keeps_just_the_rules_that_are_worth_their_price():
    switches = np.array([1] * 20 + [-1] * 10)
    worth = np.where(np.arange(30) % 7 == 0, 3.0, 0.0)

    def on(genes):
        return (genes > FLIPPED) != (switches > 0)

    method = Ishibuchi(Space(np.full(30, -1.0), np.full(30, 3.0), switches))
    assert (on(minimise(method, lambda genes: on(genes) @ (1 - worth), 60)) == (worth > 0)).all()


def test_ranks_and_crowding_by_hand():
    rows = np.array([[0, 1, 4], [0, 2, 2], [0, 5, 0], [0, 3, 3], [0, 4, 4], [1, 0, 0], [2, 0, 0]], dtype=float)
    assert ranks(rows).tolist() == [0, 0, 0, 1, 2, 3, 4]
    assert crowding(np.array([[0.0, 4], [1, 2], [3, 1], [4, 0]])).tolist() == [np.inf, 1.5, 1.25, np.inf]


def test_nsga2_spreads_along_the_whole_front():
    def two_bowls(genes):
        return np.column_stack([0 * genes[:, 0], (genes**2).sum(axis=1), ((genes - [2, 0]) ** 2).sum(axis=1)])

    method = Nsga2(Space.between([-4, -4], [4, 4]))
    minimise(method, two_bowls, 40)
    # The front is the straight line between the two minima.
    along, across = method.front.T
    assert abs(across).max() < 0.4
    assert np.diff(np.sort([0, *along, 2])).max() < 0.15
