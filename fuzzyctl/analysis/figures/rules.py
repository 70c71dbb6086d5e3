"""A rule base drawn as a grid of its inputs' sets or, if it is not a table, with one row for each rule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import matplotlib
import numpy as np

from fuzzyctl.analysis.geometry.conditions import alternatives, factors, table_row
from fuzzyctl.model import FuzzySystem, Is, Output, Variable, propositions, sentence
from fuzzyctl.parameters import place_of
from fuzzyctl.plotting import DIVERGING, GREY, INK, PALE, FigureSection, shortened, write_lines

_MOST_CELLS = 40_000
_MOST_LABELLED = 27
"""Rows or columns of a grid that can each carry text."""
_MOST_LISTED = 60


def rules_section(system: FuzzySystem, heading: str) -> FigureSection:
    """Make the panels that show a system's rules.

    Args:
        system: The fuzzy system.
        heading: The section's heading.
    """
    rows = [table_row(rule.condition) for rule in system.rules]
    table = [row for row in rows if row is not None and row.keys() <= set(system.reads)]
    inputs = [variable for variable in system.inputs if any(variable.name in row for row in table)]
    cells = math.prod(len(variable.terms) for variable in inputs)
    named = sum(math.prod(len(v.terms) for v in inputs if v.name not in row) for row in table)
    if inputs and len(table) == len(rows) and cells <= 4 * named and max(cells, named / 8) <= _MOST_CELLS:
        down, across = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        panels = [partial(_draw_grid, system, output, table, down, across) for output in system.outputs]
        height = 1.1 + 0.3 * min(math.prod(len(variable.terms) for variable in down), 20)
        narrow = math.prod(len(variable.terms) for variable in across) <= 7
        return FigureSection(heading, panels, 2 if narrow and len(panels) > 1 else 1, height)
    height = 0.9 + 0.22 * min(len(rows), _MOST_LISTED)
    if len(rows) <= _MOST_LISTED and not all(_is_flat(system, index) for index in range(len(rows))):
        lines = [f"{number}. {sentence(rule)}" for number, rule in enumerate(system.rules, 1)]
        return FigureSection(
            heading, [partial(write_lines, lines=lines, width=150, most=_MOST_LISTED)], 1, height - 0.7
        )
    return FigureSection(
        heading, [partial(_draw_list, system)] if rows else [], 1, height if len(rows) <= _MOST_LISTED else 6
    )


def _is_flat(system: FuzzySystem, index: int) -> bool:
    """Whether a rule joins its propositions only by AND or only by OR, so that one cell for each variable shows it."""
    condition = system.rules[index].condition
    branches = [factors(branch) for branch in alternatives(condition)]
    parts = [part for branch in branches for part in branch]
    variables = {part.variable for part in parts if isinstance(part, Is) and part.variable in system.reads}
    return len(variables) == len(parts) and (len(branches) == 1 or len(branches) == len(parts))


def sets_in_order(variable: Variable) -> list[str]:
    """List a variable's sets from left to right, whatever their order in the file.

    Args:
        variable: An input or output.
    """
    return sorted(variable.index, key=set_ranks(variable).__getitem__)


def set_ranks(variable: Variable) -> dict[str | None, float]:
    """Rank a variable's sets evenly from -1 for the leftmost to 1 for the rightmost, to colour them.

    Args:
        variable: An input or output.
    """
    terms = variable.terms
    positions = (
        [place_of(term) or 0.0 for term in terms] if all(term.extent for term in terms) else list(range(len(terms)))
    )
    distinct, ranks = np.unique(positions, return_inverse=True)
    shades = (2 * ranks - (len(distinct) - 1)) / max(len(distinct) - 1, 1)
    return dict(zip(variable.index, shades.tolist(), strict=True))


def _show(axes: Any, shades: Any, texts: dict[tuple[int, int], str]) -> None:
    height, width = shades.shape
    colours = matplotlib.colormaps[DIVERGING].with_extremes(bad="white" if texts else GREY)
    # The ends of the colour map are too dark to write on.
    axes.imshow(shades, cmap=colours, vmin=-1.8, vmax=1.8, aspect="auto", interpolation="nearest")
    axes.grid(False)
    axes.tick_params(which="both", length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    if texts:
        axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, color=PALE, linewidth=1, clip_on=False)
        axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, color=PALE, linewidth=1, clip_on=False)
    size = 8.5 if width <= 12 else 6.5
    for (row, column), text in texts.items():
        text = shortened(text, max(110 // width, 4))
        axes.text(column, row, text, ha="center", va="center", fontsize=size, color=INK, in_layout=False)


def _draw_grid(
    system: FuzzySystem,
    output: Output,
    table: list[dict[str, str]],
    down: Sequence[Variable],
    across: Sequence[Variable],
    axes: Any,
) -> None:
    rows, columns = (
        {labels: n for n, labels in enumerate(product(*map(sets_in_order, side)))} for side in (down, across)
    )
    concluded_text: defaultdict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    shade_of = set_ranks(output)
    for rule, row in zip(system.rules, table, strict=True):
        for c in (conclusion for conclusion in rule.conclusions if conclusion.variable == output.name):
            text = " ".join([*c.strength_hedges, *c.hedges, c.term]) + (
                f" ×{rule.weight:.2g}" if rule.weight != 1 else ""
            )
            for labels in product(*([row[v.name]] if v.name in row else v.index for v in (*down, *across))):
                concluded_text[rows[labels[: len(down)]], columns[labels[len(down) :]]][text] = shade_of[c.term]
    shades = np.full((len(rows), len(columns)), np.nan)
    for cell, conclusions in concluded_text.items():
        shades[cell] = sum(conclusions.values()) / len(conclusions)
    texts = {}
    if max(shades.shape) <= _MOST_LABELLED:
        texts = {
            cell: " / ".join(concluded_text.get(cell, "–")) for cell in product(range(len(rows)), range(len(columns)))
        }
    _show(axes, shades, texts)
    _label_side(axes.yaxis, down, list(rows))
    _label_side(axes.xaxis, across, list(columns))
    if 9 < len(columns) <= _MOST_LABELLED and len(across) > 1:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_title(output.name + (" (blue is low, red is high, grey has no rule)" if not texts else ""), fontsize=10)


def _label_side(axis: Any, variables: Sequence[Variable], combinations: list[tuple[str, ...]]) -> None:
    """Name every combination of sets, or only the outermost variable's if they are many."""
    if len(combinations) <= _MOST_LABELLED:
        axis.set_ticks(range(len(combinations)), [shortened(", ".join(labels), 24) for labels in combinations])
    else:
        names = sets_in_order(variables[0])
        block, step = len(combinations) / len(names), math.ceil(len(names) / 12)
        axis.set_ticks(((np.arange(len(names)) + 0.5) * block - 0.5)[::step], names[::step])
    axis.set_label_text(shortened(", ".join(variable.name for variable in variables), 60))


def _draw_list(system: FuzzySystem, axes: Any) -> None:
    variables = list(system.variables.values())
    column_of = {variable.name: column for column, variable in enumerate(variables)}
    shade_of = {variable.name: set_ranks(variable) for variable in variables}
    shades = np.full((len(system.rules), len(variables)), np.nan)
    texts, labels = {}, []
    for row, rule in enumerate(system.rules):
        concluded = [Is(c.variable, c.term, c.strength_hedges + c.hedges) for c in rule.conclusions]
        for part in (*propositions(rule.condition), *concluded):
            shades[row, column_of[part.variable]] = shade_of[part.variable].get(part.term, np.nan)
        if len(system.rules) <= _MOST_LISTED:
            branches = list(alternatives(rule.condition))
            for cell in (*(factor for branch in branches for factor in factors(branch)), *concluded):
                if isinstance(cell, Is):
                    texts[row, column_of[cell.variable]] = " ".join([*cell.hedges, cell.term or "any"])
            labels.append(
                f"{row + 1}{' (or)' if len(branches) > 1 else ''}"
                + (f" ×{rule.weight:.2g}" if rule.weight != 1 else "")
            )
    _show(axes, shades, texts if len(variables) <= _MOST_LABELLED else {})
    if labels:
        axes.set_yticks(range(len(labels)), labels)
    axes.set_xticks(range(len(variables)), [shortened(variable.name, 18) for variable in variables])
    axes.tick_params(axis="x", labeltop=True, labelbottom=False, labelrotation=90 * (len(variables) > 8))
    axes.axvline(len(system.inputs) - 0.5, color=GREY, linewidth=2)
    axes.set_ylabel("rule")
