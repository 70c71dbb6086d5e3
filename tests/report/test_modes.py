"""What the report counts of a controller's modes, on programmes that can be followed by hand."""

import fuzzyctl
from fuzzyctl.model import Guard, Mode, Modes, Transition
from fuzzyctl.reporting.evidence.modes import observe_modes
from fuzzyctl.reporting.verdict import on_modes


def observed(*modes, **tables):
    """The output y integrates u, one second a sample."""
    scenario = {
        "sample_time": 1,
        "duration": 20,
        "plant": {"numerator": [1], "denominator": [1, 0], "actions": "u", "outputs": "y"},
        "cost": {"u": {"effort": 1}},
    }
    controller = fuzzyctl.Controller("c", [Modes("m", modes)], inputs=["y"], outputs=["u"], sample_time=1)
    (usage,) = observe_modes(fuzzyctl.simulate(scenario | tables, controller, episodes=3))
    return usage


def constant_guards(usage):
    return {guard["guard"]: guard["held"] for guard in usage.summary()["constant_guards"]}


def test_guards_that_always_or_never_held_are_named():
    usage = observed(
        Mode("fill", {"u": 1}, [Transition("alarm", [Guard("y", ">", 9)]), Transition("wait", [Guard("y", ">", 4.5)])]),
        Mode("wait", {"u": 0}, [Transition("drain", [Guard("y", ">", 1)], after=3)]),
        Mode("drain", {"u": -1}),
        Mode("alarm", {"u": 0}, [Transition("fill", [Guard("y", "<", 0)])]),
    )
    assert constant_guards(usage) == {"y > 9": "never", "y > 1": "always"}
    assert usage.timeline == [(0, 0, 5), (1, 5, 3), (2, 8, 12)]
    assert [(mode.episodes, mode.seconds) for mode in usage.modes] == [(3, 15), (3, 9), (3, 36), (0, 0)]
    assert [one.episodes for one in usage.modes[0].transitions] == [0, 3]
    point = on_modes([usage])
    assert point.grade == "note" and "'y > 9' (from fill to alarm) never held" in point.text
    assert "No episode entered alarm" in point.text


def test_a_guard_counts_only_once_its_time_has_passed():
    def tested(after):
        return observed(Mode("fill", {"u": 1}, [Transition("end", [Guard("y", ">", 2.5)], after)]), Mode("end"))

    assert constant_guards(tested(3)) == {"y > 2.5": "always"}
    assert on_modes([tested(2)]).grade == "pass"


def test_a_return_to_the_same_mode_restarts_its_time():
    usage = observed(Mode("fill", {"u": 1}, [Transition("fill", [Guard("y", ">", 0)], after=4)]))
    assert usage.modes[0].transitions[0].guards[0].tested == 3 * 4
    assert [start for _, start, _ in usage.timeline] == [0, 4, 8, 12, 16]


def test_a_lost_reading_is_no_test_of_a_guard():
    modes = Mode("fill", {"u": 1}, [Transition("end", [Guard("y", "<", 1)])]), Mode("end")
    usage = observed(*modes, sensors={"y": {"offset": 5, "dropped": 0.5}})
    assert constant_guards(usage) == {"y < 1": "never"} and 10 < usage.modes[0].transitions[0].guards[0].tested < 50
