from functools import partial

import numpy as np
import pytest
from analysis.small_systems import LEVELS, areas, diagonal, system, table, three, tipper, two_sets, values
from matplotlib.text import Text

from fuzzyctl import Controller, FuzzyctlError, Output, Term, Variable, explain, plot, save, simplify
from fuzzyctl.analysis.figures import plot_sets
from fuzzyctl.model import Difference, Sum
from fuzzyctl.plotting import inline_image, render, save_figure, subplots

plot_rules, plot_surface = partial(plot, only="rules"), partial(plot, only="surface")


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def surface_map(figure):
    return next(axes for axes in figure.axes if axes.name != "3d" and axes.collections)


def test_sets_are_drawn_in_the_signals_units_over_those_before():
    before, after = (table([three("a", scale=scale, unit="K")]) for scale in (1, 2))
    axes = plot_sets(after, before=before).axes[0]
    peaks = {(line.get_linestyle(), line.get_xdata()[np.nanargmax(line.get_ydata())]) for line in axes.lines}
    assert peaks == {("--", 0), ("--", 5), ("--", 10), ("-", 0), ("-", 10), ("-", 20)}
    assert axes.get_xlabel() == "a [K]"


def test_the_rule_grid_shows_missing_and_clashing_cells():
    clash = ["if a is high then y is low with 0.5"]
    gappy = table([three("a"), three("b")], lambda i, j: None if (i, j) == (0, 1) else diagonal(i, j), extra=clash)
    cells = {text.get_position()[::-1]: text.get_text() for text in plot_rules(gappy).axes[0].texts}
    assert (cells[0, 1], cells[0, 2], cells[2, 2]) == ("–", "mid", "high / low ×0.5")


def test_the_grid_has_the_sets_from_left_to_right():
    backwards = Variable("a", (0, 1), [Term("high", "ramp", (0, 1)), Term("low", "ramp", (1, 0))])
    assert [label.get_text() for label in plot_rules(table([backwards])).axes[0].get_xticklabels()] == ["low", "high"]


def test_rules_that_are_no_table_are_listed():
    assert {"1 (or)", "rancid", "cheap"} <= texts(plot_rules(tipper()))
    nested = "if (a is low or a is mid) and b is low then y is low"
    assert f"1. {nested}" in texts(plot_rules(system([three("a"), three("b")], [nested])))


def test_the_surface_runs_over_the_inputs_that_matter_and_holds_the_rest():
    plane = Output("y", (0, 100), [Term("plane", "linear", (3, 0.1, 2, 0))])
    model = system([three(name) for name in "abc"], ["always y is plane"], [plane])
    axes = surface_map(plot_surface(model))
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_title()) == ("a", "c", "with b = 5")
    heights = axes.collections[0].get_array()
    assert (heights[0, -1], heights[-1, 0]) == pytest.approx((30.5, 20.5))
    [curve] = plot_surface(model, inputs=["b"], at={"a": 1}).axes[0].lines
    assert curve.get_ydata() == pytest.approx(13 + 0.1 * curve.get_xdata())


def test_a_hole_is_not_drawn_as_a_result():
    gappy = table([two_sets("a", (0, 0, 1, 4), (6, 9, 10, 10)), three("b")])
    axes = surface_map(plot_surface(gappy))
    assert "no rule fires" in axes.get_title()
    assert axes.collections[0].get_array().mask.mean() == pytest.approx(0.2, abs=0.02)


def test_a_static_chain_also_gets_its_surface_from_end_to_end():
    first = table([three("a")], lambda i: LEVELS[i], values("middle"), name="first")
    second = table([three("middle")], lambda i: LEVELS[2 - i])
    [curve] = plot_surface(Controller("c", [first, second])).axes[-1].lines
    assert curve.get_ydata() == pytest.approx(10 - curve.get_xdata())
    with_memory = Controller("c", [Difference("a", "x"), first], sample_time=1)
    assert len(plot_surface(with_memory).axes) == 1


def test_names_are_never_read_as_mathtext():
    name = r"$\cost{$"
    a = Variable(name, (0, 1), [Term(name, "ramp", (0, 1)), Term("$^$", "ramp", (1, 0))], unit="$_$")
    model = table([a], output=areas("$y_$"), name=name)
    for figure in (plot(model), explain(model, [0.5]).plot(), simplify(model).plot()):
        assert render(figure, "png").startswith(b"\x89PNG")
        assert name in texts(figure)


@pytest.mark.parametrize(("extension", "start"), [("PNG", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_figure_is_saved_by_extension_and_always_the_same(tmp_path, extension, start):
    paths = [tmp_path / f"{name}.{extension}" for name in "ab"]
    for path in paths:
        figure, axes = subplots(size=(2, 2))
        axes[0, 0].semilogy([1, 100])
        save_figure(figure, path)
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_an_inline_image_escapes_its_description():
    element = inline_image(subplots(size=(2, 2))[0], '"><b>')
    assert element.startswith('<img alt="&quot;&gt;&lt;b&gt;" ') and ' src="data:image/png;base64,' in element


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "rule"}, "Did you mean 'rules'"),
        ({"inputs": ["fod"]}, "Did you mean 'food'"),
        ({"inputs": ["food", "food"]}, "two different"),
        ({"inputs": ["food"], "at": {"food": 1}}, "both an axis"),
        ({"inputs": ["Food"], "at": {"FOOD": 1}}, "both an axis"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(FuzzyctlError, match=message):
        plot(tipper(), **options)


def test_nothing_to_draw():
    with pytest.raises(FuzzyctlError, match="no fuzzy rules"):
        plot(Controller("gain", [Sum("u", {"e": 2})]))


def test_the_command_never_overwrites_a_file_that_it_was_not_given(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tipper(), "tip.toml")
    (tmp_path / "tip.png").write_text("a photograph")
    assert cli("plot", "tip.toml").code == 0
    assert (tmp_path / "tip.png").read_text() == "a photograph"
    assert (tmp_path / "tip-2.png").read_bytes().startswith(b"\x89PNG")
    refused = cli("plot", "tip.toml", "--out", "tip.toml")
    assert refused.code == 1
    assert ".png, .svg or .pdf" in refused.err
