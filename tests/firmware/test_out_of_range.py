import numpy as np
import pytest
from needed_tools import need

import fuzzyctl
from fuzzyctl.firmware import firmware_stepper
from fuzzyctl.model import Controller, Signal, Status, Sum

ALARM = Status.CLAMPED | Status.OUT_OF_RANGE


def statuses(controller, rows, scenario=None):
    """The flags that tell of inputs, on which the engine, the twin and the C must agree."""
    found = [fuzzyctl.Evaluator(controller).with_status(rows)[1].tolist()]
    need("host")
    for firmware in ("twin", "c"):
        stepper = firmware_stepper(controller, scenario, firmware)
        memory = stepper.memory(len(rows))
        stepper.view(memory, len(rows))[: len(controller.inputs)] = np.transpose(rows)
        stepper.step(memory, len(rows))
        found.append(stepper.view(memory, len(rows))[stepper.status_row].astype(int).tolist())
    engine, twin, c = ([flags & (ALARM | Status.INVALID) for flags in each] for each in found)
    assert engine == twin == c
    return engine


def test_a_large_error_is_no_alarm_but_a_reading_beyond_its_range_is():
    rows = [[50, 55], [5, 95], [0, 0], [101, 95], [-3, 0], [np.nan, 200]]
    assert statuses(fuzzyctl.load("heater/expert"), rows) == [0, Status.CLAMPED, 0, ALARM, ALARM, Status.INVALID]


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 8])
def test_inputs_that_are_read_one_by_one_or_in_a_loop(count):
    inputs = [Signal(f"x{k}", (0, 10)) for k in range(count)]
    controller = Controller("mean", [Sum("y", {one.name: 1 / count for one in inputs})], inputs=inputs)
    rows = [[5] * (count - 1) + [last] for last in (10, 11, np.nan)]
    assert statuses(controller, rows) == [0, ALARM, Status.INVALID]


@pytest.mark.slow
@pytest.mark.parametrize("stated", [None, (10, 90)])
def test_a_range_inside_the_converters_when_only_rules_read_the_input(stated):
    temperature = fuzzyctl.Variable("temperature", (20, 80), fuzzyctl.partition(["low", "high"], (20, 80)))
    heat = fuzzyctl.Output(
        "heat", (0, 100), [fuzzyctl.Term(name, "constant", (x,)) for name, x in [("a", 90), ("b", 0)]]
    )
    rules = fuzzyctl.grid({"temperature": ["low", "high"]}, "heat", ["a", "b"])
    system = fuzzyctl.FuzzySystem.from_rules("rules", [temperature], [heat], rules)
    controller = Controller("c", [system], inputs=[Signal("temperature", stated)])
    beyond = ALARM if stated else Status.CLAMPED
    assert statuses(controller, [[50], [85], [95], [5]], "heater") == [0, Status.CLAMPED, beyond, beyond]
