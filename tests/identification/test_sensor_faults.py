"""Error codes are left out, and real readings that look like them are not."""

import numpy as np
import pytest
from made_logs import made_log

from fuzzyctl import identify


def left_out(result):
    return np.flatnonzero(np.isnan(result.log.output.values)).tolist()


@pytest.mark.parametrize("code", [-127, 85, -196.6, 0, 1023.75, -242.02, 65535])
@pytest.mark.parametrize("rows", [range(3), range(200, 203), range(300, 420), range(980, 1000), range(100, 900, 4)])
def test_a_run_of_error_codes_is_left_out(code, rows):
    log = made_log(noise=0.05)
    log[rows, 2] = code
    if code not in (-127, 85, -196.6, 65535) and rows.step > 1:
        log[np.add(rows, 1), 2], rows = code, sorted([*rows, *np.add(rows, 1)])
    result = identify(log)
    assert left_out(result) == list(rows)
    assert [result.gain, result.time_constant] == pytest.approx([0.6, 120], rel=0.01)


def test_85_is_a_code_only_where_the_output_jumps_to_it():
    log = made_log(gain=1, noise=0.02)
    log[:, 2] = (16 * log[:, 2]).round() / 16
    passing = np.abs(log[:, 2] - 85).argmin()
    log[passing, 2] = 85
    log[:4, 2] = log[500:503, 2] = log[390:394, 2] = 85
    log[499, 2] = -127
    assert left_out(identify(log)) == [*range(4), *range(390, 394), *range(499, 503)]


def test_noisy_readings_from_an_open_thermocouple_are_left_out():
    log = made_log(noise=0.05)
    log[500:560, 2] = np.random.default_rng(0).normal(1020, 2, 60)
    assert left_out(identify(log)) == list(range(500, 560))


@pytest.mark.parametrize("lag", [0.05, 0.5, 3])
@pytest.mark.parametrize("dead_time", [0, 8])
def test_a_fast_motor_that_stands_at_0_keeps_every_reading(lag, dead_time):
    log = made_log(30, lag, dead_time, steps=((100, 60), (400, 0), (700, 90)), offset=0, noise=5)
    log[np.abs(log[:, 2]) < 30, 2] = 0
    result = identify(log)
    assert left_out(result) == [] and result.gain == pytest.approx(30, rel=0.01)


def test_a_coarse_sensor_keeps_every_reading():
    log = made_log(gain=0.1, offset=80)
    log[:, 2] = log[:, 2].round()
    assert left_out(identify(log)) == []
