"""What the sliders show is what `explain` says for the numbers that they show."""

import json
import os
from itertools import product

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.engine import probe
from fuzzyctl.formats import builtin_controllers
from fuzzyctl.reporting.page.sliders import sliders_for

SYSTEMS = {
    f"{name} {system.name}": system
    for name in builtin_controllers()
    if os.environ.get("FUZZYCTL_ALL_REPORTS") or name in ("pendulum/expert", "pendulum/garic", "washer/expert")
    for system in fuzzyctl.load(name).systems
}


def with_point_gaps(scale):
    """Neighbouring sets only touch, so that each meeting point is a gap, and a hair beside it is not."""
    feet = [-1, -0.5, 0, 0.5, 1]
    sets = [fuzzyctl.Term(f"s{k}", "triangle", (feet[k], feet[k] + 0.25, feet[k + 1])) for k in range(4)]
    levels = [fuzzyctl.Term(f"s{k}", "constant", (k + 1,)) for k in range(4)]
    return fuzzyctl.FuzzySystem.from_rules(
        "gaps",
        [fuzzyctl.Variable("x", (-1, 1), sets, scale=scale)],
        [fuzzyctl.Output("y", (0, 5), levels)],
        [f"if x is s{k} then y is s{k}" for k in range(4)],
    )


def shown(system):
    data = json.loads(json.dumps(sliders_for(system).data))
    return data, np.array([*product(*data["stops"])])


@pytest.mark.parametrize(
    "system", [with_point_gaps(2.4), with_point_gaps(0.7), *SYSTEMS.values()], ids=lambda s: s.name
)
def test_every_stop_agrees_with_explain(system):
    data, rows = shown(system)
    # The probe is what `explain` reads, and takes all combinations at once.
    strengths = probe(system, rows).strengths[system.name]
    assert data["counts"] == np.count_nonzero(strengths, axis=1).tolist()
    for row, pairs in zip(strengths, data["firing"], strict=True):
        assert np.allclose(row[np.array(pairs[::2], int) - 1], pairs[1::2], rtol=0.005, atol=0)
    if all(term.corners for variable in system.inputs for term in variable.terms):
        assert all(strength > 1e-14 for pairs in data["firing"] for strength in pairs[1::2])

    shape = [len(stops) for stops in data["stops"]]
    for stop in range(max(shape)):
        row = np.ravel_multi_index([stop % count for count in shape], shape)
        (explained,) = fuzzyctl.explain(system, rows[row]).summary()["systems"]
        assert len({rule["number"] for rule in explained["rules"]}) == data["counts"][row]
        for output, values in zip(system.outputs, data["outputs"], strict=True):
            result = explained["outputs"][output.name]
            close = pytest.approx(result["value"], abs=1e-4 * np.ptp(output.limits))
            assert values[row] is None if result["fallback"] else values[row] == close


def test_a_stop_on_a_gap_shows_the_gap():
    data, rows = shown(with_point_gaps(2.4))
    assert [x for (x,), y in zip(rows, data["outputs"][0], strict=True) if y is None] == [-2.4, -1.2, 0, 1.2, 2.4]


def test_no_stop_lights_a_rule_by_rounding_alone():
    # The stop 0.1 scales to 0.33333333333333337, just beside the foot at a third.
    names = ["a", "b", "c", "d"]
    system = fuzzyctl.FuzzySystem.from_rules(
        "thirds",
        [fuzzyctl.Variable("x", (0, 1), fuzzyctl.partition(names, (0, 1)), scale=0.3)],
        [fuzzyctl.Output("y", (0, 1), fuzzyctl.partition(names, (0, 1)))],
        [f"if x is {name} then y is {name}" for name in names],
    )
    assert min(strength for pairs in shown(system)[0]["firing"] for strength in pairs[1::2]) > 1e-5
