from dataclasses import replace

import numpy as np
import pytest
from cart_pole import settles

import fuzzyctl
from fuzzyctl import FuzzyctlError, Term, learn
from fuzzyctl.analysis import find_hole
from fuzzyctl.learning.reinforcement.fuzzy_error import fuzzy_error
from fuzzyctl.model import RuleBase, Sum, grid, parse_rule, sentence
from fuzzyctl.sim import Action, Plant, State

LABELS = ["NB", "NS", "ZO", "PS", "PB"]
FORCES = ["NB", "NM", "NS", "ZO", "PS", "PM", "PB"]


def start_with(rules, **changes):
    (system,) = fuzzyctl.load("pendulum-nefcon/start").systems
    return replace(system, rule_bases=(RuleBase(rules),), **changes)


def frozen(state, action, p):
    return state.x


def standing_at(x, **tables):
    """A plant that no action moves, and that pays for a positive one. Its fuzzy error is always x."""
    plant = Plant(states=[State("x", "", x)], actions=[Action("u", "", (-1, 1))], step=frozen)
    scenario = {"sample_time": 1, "duration": 100, "plant": {"model": plant}, "cost": {"u": {"sum": -1}}}
    return scenario | {"learning": {"nefcon": {"goodness": {"x": 1}, "validation": 1, "fill": False}}} | tables


def conclusions(result):
    return {rule.condition.term: rule.conclusions[0].term for rule in result.controller.systems[0].rules}


@pytest.mark.parametrize(
    ("deviations", "error"),
    [((0, 0), 0), ((0.2, 0.5), 0.5), ((-0.2, -0.5), -0.5), ((0.6, -0.5), 0.1), ((0.5, -0.5), 0), ((3, 0.1), 1)],
)
def test_the_goodness_measure(deviations, error):
    assert fuzzy_error(np.array(deviations), np.arange(2)) == pytest.approx(error)


def test_a_new_rule_concludes_the_set_nearest_to_the_error():
    result = learn("nefcon", standing_at(0.6), first_steps=5, second_steps=0, set_steps=0, episodes=1)
    assert conclusions(result) == {"PS": "PM"}


@pytest.mark.parametrize(("steps", "label"), [(20, "PM"), (30, "PB")])
def test_small_steps_add_up_to_another_conclusion(steps, label):
    """The aim starts at 0.6 and gains 0.02 × 0.8 × 0.6 a step, so it passes 5/6 in the 25th."""
    options = {"first_steps": 5, "second_steps": steps, "set_steps": 0, "rule_rate": 0.02}
    assert conclusions(learn("nefcon", standing_at(0.6), episodes=1, **options)) == {"PS": label}


def test_decremental_learning_deletes_the_wrong_sign():
    for seed in range(10):
        options = {"first_steps": 100, "second_steps": 1, "set_steps": 0}
        result = learn("nefcon", standing_at(0.5), rules="decremental", episodes=1, seed=seed, **options)
        assert set(conclusions(result).items()) <= {("PS", "PS"), ("PS", "PM"), ("PS", "PB")}


def pushed(state, action, p):
    return state.x - 1.5 * action.u


def test_decremental_learning_keeps_the_candidate_that_lowers_the_error_most():
    """From ±0.5, an action of ±1/3 reaches the goal. Of the others of that sign, one falls short and two overshoot."""
    plant = Plant(states=[State("x", "", 0.0)], actions=[Action("u", "", (-1, 1))], step=pushed)
    tables = {"plant": {"model": plant}, "start": {"x": {"choice": [-0.5, 0.5]}}, "cost": {"x": {"iae": 1}}}
    steps = {"first_steps": 300, "second_steps": 1, "set_steps": 0, "validation": 8, "episodes": 1}
    learned = conclusions(learn("nefcon", standing_at(0.0, duration=2, **tables), rules="decremental", **steps))
    assert (learned["NS"], learned["PS"]) == ("NS", "PS")


def test_rare_rules_are_dropped():
    scenario = standing_at(0.0, start={"x": {"choice": [0.5] * 9 + [1]}}, duration=10)
    options = {"second_steps": 0, "set_steps": 0, "validation": 50, "episodes": 1}
    assert set(conclusions(learn("nefcon", scenario, **options))) == {"PS", "PB"}
    assert set(conclusions(learn("nefcon", scenario, rare=0.2, **options))) == {"PS"}


@pytest.mark.parametrize(("rules", "price"), [("incremental", -1), ("decremental", 1)])
def test_cells_that_practice_never_met_follow_the_nearest_that_it_did(rules, price):
    scenario = standing_at(0.0, start={"x": {"choice": [-0.5, 0.5, 0.5]}}, duration=10, cost={"u": {"sum": price}})
    result = learn("nefcon", scenario, rules=rules, fill=True, set_steps=0, validation=50, episodes=1)
    learned = conclusions(result)
    assert learned["NB"] == learned["NS"] != learned["PS"] == learned["PB"]
    assert find_hole(result.controller.systems[0]) is None


def test_one_step_of_backpropagation_by_hand():
    """At x = 0.6, PS is 0.8 and PB 0.2 true, and E is 0.6. The first sample has no action to judge."""
    x = fuzzyctl.Variable("x", (-1, 1), fuzzyctl.partition(LABELS))
    u = fuzzyctl.Output("u", (-1, 1), [Term("down", "constant", (-0.5,)), Term("up", "constant", (0.5,))])
    rules = ["if x is PS then u is up", "if x is PB then u is down"]
    start = fuzzyctl.FuzzySystem.from_rules("s", [x], [u], rules)
    result = learn("nefcon", standing_at(0.6), start, rules="given", set_steps=2, set_rate=0.1, episodes=1)
    x, u = result.controller.systems[0].variables.values()
    assert u.term("up").parameters == pytest.approx([0.5 + 0.048])
    assert u.term("down").parameters == pytest.approx([-0.5 + 0.012])
    assert x.term("PS").parameters == pytest.approx([0.5 - 0.5 * 1.048, 0.5, 0.5 + 0.5 * 1.048])
    assert x.term("PB").parameters == pytest.approx([1 - 0.5 * 0.988, 1, 1 + 0.5 * 0.988])
    assert x.term("ZO") == start.inputs[0].term("ZO")


@pytest.mark.filterwarnings("ignore::fuzzyctl.FallbackWarning")
def test_the_start_has_no_rules_and_falls():
    assert not fuzzyctl.load_scenario("pendulum-nefcon").open_controller().systems[0].rules
    assert not settles("pendulum-nefcon/start")


@pytest.mark.parametrize("rules", ["incremental", "decremental"])
@pytest.mark.parametrize("seed", range(4))
def test_it_learns_to_balance_the_pole(rules, seed, tmp_path):
    result = learn("nefcon", "pendulum-nefcon", rules=rules, seed=seed)
    fuzzyctl.save(result.controller, tmp_path / "learned.toml")
    assert result.succeeded
    assert result.controller.input_names == ("angle", "angular_velocity")
    assert settles(tmp_path / "learned.toml")


def test_the_result_stands_beside_the_pd_law_that_the_widths_form():
    (output,) = fuzzyctl.load("pendulum-nefcon/start").systems[0].outputs
    gains = {"angle": output.limits[1] / 0.5, "angular_velocity": output.limits[1] / 2}
    law = fuzzyctl.Controller("pd", [Sum("force", gains)], outputs=[fuzzyctl.Signal("force", output.limits)])
    result, cost = learn("nefcon", "pendulum-nefcon"), fuzzyctl.simulate("pendulum-nefcon", law, stream=3).cost
    assert result.summary()["error_law_cost"] == pytest.approx(cost)
    assert f"error law {cost:.4g}" in str(result)
    assert result.cost < 0.95 * cost


def test_there_is_no_error_law_if_the_error_reads_the_action():
    result = learn("nefcon", "pendulum-nefcon", goodness={"angle": 0.5, "force": -99}, episodes=1, second_steps=9)
    assert list(result.references) == ["start"]


def test_given_rules_stay_and_get_no_rivals():
    given = ["if angle is PB then force is PB", "if angle is ZO and angular_velocity is ZO then force is ZO"]
    result = learn("nefcon", "pendulum-nefcon", start_with(map(parse_rule, given)))
    sentences = [sentence(rule) for rule in result.controller.systems[0].rules]
    assert sentences[:2] == given
    assert len(sentences) == 2 + 25 - 5 - 1
    assert settles(result.controller)


def test_backpropagation_alone_repairs_spoiled_sets():
    cells = [FORCES[np.clip(row + column - 4, -3, 3) + 3] for row in range(5) for column in range(5)]
    spoiled = fuzzyctl.partition(FORCES, 0.2 * np.linspace(-1, 1, 7) + 0.1)
    start = start_with(grid({"angle": LABELS, "angular_velocity": LABELS}, "force", cells))
    start = replace(start, outputs=(replace(start.outputs[0], terms=spoiled),))
    assert not settles(start)
    result = learn("nefcon", "pendulum-nefcon", start, rules="given")
    (system,) = result.controller.systems
    assert settles(result.controller)
    assert system.rules == start.rules
    assert np.diff([term.parameters[1] for term in system.outputs[0].terms]).min() > 0.049
    assert find_hole(system) is None


ERROR_RULES = """
[learning.nefcon.error]
inputs.angle = { sets = "N Z P", scale = 0.5 }
inputs.angular_velocity = { sets = "N Z P", scale = 2 }
outputs.error = { sets = { N = -1, Z = 0, P = 1 } }
rules.grid = '''
angle \\ angular_velocity  N  Z  P
N                         N  N  Z
Z                         N  Z  P
P                         Z  P  P
'''
"""


def with_error(tmp_path, error):
    text = fuzzyctl.formats.builtin_scenarios()["pendulum-nefcon"].read_text(encoding="utf-8")
    (tmp_path / "s.toml").write_text(text.replace("goodness =", "# goodness =") + error, encoding="utf-8")
    return tmp_path / "s.toml"


def test_the_fuzzy_error_as_rules(tmp_path):
    result = learn("nefcon", with_error(tmp_path, ERROR_RULES))
    assert len(result.controller.blocks) == 1
    assert fuzzyctl.Evaluator(result.references["error_law"].controller)([0.25, 0]) == pytest.approx([12.5])
    assert settles(result.controller)


def test_a_mistake_in_the_error_rules_has_its_line(tmp_path):
    path = with_error(tmp_path, ERROR_RULES.replace("Z  P  P", "Z  P  Q"))
    with pytest.raises(FuzzyctlError, match="'Q' is not a set") as caught:
        learn("nefcon", path)
    assert "Z  P  Q" in path.read_text(encoding="utf-8").splitlines()[caught.value.line - 1]


def test_it_learns_the_boilers_pressure_loop_from_no_rules():
    result, expert = learn("nefcon", "boiler", seed=1), fuzzyctl.simulate("boiler", seed=1, stream=3)
    assert not result.start.systems[0].rules
    assert result.controller.systems[1] == expert.controller.systems[1]
    assert result.cost < 1.5 * expert.cost
    assert result.simulation.metrics["pressure.iae"].mean() < 1.5 * expert.metrics["pressure.iae"].mean()


def test_a_scenario_without_a_controller_gets_sets_on_its_deviations():
    result = learn(
        "nefcon", fuzzyctl.load_scenario("heater").changed({"controller": None}), goodness={"temperature": -3}
    )
    heat = fuzzyctl.Evaluator(result.controller)
    assert result.controller.input_names == ("temperature", "setpoint")
    assert heat([40, 50])[0] > 80 > 20 > heat([50, 40])[0]


def test_lost_readings_teach_nothing():
    lossy = fuzzyctl.load_scenario("pendulum-nefcon").changed({"sensors.angle.dropped": 0.1})
    assert settles(learn("nefcon", lossy).controller)


def test_the_same_seed_gives_the_same_on_any_number_of_threads():
    runs = [(3, 1), (3, 3), (4, 1)]
    one, same, other = (learn("nefcon", "pendulum-nefcon", seed=s, threads=t, validation=130) for s, t in runs)
    assert (one.controller, one.history) == (same.controller, same.history)
    assert one.history != other.history


def test_a_grid_that_would_explode_is_refused():
    many = [
        fuzzyctl.Variable(name, (-1, 1), fuzzyctl.partition(list(map(str, range(99)))))
        for name in ("angle", "angular_velocity")
    ]
    with pytest.raises(FuzzyctlError, match="9,801 cells"):
        learn("nefcon", "pendulum-nefcon", start_with([], inputs=tuple(many)))
