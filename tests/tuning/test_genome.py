"""What holds for any genes, by construction."""

from dataclasses import replace

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl import Evaluator, FuzzyctlError, FuzzySystem, Output, Term, Variable, grid, partition
from fuzzyctl.analysis import find_hole
from fuzzyctl.engine import lower
from fuzzyctl.model import Controller, Sum, as_controller
from fuzzyctl.parameters import is_partition
from fuzzyctl.tuning import Genome, Selection
from fuzzyctl.tuning.genome import count_rules, opens_hole
from fuzzyctl.tuning.switches import FLIPPED

EVERYTHING = ["default", "feet", "weights", "rules"]
ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 4))


def random_genes(genome, count=6):
    """Half of them at the very corners of the box."""
    space, shares = genome.space, np.random.default_rng(1).random((count, len(genome.space)))
    shares[::2] = shares[::2].round()
    return space.low + shares * (space.high - space.low)


def variants(controller, *selection, count=6, **options):
    genome = Genome(controller, Selection(*selection), **options)
    return [genome.build(genes) for genes in random_genes(genome, count)]


def surface(controller, sign=1):
    return Evaluator(controller).with_status(sign * ROWS[:, : len(controller.inputs)])[0]


def peaks(variable):
    return [sum(term.parameters[1:-1] or term.parameters[:1]) for term in variable.terms]


@pytest.mark.parametrize("parts", [["default"], EVERYTHING], ids=["default", "everything"])
@pytest.mark.parametrize("name", ["pd3x3", "uneven7x7", "overlap5x5", "gauss5x5", "sugeno4"])
def test_sets_stay_ordered_and_no_gap_opens(reference, name, parts):
    start = fuzzyctl.load(reference / f"{name}.fis")
    odd = np.allclose(surface(start), -surface(start, -1), atol=1e-6)
    for tuned in variants(start, parts, count=4):
        (system,) = tuned.systems
        assert find_hole(system) is None
        assert all((np.diff(peaks(variable)) > 0).all() for variable in system.inputs)
        assert not odd or np.allclose(surface(tuned), -surface(tuned, -1), atol=1e-4)


@pytest.mark.parametrize("parts", [EVERYTHING, ["default", "values"]])
@pytest.mark.parametrize("name", ["pendulum/expert", "pd7x7.fis", "gauss5x5.fis", "sugeno4.fis"])
def test_what_is_scored_is_what_is_built_and_0_is_the_start(reference, name, parts):
    start = fuzzyctl.load(name if "/" in name else reference / name)
    genome = Genome(start, Selection(parts))
    program, count = lower(genome.controller, genome.addresses), len(start.inputs)
    everywhere = np.vstack([np.zeros(len(genome.space)), random_genes(genome, 2)])
    for genes, values in zip(everywhere, genome.decode(everywhere), strict=True):
        stepper = program.stepper(values)
        memory = stepper.memory(64)
        stepper.view(memory, 64)[:count] = ROWS[:64, :count].T
        stepper.step(memory, 64)
        built = genome.build(genes)
        assert stepper.view(memory, 64)[count] == pytest.approx(surface(built)[:64, 0], abs=1e-4)
        assert genome.rule_counts(values[None]) == count_rules(built)
    assert surface(genome.build(everywhere[0])) == pytest.approx(surface(start), abs=1e-9)


def test_partitions_stay_partitions_in_short_numbers(reference, tmp_path):
    for tuned in variants(fuzzyctl.load(reference / "pd7x7.fis")) + variants(fuzzyctl.load("pendulum/expert")):
        for variable in (variable for system in tuned.systems for variable in system.inputs):
            assert is_partition(variable)
            assert all(len(repr(abs(number))) <= 7 for number in [*peaks(variable), variable.scale])


def test_symmetry_can_be_given_up():
    tuned = variants(fuzzyctl.load("pendulum/expert"), symmetry=False)[1]
    assert abs(surface(tuned) + surface(tuned, -1)).max() > 0.1


def test_a_gain_schedule_stays_even_in_each_input():
    inputs = [Variable(name, (-1, 1), partition("NZP")) for name in "ab"]
    gain = Output("gain", (0, 3), [Term(name, "constant", (k,)) for k, name in enumerate("LMHX")])
    rules = grid({"a": "NZP", "b": "NZP"}, "gain", "MHM" + "MLM" + "MHM")
    for tuned in variants(as_controller(FuzzySystem.from_rules("schedule", inputs, [gain], rules))):
        assert surface(tuned) == pytest.approx(surface(tuned, [[-1, 1]]))
        assert surface(tuned) == pytest.approx(surface(tuned, [[1, -1]]))


def test_a_deliberate_hole_stays_the_only_one():
    sets = [Term("low", "trapezoid", (0, 0, 1, 3)), Term("some", "triangle", (1, 3, 4))]
    sets += [Term("much", "triangle", (6, 7, 9)), Term("high", "trapezoid", (7, 9, 10, 10))]
    output = Output("y", (0, 1), partition("abcd", (0, 1)))
    rules = grid({"x": [term.name for term in sets]}, "y", "abcd")
    start = as_controller(FuzzySystem.from_rules("gapped", [Variable("x", (0, 10), sets)], [output], rules))
    for tuned in variants(start, ["sets", "feet", "weights", "consequents"], count=12):
        _, status = Evaluator(tuned).with_status(np.linspace(0, 10, 4001)[:, None])
        assert np.count_nonzero(np.diff(status)) <= 2
        assert status[0] == status[-1] == 0


def test_a_hole_that_the_genes_cannot_rule_out_is_noticed(reference):
    start = fuzzyctl.load(reference / "pd3x3.fis")
    (base,) = start.systems[0].rule_bases
    gapped = replace(start.systems[0], rule_bases=(replace(base, rules=base.rules[1:]),))
    assert opens_hole(start, as_controller(gapped))
    assert not opens_hole(start, start)


def test_losing_a_rule_brings_in_the_default_rule():
    genome = Genome(fuzzyctl.load("heater/expert"), Selection(["rules"]))
    (system,) = genome.build(2.0 * FLIPPED * (genome.space.switches > 0)).systems
    assert [fuzzyctl.model.sentence(rule) for rule in system.rules] == ["always change is ZO with 0.05"]


def test_frozen_numbers_stand_still_and_bounded_ones_keep_within():
    start = fuzzyctl.load("pendulum/expert")
    bounds = {"force.scale": (8, 10), "angle_error.sets.NS": (-0.55, -0.4), "pole.force.consequents.8": (-0.5, 0)}
    for tuned in variants(start, ["default"], ["cart", "angular_velocity.sets.PS"], bounds):
        assert tuned.systems[0] == start.systems[0]
        pole = tuned.systems[1]
        assert 8 <= pole.outputs[0].scale <= 10
        assert 0.4 <= peaks(pole.inputs[0])[3] == -peaks(pole.inputs[0])[1] <= 0.55
        assert pole.inputs[1].terms == start.systems[1].inputs[1].terms
        assert pole.inputs[1].scale != 1.25
        assert pole.rules[7].conclusions[0].term in ("NS", "ZO")


def test_freezing_the_rules_holds_what_they_say():
    start = fuzzyctl.load("heater/expert")
    for tuned in variants(start, [*EVERYTHING, "values"], ["rules"]):
        assert tuned.systems[0].rules == start.systems[0].rules
        assert tuned.systems[0].inputs != start.systems[0].inputs


def test_wiring_is_no_gain_and_opposed_gains_stay_opposed():
    blocks = [Sum("error", {"r": 1, "y": -1}), Sum("u", {"r": 2, "y": -2, "error": 3})]
    for tuned in variants(Controller("p", blocks)):
        gains = dict(tuned.blocks[1].gains)
        assert tuned.blocks[0] == blocks[0]
        assert gains["r"] == -gains["y"] != 2 and gains["error"] != 3
    named = variants(Controller("p", blocks), ["error.r", "u.bias"], [], {"u.bias": (-1, 1)})[1]
    assert dict(named.blocks[0].gains)["r"] != 1 and 0 < abs(named.blocks[1].bias) <= 1


def test_a_tuned_scale_changes_neither_the_output_range_nor_the_fallback():
    error, heat = Variable("e", (-1, 1), partition("NP")), Output("heat", (0, 100), partition("LH", (0, 100)))
    start = as_controller(FuzzySystem.from_rules("oven", [error], [heat], grid({"e": "NP"}, "heat", "LH")))
    for tuned in variants(start, ["scales"], readable=False):
        assert tuned.systems[0].outputs[0].scale != 1
        assert tuned.limits("heat") == (0, 100)
        assert tuned.fallback("heat") == (50, False)


def test_values_give_a_table_of_numbers(tmp_path):
    tuned = variants(fuzzyctl.load("pendulum/expert"), ["force.values"])[1]
    terms = tuned.systems[1].outputs[0].terms
    assert len(terms) > 5 and all(float(term.name) == term.parameters[0] for term in terms)
    assert surface(tuned) == pytest.approx(-surface(tuned, -1))
    fuzzyctl.save(tuned, tmp_path / "values.toml")
    assert fuzzyctl.load(tmp_path / "values.toml") == tuned


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ((["scale", "consequent"],), "'consequent' names nothing.*Did you mean 'consequents'"),
        ((["default"], ["pole.angle_eror"]), "Did you mean 'pole.angle_error'"),
        ((["default"], [], {"force.scale": (1, 5)}), "pole.force.scale is 10, outside its bounds"),
    ],
)
def test_a_mistaken_selection_is_refused(selection, message):
    with pytest.raises(FuzzyctlError, match=message):
        Genome(fuzzyctl.load("pendulum/expert"), Selection(*selection))


def test_a_foot_that_is_frozen_or_bounded_by_name_restrains_the_peak_that_it_stands_on():
    start = fuzzyctl.load("pendulum/expert")
    selection = Selection(freeze=["position.feet.ZO.right"], bounds={"velocity.feet.ZO.right": (0.48, 0.52)})
    genome = Genome(start, selection)
    for genes in np.random.default_rng(0).uniform(genome.space.low, genome.space.high, (10, len(genome.space))):
        position, velocity = (v.term("ZO").parameters[2] for v in genome.build(genes).systems[0].inputs)
        assert position == 0.5
        assert 0.48 <= velocity <= 0.52
