from dataclasses import replace

import numpy as np
import pytest
from cart_pole import DAMAGE, survival, thirteen_rules

import fuzzyctl
from fuzzyctl import FuzzyctlError, Output, Term, Variable, learn
from fuzzyctl.compiler import WIDTH
from fuzzyctl.learning.reinforcement import garic, garic_kernels
from fuzzyctl.learning.reinforcement.directions import Directions, advance
from fuzzyctl.learning.reinforcement.learned_block import LearnedBlock
from fuzzyctl.sim import Action, EpisodeSplit, Plant, State


def other_shapes(rules=()):
    """Trapezoids, a constant, a Gaussian, scaled variables, weights, and rules of one, two and no operands."""
    sets = [
        Term("a", "trapezoid", (-1.2, -0.6, -0.4, 0.5)),
        Term("b", "ramp", (-0.7, 0.8)),
        Term("c", "gaussian", (0.1, 0.4)),
    ]
    inputs = [Variable("angle", (-1, 1), sets, scale=0.3), Variable("velocity", (-1, 1), sets, scale=2, offset=0.2)]
    force = Output(
        "force", (-1, 1), [Term("p", "trapezoid", (0, 0.1, 0.3, 0.9)), Term("n", "constant", (-0.5,))], scale=9
    )
    own = [
        "if angle is a and velocity is b then force is p with 0.6",
        "if angle is b then force is n",
        "if angle is c and velocity is a then force is p",
        "always force is n with 0.1",
    ]
    return fuzzyctl.model.as_controller(fuzzyctl.FuzzySystem.from_rules("s", inputs, [force], [*own, *rules]))


SPLIT = EpisodeSplit(seed=0, training=0, validation=1, test=1)
ANY_RULE = "if angle is very a or velocity is not c then force is p"


@pytest.mark.parametrize("controller", [thirteen_rules({}), other_shapes([ANY_RULE])], ids=["13 rules", "other shapes"])
def test_the_actions_gradient_is_that_of_the_engine(controller):
    """The kernel takes one step in the loop, and its derivatives must be those of the engine at that step's inputs."""
    block = LearnedBlock.find(controller, None)
    block = block.with_system(garic.as_network(block.system))
    spread = {f"start.{v.name}": {"uniform": list(0.8 * np.array(v.limits))} for v in block.system.inputs}
    scenario = fuzzyctl.load_scenario("pendulum-garic").changed(spread | {"duration": 0.04, "limits": None})
    practice, actor = garic.make_actor(scenario, block, SPLIT)
    critic, count = garic.make_critic(practice, block.controller, np.random.default_rng(0)), len(controller.inputs)
    directions, start = actor.directions, practice.program.values
    steps, still = np.zeros((len(directions.distances), len(start))), np.zeros(len(directions.distances))
    for step, numbers, rates in zip(steps, directions.numbers, directions.number_rates, strict=True):
        np.add.at(step, numbers, 1e-7 * rates)
    ahead, behind = ([practice.program.stepper(start + sign * step) for step in steps] for sign in (1, -1))

    def action(stepper, state):
        memory = stepper.memory(1)
        stepper.view(memory, 1)[:count, 0] = state
        stepper.step(memory, 1)
        return stepper.view(memory, 1)[count, 0] / actor.half_span

    reached, learner = still > 0, garic_kernels.GaricLearner(still, still.copy(), np.zeros(1), 0.1, 0.1, 0.9, 0.5)
    for _ in range(16):
        practice.run(garic_kernels.practise, actor, critic, learner, steps=1)
        state, gradient = practice.loop.memory[::WIDTH][:count], actor.memory[::WIDTH][count : count + len(steps)]
        differences = [(action(a, state) - action(b, state)) / 2e-7 for a, b in zip(ahead, behind, strict=True)]
        assert gradient == pytest.approx(differences, abs=1e-7, rel=1e-5)
        reached |= abs(gradient) > 1e-6
    assert reached.mean() > 0.5


def test_a_spread_stops_at_half_and_at_three_times_its_start():
    block = LearnedBlock.find(other_shapes(), None)
    space, foot = (
        block.parameter_space((0.5, 3), readable=False),
        ("blocks", 0, "outputs", 0, "terms", 0, "parameters", 3),
    )
    directions, numbers = Directions.through(space, [{foot: 2.0}]), space.numbers(space.values)
    # The foot is at 0.9, and its top at 0.3.
    for distance, expected in ((0.1, 1.1), (9.0, 2.1), (-9.0, 0.6)):
        advance(directions, 0, distance, numbers)
        assert numbers[space.addresses.index(foot)] == pytest.approx(expected)


def test_the_critic_follows_its_gradient_but_for_the_size_of_the_hidden_weights():
    random = np.random.default_rng(0)
    weights = {"a": random.normal(size=(5, 3)), "b": random.normal(size=3), "c": random.normal(size=5)}
    critic = garic_kernels.Critic(None, None, None, **weights, state=None, previous=None, hidden=np.zeros(5))
    state, gradient = np.array([0.3, -0.7, 1.0]), {}
    value = garic_kernels.value(critic, state)
    assert value == pytest.approx(critic.b @ state + critic.c @ (1 / (1 + np.exp(-critic.a @ state))))
    for name, array in weights.items():
        gradient[name] = np.zeros(array.shape)
        for place in np.ndindex(array.shape):
            array[place] += 1e-7
            gradient[name][place] = (garic_kernels.value(critic, state) - value) / 1e-7
            array[place] -= 1e-7
    gradient["a"] /= abs(critic.c)[:, None]
    step = 0.1 * 2.0 / (np.sum(gradient["b"] ** 2) + np.sum(gradient["c"] ** 2))
    expected = {name: array + step * gradient[name] for name, array in weights.items()}
    assert garic_kernels.update_critic(critic, state, value + 2.0, 0.1) == pytest.approx(2.0)
    for name, array in weights.items():
        assert array == pytest.approx(expected[name], abs=1e-7)


def creeping(state, action, p):
    return state.x + 0.1


def test_the_critic_learns_how_far_off_a_failure_is():
    """x rises by 0.1 a sample whatever the action, so n samples before the last one its value is −γⁿ."""
    plant = Plant(states=[State("x", "", 0.0)], actions=[Action("u", "", (-1, 1))], step=creeping)
    tables = {"plant": {"model": plant}, "limits": {"x": [-1, 0.95]}, "goals": {"x": 0}}
    scenario = fuzzyctl.load_scenario({"sample_time": 1, "duration": 20, **tables})
    x, u = Variable("x", (0, 1), [Term("on", "ramp", (-1, 2))]), Output("u", (-1, 1), [Term("no", "constant", (0,))])
    system = garic.as_network(fuzzyctl.FuzzySystem.from_rules("s", [x], [u], ["if x is on then u is no"]))
    block = LearnedBlock.find(fuzzyctl.model.as_controller(system), None)
    practice, actor = garic.make_actor(scenario, block, SPLIT)
    critic, still = (
        garic.make_critic(practice, block.controller, np.random.default_rng(0)),
        np.zeros(len(actor.directions.distances)),
    )
    learning = garic_kernels.GaricLearner(still, still.copy(), np.zeros(1), 0.1, 0.1, 0.9, 0.5)
    practice.run(garic_kernels.practise, actor, critic, learning, steps=20_000)
    values = [garic_kernels.value(critic, np.array([0.2 * k - 1, 1])) for k in range(10)]
    assert values == pytest.approx(-(0.9 ** np.arange(9, -1, -1)), abs=0.07)


def test_with_a_short_trace_only_the_critic_carries_a_failure_back_to_its_cause():
    scenario = fuzzyctl.load_scenario("pendulum-garic").changed({"learning": None})

    def repaired(seed, **options):
        short = {"trace": 0.8, "steps": 250_000, "validation": 8, "episodes": 2}
        return learn("garic", scenario, seed=seed, **short, **options).succeeded

    assert sum(repaired(seed) for seed in range(4)) >= 3
    assert sum(repaired(seed, critic_rate=1e-12) for seed in range(2)) < 2


def steered(state, action, p):
    return state.x + 0.1 * action.u


def test_input_sets_alone_can_mend_a_misplaced_goal():
    """The rules steer x to where their sets cross, which is beyond the limit until the sets move."""
    plant = Plant(states=[State("x", "", 0.0)], actions=[Action("u", "", (-1, 1))], step=steered)
    scenario = {"sample_time": 1, "duration": 100, "plant": {"model": plant}, "limits": {"x": [-0.5, 0.5]}}
    x = Variable("x", (-2, 2), [Term("low", "ramp", (1.1, 0.1)), Term("high", "ramp", (0.1, 1.1))])
    u = Output("u", (-1, 1), [Term("down", "constant", (-1,)), Term("up", "constant", (1,))])
    rules = ["if x is low then u is up", "if x is high then u is down"]
    start, options = fuzzyctl.FuzzySystem.from_rules("s", [x], [u], rules), {"steps": 100_000, "validation": 1}
    result = learn("garic", scenario | {"goals": {"x": 0}}, start, rate=1e-12, episodes=1, **options)
    assert (result.references["start"].failures, result.failures) == (1, 0)
    assert result.controller.systems[0].outputs[0].terms == u.terms


def test_the_rules_hold_the_pole_until_they_are_damaged():
    assert survival(thirteen_rules({}), 3000) == 3000
    assert thirteen_rules(DAMAGE["+5 N"]) == fuzzyctl.load_scenario("pendulum-garic").open_controller()


@pytest.mark.parametrize("damage", DAMAGE)
def test_it_repairs_damage_of_either_sign(damage, tmp_path):
    start = thirteen_rules(DAMAGE[damage])
    assert survival(start, 3000) < 200
    result = learn("garic", "pendulum-garic", start, seed=1, episodes=16)
    fuzzyctl.save(result.controller, tmp_path / "repaired.toml")
    assert result.succeeded
    assert result.controller.input_names == ("position", "velocity", "angle", "angular_velocity")
    assert result.controller.systems[0].rules == start.systems[0].rules
    assert survival(tmp_path / "repaired.toml", 5000) == 5000
    long = fuzzyctl.load_scenario("pendulum-garic").changed({"duration": 2000, "failure_cost": 1e9})
    assert fuzzyctl.simulate(long, tmp_path / "repaired.toml", episodes=4, traces=0).failures == 0


def test_the_updates_never_see_the_cost():
    scenario = fuzzyctl.load_scenario("pendulum-garic")
    other = scenario.changed({"cost": {"force": {"effort": 1e-3}}})
    first, second = (learn("garic", one, steps=30_000, validation=8, episodes=2).history for one in (scenario, other))
    assert [(s.falls, s.failures) for s in first] == [(s.falls, s.failures) for s in second]
    assert first[-1].falls > 50


def test_it_repairs_a_system_inside_a_cascade():
    expert = fuzzyctl.load("pendulum/expert")
    places = [("blocks", 2, "outputs", 0, "terms", term, "parameters", 0) for term in (1, 2, 3)]
    damaged = fuzzyctl.model.with_values(expert, dict(zip(places, (0.1, 0.6, 0.9), strict=True)))
    result = learn("garic", "pendulum", damaged)
    assert result.comparison["start"].failures > 50
    assert result.failures == 0
    assert result.controller.blocks[:2] == expert.blocks[:2]
    # Failures say nothing of the cost, which stays far above the expert's.
    assert result.cost > 3 * result.references["expert"].cost
    assert not result.succeeded
    assert (
        f"against the baseline's {fuzzyctl.simulate('pendulum', 'pendulum/lqr', stream=3).cost:.4g}" in result.fault[0]
    )


def test_a_success_is_stated_beside_the_reference():
    result, sound = (
        learn("garic", "pendulum-garic"),
        fuzzyctl.simulate("pendulum-garic", thirteen_rules({}), stream=3).cost,
    )
    assert result.summary()["reference_cost"] == pytest.approx(sound)
    assert result.cost <= 3 * sound
    assert f"Success: cost {result.cost:.4g}, against start {result.references['start'].cost:.4g}" in str(result)
    assert f"reference {sound:.4g}." in str(result)


def test_references_that_cannot_run():
    with pytest.raises(FuzzyctlError, match=r"no file 'missing\.toml'"):
        learn("garic", "pendulum-garic", reference="missing.toml")
    unwritten = fuzzyctl.load_scenario("pendulum-garic").changed({"controller": "missing.toml", "learning": None})
    text = str(learn("garic", unwritten, thirteen_rules({}), steps=0, episodes=2))
    assert "expert is left out" in text and "says only that it does not fail" in text


def test_a_sound_start_is_never_made_worse():
    result = learn("garic", "pendulum", steps=10_000, rate=1.0, episodes=8)
    assert result.controller == fuzzyctl.load("pendulum/expert")
    assert result.succeeded
    assert "No snapshot beat the start" in str(result)


def test_divergence_gives_the_best_snapshot_and_says_so():
    result = learn("garic", "pendulum-garic", critic_rate=50, episodes=2)
    assert "diverged" in str(result)
    assert not result.succeeded
    assert result.controller == result.start


def test_what_it_cannot_tune():
    (system,) = other_shapes().systems
    curved = replace(system.outputs[0], terms=[Term(name, "gaussian", (0, 1)) for name in "pn"])
    with pytest.raises(FuzzyctlError, match="cannot use the gaussian 'p'"):
        learn("garic", "pendulum-garic", replace(system, outputs=(curved,)))
    with pytest.raises(FuzzyctlError, match="nothing in this scenario is one"):
        learn("garic", fuzzyctl.load_scenario("pendulum-garic").changed({"limits": None}))
