"""Results with round figures, made without a model."""

import numpy as np

from wattwho.records import CYCLE_POINTS, Alarm, ChargeCurve, Event, EventShape, QualityIssue, Run, Usage
from wattwho.result import Collector

EVIDENCE = "A steady 360 W load draws narrow pulses."
SINE = np.sin(2 * np.pi * np.arange(CYCLE_POINTS) / CYCLE_POINTS)
VOLTS = 320 * SINE


def use(run_id, appliance_id, name, kind, on_s, off_s, power_w):
    """A run and its two events."""
    named = {"appliance": name, "appliance_id": appliance_id, "type": kind, "phase": "A"}
    energy_wh = power_w * (off_s - on_s) / 3600
    yield Run(id=run_id, on_s=on_s, off_s=off_s, energy_wh=energy_wh, power_w=power_w, **named)
    for number, (direction, time_s, sign) in enumerate([("on", on_s, 1), ("off", off_s, -1)]):
        trace = np.repeat([36.0, 36.0 + power_w][::sign], 150)
        yield Event(
            id=2 * run_id + number,
            time_s=time_s,
            decided_s=time_s + 2,
            direction=direction,
            delta_w=sign * power_w,
            delta_var=0.0,
            confidence=0.9,
            run_id=run_id,
            shape=EventShape(VOLTS, SINE * power_w / 160, trace, time_s - 3, 0.02),
            **named,
        )


def usage(start_s, end_s, runs_w, always_on_w=36.0, unassigned_w=0.0):
    hours = (end_s - start_s) / 3600
    return Usage(
        start_s=start_s,
        end_s=end_s,
        energy_wh=(always_on_w + unassigned_w + sum(runs_w.values())) * hours,
        always_on_wh=always_on_w * hours,
        runs_wh={run_id: power_w * hours for run_id, power_w in runs_w.items()},
    )


def result_of(records, duration_s, start=None):
    collector = Collector()
    collector.add(records)
    return collector.result(duration_s, start)


def small_result(kettle="kettle", state="ended", start=None):
    """1,000 s: a charger of 60 Wh, a kettle of 50 Wh, 9 Wh always on, and a gap of 100 s."""
    alarm = Alarm(
        id=1,
        state=state,
        stage="finished",
        evidence=EVIDENCE,
        start_s=100.0,
        raised_s=103.0,
        confirmed_s=280.0 if state == "ended" else None,
        cleared_s=700.0,
        overdue_s=None,
        power_w=360.0,
        run_id=1,
        appliance_id=1,
        curve=ChargeCurve(VOLTS, 5 * SINE**9, np.array([110.0, 400.0, 690.0]), np.full(3, 360.0)),
    )
    records = [
        *use(1, 1, "bike", "ebike_charger", 100.0, 700.0, 360.0),
        *use(2, 2, kettle, "heater", 300.0, 400.0, 1800.0),
        alarm,
        QualityIssue(id=1, kind="gap", start_s=800.0, end_s=900.0, phase="A", detail="No samples arrived."),
        usage(0, 100, {}),
        usage(100, 300, {1: 360}),
        usage(300, 400, {1: 360, 2: 1800}),
        usage(400, 700, {1: 360}),
        usage(700, 800, {}),
        usage(900, 1000, {}),
    ]
    return result_of(records, 1000.0, start)


def busy_result(runs):
    """Thirty heaters take turns, each on for 10 s in 20."""
    records = []
    for run_id in range(runs):
        on_s, appliance_id = 20.0 * run_id, run_id % 30
        power_w = 100.0 + 50 * appliance_id
        records += use(run_id, appliance_id, f"heater {appliance_id}", "heater", on_s, on_s + 10, power_w)
        records += [usage(on_s, on_s + 10, {run_id: power_w}), usage(on_s + 10, on_s + 20, {})]
    return result_of(records, 20.0 * runs)
