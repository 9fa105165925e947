"""Learning, through the monitor, on an evening whose truth is known."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from signals import Line

from wattwho import Gap, Monitor, Waveform, analyze
from wattwho.evaluation import score_days
from wattwho.recognition.roster import Roster
from wattwho.records import Appliance, Event, Run, Usage, Withdrawal
from wattwho.result import Collector
from wattwho.simulation import demo_household


@pytest.fixture(scope="module")
def evening():
    home = demo_household()
    chunks = list(home.chunks())
    volts, amps = (np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in ("volts", "amps"))
    return Waveform(volts, amps, home.rate), home.truth()


def pieces(waveform, size_s, start_s=0, end_s=None):
    size, end = round(size_s * waveform.rate), round((end_s or waveform.duration_s) * waveform.rate)
    for start in range(round(start_s * waveform.rate), end, size):
        span = slice(start, min(start + size, end))
        yield Waveform(waveform.volts[span], waveform.amps[span], waveform.rate)


def records_of(monitor, chunks, flush=True):
    return [record for chunk in chunks for record in monitor.push(chunk)] + (monitor.flush() if flush else [])


def result_from(records, duration_s):
    collector = Collector()
    collector.add(records)
    return collector.result(duration_s)


@pytest.fixture(scope="module")
def records(evening):
    return records_of(Monitor(evening[0].rate), pieces(evening[0], 300))


@pytest.fixture(scope="module")
def result(evening, records):
    return result_from(records, evening[0].duration_s)


def test_the_appliances_are_found_and_called_by_their_kinds(evening, result):
    figures = score_days([(evening[1], result.to_dict())])
    assert figures["energy_f1"] > 0.85
    assert figures["rows"] <= 1.3
    assert (figures["kind_recall"], figures["kind_precision"], figures["programme_f1"]) == (1, 1, 1)
    assert {"fridge", "kettle", "e-bike charger"} <= {run.appliance for run in result.runs}


def test_any_chunking_gives_the_same_records(evening, records):
    assert records_of(Monitor(evening[0].rate), pieces(evening[0], 47.3)) == records


def test_corrections_keep_the_books_whole(records, result):
    booked = Counter()
    for usage in (record for record in records if isinstance(record, Usage)):
        booked.update(usage.runs_wh)
    withdrawn = {record.id for record in records if isinstance(record, Withdrawal) and record.of == "run"}
    assert any(not record.energy_wh for record in records if isinstance(record, Usage))
    assert {run_id: booked[run_id] for run_id in withdrawn} == pytest.approx(dict.fromkeys(withdrawn, 0), abs=1e-6)
    assert {run.id: run.energy_wh for run in result.runs} == pytest.approx(
        {run.id: booked[run.id] for run in result.runs}
    )
    assert abs(result.unassigned_wh) < 0.05 * result.energy_wh


def test_the_last_form_of_each_record_is_the_result_s(records, result):
    """What `watch --json` prints needs no other folding than by id."""
    last = {(type(record), record.id): record for record in records if isinstance(record, Event | Run)}
    for record in (*result.events, *result.runs):
        assert (last[type(record), record.id].appliance, last[type(record), record.id].type) == (
            record.appliance,
            record.type,
        )
    runs = {run.id: run for run in result.runs}
    assert all(event.appliance_id == runs[event.run_id].appliance_id for event in result.events)
    assert all(
        runs[event.run_id].on_s - 21 < event.time_s < (runs[event.run_id].off_s or np.inf) + 21
        for event in result.events
    )


def test_what_was_learnt_names_the_next_recording_at_once_and_keeps_its_ids(evening, result):
    known = {each.id: each.name for each in result.appliances if each.kind in ("fridge", "kettle")}
    first_hour = next(pieces(evening[0], 3500))
    early = analyze(first_hour, appliances=result.appliances)
    assert "fridge" in {run.appliance for run in early.runs}
    again = analyze(evening[0], appliances=result.appliances)
    assert known.items() <= {(run.appliance_id, run.appliance) for run in again.runs}
    assert len({run.appliance_id for run in again.runs} - {each.id for each in result.appliances}) <= 1


def test_a_load_that_is_new_since_the_last_search_stays_on_through_the_learnings_before_the_next(evening):
    monitor, on_now = Monitor(evening[0].rate), {}
    for piece in pieces(evening[0], 20, end_s=13_000):
        monitor.push(piece)
        on_now[monitor.time_s] = [run for run in monitor.running() if abs(run.on_s - 7680) < 5 and run.power_w > 180]
    assert all(len(runs) == 1 for time_s, runs in on_now.items() if time_s > 7700)


def test_a_user_s_name_merge_and_correction_outlast_learning(evening):
    waveform, monitor = evening[0], Monitor(evening[0].rate)
    records = records_of(monitor, pieces(waveform, 300, end_s=15_000), flush=False)
    so_far = result_from(records, 15_000)
    by_name = {each.name: each for each in monitor.roster.appliances}
    roster = Roster(monitor.roster.appliances, monitor.roster.next_id)
    roster.rename(by_name["fridge"].id, "cellar")
    host = next(each for each in roster.appliances if each.kind is None and not each.provisional)
    roster.merge(by_name["kettle"].id, host.id)
    shed = roster.rename(roster.found("compressor").id, "shed")
    moved = next(run for run in so_far.runs if run.appliance == "fridge")
    edited = [*roster.appliances, replace(by_name["kettle"], merged_into=host.id)]
    records += monitor.set_appliances(edited, {moved.id: shed.id})
    after = result_from(records + records_of(monitor, pieces(waveform, 300, 15_000)), waveform.duration_s)

    names = {run.id: run.appliance for run in after.runs}
    assert names[moved.id] == "shed"
    assert sum(name == "cellar" for name in names.values()) >= 4
    assert "fridge" not in names.values()
    kettle = next(each for each in evening[1]["appliances"] if each["name"] == "kettle")
    boils = [
        run
        for run in after.runs
        if run.energy_wh > 40 and run.power_w > 2000 and kettle["wh_by_minute"][int(run.on_s // 60)]
    ]
    assert len(boils) >= 3
    assert {run.appliance_id for run in boils} == {host.id}


def test_a_restart_and_a_gap_lose_no_appliance(evening, result):
    waveform, first = evening[0], Monitor(evening[0].rate)
    records = records_of(first, pieces(waveform, 300, end_s=15_000), flush=False)
    state = json.loads(json.dumps(first.state()))
    second = Monitor(waveform.rate, appliances=first.roster.appliances, state=state)
    records += records_of(second, [Gap(600), *pieces(waveform, 300, second.time_s + 600)])
    joined = result_from(records, waveform.duration_s)
    assert {run.appliance for run in joined.runs} >= {"fridge", "kettle"}
    assert len({run.appliance_id for run in joined.runs}) <= len({run.appliance_id for run in result.runs}) + 2
    assert abs(joined.unassigned_wh) < 0.05 * joined.energy_wh


def test_a_load_that_came_on_unseen_gets_its_run_and_leaves_always_on():
    line = Line(5000, 1600).rectifier(20, 0).motor(90, -5, 700)
    for on_s in (1500, 3000, 4400):
        line.motor(90, on_s, on_s + 500)
    # Too slow to make a step.
    line.draw(line.pulses, 150 * np.clip((line.time - 2200) / 100, 0, 1) * line.between(0, 4100))
    result = analyze(line.waveform())
    energies = Counter()
    for run in result.runs:
        energies[run.appliance_id] += run.energy_wh
    assert sorted(energies.values()) == pytest.approx([90 * 2200 / 3600, 150 * 1850 / 3600], rel=0.06)
    assert result.always_on_wh == pytest.approx(20 * 5000 / 3600, rel=0.15)


def test_a_fridge_that_ran_through_the_first_learning_does_not_stay_in_always_on():
    line = Line(7000, 1600).rectifier(20, 0).motor(90, -5, 4300).motor(90, 4900, 5400).motor(90, 6000, 6500)
    result = analyze(line.waveform())
    assert result.always_on_wh == pytest.approx(20 * 7000 / 3600, rel=0.15)
    assert sum(run.energy_wh for run in result.runs) == pytest.approx(90 * 5300 / 3600, rel=0.06)


def test_an_appliance_is_sent_before_any_record_that_names_it(records):
    seen = set()
    for record in records:
        if isinstance(record, Appliance):
            seen.add(record.id)
        elif isinstance(record, Event | Run):
            assert record.appliance_id in seen
