"""Recognising the columns that only label the rows: an index, an identifier or a time stamp.

Rules that read such a column fit the table and nothing after it. If the rows were once sorted by the target, the label
even gives the target away, and the error on held-out rows looks far better than it is.
"""

import re
from collections.abc import Sequence

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import AnyTable, is_time_name, words_of

_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|level_\d|__index_level_\d__|\.\.\.\d+|row[._ ]?names?|")
"""What pandas, Arrow and R call an index that had no name, once it has been read back as a column."""
_IDENTIFIER_WORDS = {"id", "idx", "index", "row", "rowid", "no", "nr", "obs", "observation", "record", "serial"}
_COUNTER_WORDS = {"sample", "step", "case", "run", "trial", "line", "number", "num", "seq"}
_ENOUGH_ROWS = 10
"""In fewer rows, a real input may be 1, 2, 3 and so on by chance."""

_LIST_THE_INPUTS = "List the inputs, with --input or inputs=, so that it is clear whether this column is one."


def without_row_labels(
    table: AnyTable, positions: Sequence[int], *, refuse_doubtful: bool
) -> tuple[list[int], list[str]]:
    """The columns that may serve as inputs, and a note for each of the others.

    Args:
        table: The data.
        positions: The indices from 0 of the columns that are not targets.
        refuse_doubtful: Whether to raise an error for a first column that runs through the row numbers, but whose
            name does not say that it is a label.
    """
    reasons = {position: reason for position in positions if (reason := _why_a_label(table, position))}
    kept = [position for position in positions if position not in reasons]
    if not kept and positions:
        # A curve over time is a fair thing to fit, but one over a row label is not.
        kept = [position for position in positions if is_time_name(table.names[position])]
        if not kept:
            cause = f"the only column beside the target is '{table.names[positions[0]]}', which {reasons[positions[0]]}"
            raise FuzzyctlError(cause, _LIST_THE_INPUTS)
    elif refuse_doubtful and len(kept) > 1 and kept[0] == 0 and _are_row_numbers(_values(table, 0)):
        raise FuzzyctlError(f"'{table.names[0]}' holds each row number once, so it may be a label", _LIST_THE_INPUTS)
    notes = [
        f"'{table.names[position]}' {reason}, and was left out. To use it, list the inputs."
        for position, reason in reasons.items()
        if position not in kept
    ]
    return kept, notes


def _why_a_label(table: AnyTable, position: int) -> str | None:
    name = table.names[position]
    if position < table.label_columns or (table.has_header and _INDEX.fullmatch(name)):
        return "only labels the rows"
    if table.is_time(position + 1):
        return "holds time stamps"
    words = words_of(name) if table.has_header else []
    # An unnamed index may have been moved away from the left.
    words = ["index"] if table.has_header and name == f"column {position + 1}" else words
    is_identifier = name == "#" or (len(words) <= 3 and not _IDENTIFIER_WORDS.isdisjoint(words[:1] + words[-1:]))
    is_counter = not _COUNTER_WORDS.isdisjoint(words[:1])
    if not (is_identifier or is_counter or (table.has_header and is_time_name(name))):
        return None
    if table.is_text(position + 1):
        labels = table.labels(position + 1)
        return "only labels the rows" if len(set(labels)) == len(labels) else None
    values = _values(table, position)
    steps = np.diff(values)
    # A logger that restarts, or a counter that wraps, goes back now and then.
    for direction, moves in (("up", steps), ("down", -steps)):
        if len(steps) and (moves > 0).mean() > 0.5 and (moves < 0).mean() <= 0.02:
            return f"only counts {direction}"
    distinct = np.unique(values)
    if is_identifier and (distinct == distinct.round()).all():
        return "only labels the rows" if name.lower() == "index" or len(distinct) == len(values) else None
    spacing = np.diff(distinct)
    is_shuffled_clock = len(distinct) == len(values) >= _ENOUGH_ROWS and np.median(spacing) < 1.1 * spacing.min()
    return "only labels the rows" if is_shuffled_clock else None


def _values(table: AnyTable, position: int) -> Floats:
    if table.is_text(position + 1):
        return np.empty(0)
    values = table.numbers_with_gaps([position + 1]).values[:, 0]
    return values[np.isfinite(values)]


def _are_row_numbers(values: Floats) -> bool:
    """Whether the values are 0 or 1 and each whole number that follows, once each and in any order."""
    return len(values) >= _ENOUGH_ROWS and values.min() in (0, 1) and bool((np.diff(np.sort(values)) == 1).all())
