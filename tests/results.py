"""Results with round figures, made without a model."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np

from wattwho.records import CYCLE_POINTS, Alarm, Appliance, ChargeCurve, Event, EventShape, QualityIssue, Run, Usage
from wattwho.result import Collector
from wattwho.store import Identity, Reading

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


def alarm(alarm_id, start_s, end_s, **changes):
    """A confirmed charge of 360 W that has finished."""
    times_s = np.array([start_s + 10, (start_s + end_s) / 2, end_s - 10])
    finished = Alarm(
        id=alarm_id,
        state="ended",
        stage="finished",
        evidence=EVIDENCE,
        start_s=start_s,
        raised_s=start_s + 3,
        confirmed_s=start_s + 180,
        cleared_s=end_s,
        overdue_s=None,
        last_seen_s=end_s,
        power_w=360.0,
        curve=ChargeCurve(VOLTS, 5 * SINE**9, times_s, np.full(3, 360.0)),
    )
    return replace(finished, **changes)


def small_result(kettle="kettle", state="ended", start=None):
    """1,000 s: a charger of 60 Wh, a kettle of 50 Wh, 9 Wh always on, and a gap of 100 s."""
    confirmed_s = 280.0 if state == "ended" else None
    records = [
        *use(1, 1, "bike", "ebike_charger", 100.0, 700.0, 360.0),
        *use(2, 2, kettle, "heater", 300.0, 400.0, 1800.0),
        alarm(1, 100.0, 700.0, state=state, confirmed_s=confirmed_s, run_id=1, appliance_id=1),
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


# Name, kind, type, times a day, and each run as (seconds into the use, seconds on, watts).
HOUSEHOLD = [
    ("fridge", "fridge", "compressor", 30, [(0, 1000, 85)]),
    ("fridge 2", "fridge", "compressor", 20, [(0, 1500, 60)]),
    ("kettle", "kettle", "heater", 5, [(0, 160, 2100)]),
    ("microwave", "microwave", "microwave", 2, [(30 * k, 18, 1200) for k in range(8)]),
    ("dishwasher", "dishwasher", "heater", 0.7, [(0, 4000, 70), (300, 900, 2000), (3000, 800, 2000), (5400, 60, 30)]),
    ("washing machine", "washing_machine", "motor", 0.5, [(60 * k, 40, 180) for k in range(80)] + [(400, 900, 2000)]),
    ("dryer", "dryer", "heater", 0.3, [(0, 4200, 1900)]),
    ("Television", None, "electronics", 1.5, [(0, 8000, 110)]),
    ("electronics 1", None, "electronics", 1, [(0, 20_000, 70)]),
    ("heater 1", None, "heater", 0.6, [(90 * k, 30, 1400) for k in range(14)]),
    ("e-bike charger", "ebike_charger", "ebike_charger", 0.5, [(0, 12_000, 190)]),
    ("other", "other", "unknown", 120, [(0, 200, 25)]),
    *((f"motor {k}", None, "motor", 0, [(0, 90, 100 * k)]) for k in range(1, 5)),
]


def lived_records(days):
    """A made-up household with programmes, small change, four provisional appliances, and a charge every other day."""
    rng, records, minutes = np.random.default_rng(1), [], [{} for _ in range(1440 * days)]
    run_ids = count(1)
    for appliance_id, (name, kind, type_, daily, runs) in enumerate(HOUSEHOLD, 1):
        flags = {"provisional": not daily, "taught": name.istitle(), "starts": 1}
        records.append(Appliance(id=appliance_id, name=name, type=type_, kind=kind, **flags))
        slots = np.linspace(0, 86_400 * days, max(round(daily * days), 1) + 1)
        length_s = max(after_s + lasts_s for after_s, lasts_s, _ in runs)
        for begin_s in rng.uniform(slots[:-1], slots[1:] - length_s).round().tolist():
            for after_s, lasts_s, power_w in runs:
                run_id, on_s, off_s = next(run_ids), begin_s + after_s, begin_s + after_s + lasts_s
                records += use(run_id, appliance_id, name, type_, on_s, off_s, power_w)
                for minute in range(int(on_s // 60), int(-(-off_s // 60))):
                    minutes[minute][run_id] = power_w * (min(off_s, 60 * minute + 60) - max(on_s, 60 * minute)) / 60
            if kind == "ebike_charger":
                records.append(alarm(run_id, on_s, off_s, run_id=run_id, appliance_id=appliance_id))
    return records + [usage(60 * minute, 60 * minute + 60, runs_w) for minute, runs_w in enumerate(minutes)]


def lived_result(days=7, start=datetime(2025, 3, 3, tzinfo=UTC)):
    return result_of(lived_records(days), 86_400.0 * days, start)


def keep_a_troubled_home(store, gap_kind=None, more_runs=()):
    """Three days that end now. The fridge last ran five hours ago, and a wash ended half an hour ago.

    `more_runs` are another appliance's, each with its first minute, its minutes and its watts.
    """
    end_s = 72 * 3600
    records = [
        Appliance(id=1, name="fridge", type="compressor", kind="fridge", starts=1),
        Appliance(id=2, name="washing machine", type="motor", kind="washing_machine", starts=1),
    ]
    runs_w = [{} for _ in range(end_s // 60)]
    wash = [(0, 36, 150), (4, 15, 2000), (37, 3, 400), (45, 14, 150), (60, 3, 400), (65, 14, 150), (82, 8, 450)]
    runs = [(records[0], minute, 20, 90) for minute in range(0, 68 * 60, 60)]
    runs += [(records[1], minute + first, *rest) for minute in (600, len(runs_w) - 120) for first, *rest in wash]
    if more_runs:
        records.append(stranger := Appliance(id=3, name="unknown 1", type="unknown", starts=1))
        runs += [(stranger, *each) for each in more_runs]
    for run_id, (appliance, first, minutes, power_w) in enumerate(runs, 1):
        records += use(
            run_id, appliance.id, appliance.name, appliance.type, 60 * first, 60 * (first + minutes), power_w
        )
        for minute in range(first, first + minutes):
            runs_w[minute][run_id] = power_w
    records += [usage(60 * minute, 60 * minute + 60, each) for minute, each in enumerate(runs_w)]
    if gap_kind:
        records.append(QualityIssue(id=1, kind=gap_kind, start_s=end_s - 9000, end_s=end_s - 60, phase="A", detail=""))
    result = result_of(records, end_s, datetime.now(UTC) - timedelta(seconds=end_s + 25))
    store.add_recording(Reading(Identity("made up", "troubled", "{}"), result), [])
