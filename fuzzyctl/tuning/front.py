"""The trade-offs that NSGA-II found."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import Displayed, aligned, number
from fuzzyctl.files import PathLike, check_replaceable, is_replaceable, remember_result
from fuzzyctl.formats import save, write_table
from fuzzyctl.model import Controller
from fuzzyctl.tuning.genome import opens_hole
from fuzzyctl.tuning.methods.nsga2 import ranks
from fuzzyctl.tuning.search import Search

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Front(Displayed):
    """The controllers that no other beat in every objective on the validation episodes, sorted by the first."""

    #: The name of each objective.
    objectives: tuple[str, ...]
    #: The controllers on the front.
    controllers: tuple[Controller, ...]
    #: A row of objectives for each controller, on the test episodes.
    values: Floats
    #: The failures of each controller, on the test episodes.
    failures: Floats
    #: The objectives of the controller that tuning started from, on the test episodes.
    start: Floats

    def summary(self) -> list[dict[str, Any]]:
        """Each controller's objectives and failures on the test episodes."""
        rows = zip(self.values.tolist(), self.failures.tolist(), strict=True)
        return [dict(zip(self.objectives, row, strict=True)) | {"failures": int(failures)} for row, failures in rows]

    @property
    def samples(self) -> list[int]:
        """The positions of a few controllers from end to end."""
        return sorted({round(k * (len(self.values) - 1) / (_SAMPLES - 1)) for k in range(_SAMPLES)})

    def __str__(self) -> str:
        rows = [[str(k + 1), *map(number, [*self.values[k], self.failures[k]])] for k in self.samples]
        return aligned([[f"front of {len(self.values)}", *self.objectives, "failures"], *rows])

    def write(self, folder: PathLike, *, force: bool = False) -> None:
        """Write each controller as front-N.toml, and front.csv with a row for each N. They replace an earlier front.

        Args:
            folder: Where the files go.
            force: Also replace files that are not earlier results, or that have been edited.
        """
        count, listing = len(self.controllers), Path(folder, "front.csv")
        paths = [Path(folder, f"front-{position}.toml") for position in range(1, count + 1)]
        if not force:
            check_replaceable(listing, "table")
            for path in paths:
                check_replaceable(path, "controller")
        earlier = len(listing.read_bytes().splitlines()) - 1 if listing.is_file() else 0
        for path, controller in zip(paths, self.controllers, strict=True):
            save(controller, path, force=True)
        table = np.column_stack([np.arange(1, count + 1), self.values, self.failures])
        write_table(listing, ["controller", *self.objectives, "failures"], table)
        remember_result(listing)
        for position in range(count + 1, earlier + 1):
            if is_replaceable(stale := Path(folder, f"front-{position}.toml"), "controller"):
                stale.unlink(missing_ok=True)

    def plot(self) -> "Figure":
        """Each pair of objectives, with the start for comparison."""
        from fuzzyctl.tuning.figures import plot_front

        return plot_front(self)


def validated_front(search: Search) -> Front:
    """The front of a search's last population. The member with the best score is also offered as its result."""
    context, genome = search.context, search.genome
    genes = np.vstack([search.start.genes, *map(genome.monotone, search.method.members * search.steps)])
    _, distinct = np.unique(genome.decode(genes), axis=0, return_index=True)
    genes = genes[np.sort(distinct)]
    numbers = genome.decode(genes)
    scores = context.score(search.scorer, numbers, context.validation)
    search.consider(genes[scores.score.argmin()])
    rows = search.trade_offs(scores, numbers)
    front = np.flatnonzero(ranks(rows) == 0)
    built = {k: genome.build(genes[k]) for k in front[np.argsort(rows[front, 1], kind="stable")].tolist()}
    kept = {k: one for k, one in built.items() if not opens_hole(genome.start, one)} or {0: genome.start}
    # The choice is made. The test episodes only measure the start, in row 0, and those kept.
    numbers = numbers[[0, *kept]]
    tested = context.score(search.real_scorer, numbers, context.split.test_seeds)
    measured = search.trade_offs(tested, numbers)[:, 1:]
    return Front(
        tuple(context.settings.objectives), tuple(kept.values()), measured[1:], tested.failures[1:], measured[0]
    )
