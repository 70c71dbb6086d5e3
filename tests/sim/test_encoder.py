import pytest

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware import quantise
from fuzzyctl.model import Controller, Signal, Sum


@pytest.mark.parametrize("speed", [0.3, -0.3, 7.01])
@pytest.mark.parametrize("wrap", [49, 256, 65536])
def test_counts_are_whole_and_wrap_both_ways(bench, speed, wrap):
    result = bench(speed, duration=30, sensors={"count": {"signal": "x", "counts": 300, "per": 3, "wrap": wrap}})
    assert result["count.measured"].tolist() == [round(100 * speed) * k % wrap for k in range(31)]
    assert result.units["count.measured"] == "counts"


def test_a_part_of_a_count_is_rounded_down(bench):
    result = bench(-0.4, duration=3, sensors={"x": {"counts": 1}})
    assert result["x.measured"].tolist() == [0, 65535, 65535, 65534]


@pytest.mark.parametrize("bits", [None, 10])
def test_the_c_takes_the_counts_as_they_are(bench, bits):
    scenario = bench(sensors={"x": {"counts": 100}}).scenario
    controller = Controller("c", [Sum("u", {"x": 1e-4})], outputs=[Signal("u", (0, 7))])
    (field,) = quantise(controller, scenario, input_bits=bits).inputs
    assert (field.scale, field.offset, field.min_code, field.max_code) == (1, 0, 0, 65535)


@pytest.mark.parametrize(
    ("sensors", "words"),
    [
        ({"x": {"wrap": 256}}, "does nothing alone"),
        ({"x": {"counts": 9, "range": [0, 1]}}, "does not go with counts"),
        ({"x": {"counts": 9, "wrap": 2**32}}, "low 16 bits"),
        ({"x": {"counts": 9}, "v": {"difference_of": "x"}}, 'difference = "x", wrap = 65536'),
    ],
)
def test_what_cannot_be_an_encoder_is_refused(bench, sensors, words):
    with pytest.raises(FuzzyctlError, match=words):
        bench(sensors=sensors)
