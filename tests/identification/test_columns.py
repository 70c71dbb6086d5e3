"""Which column is the time, the input and the output."""

import numpy as np
import pandas as pd
import pytest
from made_logs import made_log, saved

from fuzzyctl import FuzzyctlError, identify

TIME, POWER, TEMPERATURE = made_log(time=np.arange(0, 1000.0, 4)).T
STAMPS = pd.to_datetime(TIME + 1.7e9, unit="s")


def assert_found(result):
    assert [result.gain, result.time_constant] == pytest.approx([0.6, 120], rel=1e-3)


@pytest.mark.parametrize("container", [dict, pd.DataFrame, lambda columns: pd.DataFrame(columns).to_records()])
def test_named_columns_go_by_their_names(container):
    data = container({"b (°C)": TEMPERATURE, "spare": POWER[::-1], "a": POWER, "when_ms": 1000 * TIME})
    result = identify(data, time="when_ms", input="A", output="b")
    assert_found(result)
    assert (result.log.output.name, result.log.output.unit) == ("b", "°C")
    with pytest.raises(FuzzyctlError, match="no column 'spar'"):
        identify(data, time="when_ms", input="spar", output="b")


def test_usual_names_need_not_be_stated(tmp_path):
    frame = pd.DataFrame({"heater temp": TEMPERATURE, "PWM output": POWER, "time": TIME})
    assert_found(identify(frame))
    frame.to_csv(tmp_path / "log.csv")
    assert_found(identify(tmp_path / "log.csv"))


def test_a_choice_among_several_columns_is_left_to_the_user():
    with pytest.raises(FuzzyctlError, match="which column holds the output"):
        identify({"time": TIME, "pwm": POWER, "temp 1": TEMPERATURE, "temp 2": TEMPERATURE})


def test_a_frame_may_hold_on_and_off():
    time, power, temperature = made_log(steps=((20, 1), (500, 0))).T
    assert_found(identify(pd.DataFrame({"time": time, "relay": np.where(power, "ON", "OFF"), "temp": temperature})))


def test_an_array_takes_positions():
    assert_found(identify(np.column_stack([TEMPERATURE, TIME, POWER]), time=2, input=3, output=1))


@pytest.mark.parametrize(
    "time", [STAMPS, STAMPS.tz_localize("UTC"), STAMPS.as_unit("ms"), STAMPS - STAMPS[0], pd.Index(TIME, name="t")]
)
def test_a_frames_time_may_be_dates_and_may_be_its_index(time):
    frame = pd.DataFrame({"pwm": POWER, "temp": TEMPERATURE}, index=time)
    assert_found(identify(frame))
    assert_found(identify(frame.reset_index()))


@pytest.mark.parametrize("apart", [10, 50, 1000])
def test_whole_numbers_10_or_more_apart_need_their_unit(tmp_path, apart):
    rows = made_log() * [apart, 1, 1] + [3, 0, 0]
    with pytest.raises(FuzzyctlError, match=f"{apart} apart.*--time-unit"):
        identify(saved(tmp_path / "log.csv", rows))
    assert identify(tmp_path / "log.csv", time_unit="ms").time_constant == pytest.approx(0.12 * apart, rel=1e-3)


def test_a_microsecond_counter_is_not_taken_for_seconds_since_1970():
    with pytest.raises(FuzzyctlError, match="--time-unit"):
        identify(made_log() * [1e5, 1, 1] + [1.5e9, 0, 0])
    assert identify(made_log() * [60, 1, 1] + [1.5e9, 0, 0]).time_constant == pytest.approx(7200, rel=1e-3)
