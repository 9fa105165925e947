"""The stages, the end and the slow rise of a charge, from its power alone."""

import json

import numpy as np
import polars as pl
import pytest
from needs import shared
from pydantic import TypeAdapter

from wattwho.alarms.finder import FinderState
from wattwho.alarms.line import KEPT_MINUTES
from wattwho.alarms.pulses import power_filter
from wattwho.alarms.rise import Rise, facts_of, rows_of
from wattwho.alarms.verdict import Thresholds
from wattwho.alarms.watch import ChargeWatch, WatchState
from wattwho.mains.frames import FRAME

PULSES = np.array([1, 0.1, 0, 0, -0.92, -0.16, 0.79, 0.25, -0.62, -0.3, 0.45, 0.3, -0.3, -0.25])
WIDER_PULSES = np.array([1, 0.1, 0, 0, -0.82, -0.2, 0.55, 0.24, -0.27, -0.17, 0.06, 0.05, 0.05, 0.04])
COMPRESSOR = np.array([1, -0.8, 0, 0, 0.05, 0.03, 0.02, 0, 0, 0, 0, 0, 0, 0])
DRUM = np.array([1, -1.1, 0, 0, -0.55, 0.75, -0.1, -0.45, 0.2, 0.1, -0.1, 0.1, 0, -0.1])
STANDBY_W = 12


def seconds_of(minutes, watts):
    """The watts in each second, from those at some minutes."""
    return np.interp(np.arange(60 * minutes[-1]), 60 * np.array(minutes), watts)


def alarms_of(powers_w, others_w=0.0, others_shape=PULSES, restart_s=None):
    """Each record that is sent, and when, from the watts of each second. The charger starts at 0."""
    line = np.outer(np.pad(powers_w, (300, 0)) + STANDBY_W, PULSES)
    line[300:] += np.outer(others_w, others_shape)
    frames = np.zeros(len(line), FRAME)
    frames["start_s"], frames["end_s"], frames["volts"][:, 0] = np.arange(len(line)), np.arange(len(line)) + 1, 230
    frames["amps"][:, : len(PULSES)] = np.random.default_rng(0).normal(line, 0.1) / 230
    watch, stored, sent = ChargeWatch(WatchState([FinderState()])), TypeAdapter(WatchState), []
    for first in range(0, len(frames), 10):
        if first - 300 == restart_s:
            watch = ChargeWatch(stored.validate_python(json.loads(stored.dump_json(watch.state()))))
        sent += [(first - 290, alarm) for alarm in watch.read(0, frames[first : first + 10], first + 10.0)]
    return [(time_s, alarm) for time_s, alarm in sent if alarm.id == 1]


def first_minute_of(stage, sent):
    return next((time_s / 60 for time_s, alarm in sent if alarm.stage == stage), None)


def is_confirmed(powers_w, others_w=0.0, others_shape=PULSES):
    """Whether its course alone would at any time confirm it, from each minute's power."""
    rise, vector, line = Rise(), powers_w[0] * PULSES, np.outer(powers_w, PULSES) + np.outer(others_w, others_shape)
    for end in range(12, len(line), KEPT_MINUTES):
        means, mains_v = line[None, end - KEPT_MINUTES : end], np.full((1, KEPT_MINUTES), 230.0)
        (row,) = rows_of(np.array([60.0 * end]), means, mains_v, vector, power_filter(PULSES, True), True)
        rise.add(60.0 * end, row, facts_of(vector, is_pulsed=True, was_running=False))
        if rise.log_odds > Thresholds.at(0.5).rise:
            return True
    return False


@pytest.mark.parametrize(
    ("name", "plug", "knee_min"),
    [
        ("charge-shimano.csv", None, 446),
        ("charge-rad-lectric.csv", "lectric_battery_1", 122),
        ("charge-rad-lectric.csv", "rad_battery_1", 41),  # it peaks between readings at 36 and 46
    ],
)
def test_a_measured_charge_s_taper_is_found_and_its_course_confirms_it(name, plug, knee_min):
    curve = pl.read_csv(shared(f"reference/{name}"), try_parse_dates=True)
    curve = curve.filter(session="full_charge", plug=plug) if plug else curve
    time_s = (curve["timestamp"] - curve["timestamp"][0]).dt.total_seconds()
    powers_w = np.interp(np.arange(60, time_s[-1]), time_s, curve["power_w"])
    sent = alarms_of(powers_w * 100 / powers_w[0])
    assert first_minute_of("constant_voltage", sent) + 1 == pytest.approx(knee_min + 4, abs=4)
    assert first_minute_of("float", sent) is None
    assert is_confirmed(powers_w[::60])


@pytest.mark.parametrize("seed", range(5))
def test_a_load_that_falls_or_wanders_has_not_risen_evenly(seed):
    wander = np.cumsum(np.random.default_rng(seed).normal(0, 0.4, 200))
    assert not is_confirmed(np.linspace(143, 134, 200))
    assert not is_confirmed(140 + wander)


def test_a_few_watts_gained_beside_a_computer_are_no_slow_rise():
    rising, computer_w = 1 + 0.05 * np.arange(150) / 60, np.random.default_rng(0).normal(0, 4, 150)
    assert not is_confirmed(70 * rising, computer_w)
    assert is_confirmed(700 * rising, computer_w)


def test_a_rise_is_found_while_a_fridge_switches():
    assert is_confirmed(60 * (1 + 0.025 * np.arange(150) / 60), 100 * (np.arange(150) % 34 < 13), COMPRESSOR)


SAME_PULSES = pytest.param(PULSES, marks=pytest.mark.xfail(reason="The follower takes this taper for the charger's."))


@pytest.mark.parametrize("pulses", [SAME_PULSES, WIDER_PULSES], ids=["the same pulses", "wider pulses"])
def test_a_laptop_s_taper_does_not_finish_a_charge(pulses):
    laptop_w = seconds_of([0, 15, 15, 20, 60, 150], [0, 0, 65, 65, 0, 0])
    _, alarm = alarms_of(np.full(9000, 80.0), laptop_w, pulses)[-1]
    assert alarm.state == "confirmed"


def test_a_load_that_starts_after_a_taper_does_not_bring_the_charge_back():
    sent = alarms_of(seconds_of([0, 15, 65, 150], [90, 90, 15, 15]), 80.0 * (np.arange(9000) > 66 * 60))
    assert sent[-1][1].stage != "constant_current"


@pytest.mark.parametrize("seed", range(4))
def test_a_charge_beside_a_drum_keeps_its_power_and_ends_when_it_is_unplugged(seed):
    rng, time_s = np.random.default_rng(seed), np.arange(6000)
    turns_w = rng.uniform(80, 350, 200).repeat(30) * rng.normal(1, 0.15, 6000) * (time_s % 30 < 22) * (time_s > 600)
    *_, (_, before), (ended_s, _) = alarms_of(120.0 * (time_s < 5000), turns_w, DRUM)
    assert before.power_w == pytest.approx(120, rel=0.2)
    assert 5000 < ended_s <= 5060


def taper_beside_a_screen(restart_s=None):
    """The charger's watts in each second, and the last record. It is unplugged after 2 hours, and the screen later."""
    time_s = np.arange(9600)
    powers_w = 150 * np.exp(-np.maximum(time_s - 2400, 0) / 1500) * (time_s < 7200)
    screen_w = (60 + np.random.default_rng(0).normal(0, 3, 320).repeat(30)) * (time_s > 900) * (time_s < 9000)
    return powers_w, *alarms_of(powers_w, screen_w, restart_s=restart_s)[-1]


def test_a_taper_beside_a_screen_ends_the_alarm_when_little_is_left():
    powers_w, ended_s, alarm = taper_beside_a_screen()
    assert (alarm.state, ended_s <= 7260) == ("ended", True)
    assert powers_w[ended_s] < 0.2 * 150


@pytest.mark.parametrize("restart_s", [1800, 4200])
def test_after_a_restart_a_taper_ends_no_sooner_and_at_the_latest_when_the_line_is_quiet(restart_s):
    powers_w, ended_s, alarm = taper_beside_a_screen(restart_s)
    assert (alarm.state, ended_s <= 9120) == ("ended", True)
    assert powers_w[ended_s] < 0.2 * 150
