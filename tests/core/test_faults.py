"""A fault is reported, makes no event, and leaves the other events as they were."""

import numpy as np
import pytest
from signals import Line, outline

from wattwho import Gap, InputError, Monitor, Waveform, analyze
from wattwho.result import Collector

EVENTS = [("on", 4, 1200), ("on", 9, 200), ("on", 14, 45), ("off", 40, -1200), ("off", 45, -45), ("off", 50, -200)]


def home(**options):
    return Line(55, **options).heater(1200, 4, 40).motor(200, 9, 50).rectifier(45, 14, 45)


def faults(result):
    return [
        (issue.kind, pytest.approx(issue.start_s, abs=0.1), pytest.approx(issue.end_s, abs=0.1))
        for issue in result.quality
    ]


def test_a_clean_signal_has_no_faults_even_when_coarsely_quantised():
    line = home(noise=0)
    line.volts, line.amps = np.round(line.volts / 4) * 4, np.round(line.amps / 0.08) * 0.08
    assert analyze(line.waveform()).quality == []


@pytest.mark.parametrize("length_s", [1 / 6400, 0.1, 1.5, 12])
@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_missing_samples(length_s, missing):
    line = home()
    line.amps[line.between(22, 22 + length_s) > 0] = missing
    result = analyze(line.waveform())
    assert outline(result) == EVENTS
    assert faults(result) == [("gap", 22, 22 + length_s)]
    assert result.runs[0].energy_wh == pytest.approx(1200 * (36 - length_s) / 3600, rel=0.005)


@pytest.mark.parametrize("length_s", [0.06, 0.5, 12])
def test_an_outage(length_s):
    line = home()
    live = 1 - line.between(22, 22 + length_s)
    line.volts, line.amps = line.volts * live, line.amps * live
    result = analyze(line.waveform())
    assert outline(result) == EVENTS
    assert faults(result) == [("outage", 22, 22 + length_s)]


@pytest.mark.parametrize(("length_s", "depth"), [(0.3, 0.5), (1.5, 0.7), (1.5, 0.87), (6, 0.8)])
def test_a_sag(length_s, depth):
    line = home()
    level = 1 - (1 - depth) * line.between(22, 22 + length_s)
    held = Line(55, noise=0).rectifier(45, 14, 45).amps
    line.volts, line.amps = line.volts * level, (line.amps - held) * level + held / level
    result = analyze(line.waveform())
    assert outline(result) == EVENTS
    assert faults(result) == [("sag", 22, 22 + length_s)]


@pytest.mark.parametrize("length_s", [0.4, 12])
def test_clipping_below_full_scale(length_s):
    line = home()
    line.amps = np.where(line.between(22, 22 + length_s), np.clip(line.amps, -6, 6), line.amps)
    result = analyze(line.waveform())
    assert outline(result) == EVENTS
    assert faults(result) == [("clipping", 22, 22 + length_s)]


def test_a_jump_in_phase():
    line = home()
    kept = line.between(22, 22.007) == 0
    assert outline(analyze(Waveform(line.volts[kept], line.amps[kept], 6400))) == EVENTS


def test_what_switched_in_a_long_gap_is_worked_out_afterwards():
    before = Line(20).heater(1200, 4).motor(200, 9)
    after = Line(20).motor(200, -9, 10).heater(500, 0, 15)
    monitor, collector = Monitor(6400), Collector()
    for chunk in (before.waveform(), Gap(86400, "Away."), after.waveform()):
        collector.add(monitor.push(chunk))
    collector.add(monitor.flush())
    result = collector.result(monitor.time_s)
    assert faults(result) == [("gap", 20, 86420)]
    assert result.quality[0].detail == "Away."
    assert result.runs[0].off_s == pytest.approx(20, abs=0.1)
    assert outline(result)[-2:] == [("off", 86430, -200), ("off", 86435, -500)]
    assert all(run.off_s for run in result.runs)
    assert result.energy_wh == pytest.approx((1200 * 16 + 200 * 21.3 + 500 * 15) / 3600, rel=0.005)


@pytest.mark.parametrize("from_s", [0, 22])
def test_a_reversed_clamp_is_put_right(from_s):
    line = home()
    line.amps *= 1 - 2 * line.between(from_s)
    result = analyze(line.waveform())
    assert outline(result) == EVENTS
    assert faults(result) == [("reversed_current", from_s, 55)]
    assert result.energy_wh == pytest.approx(analyze(home().waveform()).energy_wh, rel=0.002)


@pytest.mark.parametrize("standby_w", [1, 9, 40])
def test_a_reversed_clamp_leaves_the_books_as_they_were(standby_w):
    line = home().heater(standby_w, 0)
    right = analyze(line.waveform())
    turned = analyze(Waveform(line.volts, -line.amps, 6400))
    assert [run.appliance for run in turned.runs] == [run.appliance for run in right.runs]
    assert (turned.always_on_wh, turned.unassigned_wh) == pytest.approx((right.always_on_wh, 0), abs=0.02)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("solar_w", [0, 2500])
@pytest.mark.parametrize("tell", ["pulses", "inrush"])
def test_loads_show_which_way_the_clamp_faces(sign, solar_w, tell):
    line = Line(30).heater(400 - solar_w, 0).motor(300, 10, 20).rectifier(60 * (tell == "pulses"), 0).motor(150, 25)
    line.amps *= sign
    result = analyze(line.waveform())
    assert outline(result) == [("on", 10, 300), ("off", 20, -300), ("on", 25, 150)]
    assert [issue.kind for issue in result.quality] == ["reversed_current"] * (sign < 0)
    assert (result.energy_wh < 0) == bool(solar_w)


def test_where_the_signal_cannot_tell_the_option_is_named_and_settles_it():
    waveform = Line(20).heater(-2000, 0).heater(800, 8, 14).waveform()
    (unclear,) = [issue for issue in analyze(waveform).quality if issue.kind == "unclear_direction"]
    assert "--clamp" in unclear.detail
    told = analyze(waveform, clamp="forward")
    assert (outline(told), told.quality) == ([("on", 8, 800), ("off", 14, -800)], [])


@pytest.mark.parametrize("clamp", ["auto", "forward"])
def test_passing_clouds_are_not_appliances(clamp):
    line = Line(120, 1600).rectifier(50, 0).heater(1000, 50, 80)
    line.draw(
        np.sin(line.angle), -np.interp(line.time, [0, 20, 24, 35, 42, 95, 100], [2500, 2500, 900, 900, 2200, 2200, 600])
    )
    result = analyze(line.waveform(), clamp=clamp)
    assert outline(result) == [("on", 50, 1000), ("off", 80, -1000)]
    assert len(result.runs) == 1


@pytest.mark.parametrize(
    "volts", [np.zeros(12800), np.full(12800, np.nan), np.random.default_rng(0).normal(0, 200, 12800), []]
)
def test_a_line_with_no_mains_says_so(volts):
    with pytest.raises(InputError, match="o mains"):
        analyze(Waveform(volts, volts, 6400))


def test_in_a_home_that_has_exported_the_sun_takes_nothing_from_running_loads():
    line = Line(500, 1600).rectifier(40, 0).heater(200, 0).heater(1500, 100, 450)
    result = analyze(
        line.draw(np.sin(line.angle), -np.interp(line.time, [5, 60, 90, 500], [600, 0, 0, 1500])).waveform()
    )
    assert [run.power_w for run in result.runs] == [pytest.approx(1500, rel=0.01)]
