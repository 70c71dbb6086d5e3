"""Finding the readings that are a sensor's error codes or spikes, and not measurements."""

import numpy as np

from fuzzyctl.arrays import Floats, Mask

ERROR_CODES = (-127, 85, -196.6, 185, -999, -999.9, -9999, 9999, -32768, 32767, 65535, -273.15)
"""A DS18B20 gives −127 °C when it does not answer and 85 °C at power-on; the next two are those in °F."""

_JUMP = 5
"""A change this many times as large as any change nearby is a jump, which no plant with a lag makes."""


def faulty_readings(outputs: Floats, inputs: Floats, time: Floats) -> Mask:
    """Which readings to leave out.

    Args:
        outputs: The readings in order of time, all finite.
        inputs: The plant's input in the same rows.
        time: The time of each row.
    """
    faulty = _runs_with_a_jump(outputs, time, np.isin(outputs, ERROR_CODES), both_ends=False)
    for find_suspects in (_most_repeated_after_a_jump, _far_from_most, _most_repeated_after_a_jump):
        rest = outputs[~faulty]
        suspects = find_suspects(rest)
        runs = _runs_with_a_jump(rest, time[~faulty], suspects, both_ends=True)
        if runs.any() and _moves_gradually(rest[~runs]) and not _follows_input(suspects, inputs[~faulty]):
            faulty[~faulty] = runs
    faulty[~faulty] = _spikes(outputs[~faulty])
    return faulty


def _most_repeated_after_a_jump(values: Floats) -> Mask:
    """The rows that hold the value most like an unknown error code: it repeats exactly, and the output jumps to it."""
    steps = np.abs(np.diff(values, prepend=values[0], append=values[-1]))
    ends_a_run = (steps[:-1] == 0) != (steps[1:] == 0)
    distinct, which = np.unique(values[ends_a_run], return_inverse=True)
    if not len(distinct):
        return np.zeros(len(values), bool)
    jumps = np.maximum(steps[:-1], steps[1:])[ends_a_run]
    return np.asarray(values == distinct[np.bincount(which, jumps**2).argmax()])


def _far_from_most(values: Floats) -> Mask:
    """The rows beyond a gap that is wider than the values on either side, as an open thermocouple gives."""
    ordered = np.sort(values)
    below = int(np.diff(ordered).argmax()) + 1
    far, others = (values < ordered[below], ordered[below:])
    if 2 * below > len(values):
        far, others = ~far, ordered[:below]
    return np.asarray(
        far & (ordered[below] - ordered[below - 1] > max(np.ptp(others), np.ptp(values[far]) if far.any() else 0))
    )


def _runs_with_a_jump(values: Floats, time: Floats, suspects: Mask, *, both_ends: bool) -> Mask:
    """The runs of suspect rows that the output enters or leaves by a jump. An end of the log is not an end of a run."""
    from scipy.ndimage import maximum_filter1d, median_filter

    others = np.flatnonzero(~suspects)
    if not suspects.any() or len(others) < 5:
        return np.zeros(len(values), bool)
    steps = np.abs(np.diff(median_filter(values[others], 3, mode="nearest"))) / np.diff(others)
    changes = np.abs(np.diff(values[others]))
    # A reading may always change by the sensor's noise, or by its resolution.
    least = max(np.percentile(changes, 75), changes[changes > 0].min(initial=np.inf) if changes.any() else 0.0)
    limits = _JUMP * np.maximum(maximum_filter1d(np.append(steps, 0.0), 9), least)

    starts, stops = np.flatnonzero(np.diff(suspects, prepend=False, append=False)).reshape(-1, 2).T
    following = np.searchsorted(others, starts)
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(others) - 1)
    # Across rows that are missing, the output has had longer to move.
    intervals = np.diff(time)
    spans = np.maximum(np.concatenate([[0], intervals, [0]]) / (np.median(intervals) or np.inf), 1)
    entered = np.abs(values[starts] - values[others[before]]) > limits[before] * spans[starts]
    left = np.abs(values[stops - 1] - values[others[after]]) > limits[after] * spans[stops]
    entered, left = np.where(starts == 0, left, entered), np.where(stops == len(values), entered, left)
    runs = suspects.copy()
    runs[suspects] = np.repeat(entered & left if both_ends else entered | left, stops - starts)
    return runs


def _moves_gradually(values: Floats) -> bool:
    """Whether the output needs many rows to cross its range. If it does not, a jump may be the plant's own."""
    from scipy.ndimage import median_filter

    smooth = median_filter(values, 9, mode="nearest")
    return bool(np.ptp(smooth) > 2 * _JUMP * np.abs(np.diff(smooth)).mean())


def _follows_input(runs: Mask, inputs: Floats) -> bool:
    """Whether each run starts and ends equally long after a step of the input, as when a motor stands at 0."""
    edges = np.flatnonzero(np.diff(runs)) + 1
    steps = np.flatnonzero(np.abs(np.diff(inputs)) > 0.1 * np.ptp(inputs)) + 1
    # A controller answers an error code in the same row, so only earlier steps count. The end of a run of first
    # rows is the exception: that is a plant leaving its rest.
    latest = np.searchsorted(steps, edges, "right" if runs[0] and len(edges) == 1 else "left") - 1
    if (latest < 0).any() or (np.diff(latest) == 0).any():
        return False
    delays = edges - steps[latest]
    return bool(delays.max() <= 4 or (len(edges) > 1 and np.ptp(delays) <= 4))


def _spikes(values: Floats) -> Mask:
    """Rare readings that are far from their neighbours, one or two at a time."""
    from scipy.ndimage import median_filter

    smooth = median_filter(values, 5, mode="mirror")
    distance = np.abs(values - smooth)
    far = distance > max(0.5 * np.ptp(smooth), 10 * np.percentile(distance, 90))
    return np.asarray(far & (far.mean() <= 0.05))
