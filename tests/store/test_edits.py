import numpy as np
import pytest
from rigs import demo, history_of

from wattwho import InputError, analyze
from wattwho.store import NotFound, ledger


@pytest.fixture
def result(site):
    return analyze(demo(), site=site.folder)


def start_at(result, time_s):
    return next(each for each in result.events if each.direction == "on" and abs(each.time_s - time_s) < 3)


def energy_by_name(meter):
    """From the runs, having checked that the charts agree."""
    totals = {each.appliance.name: each.energy_wh for each in meter.appliance_totals() if each.runs}
    first, last = meter.span()
    chart = meter.power(first, last)
    charted = {each.name: np.nansum(power_w) * chart.step_s / 3600 for each, power_w in chart.appliances}
    assert charted == pytest.approx(totals, rel=0.02)
    return totals


def test_history_follows_a_name(site, meter, result):
    meter.teach("kettle", start_at(result, 36).id)
    stored = history_of(site.folder)
    assert [round(each["time_s"]) for each in stored["events"] if each["appliance"] == "kettle"] == [36, 96, 232, 272]
    assert sum(each["appliance"] == "kettle" for each in stored["runs"]) == 2
    assert start_at(analyze(demo(220, 280), site=site.folder), 12).appliance == "kettle"


def test_a_merge_adds_up_the_history(meter, result):
    pump, fridge = start_at(result, 205), start_at(result, 5)
    before = energy_by_name(meter)
    meter.merge(pump.appliance_id, fridge.appliance_id)
    after = energy_by_name(meter)
    assert after[fridge.appliance] == pytest.approx(before[fridge.appliance] + before[pump.appliance])
    assert pump.appliance not in after
    assert meter.event(pump.id).record.appliance == fridge.appliance


def test_the_id_of_a_merged_appliance_is_not_given_out_again(site, meter):
    first = analyze(demo(0, 50), site=site.folder)
    last_id = max(each.id for each in first.appliances)
    meter.merge(last_id, 1)
    later = analyze(demo(110, 130), site=site.folder)
    assert start_at(later, 8).appliance_id > last_id


def test_a_correction_moves_one_run_with_its_events_and_energy(meter, result):
    second_kettle, microwave = start_at(result, 232), start_at(result, 118)
    (off,) = [each for each in result.events if each.run_id == second_kettle.run_id and each.direction == "off"]
    (run,) = [each for each in result.runs if each.id == off.run_id]
    before = energy_by_name(meter)
    meter.correct(off.id, microwave.appliance_id)
    after = energy_by_name(meter)
    assert after[microwave.appliance] == pytest.approx(before[microwave.appliance] + run.energy_wh)
    assert after[run.appliance] == pytest.approx(before[run.appliance] - run.energy_wh)
    assert meter.event(second_kettle.id).record.appliance == microwave.appliance


def test_splitting_a_run_off_leaves_its_old_group(meter, result):
    first, second = start_at(result, 36), start_at(result, 232)
    assert meter.split_off(second.id, "iron").starts == 1
    assert [meter.event(each.id).record.appliance for each in (first, second)] == [first.appliance, "iron"]


def test_forgetting_drops_the_name_and_keeps_the_history(site, meter, result):
    kettle = meter.teach("kettle", start_at(result, 36).id)
    energy_wh = energy_by_name(meter)["kettle"]
    plain = meter.forget(kettle.id)
    assert energy_by_name(meter)[plain.name] == energy_wh
    assert start_at(analyze(demo(220, 280), site=site.folder), 12).appliance != "kettle"


def test_a_name_does_not_hide_a_charger_and_silencing_does(site, meter, result):
    meter.teach("laptop", start_at(result, 16).id)
    assert analyze(demo(0, 40), site=site.folder).alarms
    assert meter.not_a_charger(result.alarms[0].id).acknowledged
    assert not analyze(demo(0, 41), site=site.folder).alarms


def test_a_refused_edit_changes_nothing(meter, result):
    before = meter.appliances()
    with pytest.raises(InputError, match="already called"):
        meter.rename(before[0].id, before[1].name.upper())
    with pytest.raises(InputError, match="cannot be a name"):
        meter.teach_all([("kettle", start_at(result, 36)), (" ", start_at(result, 5))])
    for edit in (lambda: meter.forget(99), lambda: meter.correct(10**30, 1), lambda: meter.acknowledge(99)):
        with pytest.raises(NotFound):
            edit()
    assert meter.appliances() == before


def test_shapes_and_curves_come_back_until_they_expire(site, meter, result):
    event, alarm = start_at(result, 36), result.alarms[0]
    assert meter.event(event.id).record.shape.amps == pytest.approx(event.shape.amps)
    assert meter.alarm(alarm.id).record.curve.time_s == pytest.approx(alarm.curve.time_s)
    with site.database.writing() as db:
        ledger.prune(db, meter.id, ledger.Retention(waveform_days=100 / 86_400), latest_s=360)
    assert meter.event(event.id).record.shape is None
    assert meter.event(start_at(result, 304).id).record.shape is not None
    with pytest.raises(InputError, match="no longer kept"):
        meter.teach("kettle", event.id)
    assert meter.correct(event.id, 1).id == meter.event(event.id).record.appliance_id == 1


def test_events_come_in_pages_newest_first(meter, result):
    pages = [meter.events(limit=5)]
    while pages[-1]:
        pages.append(meter.events(limit=5, before_id=pages[-1][-1].record.id))
    assert [entry.record for page in pages for entry in page] == result.events[::-1]
    running = meter.runs(meter.epoch + 100, meter.epoch + 110)
    assert sorted(entry.record.on_s for entry in running) == pytest.approx([5, 16, 58], abs=2)
