"""Where ANFIS starts: a grid, clusters of the rows, or a controller that exists."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.outputs import centre_and_area
from fuzzyctl.learning.data.rows import change
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods.any_shape import AnyShapeNetwork
from fuzzyctl.learning.methods.grid_shapes import GRID_SHAPES
from fuzzyctl.learning.methods.registry import MAX_SETS
from fuzzyctl.learning.methods.rule_table import RuleTable, sets_per_input
from fuzzyctl.learning.methods.sugeno import SET_BOUNDS, AnfisNetwork, BellNetwork, named_inputs
from fuzzyctl.model import SHAPES, FuzzySystem, Term, Variable

MAX_PARAMETERS = 3_000
"""The normal equations are square in this, and solving them is cubic."""

_DEFAULT_RULES = 16


def starting_network(
    task: Task,
    sets: int | Sequence[int] | None,
    rules: int | None,
    layout: str | None,
    shape: str | None,
    order: int | None,
) -> AnfisNetwork:
    """The first network, which is small enough for the rows. Its consequents are also the centre of their prior.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        layout: "grid" or "clusters".
        shape: The shape of the input sets, or "keep".
        order: 0 for constant consequents, and 1 for linear ones.
    """
    task.refuse_with_start(sets=sets, rules=rules, layout=layout)
    if task.start:
        network = _converted(task, task.start, shape, order)
        _check_size(task, network.size)
        return network
    shape, inputs = shape or "bell", len(task.inputs)
    if shape == "keep":
        raise FuzzyctlError("there are no sets to keep", "Give a controller to start from, or name a shape.")
    if shape not in SET_BOUNDS:
        if layout == "clusters":
            fix = "Give the layout grid, or the shape bell or gaussian."
            raise FuzzyctlError(f"clusters with the shape {shape} would not cover the inputs' ranges", fix)
        layout = "grid"
    per_set, per_rule = len(SHAPES[shape].parameters), 1 if order == 0 else inputs + 1
    if sets and layout == "clusters":
        raise FuzzyctlError("clusters have one set of each input for each rule", "Give rules instead of sets.")

    def size(counts: Sequence[int]) -> int:
        return sum(counts) * per_set + prod(counts) * per_rule

    most = rules or _DEFAULT_RULES
    if sets or layout == "grid" or (not layout and 2**inputs <= most and size([2] * inputs) <= len(task.training)):
        # The finest even grid within the rules allowed. By default it has at least two rows for each parameter.
        grids = map(task.sets_up_to, range(3, min(most, MAX_SETS) + 1 if rules else 8))
        fitting = [c for c in grids if prod(c) <= most and (rules or 2 * size(c) <= len(task.training))]
        counts = sets_per_input(sets, inputs) if sets else fitting[-1] if fitting else (2,) * inputs
        table = _grid(counts, rules or MAX_PARAMETERS // per_rule)
        _check_size(task, size(counts))
        # A set that ends must reach over the margin that an input has beyond the rows.
        ends = [1.0 if shape in SET_BOUNDS else axis.range[1] for axis in task.inputs]
        centres = np.concatenate([np.linspace(-end, end, count) for end, count in zip(ends, counts, strict=True)])
        widths = np.repeat(np.divide(ends, np.subtract(counts, 1)), counts)
    else:
        per_cluster = inputs * per_set + per_rule
        room = min(len(task.training) // 2, MAX_PARAMETERS // 5)
        count = rules or min(_DEFAULT_RULES // 2, max(room // per_cluster, 2))
        _check_size(task, count * per_cluster)
        table, centres, widths = _clusters(task, count)
    consequents = np.tile(task.sample.plane(per_rule), (len(table), 1))
    parameters = np.array(list(map(GRID_SHAPES[shape], centres, widths)))
    return _network(task, shape, table, parameters, consequents, np.ones(len(table)))


def _network(
    task: Task, shape: str, table: RuleTable, sets: Floats, consequents: Floats, weights: Floats
) -> AnfisNetwork:
    if shape in SET_BOUNDS:
        return BellNetwork(table, np.clip(sets, *SET_BOUNDS[shape]), consequents, weights, shape)
    return AnyShapeNetwork.of(task, named_inputs(task, shape, table.by_input(sets)), table, consequents, weights)


def _grid(counts: Sequence[int], limit: int) -> RuleTable:
    if prod(counts) > limit:
        size = f"{counts[0]}^{len(counts)}" if len(set(counts)) == 1 else " × ".join(map(str, counts))
        raise FuzzyctlError(
            f"a grid of {size} rules is beyond the limit of {limit:,}",
            "Give fewer sets or inputs. Or leave out the sets, and give a number of rules for clusters of bells.",
        )
    return RuleTable.full(counts)


def _check_size(task: Task, parameters: int) -> None:
    fewer = "fewer sets, rules or inputs, or order 0"
    if parameters > MAX_PARAMETERS:
        raise FuzzyctlError(
            f"{parameters:,} parameters are beyond the limit of {MAX_PARAMETERS:,}", f"Ask for {fewer}."
        )
    task.require_rows(parameters, f"ask for {fewer}")


def _clusters(task: Task, count: int) -> tuple[RuleTable, Floats, Floats]:
    """A rule for each k-means cluster of inputs and target together, with sets of its own."""
    from scipy.cluster.vq import kmeans2

    points = np.unique(np.vstack([task.sample.x, task.sample.y]).T, axis=0)
    with warnings.catch_warnings():
        # A cluster that ends up empty is simply left out.
        warnings.simplefilter("ignore", UserWarning)
        _, nearest = kmeans2(points, min(count, len(points)), iter=20, minit="++", seed=task.random)
    groups = [points[nearest == cluster, :-1] for cluster in np.unique(nearest)]
    centres = np.array([group.mean(axis=0) for group in groups])
    widths = np.array([np.maximum(2 * group.std(axis=0), 0.3) for group in groups])
    cells = np.repeat(np.arange(len(groups))[:, None], len(task.inputs), axis=1)
    return RuleTable((len(groups),) * len(task.inputs), cells), centres.T.ravel(), widths.T.ravel()


def _converted(task: Task, start: FuzzySystem, shape: str | None, order: int | None) -> AnfisNetwork:
    """The controller's rules, with its own sets or the nearest of one shape, and a consequent for each rule."""
    start = FuzzySystem.from_rules(start.name, start.inputs, start.outputs, (r for r in start.rules if r.weight > 0))
    table, (output,) = RuleTable.of(start), start.outputs
    shapes = {term.shape for variable in start.inputs for term in variable.terms}
    shape = shape or ("gaussian" if shapes == {"gaussian"} else "bell")
    consequents = np.array([_consequent(task, start, output.term(r.conclusions[0].term)) for r in start.rules])
    if order == 0 or (order is None and all(term.shape == "constant" for term in output.terms)):
        consequents = consequents[:, -1:]
    weights = np.array([rule.weight for rule in start.rules])
    pairs = list(zip(start.inputs, task.inputs, strict=True))
    if shape == "keep":
        inputs = [replace(new, terms=tuple(_rescaled(term, old, new) for term in old.terms)) for old, new in pairs]
        return AnyShapeNetwork.of(task, inputs, table, consequents, weights)
    if shapes != {shape}:
        task.notes.append(f"The controller's sets were replaced by the nearest of the shape {shape}, with product AND.")
    sets = np.array([_nearest_set(term, old, new, shape) for old, new in pairs for term in old.terms])
    return _network(task, shape, table, sets, consequents, weights)


def _rescaled(term: Term, old: Variable, new: Variable) -> Term:
    """The same set of a signal, moved from the universe of `old` to that of `new`."""
    if term.shape not in SHAPES:
        cause = f"anfis cannot keep the {term.shape} '{term.name}' of '{old.name}', which has no parameters to fit"
        raise FuzzyctlError(cause, "Name a shape to replace the sets with.")
    gain, shift = change(old, new)
    factors = {"position": gain, "width": gain, "slope": 1 / gain, "number": 1.0}
    pairs = zip(term.parameters, SHAPES[term.shape].kinds(len(term.parameters)), strict=True)
    return replace(
        term, parameters=tuple(factors[kind] * p + (shift if kind == "position" else 0) for p, kind in pairs)
    )


def _nearest_set(term: Term, old: Variable, new: Variable, shape: str) -> Floats:
    if term.shape == shape:
        return np.array(_rescaled(term, old, new).parameters)
    gain, shift = change(old, new)
    x = np.linspace(*new.range, 801)
    degrees = term.degree((x - shift) / gain)
    upper = x[degrees >= degrees.max() / 2]
    low, high = upper[0], upper[-1]
    # A set that one end of the range cuts off is mirrored in that end.
    if low == x[0] and high < x[-1]:
        low = 2 * low - high
    elif high == x[-1] and low > x[0]:
        high = 2 * high - low
    return np.array(GRID_SHAPES[shape]((low + high) / 2, max(high - low, x[1] - x[0]) / 2))


def _consequent(task: Task, start: FuzzySystem, term: Term) -> Floats:
    """A term as a plane over the scaled inputs."""
    plane = np.zeros(len(start.inputs) + 1)
    if term.shape == "linear":
        gains, shifts = np.transpose([change(new, old) for old, new in zip(start.inputs, task.inputs, strict=True)])
        plane[:-1] = gains * term.parameters[:-1]
        plane[-1] = shifts @ term.parameters[:-1] + term.parameters[-1]
    else:
        plane[-1], _ = centre_and_area(term, start.outputs[0])
    gain, shift = change(start.outputs[0], task.output)
    plane *= gain
    plane[-1] += shift
    return plane
