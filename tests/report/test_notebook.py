import html
import re
from dataclasses import is_dataclass
from typing import get_type_hints

import numpy as np
import pytest

import fuzzyctl
from fuzzyctl.display import Displayed
from fuzzyctl.firmware import compare_firmware, simulate_firmware

ROWS = np.random.default_rng(0).uniform(size=(60, 2))
RESULTS = {
    "simulate": (lambda: fuzzyctl.simulate("heater", episodes=2), True),
    "no traces": (lambda: fuzzyctl.simulate("heater", episodes=2, traces=0), False),
    "firmware": (lambda: simulate_firmware("heater", episodes=2), True),
    "compare": (lambda: compare_firmware("heater", episodes=2), True),
    "check": (lambda: fuzzyctl.check("heater/expert"), False),
    "explain": (lambda: fuzzyctl.explain("heater/pid", [20, 50]), False),
    "export": (lambda: fuzzyctl.export("heater/pid", check=False), False),
    "fit": (lambda: fuzzyctl.fit("wang-mendel", ROWS, ROWS.sum(axis=1)), True),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_its_text_and_plot_and_has_a_short_repr(name):
    make, has_plot = RESULTS[name]
    result = make()
    shown = result._repr_html_()
    assert html.unescape(re.search("<pre[^>]*>(.*)</pre>", shown, re.DOTALL)[1]) == str(result)
    assert ('src="data:image/png' in shown) == has_plot
    assert len(repr(result)) < 130 and "\n" not in repr(result)


@pytest.mark.parametrize(
    "name",
    ["check", "compare", "distill", "explain", "export", "fit", "identify", "learn", "report", "simplify", "tune"],
)
def test_every_function_gives_a_result_that_displays_itself(name):
    kind = get_type_hints(getattr(fuzzyctl, name))["return"]
    assert issubclass(kind, Displayed) and kind.__str__ is not object.__str__
    assert not (is_dataclass(kind) and kind.__dataclass_params__.repr)


def test_a_controller_shows_its_blocks_and_design_with_names_as_text(oddly_named):
    shown = oddly_named._repr_html_()
    assert "= setpoint - temperature" in shown and "3 rules on température" in shown and shown.count("<img") == 1
    assert "&lt;/script&gt;" in shown and "<b id" not in shown and "<script" not in shown


def test_a_fuzzy_system_and_a_pid_show_themselves():
    assert "<img" in fuzzyctl.load("washer-spin/expert").systems[0]._repr_html_()
    shown = fuzzyctl.load("heater/pid")._repr_html_()
    assert "the integral of" in shown and "<img" not in shown


def test_a_report_shows_its_page_in_a_frame():
    report = fuzzyctl.report("heater", controller="heater/pid", episodes=1, target="host")
    framed = html.unescape(re.search(' srcdoc="([^"]*)"', report._repr_html_())[1])
    assert framed.replace('<base href="about:srcdoc">', "") == report.html != framed
    assert repr(report) == "<Report: pid on heater. Nothing failed, but a stability margin is thin.>"
