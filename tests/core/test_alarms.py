"""The e-bike alarm, from waveforms of simulated chargers and their look-alikes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from signals import Line

from wattwho import Monitor, Waveform, analyze
from wattwho.errors import InputError
from wattwho.mains.signature import example_of
from wattwho.records import CHARGER, Alarm, Appliance, Gap
from wattwho.simulation import MAKERS, Charge, Grid, Home, Sensor, Use, busy_schedule, charger, computer, in_bursts

GRID = Grid()


def home_with(load, on_s, off_s, duration_s, seed=0, every_s=20):
    rng = np.random.default_rng(seed)
    kinds = {"heater": 1800, "motor": 120, "filament_lamp": 60, "compressor": 110}
    others = [(kind, MAKERS[kind](rng, GRID, watts)) for kind, watts in kinds.items()]
    uses = [Use("suspect", load, on_s, off_s), *busy_schedule(rng, GRID, others, 25, duration_s, every_s)]
    return Home(uses, duration_s, GRID, Sensor(rate=1600), seed=seed)


def alarms_in(records):
    return [record for record in records if isinstance(record, Alarm)]


def alarm_records(home, **options):
    monitor = Monitor(home.rate, **options)
    return alarms_in([record for chunk in home.chunks(60) for record in monitor.push(chunk)] + monitor.flush())


def states(line, **options):
    return [alarm.state for alarm in analyze(line.waveform(), **options).alarms]


def piece(waveform, start_s, end_s):
    span = slice(round(start_s * waveform.rate), round(end_s * waveform.rate))
    return Waveform(waveform.volts[span], waveform.amps[span], waveform.rate)


def known_by(picture, **flags):
    return Appliance(id=900, name="known", type=CHARGER, signatures=(example_of(picture.volts, picture.amps),), **flags)


@pytest.mark.parametrize(
    ("design", "watts"), [("capacitor", 78), ("capacitor", 400), ("choke", 250), ("capacitor", 1100)]
)
def test_a_charger_is_raised_then_confirmed_then_cleared(design, watts):
    home = home_with(charger(np.random.default_rng(1), GRID, watts, design), 8, 350, 400)
    records = alarm_records(home)
    alarm = records[-1]
    steps = list(dict.fromkeys((each.id, each.state) for each in records))
    assert steps == [(1, "raised"), (1, "confirmed"), (1, "ended")]
    assert alarm.raised_s < home.truth()["runs"][0]["settled_s"] + 10
    assert alarm.confirmed_s < 8 + 300
    assert 350 < alarm.cleared_s < 360
    assert (alarm.stage, alarm.last_seen_s) == ("finished", pytest.approx(350, abs=2))
    assert "held steady" in alarm.evidence
    assert (np.median(alarm.curve.power_w), alarm.power_w) == pytest.approx((watts, watts), rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_computer_is_never_confirmed_and_leaves_no_alarm_open(seed):
    alarms = alarm_records(home_with(computer(np.random.default_rng(seed), GRID, 220), 8, None, 600, seed))
    assert list(dict.fromkeys((each.id, each.state) for each in alarms)) in ([], [(1, "raised"), (1, "withdrawn")])


def test_a_charge_that_was_running_under_a_heater_at_the_start_is_found():
    (alarm,) = analyze(Line(300, 3200).rectifier(250, 0).heater(1500, 0, 100).waveform()).alarms
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(0, abs=1))
    assert alarm.raised_s < 10
    assert "already running" in alarm.evidence


@pytest.mark.parametrize("seed", range(8))
def test_a_large_charger_that_was_running_at_the_start_is_confirmed(seed):
    rng = np.random.default_rng(seed)
    bike = charger(rng, GRID, rng.uniform(200, 600), ("capacitor", "choke")[seed % 2])
    assert states(Home([Use("bike", bike, -60)], 300, GRID, Sensor(rate=1600), seed=seed)) == ["confirmed"]


@pytest.mark.parametrize("starts_s", [(0, 0, 0), (20, 24, 31), (20, 60, 130)])
def test_small_supplies_that_add_up_are_not_confirmed(starts_s):
    line = Line(420, 3200)
    for watts, on_s in zip((45, 30, 25), starts_s, strict=True):
        line.rectifier(watts, on_s)
    assert "confirmed" not in states(line)


def test_a_laptop_s_adapter_raises_nothing():
    assert states(Line(420, 3200).rectifier(66, 20)) == []


def test_a_laptop_and_the_standby_that_were_both_on_at_the_start_are_no_charger():
    assert states(Line(20).rectifier(60, 0).rectifier(26, 0)) == []


COURSES = {
    "wobble": (lambda t: 1 + 0.02 * np.sin(t / 3), True),
    "fan": (lambda t: 1 + 0.03 * (t % 100 > 50), True),
    "soft start": (lambda t: np.clip((t - 20) / 30, 0, 1), True),
    "taper": (lambda t: np.exp(-t / 1100), True),
    "slow glide": (lambda t: 1 + 0.06 * np.sin(t / 14), False),
    "calm wander": (lambda t: 1 + 0.04 * np.sin(t / 3) + 0.04 * np.sin(t / 11), False),
    "wander": (lambda t: 1 + 0.06 * np.sin(t / 3) + 0.06 * np.sin(t / 11), False),
    "steps": (lambda t: 1 + 0.1 * np.sin(2.4 * (t // 9)), False),
}


@pytest.mark.parametrize("rate", [3200, 1600], ids=["under a thermostat", "sampled with no filter"])
@pytest.mark.parametrize("name", COURSES)
def test_the_verdict_follows_the_load_s_own_course(name, rate):
    (course, is_charger), line = COURSES[name], Line(570 if name == "wobble" else 330, rate)
    line.draw(line.pulses, 200 * course(line.time) * line.between(20))
    line.draw(np.sin(line.angle), 1500 * (line.time % 16 < 8) * (rate == 3200))
    assert states(line).count("confirmed") == is_charger


def test_an_alarm_s_curve_has_the_load_s_own_steps_and_not_a_heater_s():
    line = Line(200, 3200).heater(1500, 60, 140).motor(300, 80, 160)
    line.draw(line.pulses, np.where(line.time < 110, 200, 170) * line.between(20))
    curve = analyze(line.waveform()).alarms[0].curve
    assert np.interp([40, 100, 130, 180], curve.time_s, curve.power_w) == pytest.approx([200, 200, 170, 170], abs=12)


@pytest.mark.parametrize("period_s", [2.5, 3, 4])
def test_a_laptop_that_flickers_beside_a_charger_does_not_make_it_wander(period_s):
    line = Line(310, 3200).rectifier(150, 10).heater(1200, 70, 130).motor(120, 100, 220)
    line.draw(line.pulses, 50 * (1 + 0.08 * np.sin(2 * np.pi * line.time / period_s)) * line.between(40, 170))
    assert states(line) == ["confirmed"]


@pytest.mark.parametrize(("other", "other_w"), [("heater", 1800), ("motor", 200)])
@pytest.mark.parametrize("design", ["capacitor", "choke"])
@pytest.mark.parametrize("apart_s", [0, 1.5])
def test_a_charger_that_starts_with_another_load_is_confirmed(other, other_w, design, apart_s):
    rng = np.random.default_rng(0)
    bike, load = charger(rng, GRID, 150, design), MAKERS[other](rng, GRID, other_w)
    home = Home([Use("bike", bike, 20), Use(other, load, 20 + apart_s)], 300, GRID, Sensor(rate=3200))
    assert states(home) == ["confirmed"]


@pytest.mark.parametrize("apart_s", [0, 1.5])
def test_someone_is_told_of_a_charger_that_starts_with_a_far_larger_motor(apart_s):
    (alarm,) = analyze(Line(1000, 1600).rectifier(150, 20).motor(700, 20 + apart_s).waveform()).alarms
    assert alarm.confirmed_s or alarm.escalated_s


@pytest.mark.parametrize(("computer_w", "charger_w"), [(150, 200), (150, 300), (450, 120)])
def test_a_charger_beside_a_computer_is_never_withdrawn_and_is_confirmed_within_ten_minutes(computer_w, charger_w):
    rng = np.random.default_rng(6)
    stop_s = 500 if computer_w > 2 * charger_w else None
    pc, bike = computer(rng, GRID, computer_w), charger(rng, GRID, charger_w, "choke")
    records = alarm_records(Home([Use("pc", pc, 5, stop_s), Use("bike", bike, 200)], 800, GRID, Sensor(rate=1600)))
    own = [each.state for each in records if each.start_s == pytest.approx(200, abs=5)]
    assert list(dict.fromkeys(own)) == ["raised", "confirmed"]
    assert len({each.id for each in records if each.confirmed_s}) == 1


def test_a_computer_beside_a_larger_charger_is_not_confirmed():
    rng = np.random.default_rng(7)
    uses = [Use("bike", charger(rng, GRID, 400, "choke"), 5), Use("pc", computer(rng, GRID, 200, "capacitor"), 220)]
    alarms = analyze(Home(uses, 800, GRID, Sensor(rate=1600)).waveform()).alarms
    assert [alarm.state for alarm in alarms] == ["confirmed", "withdrawn"]


@pytest.mark.xfail(reason="Steps of 12% in the same pulses are also what a computer makes.")
def test_a_monitor_with_the_charger_s_own_pulses_does_not_make_it_wander():
    line = Line(305, 3200).rectifier(200, 5)
    line.draw(line.pulses, 25 * np.clip((line.time - 40) / 18, 0, 1) * line.between(0, 70))
    for on_s in range(90, 200, 60):
        line.rectifier(25, on_s, on_s + 30)
    assert states(line) == ["confirmed"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("noise_w", "ramp_s"), [(20, 6), (40, 20)])
def test_a_slow_ramp_under_a_noisy_load_is_one_charger(noise_w, ramp_s, seed):
    line = Line(50, seed=seed)
    cycles = (line.angle // (2 * np.pi)).astype(int)
    line.draw(np.sin(line.angle), np.random.default_rng(seed).normal(1500, noise_w, cycles.max() + 1)[cycles])
    line.draw(line.pulses, 160 * np.clip((line.time - 15) / ramp_s, 0, 1))
    (alarm,) = analyze(line.waveform()).alarms
    assert 15 < alarm.raised_s < 15 + ramp_s + 10


@pytest.mark.parametrize("stage_s", [3, 5])
def test_a_charger_that_starts_in_two_stages_is_one_alarm_with_its_whole_power(stage_s):
    line = Line(320, 1600)
    line.draw(line.pulses, np.interp(line.time, [20, 21, 21 + stage_s, 22 + stage_s], [0, 102, 102, 204]))
    (alarm,) = analyze(line.waveform()).alarms
    assert (alarm.state, alarm.power_w) == ("confirmed", pytest.approx(204, rel=0.05))


def test_a_rectifier_that_grows_past_any_charger_is_never_confirmed():
    line = Line(580, 1600)
    line.draw(line.pulses, np.interp(line.time, [20, 50], [500, 2400]) * line.between(5))
    assert states(line) in (["withdrawn"], ["raised"])


def test_a_charger_that_is_plugged_in_again_and_again_raises_one_alarm_each_time():
    line = Line(260, 3200)
    for on_s in (20, 100, 180):
        line.rectifier(200, on_s, on_s + 45)
    alarms = analyze(line.waveform()).alarms
    assert [each.raised_s for each in alarms] == pytest.approx([25, 105, 185], abs=5)
    assert [each.cleared_s for each in alarms] == pytest.approx([70, 150, 230], abs=5)


@pytest.mark.parametrize("design", ["capacitor", "choke"])
def test_a_small_charger_s_stop_is_seen_while_large_distorted_loads_switch(design):
    rng = np.random.default_rng(2)
    others = [(f"{kind} {n}", MAKERS[kind](rng, GRID)) for kind in ("microwave", "brushed_motor") for n in range(4)]
    uses = [Use("bike", charger(rng, GRID, 130, design), 8, 152), *busy_schedule(rng, GRID, others, 25, 145, 7)]
    uses = [uses[0], *(replace(use, off_s=None) if use.off_s > 145 else use for use in uses[1:])]
    alarm = analyze(Home(uses, 180, GRID, Sensor(rate=1600)).waveform()).alarms[0]
    assert 152 < alarm.cleared_s < 162


def test_a_charger_that_is_tried_for_five_minutes_at_a_time_is_confirmed_each_time():
    monitor, trial = Monitor(1600), Line(520, 1600).rectifier(15, 0).rectifier(200, 210, 510).waveform()
    alarms = alarms_in([record for _ in range(8) for record in monitor.push(trial)])
    assert len({each.id for each in alarms if each.confirmed_s}) == 8


def test_a_supply_that_has_held_level_for_hours_is_not_confirmed_for_ever_and_hides_no_other():
    television, monitor = Line(7400, 1600).rectifier(110, 100, 7300).waveform(), Monitor(1600)
    uses = [*[television] * 4, Line(700, 1600).rectifier(170, 100).waveform()]
    confirmed = [any(alarm.confirmed_s for alarm in alarms_in(monitor.push(use))) for use in uses]
    assert (confirmed[0], confirmed[2:]) == (True, [False, False, True])


def test_short_top_ups_with_no_rise_do_not_hide_a_charger():
    monitor, top_up = Monitor(1600), Line(1700, 1600).rectifier(15, 0).rectifier(200, 200, 1650).waveform()
    assert all(any(alarm.confirmed_s for alarm in alarms_in(monitor.push(top_up))) for _ in range(20))


def test_a_drum_that_draws_a_rectifier_s_pulses_is_not_raised_at_each_turn():
    line = Line(400, 3200)
    shaken = np.random.default_rng(0).normal(1, 0.1, 401)[line.time.astype(int)]
    line.draw(line.pulses, 140 * shaken * (line.time % 25 > 10))
    assert states(line) in ([], ["ended"])


def test_a_dryer_s_drum_whose_turns_last_minutes_is_soon_raised_no_more():
    line = Line(3300, 1600)
    for on_s in range(20, 3100, 157):
        line.draw(line.pulses, 270 * (1 + 0.04 * np.sin(line.time / 3)) * line.between(on_s, on_s + 151))
    assert not [alarm for alarm in analyze(line.waveform()).alarms if alarm.start_s > 1600 or alarm.confirmed_s]


def test_a_charge_that_is_switched_off_with_a_larger_supply_ends_when_only_what_is_always_on_is_left(monkeypatch):
    monkeypatch.setattr("wattwho.alarms.floor._PERIOD_MINUTES", 10)
    line = Line(2400, 1600).rectifier(150, 0).rectifier(120, 1100, 1800)
    line.draw(line.pulses, 250 * np.clip(line.time / 300 - 2.2, 0, 1) * line.between(0, 1800))
    (alarm,) = (alarm for alarm in analyze(line.waveform()).alarms if abs(alarm.start_s - 1100) < 5)
    assert alarm.confirmed_s
    assert 1800 < alarm.cleared_s < 1930


def test_a_load_whose_harmonics_cancel_the_charger_s_does_not_end_its_alarm():
    line = Line(90, 3200)
    wide = np.sign(np.sin(line.angle)) * np.maximum(np.abs(np.sin(line.angle - 0.1)) - 0.75, 0)
    line.draw(wide, 200 * line.between(20))
    line.draw(np.sin(line.angle) + 0.15 * np.sin(3 * line.angle - 0.3), 1000 * line.between(50))
    assert states(line) == ["raised"]


def test_a_charger_behind_a_sound_card_is_confirmed():
    waveform = home_with(charger(np.random.default_rng(2), GRID, 180, "capacitor"), 8, None, 300).waveform()
    hz = np.fft.rfftfreq(waveform.samples, 1 / waveform.rate)
    volts, amps = (np.fft.irfft(np.fft.rfft(each) * hz / (hz - 20j)) for each in (waveform.volts, waveform.amps))
    assert [alarm.state for alarm in analyze(Waveform(volts, amps, waveform.rate)).alarms] == ["confirmed"]


def test_a_charger_on_a_clamp_that_saturates_is_confirmed():
    line = Line(300, 3200).rectifier(300, 20)
    line.amps = line.amps.clip(-0.6 * line.amps.max(), 0.6 * line.amps.max())
    assert states(line) == ["confirmed"]


def test_a_whole_charge_passes_through_its_stages_and_is_overdue():
    charge = Charge(constant_current_s=900, constant_voltage_s=900, rise=0.05, last=0.2, floats=True)
    home = home_with(charger(np.random.default_rng(3), GRID, 300, "capacitor", charge), 8, 4000, 4100, every_s=200)
    records = alarm_records(home, overdue_after_s=3000)
    assert {each.id for each in records} == {1}
    stages = list(dict.fromkeys(each.stage for each in records))
    assert stages == ["constant_current", "constant_voltage", "float", "finished"]
    assert records[-1].overdue_s == pytest.approx(3040, abs=40)
    assert records[-1].cleared_s == pytest.approx(4005, abs=5)


def test_a_taper_with_no_off_event_ends_the_alarm():
    charge = Charge(constant_current_s=300, constant_voltage_s=1800, rise=0.02, last=0.02, floats=False)
    home = home_with(charger(np.random.default_rng(4), GRID, 150, "capacitor", charge), 8, None, 2200, every_s=200)
    alarm = alarm_records(home)[-1]
    assert (alarm.id, alarm.state) == (1, "ended")
    assert 1200 < alarm.cleared_s < 2108


def test_an_active_pfc_charger_is_found_by_its_slow_rise():
    charge = Charge(constant_current_s=4 * 3600, constant_voltage_s=3600, rise=0.18, last=0.1, floats=False)
    home = home_with(charger(np.random.default_rng(5), GRID, 250, "active_pfc", charge), 8, None, 6000, every_s=600)
    alarm = alarm_records(home)[-1]
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(10, abs=3))
    assert "risen evenly" in alarm.evidence


def test_a_charger_of_a_laptop_s_size_is_confirmed_once_it_has_drawn_more_than_a_laptop_s_battery_holds():
    charge = Charge(constant_current_s=7 * 3600, constant_voltage_s=3600, rise=0.2, last=0.1, floats=False)
    home = home_with(charger(np.random.default_rng(5), GRID, 65, "capacitor", charge), 8, None, 7600, every_s=900)
    (alarm, *_) = alarm_records(home)
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(10, abs=3))
    assert alarm.raised_s > 3600 * 100 / 65


def test_a_heater_on_a_rising_voltage_is_no_slow_rise():
    line = Line(6000, 1600).heater(300, 8)
    rising = 1 + 0.02 * line.time / 3600
    assert analyze(Waveform(line.volts * rising, line.amps * rising, 1600)).alarms == []


def test_an_alarm_that_stays_undecided_is_escalated():
    (alarm,) = analyze(Line(1000, 1600).rectifier(130, 0).waveform(), sensitivity=0.8).alarms
    assert (alarm.state, alarm.level, alarm.escalated_s) == ("raised", "undecided", pytest.approx(930, abs=40))
    assert "still not clear" in alarm.evidence


def test_a_charge_that_stopped_in_a_gap_ends_when_it_was_last_seen():
    monitor = Monitor(3200)
    monitor.push(Line(245, 3200).heater(30, 0).rectifier(200, 5).waveform())
    alarm = alarms_in(monitor.push(Gap(20 * 3600)) + monitor.push(Line(20, 3200).heater(30, 0).waveform()))[-1]
    assert (alarm.state, alarm.stage, alarm.overdue_s) == ("ended", "constant_current", None)
    assert alarm.cleared_s == alarm.last_seen_s == pytest.approx(245, abs=3)
    assert "last seen 4 minutes after its start" in alarm.evidence


@pytest.mark.parametrize("stopped_s", [60, 260])
def test_a_charge_keeps_its_one_alarm_across_a_restart(stopped_s):
    waveform, first = Line(620, 3200).heater(30, 0).rectifier(200, 5, 600).waveform(), Monitor(3200)
    records = first.push(piece(waveform, 0, stopped_s))
    second = Monitor(3200, appliances=first.roster.appliances, state=json.loads(json.dumps(first.state())))
    records += second.push(Gap(40)) + second.push(piece(waveform, stopped_s + 40, 620))
    steps = list(dict.fromkeys((each.id, each.state) for each in alarms_in(records)))
    assert steps == [(1, "raised"), (1, "confirmed"), (1, "ended")]


def test_silencing_hides_that_device_and_no_charger_near_its_power():
    (alarm,) = analyze(Line(40, 3200).rectifier(200, 5).waveform()).alarms
    assert states(Line(40, 3200).rectifier(200, 5), appliances=[known_by(alarm.curve, taught=True)]) == ["raised"]
    silenced = [known_by(alarm.curve, silenced=True)]
    assert states(Line(40, 3200).rectifier(204, 5), appliances=silenced) == []
    for watts in (175, 225):
        assert states(Line(40, 3200).rectifier(watts, 5), appliances=silenced) == ["raised"]


def test_undoing_not_a_charger_keeps_the_evidence_the_times_and_the_curve():
    waveform, monitor = Line(320, 3200).rectifier(200, 5).waveform(), Monitor(3200)
    confirmed = alarms_in(monitor.push(piece(waveform, 0, 250)))[-1]
    silenced = known_by(confirmed.curve, silenced=True)
    (withdrawn,) = alarms_in(monitor.set_appliances([*monitor.roster.appliances, silenced]))
    assert withdrawn.state == "withdrawn"
    assert alarms_in(monitor.push(piece(waveform, 250, 320))) == []
    (back,) = alarms_in(monitor.set_appliances([*monitor.roster.appliances[:-1], replace(silenced, silenced=False)]))
    assert replace(back, last_seen_s=0, power_w=0) == replace(confirmed, last_seen_s=0, power_w=0)
    assert back.curve.time_s[0] == confirmed.curve.time_s[0]


@pytest.mark.parametrize(("design", "taught_w", "later_w"), [("active_pfc", 190, 175), ("capacitor", 45, 50)])
def test_a_taught_charger_is_confirmed_at_another_power_and_a_television_is_not(design, taught_w, later_w):
    def bike(watts):
        return charger(np.random.default_rng(7), GRID, watts, design)

    lesson = analyze(Home([Use("bike", bike(taught_w), 5)], 30, GRID, Sensor(rate=1600)).waveform())
    taught = known_by(max(lesson.events, key=lambda event: event.delta_w).shape, charger=True)
    television = MAKERS["electronics"](np.random.default_rng(8), GRID, 165, "light_load")
    home = Home([Use("tv", television, 20), Use("bike", bike(later_w), 90)], 400, GRID, Sensor(rate=1600))
    (alarm,) = analyze(home.waveform(), appliances=[taught]).alarms
    assert (alarm.state, alarm.start_s) == ("confirmed", pytest.approx(92, abs=4))


def test_a_charger_is_confirmed_from_bursts_of_five_cycles():
    home, monitor = home_with(charger(np.random.default_rng(1), GRID, 150, "choke"), 8, None, 330), Monitor(1600)
    alarms = alarms_in([record for chunk in in_bursts(home.chunks(60)) for record in monitor.push(chunk)])
    assert list(dict.fromkeys((each.id, each.state) for each in alarms)) == [(1, "raised"), (1, "confirmed")]


def test_a_sensitivity_outside_its_range_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        Monitor(1600, sensitivity=2)
