"""Saving a native file keeps its comments, its layout and the spelling of what did not change."""

import difflib
import re
import subprocess
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from format_samples import edited
from random_controllers import random_controller

import fuzzyctl
from fuzzyctl import Controller, Signal, Term, model
from fuzzyctl.formats import builtin_controllers, controller_text
from fuzzyctl.model import Operator, RuleBase, parse_rule, with_values

OVEN = """\
Format = 1   # the version
sample_time = 5e-1

# --- The loop ---

# The error is positive when the oven is cold.
[blocks.error]
sum = {setpoint=1.0, temperature=-1.00}  # K

# The filter hides the sensor's steps.
[blocks.slope]
  difference = 'temperature'
  Time-Constant = 2.50  # s

[blocks.pi]
inputs.error = { sets = "N Z P", scale = 1_0 }  # wide
inputs.slope.sets = "N Z P"
inputs.slope.peaks = [
    -1.0,  # falling
    # At rest.
    0.10,
    +1.0,  # rising
]
outputs.push.sets.N = { triangle = [-2.0, -1.0, 0.0] }  # less
# No change.
outputs.push.sets.Z = { triangle = [-1.0, 0.0, 1.0] }
outputs.push.sets.P = { triangle = [0.0, 1.0, 2.0] }  # more
# The usual diagonal.
rules.grid = '''
# Rows are the error.
error \\ slope   N   Z   P
# Too hot.
N               Z   N   N   # cool down
Z               P   Z   N
P               P   P   Z   # heat up
'''
rules.sentences = [
    # For a door left open.
    "IF error IS P THEN push IS P WITH 0.50",  # gently
    # For a runaway.
    'if slope is very P then push is N',
]

# The heater.
[blocks.heat]
integrator = "push"
limits = [0, 1e2]  # %
# The end.
"""
ERROR, SLOPE, PI, HEAT = (("blocks", position) for position in range(4))


@pytest.fixture
def oven(tmp_path):
    (tmp_path / "oven.toml").write_text(OVEN)
    return fuzzyctl.load(tmp_path / "oven.toml")


def saved(controller, folder):
    """The text of the oven's file once this controller has been saved over it."""
    fuzzyctl.save(controller, folder / "oven.toml")
    assert fuzzyctl.load(folder / "oven.toml") == controller
    return (folder / "oven.toml").read_text()


def with_block(controller, position, **changes):
    blocks = list(controller.blocks)
    blocks[position] = replace(blocks[position], **changes)
    return replace(controller, blocks=blocks)


def with_rules(controller, change, position=2):
    (base,) = controller.blocks[position].rule_bases
    return with_block(controller, position, rule_bases=(replace(base, rules=change(list(base.rules))),))


def comments(text):
    return [comment for comment in re.findall(r"#.*", text) if "Checksum" not in comment]


@pytest.mark.parametrize("name", builtin_controllers())
def test_a_file_saved_unchanged_has_the_same_bytes(name, tmp_path):
    path = builtin_controllers()[name]
    fuzzyctl.save(fuzzyctl.load(path), tmp_path / path.name)
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_windows_file_keeps_its_bytes_or_at_least_its_line_ends(encoding, tmp_path):
    content = edited(OVEN, "# K", "# °C").rstrip().replace("\n", "\r\n").encode(encoding)
    (path := tmp_path / "oven.toml").write_bytes(content)
    fuzzyctl.save(fuzzyctl.load(path), path)
    assert path.read_bytes() == content
    fuzzyctl.save(replace(fuzzyctl.load(path), sample_time=2), path)
    assert path.read_bytes() == edited(OVEN, "# K", "# °C", "5e-1", "2").replace("\n", "\r\n").encode()


def test_a_copy_keeps_the_name_and_may_be_replaced_again(oven, tmp_path, cli):
    (tmp_path / "copies").mkdir()
    for target in (tmp_path / "copy.toml", tmp_path / "copies" / "oven.toml") * 2:
        assert cli("convert", tmp_path / "oven.toml", target).code == 0
        assert fuzzyctl.load(target) == oven
    assert (tmp_path / "copy.toml").read_text().startswith(edited(OVEN, "sample_time", 'name = "oven"\nsample_time'))


@pytest.mark.parametrize(
    ("address", "value", "changes"),
    [
        ((*ERROR, "gains", 0, 1), 2, ("setpoint=1.0", "setpoint=2")),
        ((*ERROR, "bias"), 3, ("# K\n", "# K\nbias = 3\n")),
        ((*SLOPE, "time_constant"), 1.25, ("2.50", "1.25")),
        ((*SLOPE, "time_constant"), 0, ("2.50", "0")),
        ((*PI, "inputs", 0, "scale"), 1, ("1_0", "1")),
        ((*PI, "inputs", 0, "offset"), 2, ("1_0", "1_0, offset = 2")),
        ((*PI, "inputs", 1, "scale"), 3, ("rising\n]\n", "rising\n]\ninputs.slope.scale = 3\n")),
        ((*PI, "outputs", 0, "terms", 1, "parameters", 1), 0.2, ("[-1.0, 0.0, 1.0]", "[-1.0, 0.2, 1.0]")),
        ((*PI, "rule_bases", 0, "rules", 1, "conclusions", 0, "term"), 1, ("Z   N   N", "Z   Z   N")),
        (
            (*PI, "rule_bases", 0, "rules", 10, "conclusions", 0, "term"),
            1,
            ("very P then push is N'", "very P then push is Z'"),
        ),
        ((*HEAT, "limits", 0), -5, ("[0, 1e2]", "[-5, 1e2]")),
    ],
)
def test_one_number_changes_only_itself(oven, tmp_path, address, value, changes):
    assert saved(with_values(oven, {address: value}), tmp_path) == edited(OVEN, *changes)


def test_comments_in_a_list_stay_with_its_items(oven, tmp_path):
    error, slope = oven.blocks[2].inputs
    inputs = error, replace(slope, terms=fuzzyctl.partition("NZP", (-1, 0.3, 1)))
    assert saved(with_block(oven, 2, inputs=inputs), tmp_path) == edited(OVEN, "0.10", "0.3")


def test_a_partition_becomes_shapes_under_its_comment(oven, tmp_path):
    text = saved(with_values(oven, {(*PI, "inputs", 0, "terms", 1, "parameters", 0): -0.5}), tmp_path)
    assert "# wide\ninputs.error.sets.N = { triangle = [-2, -1, 0] }\n" in text
    assert comments(text) == comments(OVEN)


def test_a_removed_rule_takes_only_its_own_comments(oven, tmp_path):
    text = saved(with_rules(oven, lambda rules: rules[3:4] + rules[5:9] + rules[10:]), tmp_path)
    gone = ("# Too hot.\nN               Z   N   N   # cool down\n", "", "P   Z   N", "P   -   N")
    door = '    # For a door left open.\n    "IF error IS P THEN push IS P WITH 0.50",  # gently\n'
    assert text == edited(OVEN, *gone, door, "")


def test_a_new_sentence_goes_in_its_place(oven, tmp_path):
    text = saved(with_rules(oven, lambda rules: [*rules[:10], parse_rule("always push is Z"), rules[10]]), tmp_path)
    assert text == edited(OVEN, "    # For a runaway", '    "always push is Z",\n    # For a runaway')


def test_a_grid_that_becomes_sentences_hands_on_its_comments(oven, tmp_path):
    text = saved(with_rules(oven, lambda rules: [replace(rules[0], weight=0.5), *rules[1:]]), tmp_path)
    assert "grid" not in text
    assert '    # heat up\n    "if error is P and slope is N then push is P",\n' in text
    assert sorted(comments(text)) == sorted(comments(OVEN))


def test_a_rule_is_the_same_with_its_operands_in_another_order(oven, tmp_path):
    def turned(rules):
        return [replace(rule, condition=model.And(rule.condition.operands[::-1])) for rule in rules[:9]] + rules[9:]

    assert sorted(comments(saved(with_rules(oven, turned), tmp_path))) == sorted(comments(OVEN))


def test_a_longer_label_realigns_the_grid(oven, tmp_path):
    (push,) = oven.blocks[2].outputs
    wider = with_block(oven, 2, outputs=(replace(push, terms=(*push.terms, Term("FULL", "triangle", (1, 2, 3)))),))
    text = saved(with_values(wider, {(*PI, "rule_bases", 0, "rules", 6, "conclusions", 0, "term"): 3}), tmp_path)
    assert "error \\ slope  N     Z  P\n# Too hot.\nN              Z     N  N   # cool down\n" in text
    assert "# more\noutputs.push.sets.FULL = { triangle = [1, 2, 3] }\n# The usual" in text


def test_sentences_in_one_text_keep_their_comments(tmp_path):
    start, end = OVEN.index("rules.sentences"), OVEN.index("\n# The heater")
    lines = '"""\n  # Open.\n  IF error IS P THEN push IS P\n\n  # Runaway.\n  if slope is P then push is N\n"""\n'
    (tmp_path / "oven.toml").write_text(text := f"{OVEN[:start]}rules.sentences = {lines}{OVEN[end:]}")
    changed = with_rules(fuzzyctl.load(tmp_path / "oven.toml"), lambda r: [*r[:10], parse_rule("always push is Z")])
    assert saved(changed, tmp_path) == edited(
        text, "\n  # Runaway.\n  if slope is P then push is N", "  always push is Z"
    )


def test_blocks_come_and_go_with_their_comments(oven, tmp_path):
    error, _, pi, heat = oven.blocks
    blocks = [model.LowPass("smooth", "temperature", 3), error, pi, heat]
    text = saved(Controller("oven", blocks, sample_time=0.5, source=oven.source), tmp_path)
    assert [comment for comment in comments(OVEN) if comment not in text] == [
        "# The filter hides the sensor's steps.",
        "# s",
    ]
    assert "# The error is positive when the oven is cold.\n[blocks.error]\n" in text


def test_reordered_blocks_take_their_comments_along(oven, tmp_path):
    error, slope, *rest = oven.blocks
    text = saved(replace(oven, blocks=[slope, error, *rest]), tmp_path)
    assert sorted(comments(text)) == sorted(comments(OVEN))
    assert "# The filter hides the sensor's steps.\n[blocks.slope]\n" in text
    assert "sum = {setpoint=1.0, temperature=-1.00}  # K\n" in text


def test_a_system_keeps_its_comments_when_it_leaves_or_joins_blocks(oven, tmp_path, cli):
    assert cli("convert", tmp_path / "oven.toml", tmp_path / "pi.toml", "--block", "pi").code == 0
    inside = comments(OVEN[OVEN.index("[blocks.pi]") : OVEN.index("# The heater")])
    alone = fuzzyctl.load(tmp_path / "pi.toml")
    assert (alone.blocks, "blocks" in controller_text(alone)) == (oven.systems, False)
    joined = controller_text(replace(alone, blocks=[*alone.blocks, oven.blocks[3]], outputs=["heat"], sample_time=1))
    for text in (controller_text(alone), joined):
        assert set(inside) <= set(comments(text))
        assert "# The heater." not in text


def test_rule_bases_come_and_go_with_their_comments(tmp_path):
    bases = "".join(
        f"\n# About {name}.\n[[rules]]\nname = '{name}'\nsentences = ['always y is {name}']\n" for name in "ABC"
    )
    text = f"format = 1\ninputs.x.sets = 'A B'\noutputs.y.sets = 'A B C'\n{bases}"
    (tmp_path / "oven.toml").write_text(text)
    loaded = fuzzyctl.load(tmp_path / "oven.toml")
    _, b, c = loaded.blocks[0].rule_bases
    new = RuleBase([parse_rule("if x is A then y is A")], conjunction="product")
    for kept, left in (((b, c), "BC"), ((c,), "C"), ((new, b, new, c), "BC")):
        assert comments(controller_text(with_block(loaded, 0, rule_bases=kept))) == [
            f"# About {name}." for name in left
        ]
        saved(with_block(loaded, 0, rule_bases=kept), tmp_path)


def test_a_header_is_marked_once_the_numbers_change_and_no_longer_names_its_command(tmp_path):
    header = "# Made by: fuzzyctl tune oven --out oven.toml\n# The filter is 2.5 s, from the step test.\n"
    (tmp_path / "oven.toml").write_text(f"{header}\n{OVEN}")
    oven = fuzzyctl.load(tmp_path / "oven.toml")
    assert saved(replace(oven, description="An oven"), tmp_path).startswith(f"{header}\nFormat")
    note = "# The controller has been changed since the comment above was written.\n"
    for time_constant in (3, 4):
        text = saved(with_block(oven, 1, time_constant=time_constant), tmp_path)
        assert text.startswith(f"# The filter is 2.5 s, from the step test.\n{note}\nFormat")


def test_comments_typed_since_loading_are_kept(oven, tmp_path):
    (tmp_path / "oven.toml").write_text(text := edited(OVEN, "# K", "# kelvin"))
    assert saved(replace(oven, sample_time=2), tmp_path) == edited(text, "5e-1", "2")
    assert saved(replace(oven, source=None), tmp_path) == edited(text, "5e-1", "0.5")


def changed_at_random(controller, random):
    """The controller with some numbers, rules, operators and signals changed, as tuners and learners change them."""

    def sometimes(chance=0.3):
        return random.random() < chance

    def variable(old):
        terms = [replace(t, parameters=[p + 0.125 for p in t.parameters]) if sometimes(0.1) else t for t in old.terms]
        return replace(old, terms=terms, scale=random.choice([old.scale, old.scale, 1, 2.5]))

    def rule(old, system):
        first, *others = old.conclusions
        first = replace(first, term=str(random.choice(list(system.variables[first.variable].index))))
        return replace(old, conclusions=(first, *others), weight=0.5 if sometimes(0.1) else old.weight)

    def base(old, system):
        rules = [rule(each, system) if sometimes(0.1) else each for each in old.rules if not sometimes(0.1)]
        return replace(old, rules=rules, conjunction=random.choice([old.conjunction, Operator("product")]))

    def block(old):
        if isinstance(old, model.FuzzySystem):
            variables = {side: list(map(variable, getattr(old, side))) for side in ("inputs", "outputs")}
            return replace(old, **variables, rule_bases=[base(each, old) for each in old.rule_bases])
        return replace(old, bias=1.5) if isinstance(old, model.Sum) and sometimes() else old

    outputs = [replace(each, unit="V") if sometimes() else each for each in controller.outputs]
    inputs = [Signal(each.name) if sometimes() else each for each in controller.inputs]
    return replace(controller, blocks=list(map(block, controller.blocks)), inputs=inputs, outputs=outputs)


@pytest.mark.parametrize("start", [*builtin_controllers(), *range(20)])
def test_any_change_reads_back_equal_and_keeps_the_comment_on_each_table(start, tmp_path):
    text = controller_text(random_controller(start) if isinstance(start, int) else start)
    text = re.sub(r"(?m)^\[+((?:blocks|rules).*?)\]+$", r"# About \1.\n\g<0>", text)
    (path := tmp_path / "start.toml").write_text(text, encoding="utf-8")
    random = np.random.default_rng(0)
    for _ in range(3):
        changed = changed_at_random(fuzzyctl.load(path), random)
        fuzzyctl.save(changed, tmp_path / "changed.toml")
        assert fuzzyctl.load(tmp_path / "changed.toml") == changed
        result = (tmp_path / "changed.toml").read_text(encoding="utf-8")
        assert re.findall("# About .*", result) == re.findall("# About .*", text)


def test_simplify_and_tune_keep_the_comments(cli, tmp_path):
    expert = builtin_controllers()["heater/expert"].read_text(encoding="utf-8")
    (start := tmp_path / "start.toml").write_text(expert, encoding="utf-8")
    quick = "--evaluations", 60, "--population", 12, "--test", 8
    for name, command in {
        "simple": ["simplify", start],
        "tuned": ["tune", "heater", "--controller", start, *quick],
    }.items():
        assert cli(*command, "--out", tmp_path / f"{name}.toml").code == 0
        text = (tmp_path / f"{name}.toml").read_text(encoding="utf-8")
        assert comments(text) == comments(expert) != []
        assert difflib.SequenceMatcher(None, expert.splitlines(), text.splitlines()).ratio() > 0.5
        assert tomllib.loads(text) != tomllib.loads(expert)


def test_loading_does_not_import_tomlkit():
    program = "import sys, fuzzyctl; fuzzyctl.load('heater/expert'); assert 'tomlkit' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
