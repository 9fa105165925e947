"""The stages and the slow rise of a charge, from its power alone."""

import numpy as np
import polars as pl
import pytest
from needs import shared

from wattwho.alarms.course import Course
from wattwho.alarms.line import KEPT_MINUTES
from wattwho.alarms.rise import Rise, facts_of, rows_of
from wattwho.alarms.suspect import power_filter
from wattwho.alarms.verdict import Thresholds

PULSES = np.array([1, 0.1, 0, 0, -0.92, -0.16, 0.79, 0.25, -0.62, -0.3, 0.45, 0.3, -0.3, -0.25])
COMPRESSOR = np.array([1, -0.8, 0, 0, 0.05, 0.03, 0.02, 0, 0, 0, 0, 0, 0, 0])


def stages_of(powers_w, others_w=0.0):
    """After each minute."""
    course, line_w = Course(powers_w[0], peak_w=powers_w[0]), powers_w + others_w
    for minute, move_w in enumerate(np.diff(line_w), 1):
        course.add(60.0 * minute, move_w, line_w[minute], line_w[minute])
        yield course.stage
        if course.stage == "finished":
            return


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
    powers_w = np.interp(np.arange(60, time_s[-1], 60), time_s, curve["power_w"])
    stages = list(stages_of(powers_w))
    assert stages.index("constant_voltage") + 2 == pytest.approx(knee_min + 3, abs=3)
    assert "float" not in stages
    assert is_confirmed(powers_w)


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


def test_a_laptop_s_taper_does_not_finish_a_charge():
    stages = list(stages_of(np.full(150, 80.0), np.interp(np.arange(150), [20, 60], [65, 0])))
    assert (len(stages), stages[-1]) == (149, "constant_current")


def test_a_load_that_starts_after_a_taper_does_not_bring_the_charge_back():
    stages = list(stages_of(np.interp(np.arange(150), [5, 55], [90, 15]), 80.0 * (np.arange(150) > 56)))
    assert stages[-1] != "constant_current"
