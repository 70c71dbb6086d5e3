"""The tuned controllers that ship."""

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.formats import builtin_controllers
from fuzzyctl.parameters import find_trends, place_of

TUNED = [name for name in builtin_controllers() if name.endswith("/tuned")]


def test_every_scenario_with_an_expert_has_one():
    experts = [name for name in builtin_controllers() if name.endswith("/expert")]
    assert sorted(TUNED) == sorted(name.replace("expert", "tuned") for name in experts)


@pytest.mark.parametrize("name", TUNED)
def test_it_beats_its_expert_without_a_failure_or_a_gap(name):
    scenario = name.removesuffix("/tuned")
    # The gain on washer-spin is only 0.6%, so it takes more episodes to show.
    episodes = 1024 if scenario == "washer-spin" else 256
    comparison = fuzzyctl.compare(scenario, [f"{scenario}/expert", name], episodes=episodes, traces=0)
    assert comparison.difference(name).verdict == "better"
    assert comparison[name].failures == 0
    assert fuzzyctl.check(name).ok


@pytest.mark.parametrize("name", TUNED)
def test_it_is_as_readable_as_its_expert(name):
    expert, tuned = fuzzyctl.load(name.replace("tuned", "expert")), fuzzyctl.load(name)
    trends = find_trends(tuned)
    for key, trend in find_trends(expert).items():
        assert trends[key].direction == trend.direction and trends[key].dip < trend.dip + 1e-9
    for before, after in zip(expert.systems, tuned.systems, strict=True):
        for old, new in zip(before.variables.values(), after.variables.values(), strict=True):
            assert new.limits[0] >= 0 or old.limits[0] < 0
            old_gaps, new_gaps = (np.diff([place_of(term) for term in variable.terms]) for variable in (old, new))
            least = np.minimum(old_gaps, 0.36 * np.ptp(old.range) / len(old_gaps))
            assert (new_gaps >= least - 1e-9).all()
