import re
from dataclasses import replace
from pathlib import Path

import pytest
from format_samples import Sample
from hypothesis import given
from hypothesis import strategies as st

import fuzzyctl
from fuzzyctl import Controller, FuzzyctlError, FuzzySystem, Output, Signal, Term, Variable, grid, model, partition
from fuzzyctl.formats import Document, builtin_controllers, open_controller, read_system
from fuzzyctl.model import And, Conclusion, Fallback, Formula, Is, Not, Operator, Or, Rule, RuleBase, operators
from fuzzyctl.model.shapes import SHAPES

WASHER = """\
format = 1
sample_time = 0.5
inputs = ["setpoint", "level"]

[outputs]
pump = { unit = "l/s", range = [0, 10], fallback = 0 }
valve = {}

[blocks.error]
sum = { setpoint = 1, level = -1 }

[blocks.change]
difference = "error"
time_constant = 2

[blocks.phase.modes.fill]
set = { valve = 1 }
next = { to = "wash", when = "level >= 6 and error < setpoint" }

[blocks.phase.modes.wash]
set = { valve = "error" }
next = [
    { to = "fill", after = 30 },  # a remark with [ and "
    { to = "wash", when = "level < -1e-3" },
]

[blocks.fuzzy]
inputs.error = { sets = "N Z P", scale = 2 }
inputs.change = { sets = "N Z P", peaks = [-1, 0.2, 1] }
outputs.push = { sets = "N Z P" }
rules.grid = '''
error \\ change  N  Z  P
N               N  N  Z  # a remark
Z               N  Z  P
P               Z  P  -
'''

[blocks.pump]
integrator = "push"
limits = [0, 10]
"""
SEVEN = ["NB", "NM", "NS", "ZO", "PS", "PM", "PB"]


@pytest.fixture
def washer(tmp_path):
    return Sample(tmp_path, "toml", WASHER)


def saved(controller, folder):
    path = folder / "saved.toml"
    fuzzyctl.save(controller, path)
    assert fuzzyctl.load(path) == open_controller(controller)
    return path.read_text(encoding="utf-8")


def test_blocks_modes_partitions_and_grids(washer):
    error, change, phase, fuzzy, pump = washer.load().blocks
    assert error == model.Sum("error", {"setpoint": 1, "level": -1})
    assert change == model.Difference("change", "error", 2)
    assert pump == model.Integrator("pump", "push", (0, 10))
    assert phase.modes[0].transitions == (
        model.Transition("wash", (model.Guard("level", ">=", 6), model.Guard("error", "<", "setpoint"))),
    )
    assert [term.parameters for term in fuzzy.inputs[1].terms] == [(-2.2, -1, 0.2), (-1, 0.2, 1), (0.2, 1, 1.8)]
    assert len(fuzzy.rules) == 8
    assert model.sentence(fuzzy.rules[2]) == "if error is N and change is P then push is Z"


def test_keys_take_any_case_and_sentences_may_be_one_text(tmp_path):
    lines = "sentences = '''\nif level is low then valve is open\n# a remark\n"
    sample = Sample(tmp_path, "toml")
    rules = sample.text[sample.text.index("sentences") :]
    assert (
        sample.output("range = [0, 10]", "Range = [0, 10]", rules, lines + "always valve is shut with 0.25\n'''") == 65
    )


def test_a_seven_by_seven_pi_is_saved_in_its_short_forms_and_fits_a_screen(tmp_path):
    cells = [SEVEN[min(max(i + j - 3, 0), 6)] for i in range(7) for j in range(7)]
    inputs = [Variable("error", (-1, 1), partition(SEVEN), scale=2), Variable("change", (-1, 1), partition(SEVEN))]
    push = Output("push", (-1, 1), partition(SEVEN, [-1, -0.5, -0.2, 0, 0.2, 0.5, 1]))
    system = FuzzySystem.from_rules("rules", inputs, [push], grid({"error": SEVEN, "change": SEVEN}, "push", cells))
    blocks = [model.Sum("error", {"setpoint": 1, "level": -1}), model.Difference("change", "error"), system]
    text = saved(Controller("pi", [*blocks, model.Integrator("pump", "push", (0, 1))], sample_time=0.1), tmp_path)
    assert len(text.splitlines()) <= 36
    assert 'error = { sets = "NB NM NS ZO PS PM PB", scale = 2 }' in text
    assert "peaks = [-1, -0.5, -0.2, 0, 0.2, 0.5, 1]" in text
    assert "\nNS              NB  NB  NM  NS  ZO  PS  PM\n" in text
    assert "blocks" not in saved(system, tmp_path)


def test_every_kind_of_block_survives(washer, tmp_path):
    blocks = [
        *washer.load().blocks,
        model.Sum("none", {}, bias=0.1),
        model.Product("power", ("pump", "level")),
        model.Magnitude("size", "error"),
        model.Angle("turn", "level", "setpoint"),
        model.LowPass("slow", "level", 1 / 3),
        model.Integrator("total", "slow", (-1e-300, 1e300), gain=-2, initial=0.5, plus="size"),
        model.Limit("held", "total", (0, 1), rate=0.2),
        model.Modes("idle", (model.Mode("for ever"),)),
        FuzzySystem("empty", (Variable("held", (0, 1), ()),), (Output("y", (0, 1), ()),), ()),
    ]
    outputs = [Signal("held", fallback=Fallback()), Signal("y", fallback=Fallback(2, hold=True))]
    saved(Controller("all", blocks, outputs=outputs, sample_time=1e-3, description='a\n"b" \\'), tmp_path)
    saved(blocks[-1], tmp_path)


names = st.text(min_size=1, max_size=4) | st.sampled_from(
    ["if", "not", "any", "-", "1", "a b", "sets", "grid", "height"]
)
reals = st.floats(-1e30, 1e30)
norms = st.sampled_from(["min", "product", Operator("softmin", (2.5,)), Operator("formula", formula=Formula("a * b"))])


@st.composite
def controllers(draw):
    a, b, y, z = draw(st.lists(names, min_size=4, max_size=4, unique=True))
    labels = draw(st.lists(names, min_size=2, max_size=3, unique=True))
    shaped = [
        Term(labels[0], "points", (draw(reals), draw(st.floats(0, 1))), height=draw(st.floats(0, 1))),
        Term(labels[1], "constant", (draw(reals),), height=draw(st.sampled_from([1, 0.5]))),
        *(Term(label, "formula", formula=Formula("x ^ 2")) for label in labels[2:]),
    ]
    sets = st.sampled_from([partition(labels), partition(labels, (-3, 0.1)), shaped])
    inputs = [Variable(name, (-1, 1), draw(sets), offset=draw(reals), unit=draw(names)) for name in (a, b)]
    fallbacks = st.builds(Fallback, st.none() | reals, st.booleans())
    methods = st.sampled_from([None, "centroid", "bisector"])
    outputs = [
        Output(name, (0, 3), draw(sets), fallback=draw(fallbacks), defuzzifier=draw(methods), clamp=draw(st.booleans()))
        for name in (y, z)
    ]
    label, hedges = st.sampled_from(labels), st.lists(st.sampled_from(["not", "very"]), max_size=2)
    conditions = st.recursive(
        st.builds(Is, st.sampled_from([a, b]), label | st.none(), hedges) | st.just(And(())),
        lambda inner: (
            st.builds(Not, inner) | st.builds(And, st.tuples(inner, inner)) | st.builds(Or, st.tuples(inner, inner))
        ),
        max_leaves=4,
    )
    rule = st.builds(
        Rule, conditions, st.tuples(st.builds(Conclusion, st.just(y), label, st.just(()), hedges)), st.floats(0, 1)
    )
    cells = st.lists(label | st.none(), min_size=len(labels) ** 2, max_size=len(labels) ** 2)
    runs = st.lists(rule, max_size=2) | st.builds(grid, st.just({a: labels, b: labels}), st.sampled_from([y, z]), cells)
    rules = st.lists(runs, max_size=3).map(lambda parts: [rule for part in parts for rule in part])
    bases = draw(st.lists(st.builds(RuleBase, rules, name=names, conjunction=norms, implication=norms), max_size=2))
    system = FuzzySystem(draw(names), inputs, outputs, bases)
    if draw(st.booleans()):
        return system
    phase = draw(names.filter(lambda name: name not in (a, b, y, z, system.name)))
    step = model.Transition(labels[0], (model.Guard(y, "<", draw(reals)), model.Guard(a, ">=", b)), after=z)
    return Controller(draw(names), [system, model.Modes(phase, (model.Mode(labels[0], {}, [step]),))], sample_time=1)


@given(controllers())
def test_any_controller_reads_back_equal(tmp_path, controller):
    saved(controller, tmp_path)


def test_a_system_may_stand_inside_another_file(tmp_path):
    sample = Sample(tmp_path, "toml")
    text = re.sub(r"(?m)^\[", "[cost.tank.", sample.text)
    assert read_system(Document("other.toml", text), "cost", "tank") == sample.system()
    with pytest.raises(FuzzyctlError, match=r"other\.toml, line 21: 'fst'"):
        read_system(Document("other.toml", text.replace("is fast", "is fst")), "cost", "tank")


def test_the_manual_lists_every_shape_and_operator():
    page = (Path(__file__).parents[2] / "docs" / "controller-file.md").read_text(encoding="utf-8")
    tables = (
        SHAPES,
        operators.T_NORMS,
        operators.S_NORMS,
        operators.HEDGES,
        operators.ACTIVATIONS,
        operators.DEFUZZIFIERS,
    )
    assert {name for table in tables for name in table} <= set(re.findall(r"`(?:\{ )?([a-z-]+)", page))


@pytest.mark.parametrize("name", builtin_controllers())
def test_built_in_controllers_load_by_name_and_read_back_equal(name, tmp_path):
    assert saved(replace(fuzzyctl.load(name), source=None), tmp_path).startswith("format = 1\n")


@pytest.mark.parametrize(
    ("changes", "line_with", "words"),
    [
        (("format = 1", "format = 2"), "format", "reads format 1"),
        (("format = 1\n", ""), "sample_time", "format = 1"),
        (("sample_time = 0.5", "sample_time = 0,5"), "0,5", "not valid TOML"),
        (("sample_time = 0.5", "sample_time =\xa00.5"), "sample_time", "no-break space"),
        (("sample_time = 0.5\n", ""), "[blocks.change]", "has memory"),
        (("scale = 2", "scael = 2"), "scael", "Did you mean 'scale'"),
        (("scale = 2", "scale = 'big'"), "big", "Give a number"),
        (("scale = 2", "scale = -2"), "scale", "above 0"),
        (("0.2, 1]", "2, 1]"), "peaks", "do not rise"),
        (("range = [0, 10]", "range = [10, 0]"), "range", "reversed"),
        (("fallback = 0", "fallback = 'last'"), "fallback", '"hold"'),
        (("limits = [0, 10]\n", ""), "[blocks.pump]", "'limits' is missing"),
        (("limits = [0, 10]", "limits = [0]"), "limits", "[low, high]"),
        (("difference =", "diference ="), "diference", "Did you mean 'difference'"),
        (('= "push"', '= "psh"'), "[blocks.pump]", "Did you mean 'push'"),
        (("valve = {}", "valv = {}"), "valv ", "Did you mean 'valve'"),
        (('"wash", when = "level <', '"wsh", when = "level <'), "wsh", "Did you mean 'wash'"),
        (("level < -1e-3", "level = 3"), "level = 3", "not a guard"),
        (("N  Z  P\nP", "N  Q  P\nP"), "Q", "not a set of 'push'"),
        (("Z  P  -", "Z  P"), "P               Z", "has 2 cells"),
        (("error \\ change", "error change"), "error change", "no header"),
        (("error \\ change  N", "error \\ change  M"), "N               N  N", "not a set of 'change'"),
        (("rules.grid", "rules.and = 'mni'\nrules.grid"), "mni", "Did you mean 'min'"),
    ],
)
def test_mistakes_in_a_controller_get_file_line_and_fix(washer, changes, line_with, words):
    washer.check_refused(changes, line_with, words)


@pytest.mark.parametrize(
    ("changes", "line_with", "words"),
    [
        (("is fast", "is fst"), "fst", "Did you mean 'fast'"),
        (("and flow", "flow"), "high flow", "'then'"),
        (("ramp =", "rmap ="), "rmap", "Did you mean 'ramp'"),
        (("{ ramp = [0, 2] }", "[0, 1, 2]"), "sets.fast", "one shape"),
        (("{ ramp = [0, 2] }", "{ triangle = [0, 2, 1] }"), "sets.fast", "out of order"),
        (("open = 80", "open = { linear = [1] }"), "open = ", "Give 3"),
        (("[rules]", "[[rules]]\nsentences = []\n[[rules]]", "is fast", "is fst"), "fst", "Did you mean 'fast'"),
        (('name = "tank"', 'plant = "heater"'), "format", "a scenario"),
    ],
)
def test_mistakes_in_a_lone_system_get_file_line_and_fix(tmp_path, changes, line_with, words):
    Sample(tmp_path, "toml").check_refused(changes, line_with, words)


@pytest.mark.parametrize(
    ("name", "words"),
    [("gone.toml", "no such file"), ("notes.txt", "not a controller format"), ("nowhere/x", "built-in")],
)
def test_names_that_lead_nowhere(name, words):
    with pytest.raises(FuzzyctlError, match=words):
        fuzzyctl.load(name)
