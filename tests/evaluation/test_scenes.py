import random
import runpy

import pytest
from needs import shared

from wattwho.evaluation import match_events, score

KINDS = ["heater", "motor", "ebike_charger", "electronics"]


def run(kind, on_s, off_s, energy_wh=10.0, ramp_s=0.0):
    return {
        "appliance": f"my {kind}",
        "type": kind,
        "on_s": on_s,
        "settled_s": on_s + ramp_s,
        "off_s": off_s,
        "energy_wh": energy_wh,
    }


def event(direction, time_s, kind, delta_w=100.0):
    return {"direction": direction, "time_s": time_s, "type": kind, "appliance": f"my {kind}", "delta_w": delta_w}


def alarm(raised_s, cleared_s):
    return {"kind": "ebike_charging", "start_s": raised_s - 2, "raised_s": raised_s, "cleared_s": cleared_s}


def test_a_worked_example():
    truth = {"duration_s": 100, "energy_wh": 25, "runs": [run("heater", 10, 20), run("ebike_charger", 30, 50)]}
    result = {
        "events": [
            event("on", 10.5, "heater"),
            event("off", 22, "heater"),  # too late: one miss and one false event
            event("on", 30, "ebike_charger"),
            event("change", 40, "ebike_charger"),
            event("off", 50, "ebike_charger"),
        ],
        "runs": [run("heater", 10, 20), run("unknown", 30, 50)],
        "alarms": [alarm(35, 52), alarm(36, 52)],
        "always_on_wh": 4,
    }
    assert score([(truth, result)]) == {
        "starts": 2,
        "event_f1": 0.75,
        "changes_per_start": 0.5,
        "type_f1": 1.0,
        "off_type_accuracy": 0.5,
        "name_accuracy": 1.0,
        "energy_accuracy": 0.75,
        "energy_imbalance": 0.04,
        "ebike_starts": 1,
        "ebike_balanced": 1.0,
        "ebike_recall": 1.0,
        "ebike_cleared": 1.0,
        "false_alarms": 1,
        "f1_by_type": {"ebike_charger": 1.0, "heater": 1.0},
    }


def test_a_start_may_take_three_steps_and_its_largest_names_it():
    steps = [
        event("on", 10 + n, kind, watts) for n, (kind, watts) in enumerate([("motor", 35), ("microwave", 900)] * 2)
    ]
    matching = match_events({"runs": [run("microwave", 10, None, ramp_s=4)]}, {"events": steps})
    assert matching.starts[0].said("type") == "microwave"
    assert matching.false_events == steps[3:]


def test_an_idle_home_has_no_shares():
    scores = score([({"duration_s": 9, "energy_wh": 0, "runs": []}, {"events": [], "runs": [], "alarms": []})])
    assert (scores["starts"], scores["event_f1"], scores["energy_accuracy"]) == (0, None, None)


def sloppy_pair(rng):
    """A home, and a result with every kind of mistake."""
    runs = []
    for on_s in sorted(rng.uniform(2, 180) for _ in range(25)):
        off_s = rng.choice([None, min(on_s + rng.uniform(4, 60), 200), on_s + 5])
        runs.append(run(rng.choice(KINDS), on_s, off_s, rng.uniform(1, 9), rng.choice([0, 3])))
    result = {"events": [], "runs": [], "alarms": [], "always_on_wh": rng.random(), "unassigned_wh": rng.random()}
    for true in runs:
        kind = rng.choice([true["type"]] * 5 + [*KINDS, "unknown"])
        on_s, off_s = true["on_s"] + rng.uniform(-1.3, 1.3), true["off_s"] and true["off_s"] + rng.uniform(-1.3, 1.3)
        result["runs"].append(run(kind, on_s, off_s, true["energy_wh"] * rng.uniform(0.8, 1.2)))
        for step in range(rng.choice([0, 1, 1, 1, 2, 5])):
            result["events"].append(event(rng.choice(["on"] * 6 + ["change"]), on_s + step / 3, kind, rng.random()))
        result["events"] += [event("off", off_s, kind)] * rng.choice([0, 1, 1, 2]) if off_s else []
        if kind == "ebike_charger":
            result["alarms"].append(alarm(on_s + rng.uniform(0, 15), off_s and off_s + rng.uniform(-1, 12)))
    return {"duration_s": 200.5, "energy_wh": 130, "runs": runs}, result


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_reference_scorer(seed):
    reference = runpy.run_path(str(shared("score.py")))["score"]
    rng = random.Random(seed)
    pairs = [sloppy_pair(rng) for _ in range(1 + seed % 3)]
    ours, theirs = dict(score(pairs)), reference(pairs)
    assert ours.pop("f1_by_type") == pytest.approx(theirs.pop("f1_by_type"))
    assert ours == pytest.approx(theirs)
