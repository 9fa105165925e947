"""Alarms on simulated chargers, and stages on measured charge curves."""

import numpy as np
import polars as pl
import pytest
from needs import shared
from signals import Line

from wattwho import Monitor, Waveform, analyze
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


def test_a_few_watts_gained_beside_a_computer_are_no_slow_rise():
    time_s = np.arange(0, 7200, 60.0)
    rising, volts = 1 + 0.05 * time_s / 3600, np.full_like(time_s, 230)
    assert slow_rise(time_s, 70 * rising, volts, restless_w=170) is None
    assert slow_rise(time_s, 300 * rising, volts, restless_w=170) == pytest.approx(0.048, rel=0.05)


def test_a_laptop_and_the_standby_that_were_both_on_at_the_start_are_no_charger():
    assert analyze(Line(20).rectifier(60, 0).rectifier(26, 0).waveform()).alarms == []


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


@pytest.mark.parametrize(("computer_w", "charger_w"), [(450, 120), (150, 300)])
def test_a_charger_beside_a_computer_is_never_withdrawn_and_is_confirmed_by_the_time_that_has_stopped(
    computer_w, charger_w
):
    rng = np.random.default_rng(6)
    uses = [
        Use("pc", computer(rng, GRID, computer_w), 5, 500),
        Use("bike", charger(rng, GRID, charger_w, "choke"), 200),
    ]
    alarms = analyze(Home(uses, 700, GRID, Sensor(rate=1600)).waveform()).alarms
    assert [alarm.state for alarm in alarms] == ["withdrawn", "confirmed"]


def test_a_computer_beside_a_larger_charger_is_withdrawn():
    rng = np.random.default_rng(7)
    uses = [Use("bike", charger(rng, GRID, 400, "choke"), 5), Use("pc", computer(rng, GRID, 200, "capacitor"), 220)]
    alarms = analyze(Home(uses, 520, GRID, Sensor(rate=1600)).waveform()).alarms
    assert [alarm.state for alarm in alarms] == ["confirmed", "withdrawn"]


COURSES = {
    "ripple": (lambda t: 1 + 0.006 * np.sin(t / 2) + 0.004 * np.sin(t / 7), "confirmed"),
    "fan": (lambda t: 1 + 0.03 * (t % 100 > 50), "confirmed"),
    "soft start": (lambda t: np.interp(t, [5, 45], [0.75, 1]), "confirmed"),
    "taper": (lambda t: np.exp(-t / 1100), "confirmed"),
    "taper from the second minute": (lambda t: np.exp(-np.maximum(t - 100, 0) / 1100), "confirmed"),
    "calm wander": (lambda t: 1 + 0.04 * np.sin(t / 3) + 0.04 * np.sin(t / 11), "withdrawn"),
    "slow glide": (lambda t: 1 + 0.06 * np.sin(t / 14), "withdrawn"),
    "steps": (lambda t: 1 + 0.08 * np.sin(2.4 * (t // 17)), "withdrawn"),
}


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("name", COURSES)
def test_the_verdict_follows_the_load_s_own_course(name, is_busy):
    (course, state), line = COURSES[name], Line(305)
    line.draw(line.pulses, 200 * course(line.time) * line.between(5))
    for on_s in range(20, 300, 40) if is_busy else ():
        line.heater(2000, on_s, on_s + 22).motor(300, on_s + 9, on_s + 31)
    assert [alarm.state for alarm in analyze(line.waveform()).alarms] == [state]


@pytest.mark.parametrize("name", ["ripple", "fan", "calm wander"])
def test_pulses_that_seem_to_swell_and_shrink_on_a_slow_sensor_with_no_filter_do_not_sway_the_verdict(name):
    (course, state), line = COURSES[name], Line(305, 1600)
    line.draw(line.pulses, 200 * course(line.time) * line.between(5))
    assert [alarm.state for alarm in analyze(line.waveform()).alarms] == [state]


def test_a_monitor_with_the_charger_s_own_pulses_does_not_make_it_wander():
    line = Line(305).rectifier(200, 5)
    line.draw(line.pulses, 25 * np.clip((line.time - 40) / 18, 0, 1) * line.between(0, 70))  # its start goes unseen
    for on_s in range(90, 200, 60):
        line.rectifier(25, on_s, on_s + 30)
    assert [alarm.state for alarm in analyze(line.waveform()).alarms] == ["confirmed"]


def test_a_charge_is_raised_again_when_its_charger_is_no_longer_silenced():
    waveform = Line(260, 3200).rectifier(200, 5).waveform()
    monitor = Monitor(3200)
    records = monitor.push(Waveform(waveform.volts[:64000], waveform.amps[:64000], 3200))
    roster = Roster(monitor.roster.appliances)
    for silenced in (True, False):
        roster.silence(1, silenced)
        records += monitor.set_appliances(roster.appliances)
    records += monitor.push(Waveform(waveform.volts[64000:], waveform.amps[64000:], 3200))
    states = [(each.id, each.state) for each in records if isinstance(each, Alarm)]
    assert states == [(1, "raised"), (1, "withdrawn"), (1, "raised"), (1, "confirmed")]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("noise_w", "ramp_s"), [(20, 6), (40, 20)], ids=["in pieces", "with no event"])
def test_a_slow_ramp_under_a_noisy_load_is_one_charger(noise_w, ramp_s, seed):
    line = Line(50, seed=seed)
    cycles = (line.angle // (2 * np.pi)).astype(int)
    line.draw(np.sin(line.angle), np.random.default_rng(seed).normal(1500, noise_w, cycles.max() + 1)[cycles])
    line.draw(line.pulses, 160 * np.clip((line.time - 15) / ramp_s, 0, 1))
    (alarm,) = analyze(line.waveform()).alarms
    assert 15 < alarm.raised_s < 15 + ramp_s + 10


def test_a_rectifier_that_grows_past_any_charger_is_withdrawn():
    line = Line(300, 3200)
    line.draw(line.pulses, np.interp(line.time, [20, 50], [500, 1200]) * line.between(5))
    assert [alarm.state for alarm in analyze(line.waveform()).alarms if alarm.start_s < 10] == ["withdrawn"]
