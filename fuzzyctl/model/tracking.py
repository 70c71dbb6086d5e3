"""Which memories follow an output that is applied by hand, for a bumpless transfer.

Manual operation often begins because a sensor has failed. Tracking then knows the applied outputs, but not the
terms that an integrator has to make up for. So it only stores the outputs, and the transfer is *pending*. The
next call with valid inputs completes it: that call primes the filters again, since their contents are stale, and
tracks. If it is a step, it tracks the stored outputs and gives them once more.
"""

from fuzzyctl.model.blocks import Integrator, Limit, LowPass, Previous, Sum
from fuzzyctl.model.controller import Controller

TrackingPath = list[Integrator | Limit | LowPass | Sum]


def tracking_path(controller: Controller, signal: str) -> TrackingPath:
    """The blocks of a `controller` from a `signal` back to an integrator, or else to a rate limit.

    The path leads through limits, filters and sums.
    Tracking walks it with a target, at first the applied value. A limit clamps the target and
    remembers it; a filter remembers it; a sum solves for its input that is next on the path; an integrator
    clamps the target and sets its total to the target less `plus`. The path is empty if it would reach neither.
    """
    paths: dict[str, TrackingPath] = {}
    for block in controller.blocks:
        if isinstance(block, Integrator):
            paths[block.name] = [block]
        elif isinstance(block, Limit | LowPass) and block.input in paths:
            paths[block.name] = [block, *paths[block.input]]
        elif isinstance(block, Limit) and block.has_memory:
            paths[block.name] = [block]
        elif isinstance(block, Sum):
            behind = [paths[name] for name, gain in block.gains if name in paths and gain != 0]
            integrating = [path for path in behind if isinstance(path[-1], Integrator)]
            if behind:
                paths[block.name] = [block, *(integrating or behind)[0]]
    return paths.get(signal, [])


def can_be_pending(controller: Controller) -> bool:
    """Whether tracking with an invalid input leaves the `controller` a transfer for a later call to complete."""
    return any(tracking_path(controller, name) or looking_back_at(controller, name) for name in controller.output_names)


def looking_back_at(controller: Controller, signal: str) -> list[Previous]:
    """The blocks of a `controller` that remember a `signal`. If it is an output, they remember what was applied."""
    return [block for block in controller.blocks if isinstance(block, Previous) and block.input == signal]
