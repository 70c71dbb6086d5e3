"""tune, learn, distill and repair split the episodes alike, and their results have one shape."""

import json

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.learning import repair
from fuzzyctl.sim import EpisodeSplit, TrainingResult, episode_seeds

RUNS = {
    "tune": lambda: fuzzyctl.tune("pendulum", evaluations=24, episodes=2, validation=4, test=5, baseline=False, seed=7),
    "learn": lambda: fuzzyctl.learn("garic", "pendulum", steps=100, validation=4, episodes=5, seed=7),
    "distill": lambda: fuzzyctl.distill("pendulum", rules=2, rounds=1, samples=200, episodes=5, seed=7),
    "repair": lambda: repair("pendulum", episodes=1, epochs=1, seed=7),
}


def test_the_three_sets_share_no_episode_with_each_other_or_with_simulate():
    split = EpisodeSplit(7, 500, 500, 500)
    parts = split.training_seeds(500), split.validation_seeds, split.confirmation_seeds(500), split.test_seeds
    assert len(np.unique([*parts, episode_seeds(500, 7)])) == 2500


@pytest.mark.parametrize("name", RUNS)
def test_every_result_is_measured_on_the_same_test_episodes(name):
    result = RUNS[name]()
    assert isinstance(result, TrainingResult)
    assert result.simulation.seeds[:5].tolist() == EpisodeSplit(7, 1, 1, 5).test_seeds.tolist()
    again = fuzzyctl.simulate("pendulum", result.controller, episodes=result.split.test, seed=7, stream=3, traces=0)
    summary, first = json.loads(json.dumps(result.summary())), "teacher" if name == "distill" else "start"
    assert (summary["cost"], summary["failures"]) == (pytest.approx(again.cost), again.failures)
    assert summary[f"{first}_cost"] == result.references[first].cost
    assert (summary["seed"], summary["scenario"], summary["split"]["test"]) == (7, "pendulum", len(again.seeds))
    assert summary["split"]["training"] > 0
