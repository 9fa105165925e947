"""Alarms on simulated chargers, and stages on measured charge curves."""

import numpy as np
import polars as pl
import pytest
from needs import shared

from wattwho import Monitor, analyze
from wattwho.alarms.behaviour import StageFollower, slow_rise
from wattwho.recognition.roster import Roster
from wattwho.records import Alarm
from wattwho.simulation import MAKERS, Charge, Grid, Home, Sensor, Use, busy_schedule, charger, computer

GRID = Grid()


def home_with(load, on_s, off_s, duration_s, seed=0, every_s=20):
    rng = np.random.default_rng(seed)
    kinds = {"heater": 1800, "motor": 120, "filament_lamp": 60, "compressor": 110}
    others = [(kind, MAKERS[kind](rng, GRID, watts)) for kind, watts in kinds.items()]
    uses = [Use("suspect", load, on_s, off_s), *busy_schedule(rng, GRID, others, 25, duration_s, every_s)]
    return Home(uses, duration_s, GRID, Sensor(rate=1600), seed=seed)


def alarm_records(home, **options):
    monitor = Monitor(home.rate, **options)
    records = [record for chunk in home.chunks() for record in monitor.push(chunk)] + monitor.flush()
    return [record for record in records if isinstance(record, Alarm)]


@pytest.mark.parametrize(("design", "watts"), [("capacitor", 95), ("capacitor", 400), ("choke", 250)])
def test_a_charger_is_raised_then_confirmed_then_cleared(design, watts):
    home = home_with(charger(np.random.default_rng(1), GRID, watts, design), 8, 350, 400)
    records = alarm_records(home)
    alarm = records[-1]
    assert list(dict.fromkeys((each.id, each.state) for each in records)) == [
        (1, "raised"),
        (1, "confirmed"),
        (1, "ended"),
    ]
    assert alarm.raised_s < home.truth()["runs"][0]["settled_s"] + 10
    assert alarm.confirmed_s < 8 + 300
    assert 350 < alarm.cleared_s < 360
    assert "held steady" in alarm.evidence
    assert np.median(alarm.curve.power_w) == pytest.approx(watts, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_computer_is_withdrawn_and_called_electronics(seed):
    result = analyze(home_with(computer(np.random.default_rng(seed), GRID, 220), 8, None, 400, seed).waveform())
    assert result.alarms[0].state == "withdrawn"
    assert all(alarm.confirmed_s is None for alarm in result.alarms)
    assert (result.runs[0].type, result.events[0].type) == ("electronics", "electronics")


def test_a_charge_that_was_running_under_a_heater_at_the_start_is_found():
    rng = np.random.default_rng(2)
    uses = [
        Use("bike", charger(rng, GRID, 200, "capacitor"), -600),
        Use("fire", MAKERS["heater"](rng, GRID, 1500, "element"), -60, 100),
    ]
    (alarm,) = analyze(Home(uses, 300, GRID, Sensor(rate=1600)).waveform()).alarms
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(0, abs=0.1))
    assert alarm.raised_s < 10
    assert "already running" in alarm.evidence


def test_a_whole_charge_passes_through_its_stages_and_is_overdue():
    charge = Charge(constant_current_s=900, constant_voltage_s=900, rise=0.05, last=0.2, floats=True)
    home = home_with(charger(np.random.default_rng(3), GRID, 300, "capacitor", charge), 8, 4000, 4100, every_s=200)
    records = alarm_records(home, overdue_after_s=3000)
    assert {each.id for each in records} == {1}
    assert list(dict.fromkeys(each.stage for each in records)) == [
        "constant_current",
        "constant_voltage",
        "float",
        "finished",
    ]
    assert records[-1].overdue_s == pytest.approx(3040, abs=40)
    assert records[-1].cleared_s == pytest.approx(4005, abs=5)


def test_a_taper_with_no_off_event_ends_the_alarm():
    charge = Charge(constant_current_s=300, constant_voltage_s=900, rise=0.02, last=0.01, floats=False)
    home = home_with(charger(np.random.default_rng(4), GRID, 150, "capacitor", charge), 8, None, 1400, every_s=200)
    alarm = alarm_records(home)[-1]
    assert (alarm.id, alarm.state) == (1, "ended")
    assert 900 < alarm.cleared_s < 1260


def test_an_active_pfc_charger_is_found_by_its_slow_rise():
    charge = Charge(constant_current_s=4 * 3600, constant_voltage_s=3600, rise=0.18, last=0.1, floats=False)
    home = home_with(charger(np.random.default_rng(5), GRID, 250, "active_pfc", charge), 8, None, 6000, every_s=600)
    alarm = alarm_records(home)[-1]
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(10, abs=3))
    assert "risen evenly" in alarm.evidence


def test_a_name_never_hides_a_charger_but_silencing_does():
    waveform = home_with(charger(np.random.default_rng(1), GRID, 200, "capacitor"), 8, 60, 70).waveform()
    first = analyze(waveform)
    roster = Roster(first.appliances)
    named = roster.teach("aquarium", first.events[0])
    again = analyze(waveform, appliances=roster.appliances)
    assert (again.runs[0].appliance, len(again.alarms)) == ("aquarium", 1)

    roster.silence(named.id)
    assert analyze(waveform, appliances=roster.appliances).alarms == []
    larger = home_with(charger(np.random.default_rng(1), GRID, 300, "capacitor"), 8, 60, 70).waveform()
    assert len(analyze(larger, appliances=roster.appliances).alarms) == 1


def test_a_heater_on_a_rising_voltage_is_no_slow_rise():
    time_s = np.arange(0, 7200, 60.0)
    rising, flat = 1 + 0.02 * time_s / 3600, np.ones_like(time_s)
    assert slow_rise(time_s, 300 * rising**2, 230 * rising) is None
    assert slow_rise(time_s, 300 * rising**2, 230 * flat) == pytest.approx(0.04, rel=0.05)


@pytest.mark.parametrize(
    ("name", "plug", "knee_min", "last_stage"),
    [
        ("charge-shimano.csv", None, 446, "constant_voltage"),
        ("charge-rad-lectric.csv", "lectric_battery_1", 122, "constant_voltage"),
        ("charge-rad-lectric.csv", "rad_battery_1", 46, "finished"),
    ],
)
def test_the_taper_of_a_measured_charge_is_found_within_minutes(name, plug, knee_min, last_stage):
    curve = pl.read_csv(shared(f"reference/{name}"), try_parse_dates=True)
    curve = curve.filter(session="full_charge", plug=plug) if plug else curve
    time_s = (curve["timestamp"] - curve["timestamp"][0]).dt.total_seconds()
    follower = StageFollower()
    stages = [follower.follow(at, np.interp(at, time_s, curve["power_w"])) for at in range(60, time_s[-1], 60)]
    assert stages.index("constant_voltage") + 1 == pytest.approx(knee_min + 3, abs=3)
    assert "float" not in stages
    assert stages[-1] in (last_stage, "finished")


def test_a_charger_under_a_larger_computer_is_confirmed_once_that_stops():
    rng = np.random.default_rng(6)
    uses = [Use("pc", computer(rng, GRID, 450), 5, 500), Use("bike", charger(rng, GRID, 120, "choke"), 60)]
    alarms = analyze(Home(uses, 700, GRID, Sensor(rate=1600)).waveform()).alarms
    assert [alarm.state for alarm in alarms] == ["withdrawn", "confirmed"]
    assert 500 < alarms[1].confirmed_s < 800
