"""The parameter space in which each set moves on its own."""

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import FuzzySystem, Output, Term, Variable
from fuzzyctl.analysis import find_hole
from fuzzyctl.parameters import ParameterSpace, Selection


def space_of(system, part="sets", **options):
    return ParameterSpace(system, Selection([part]), trends={}, stretch=(0.5, 3.0), **options)


@pytest.mark.parametrize("name", ["pd3x3", "uneven7x7", "overlap5x5", "gauss5x5"])
def test_any_projected_values_meet_the_inequalities_and_leave_no_hole(reference, name):
    space, random = space_of(fuzzyctl.load(reference / f"{name}.fis")), np.random.default_rng(0)
    matrix, least = space.inequalities()
    for size in (0.1, 0.5, 5):
        wild = space.values + random.normal(0, size, len(space))
        assert (matrix @ space.project(wild) >= least - 1e-9).all()
        assert (matrix @ wild >= least - 1e-9).all() == np.allclose(space.project(wild), wild)
        assert find_hole(space.controller(space.project(wild)).systems[0]) is None


@pytest.mark.parametrize(("readable", "furthest"), [(True, 1 - 0.15 * 2), (False, 1.0)])
def test_edges_stretch_within_their_factors_and_only_readable_peaks_keep_apart(readable, furthest):
    output = Output("u", (-1, 1), [Term("a", "triangle", (-0.2, 0, 0.2)), Term("b", "constant", (1,))])
    x = Variable("x", (0, 1), [Term("on", "constant", (0,))])
    space = space_of(FuzzySystem.from_rules("s", [x], [output], []), "output-sets", readable=readable)
    assert space.bounds[1][1] == pytest.approx(furthest)
    assert space.bounds[1][2] == pytest.approx(furthest + 3 * 0.2)
    assert space.bounds[1][0] == pytest.approx(furthest - 0.5 * 0.2)
