import math

import pytest
from format_samples import VALVE_FCL, Sample, edited

from fuzzyctl import Evaluator
from fuzzyctl.formats import ConversionWarning
from fuzzyctl.model import Fallback

LOW = "(0, 1) (10, 0)"
CONDITION = "level IS high AND flow IS fast"
FUZZYLITE = ("FUZZIFY flow", "FUZZIFY flow\n    RANGE := (0 .. 2);")
THIRD_RULE = ("END_RULEBLOCK", "RULE 3 : IF flow IS fast THEN valve IS open;\nEND_RULEBLOCK")


@pytest.fixture
def fcl(tmp_path):
    return Sample(tmp_path, "fcl")


def valve(opened, shut):
    return (opened * 80 + shut * 20) / (opened + shut)


@pytest.mark.parametrize(
    "changes",
    [
        ("THEN valve IS open", "THEN (valve IS open)"),
        ("IF level IS low THEN", "if (LEVEL is Low)\n        then"),
        ("open;\n    RULE", "open\n    RULE"),
        ("FUZZIFY flow", "(* a; b\n RULE 9 : *) /* c */ // d\nfuzzify flow // e"),
        (LOW, "(0,1),(1e1,0)"),
        ("FUNCTION_BLOCK tank", "FUNCTION_BLOCK"),
        ("    level : REAL;\n    flow : REAL;", "level, flow : LREAL;"),
        ("    ACCU : MAX;\n", "", "METHOD : COGS;", "METHOD : CoGS; ACCU : MAX;"),
        ("TERM open", "TERM default", "IS open", "IS default"),
        ("TERM low", "TERM any", "IS low", "IS any"),
        ("FUZZIFY level", "VAR top : REAL := 10; END_VAR\nFUZZIFY level", LOW, "(0, 1) (top, 0)"),
        ("END_FUNCTION_BLOCK", "OPTION\n anything at all\nEND_OPTION\nEND_FUNCTION_BLOCK"),
    ],
)
def test_spellings_of_one_controller(fcl, changes):
    assert fcl.output(*changes) == 65


def test_the_whole_file_in_lower_case_or_on_one_line(fcl):
    assert fcl.output(VALVE_FCL, VALVE_FCL.lower()) == 65
    assert fcl.output(VALVE_FCL, " ".join(VALVE_FCL.split())) == 65


@pytest.mark.parametrize(
    ("text", "degree_at_3"),
    [
        ("(4, 0.25) (6, 1)", 0.25),
        ("(0, 0) (1, 1) (2, 0.5)", 0.5),
        ("TRIAN 2 6 7", 0.25),
        ("trape 0 1 2 6", 0.75),
        ("GAUSS 1 2", math.exp(-0.5)),
        ("GAUSS2 7 2 9 1", math.exp(-2)),
        ("GBELL 4 3 1", 1 / (1 + 0.5**6)),
        ("SIGM 2 1", 1 / (1 + math.exp(-4))),
        ("DSIGM 2 5 2 1", 0),
        ("COSINE 2 4", 0.5),
        ("Bell 1 4 3", 1 / (1 + 0.5**6)),
        ("3", 1),
    ],
)
def test_shapes(fcl, text, degree_at_3):
    assert fcl.system(LOW, text).inputs[0].terms[0].degree(3) == pytest.approx(degree_at_3)


def test_fuzzylites_cosine_has_its_centre_first(fcl):
    assert fcl.system(LOW, "Cosine 4 4", *FUZZYLITE).inputs[0].terms[0].degree(3) == pytest.approx(0.5)


def test_points_that_draw_a_common_shape_are_named_and_still_set_the_range(fcl):
    level = fcl.system(LOW, "(-5, 1) (0, 1) (10, 0)", "(0, 0) (10, 1)", "(0, 0) (5, 1) (10, 0)").inputs[0]
    assert [(term.shape, term.parameters) for term in level.terms] == [("ramp", (10, 0)), ("triangle", (0, 5, 10))]
    assert level.range == (-5, 10)


def test_a_range_may_follow_the_declaration(fcl):
    assert fcl.system("level : REAL;", "level : REAL; RANGE := (-1..12);").inputs[0].range == (-1, 12)


@pytest.mark.parametrize(("low", "degree"), [("(flow, 1) (4, 0)", 0.5), ("GAUSS flow 1.5", math.exp(-0.5))])
def test_sets_may_follow_an_input(fcl, low, degree):
    assert fcl.output(LOW, low) == valve(degree, 0.25)


def test_jfuzzylogics_functions(fcl):
    changes = (":= 80", ":= FUNCTION (level * 2) + LN(flow) + LOG(100)", "COGS", "COGF")
    assert fcl.output(*changes) == 0.75 * 7 + 0.25 * 20


@pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")
@pytest.mark.parametrize(
    ("accumulation", "opened"), [("ACCU : MAX;", 0.75), ("ACCU : BSUM;", 1), ("ACCU : NSUM;", 1.25), ("", 1.25)]
)
def test_singletons_accumulate_first(fcl, accumulation, opened):
    assert fcl.output("ACCU : MAX;", accumulation, *THIRD_RULE) == valve(opened, 0.25)


@pytest.mark.parametrize(
    ("stated", "pair"),
    [
        ("AND : PROD;", ("product", "probabilistic-sum")),
        ("OR : BSUM;", ("bounded-difference", "bounded-sum")),
        ("AND : DMIN;", ("drastic-product", "drastic-sum")),
        ("AND : PROD; OR : MAX;", ("product", "max")),
        ("", ("min", "max")),
    ],
)
@pytest.mark.filterwarnings("ignore::fuzzyctl.formats.ConversionWarning")
def test_one_of_and_and_or_implies_the_other(fcl, stated, pair):
    base = fcl.system("AND : MIN;", stated).rule_bases[0]
    assert (base.conjunction.name, base.disjunction.name) == pair


@pytest.mark.parametrize(
    ("changes", "words"),
    [(("AND : MIN;", "AND : PROD; OR : MAX;"), "jFuzzyLogic replaces it"), (("ACCU : MAX", "ACCU : NSUM"), "BSUM")],
)
def test_norms_that_jfuzzylogic_reads_otherwise_are_reported(fcl, changes, words):
    with pytest.warns(ConversionWarning, match=words):
        fcl.load(*changes)


def test_rules_on_equal_singletons_are_accumulated_together(fcl):
    rule = "RULE 3 : IF flow IS fast THEN valve IS wide;\nEND_RULEBLOCK"
    assert fcl.output("TERM shut", "TERM wide := 80; TERM shut", "END_RULEBLOCK", rule) == valve(0.75, 0.25)


def test_not_binds_tightest_and_the_dialects_difference_is_reported(fcl):
    assert fcl.output(CONDITION, "NOT level IS high AND flow IS fast") == valve(0.75, 0.5)
    with pytest.warns(ConversionWarning, match="line 26"):
        assert fcl.output(CONDITION, "level IS low OR level IS high AND flow IS fast") == valve(0.75, 0.75)


@pytest.mark.parametrize(
    ("conclusions", "weights"),
    [
        ("valve IS shut, valve IS open WITH 0.5", [("shut", 0.5), ("open", 0.5)]),
        ("valve IS shut WITH 0.5, valve IS open", [("shut", 0.5), ("open", 1)]),
        ("(valve IS shut WITH 0.5), (valve IS open WITH 0.25)", [("shut", 0.5), ("open", 0.25)]),
    ],
)
def test_weights(fcl, conclusions, weights):
    rules = fcl.system("valve IS shut", conclusions).rules[1:]
    assert [(conclusion.term, rule.weight) for rule in rules for conclusion in rule.conclusions] == weights


@pytest.mark.parametrize(
    ("stated", "fallback"),
    [
        ("DEFAULT := 7;", Fallback(7)),
        ("DEFAULT := NC;", Fallback(hold=True)),
        ("DEFAULT := 7 | NC;", Fallback(7, hold=True)),
        ("DEFAULT := nan;", Fallback()),
        ("DEFAULT = 7", Fallback(7)),
        ("", Fallback()),
    ],
)
def test_defaults(fcl, stated, fallback):
    assert fcl.system("DEFAULT := 0;", stated).outputs[0].fallback == fallback


@pytest.mark.parametrize(
    "changes",
    [
        ("FUZZIFY level", "FUZZIFY level;"),
        ("FUZZIFY level", "FUZZIFY\n    level"),
        ("open := 80", "open=80"),
        (LOW, "TRIAN -10, 0, 10", "level : REAL;", "level : REAL; RANGE := (0 .. 10);"),
        ("END_FUNCTION_BLOCK", "OPTION PRAGMA bit_width 8; END_OPTION END_FUNCTION_BLOCK"),
    ],
)
def test_hand_typed_forms_that_have_one_meaning(fcl, changes):
    assert fcl.output(*changes) == 65


def test_only_fflls_declaration_takes_its_range_from_a_comment(fcl):
    assert fcl.system("level : REAL;", "level REAL; (* RANGE(-5 .. 20) *)").inputs[0].range == (-5, 20)
    assert fcl.system("level : REAL;", "level : REAL; (* RANGE(-5 .. 20) *)").inputs[0].range == (0, 10)


def test_three_dots_in_a_range_are_not_a_decimal_point(fcl):
    assert fcl.system("DEFAULT := 0;", "RANGE := (0...100);").outputs[0].range == (0, 100)


@pytest.mark.parametrize("method", ["COG", "COGS"])
def test_a_lone_point_of_an_output_is_a_singleton(fcl, method):
    assert fcl.output(":= 80", ":= (80, 1)", ":= 20", ":= (20, 1)", "COGS", method) == 65


def test_function_blocks_are_wired_by_name(fcl):
    second = VALVE_FCL.replace("valve", "pump").replace("level", "valve").replace("(10,", "(100,")
    controller = fcl.load("END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK\n" + edited(second, "tank", "next"))
    assert (controller.input_names, controller.output_names) == (("level", "flow"), ("valve", "pump"))
    assert Evaluator(controller)([2.5, 1]) == pytest.approx([65, valve(0.35, 0.5)])


@pytest.mark.parametrize(
    ("changes", "line_with", "words"),
    [
        (("IS fast", "IS fst"), "fst", "Did you mean 'fast'"),
        (("flow IS", "flw IS"), "flw", "Did you mean 'flow'"),
        (("FUZZIFY flow", "FUZZIFY flw"), "flw", "not declared"),
        (("TERM fast", "TREM fast"), "TREM", "not a statement"),
        (("TERM high", "TREM high"), "TREM", "not a statement"),
        (("TERM high", "TERM low", "level IS high", "level IS low"), "RULE 1", "several sets named 'low'"),
        (("flow : REAL", "flow : RAEL"), "RAEL", "not a declaration"),
        ((LOW, "(10, 1) (0, 0)"), "(10, 1) (0", "out of order"),
        ((LOW, "(0, 1) (10 0"), "(10 0", "not a point"),
        ((LOW, "TRIAN 0 1 2 0.5"), "TRIAN", "has 4 parameters"),
        (("COGS", "COGZ"), "COGZ", "not a METHOD"),
        ((":= 80", ":= TRIAN 1 2 3"), "DEFUZZIFY", "needs values"),
        (("DEFAULT := 0;", "RANGE := (9 .. 1);"), "RANGE", "reversed"),
        (("DEFAULT := 0;", "ACCU : BSUM;"), "ACCU : MAX", "two different ACCU"),
        (("IS open;", "IS open WITH flow;"), "WITH", "the variable 'flow'"),
        (("level IS low THEN", "level IS low"), "RULE 1", "'then'"),
        (("flow IS fast", "valve IS open"), "RULE 2", "names an output"),
        (("level IS low", "(" * 99 + "level IS low" + ")" * 99), "RULE 1", "deeper than 64"),
        (("END_RULEBLOCK\nEND_FUNCTION_BLOCK", ""), "RULEBLOCK", "cut short"),
        (("END_FUZZIFY", ""), "FUZZIFY flow", "END_FUZZIFY"),
        ((VALVE_FCL, VALVE_FCL + VALVE_FCL.replace("tank", "again")), "again", "two function blocks write 'valve'"),
    ],
)
def test_mistakes_get_file_line_and_fix(fcl, changes, line_with, words):
    fcl.check_refused(changes, line_with, words)
