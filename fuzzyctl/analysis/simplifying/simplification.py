"""`simplify`: fewer rules and sets, within a stated and measured change of output, and never a new gap."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fuzzyctl import formats
from fuzzyctl.analysis.search import sampling
from fuzzyctl.analysis.search.surface import input_ranges
from fuzzyctl.analysis.simplifying import redundancy
from fuzzyctl.analysis.simplifying.change import ROUNDING, Change, ChangeMeter, GapGuard, trial_rows
from fuzzyctl.analysis.simplifying.compaction import compactions
from fuzzyctl.analysis.simplifying.edits import RuleEdit, with_merged_sets, with_rule_edits, without_unused_sets
from fuzzyctl.analysis.simplifying.tree import Tree, decision_tree
from fuzzyctl.analysis.wording import listed
from fuzzyctl.display import Displayed, counted, plain_number
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller, FuzzySystem, finite, sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Edit = TypeVar("Edit")

_SHOWN_LINES = 200
_ATTEMPTS = 3

_MARGIN = 1.02
"""A suggested `--max-change` is this much above the change that was found, since another search may find more."""
_RULE_EVALUATIONS = 4_000_000
"""Rows times rules that are evaluated to rank the weak rules."""
_EDIT_WORK = 40_000
"""Trials times the rules and sets of the system, for one kind of edit."""


@dataclass(frozen=True)
class SimplifiedSystem:
    """What `simplify` did to one fuzzy system."""

    before: FuzzySystem
    after: FuzzySystem
    #: What each step did, in order.
    steps: tuple[str, ...]
    changes: tuple[Change, ...]
    #: If a fully compacted table was refused only because it changes an output too much: its number of rules, and
    #: that change as a share of the range.
    refused_compaction: tuple[int, float] | None

    @cached_property
    def tree(self) -> Tree:
        return decision_tree(self.after)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.after.name,
            "rules_before": len(self.before.rules),
            "rules_after": len(self.after.rules),
            "sets_before": _sets(self.before),
            "sets_after": _sets(self.after),
            "steps": self.steps,
            "changes": [asdict(change) for change in self.changes],
            "further": self.refused_compaction
            and {"rules": self.refused_compaction[0], "max_change": self.refused_compaction[1]},
            "rules": [sentence(rule) for rule in self.after.rules],
            "tree": self.tree.summary(),
        }

    def __str__(self) -> str:
        before, after = self.before, self.after
        lines = [
            f"{after.name}: {len(before.rules):,} -> {counted(len(after.rules), 'rule')},"
            f" {_sets(before):,} -> {counted(_sets(after), 'set')}",
            *(f"  {step}" for step in self.steps or ["nothing can be removed within the allowed change"]),
            *(f"  {_worded(change)}" for change in self.changes if self.steps),
        ]
        if self.refused_compaction:
            rules, share = self.refused_compaction
            lines.append(
                f"  a fully compacted table has {counted(rules, 'rule')} but moves an output by {share:.1%} of its"
                f" range; --max-change {math.ceil(100 * _MARGIN * share) / 100:g} allows that"
            )
        numbered = (f"{index:>3}. {sentence(rule)}" for index, rule in enumerate(after.rules, 1))
        tree = (f"  {line}" for line in self.tree.lines())
        return "\n".join([*lines, "", "Rules", *_first(numbered), "", "Decision tree", *_first(tree)])


@dataclass(frozen=True, repr=False)
class Simplification(Displayed):
    """The result of `simplify`. The smaller controller is `controller`."""

    #: The controller as it was given.
    original: Controller
    controller: Controller
    #: The allowed change, as a share of each output's range.
    max_change: float
    #: What became of each fuzzy system.
    systems: tuple[SimplifiedSystem, ...]
    #: The changes from end to end. There are none if the controller has memory, or only one block.
    changes: tuple[Change, ...]

    @property
    def largest_change(self) -> float:
        """The largest measured change of any output, as a share of its range."""
        inner = [change for system in self.systems for change in system.changes]
        return max(change.share for change in (*inner, *self.changes))

    def summary(self) -> dict[str, Any]:
        return {
            "controller": self.controller.name,
            "max_change": self.max_change,
            "largest_change": self.largest_change,
            "rules_before": sum(len(system.before.rules) for system in self.systems),
            "rules_after": sum(len(system.after.rules) for system in self.systems),
            "changes": [asdict(change) for change in self.changes],
            "systems": [system.summary() for system in self.systems],
        }

    def __str__(self) -> str:
        parts = [*map(str, self.systems), *(f"End to end, {_worded(change)}" for change in self.changes)]
        if self.controller.has_memory and self.largest_change > 0:
            parts.append("The controller has memory, so small changes can add up: compare the two in closed loop.")
        return "\n\n".join(parts)

    def plot(self) -> "Figure":
        """Draw the remaining sets over those of the original."""
        from fuzzyctl.analysis.figures import plot_sets

        return plot_sets(self.controller, before=self.original)


def _sets(system: FuzzySystem) -> int:
    return sum(len(variable.terms) for variable in system.variables.values())


def _worded(change: Change) -> str:
    if change.share == 0:
        return f"no change in {change.output} was found"
    size, percent = plain_number(change.size, 3), plain_number(100 * change.share, 2)
    return f"the largest change found in {change.output} is {size}, {percent}% of its range"


def _first(lines: Iterator[str]) -> list[str]:
    shown = list(islice(lines, _SHOWN_LINES))
    rest = sum(1 for _ in lines)
    return [*shown, f"  … and {rest:,} more lines; --json has them all"] if rest else shown


def simplify(controller: formats.ControllerLike, max_change: float = 0.01, *, seed: int = 0) -> Simplification:
    """Compact the rule table, merge nearly equal sets, and drop the rules that make little difference.

    Every input that had a firing rule keeps one. The change that is reported is measured on more inputs than those that
    were used to choose the edits.

    Args:
        controller: A controller, a fuzzy system, a file's path or a built-in name.
        max_change: No output may move by more than this share of its range, on any input that a search can find.
        seed: Decides the random inputs on which changes are measured.
    """
    original = formats.open_controller(controller)
    if not 0 <= finite(max_change, "the allowed change") <= 1:
        raise FuzzyctlError(
            f"the allowed change is {max_change:g}", "Give a share of the output's range from 0 to 1: 0.02 is 2%."
        )
    if not original.systems:
        raise FuzzyctlError(f"'{original.name}' has no fuzzy system", "Give a controller with rules.")
    current, systems = original, []
    end_to_end = _end_to_end_meter(original, seed)
    for system in original.systems:
        simplified = _Simplifier(current, system, end_to_end, max_change, seed).run()
        current = _with_system(current, simplified.after)
        systems.append(simplified)
    changes = end_to_end.changes(current) if end_to_end else []
    return Simplification(original, current, max_change, tuple(systems), tuple(changes))


def _end_to_end_meter(controller: Controller, seed: int) -> ChangeMeter | None:
    ends = input_ranges(controller)
    if ends is None or len(controller.blocks) == 1:
        return None
    largest = max(controller.systems, key=lambda system: len(system.rules))
    rows = sampling.scattered_rows(list(ends), sampling.row_budget(largest, 16_384, 8192), np.random.default_rng(seed))
    return ChangeMeter(controller, rows, ends, sampling.row_budget(largest, 256, 128))


def _with_system(controller: Controller, system: FuzzySystem) -> Controller:
    return replace(controller, blocks=tuple(system if b.name == system.name else b for b in controller.blocks))


class _Simplifier:
    """Tries edits on one system. Each is judged against the original, so small changes cannot pile up."""

    def __init__(
        self, controller: Controller, system: FuzzySystem, end_to_end: ChangeMeter | None, max_change: float, seed: int
    ) -> None:
        self.controller, self.original, self.end_to_end = controller, system, end_to_end
        self.max_change, self.seed = max_change, seed
        self.guard = GapGuard(system)
        ends = sampling.signal_ranges(system, self.guard.regions.ranges)
        self.meter = ChangeMeter(
            system, trial_rows(self.guard.regions, seed), ends, sampling.row_budget(system, 256, 128)
        )
        self.system = system
        self.steps: list[str] = []

    def run(self) -> SimplifiedSystem:
        """Simplify, and then measure on new rows. If the change there is too large, add them and start again."""
        for attempt in range(1, _ATTEMPTS + 1):
            self.system, self.steps = self.original, []
            self._edit()
            self.meter.add(trial_rows(self.guard.regions, self.seed + attempt))
            changes = self.meter.changes(self.system)
            overall = self.end_to_end.changes(_with_system(self.controller, self.system)) if self.end_to_end else []
            if all(change.share <= max(self.max_change, ROUNDING) for change in (*changes, *overall)):
                break
        else:
            self.system, self.steps = self.original, []
            changes = self.meter.changes(self.system)
        refused_compaction = self._fuller_compaction()
        after = without_unused_sets(self.system)
        if dropped := _sets(self.system) - _sets(after):
            self.steps.append(f"dropped {counted(dropped, 'unused set')}")
        return SimplifiedSystem(self.original, after, tuple(self.steps), tuple(changes), refused_compaction)

    def _edit(self) -> None:
        self._drop(redundancy.dead_rules(self.system), "dead rule")
        if merges := self._apply(redundancy.similar_sets(self.system, self.max_change), with_merged_sets):
            pairs = [f"'{merge.absorbed}' of {merge.variable} into '{merge.kept}'" for merge in merges]
            self.steps.append(f"merged the set{'s' if len(pairs) > 1 else ''} {listed(pairs)}")
        self._drop(redundancy.duplicate_rules(self.system), "duplicate rule")
        count = len(self.system.rules)
        # Overlapping rows give the smallest table. If that changes the output too much, merge without overlap.
        if not self._apply(compactions(self.system, overlap=True), with_rule_edits, split=False):
            self._apply(compactions(self.system, overlap=False), with_rule_edits)
        if len(self.system.rules) < count:
            self.steps.append(f"compacted the table from {count:,} to {counted(len(self.system.rules), 'rule')}")
        rows = self.meter.rows[: max(_RULE_EVALUATIONS // max(len(self.system.rules), 1), 64)]
        self._drop(redundancy.weak_rules(self.system, rows), "weak rule")

    def _drop(self, edits: Sequence[RuleEdit], noun: str) -> None:
        if dropped := self._apply(edits, with_rule_edits):
            self.steps.append(f"dropped {counted(len(dropped), noun)}")

    def _apply(
        self, edits: Sequence[Edit], edited: Callable[[FuzzySystem, Sequence[Edit]], FuzzySystem], split: bool = True
    ) -> list[Edit]:
        """Apply as many of the edits as are allowed. Try all together, and if that fails, each half in turn."""
        start, pending = self.system, [edits] if edits else []
        taken: list[Edit] = []
        for _ in range(min(max(_EDIT_WORK // (len(start.rules) + _sets(start)), 2), 300)):
            if not pending:
                break
            batch = pending.pop()
            if self._allows(trial := edited(start, [*taken, *batch])):
                self.system = trial
                taken += batch
            elif split and len(batch) > 1:
                pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        return taken

    def _allows(self, trial: FuzzySystem) -> bool:
        return (
            self.meter.allows(trial, self.max_change)
            and (
                self.end_to_end is None or self.end_to_end.allows(_with_system(self.controller, trial), self.max_change)
            )
            and self.guard.allows(trial)
        )

    def _fuller_compaction(self) -> tuple[int, float] | None:
        """The rule count and the change of a fully compacted table, if only its change ruled it out."""
        edits = compactions(self.system, overlap=True)
        if not edits or not self.guard.allows(compact := with_rule_edits(self.system, edits)):
            return None
        overall = self.end_to_end.changes(_with_system(self.controller, compact)) if self.end_to_end else []
        share = max(change.share for change in (*self.meter.changes(compact), *overall))
        return (len(compact.rules), share) if self.max_change < share < 1 / _MARGIN else None
