"""Steps, and how they pair into runs."""

import numpy as np
import pytest
from signals import Line, outline

from wattwho import Waveform, analyze
from wattwho.detection import find_events
from wattwho.simulation import MAKERS, Grid, Home, Sensor, Use


@pytest.mark.parametrize(("rate", "hz", "volts"), [(1600, 50, 230), (6400, 50, 230), (7680, 60, 120), (96000, 60, 120)])
def test_twenty_watts_show_under_kilowatts_on_a_flickering_supply(rate, hz, volts):
    line = Line(16, rate, hz, volts, noise=0.05).heater(3000, 0).heater(20, 5, 11)
    flicker = 1 + 0.004 * np.sin(3 * line.time) + 0.01 * line.between(8)
    line.volts, line.amps = line.volts * flicker, line.amps * flicker
    assert outline(analyze(line.waveform())) == [("on", 5, 20), ("off", 11, -20)]


def test_a_transient_has_a_start_and_a_settled_end():
    line = Line(10)
    line.draw(line.pulses, 200 * np.clip((line.time - 3) / 2.5, 0, 1))
    (view,) = find_events(line.waveform())
    assert (view.start_s, view.settled_s) == pytest.approx((3.1, 5.5), abs=0.3)
    assert view.power_w == pytest.approx(200, rel=0.02)


@pytest.mark.parametrize(
    "watts",
    [
        lambda t: np.clip((t - 3) / 6, 0, 1),
        lambda t: 12 * np.clip((t - 1) / 20, 0, 1),
        lambda t: (t > 3) * 0.4 + (t > 6) * 0.3 + (t > 9) * 0.3,
    ],
)
def test_a_ramp_or_a_start_in_stages_is_one_run(watts):
    line = Line(30)
    result = analyze(line.draw(line.pulses, 70 * watts(line.time) * line.between(0, 25)).waveform())
    assert [event.direction for event in result.events] == ["on", "off"]
    assert result.events[0].delta_w == pytest.approx(70 * watts(24), rel=0.1)
    assert len(result.runs) == 1


def test_a_locked_rotor_is_part_of_the_start():
    line = Line(20).motor(120, 3, 15, run_up=0).motor(600, 3, 4.5, run_up=0)
    assert outline(analyze(line.waveform())) == [("on", 3, 120), ("off", 15, -120)]


@pytest.mark.parametrize("period", [2, 3, 5, 6, 7, 25, 100, 200])
def test_a_load_that_skips_or_pulses_makes_no_stream_of_events(period):
    line = Line(60)
    cycle = line.angle // (2 * np.pi)
    result = analyze(
        line.draw(np.sin(line.angle), 1500 * (cycle % period < period / 2) * line.between(4, 54)).waveform()
    )
    assert len(result.runs) == 1
    assert len(result.events) <= 4
    assert (result.events[0].direction, result.events[-1].direction) == ("on", "off")
    assert result.runs[0].energy_wh == pytest.approx(result.energy_wh, rel=0.1)


@pytest.mark.parametrize("left_s", [0.15, 0.5, 1.1])
def test_the_last_event_of_a_file_is_kept(left_s):
    line = Line(6).heater(800, 1, 6 - left_s)
    assert outline(analyze(line.waveform())) == [("on", 1, 800), ("off", 6 - left_s, -800)]


def test_a_start_just_into_the_file_and_a_run_of_two_seconds():
    line = Line(5).motor(300, 0.15, 2.15)
    assert outline(analyze(line.waveform())) == [("on", 0.15, 300), ("off", 2.15, -300)]


def test_overlapping_runs_pair_up_and_their_energy_adds_up():
    line = Line(60).rectifier(12, 0).heater(1000, 5, 41).motor(200, 12, 30, run_up=0).heater(1500, 20, 50)
    result = analyze(line.waveform())
    spans = [(run.on_s, run.off_s) for run in result.runs]
    assert np.array(spans) == pytest.approx(np.array([(5, 41), (12, 30), (20, 50)]), abs=0.05)
    assert [run.energy_wh for run in result.runs] == pytest.approx([10, 1, 12.5], rel=0.005)
    assert (result.always_on_wh, result.unassigned_wh) == pytest.approx((0.2, 0), abs=0.02)
    assert result.energy_wh == pytest.approx(23.7, rel=0.001)


def test_two_loads_that_stop_together_both_end():
    result = analyze(Line(30).heater(1000, 4, 20).motor(200, 10, 20).waveform())
    assert outline(result)[2:] == [("off", 20, -1000), ("off", 20, -200)]


def test_two_loads_that_start_together_are_told_apart_when_one_stops():
    result = analyze(Line(50).heater(1000, 4, 22).motor(400, 4, 40, run_up=0).waveform())
    runs = sorted(result.runs, key=lambda run: run.off_s)
    assert [(run.on_s, run.off_s, run.energy_wh) for run in runs] == [
        pytest.approx((4, 22, 5), rel=0.02),
        pytest.approx((4, 40, 4), rel=0.02),
    ]


def test_a_second_level_is_a_change_of_the_same_run():
    result = analyze(Line(60).heater(1000, 4, 50).heater(1000, 4, 20).heater(1000, 35, 50).waveform())
    assert outline(result) == [("on", 4, 2000), ("change", 20, -1000), ("change", 35, 1000), ("off", 50, -2000)]
    assert len(result.runs) == 1


def test_a_run_whose_off_event_was_hidden_ends_once_the_total_shows_it():
    result = analyze(Line(70).motor(60, 4, 20).heater(3000, 20, 40).waveform())
    assert [run.off_s is not None for run in result.runs] == [True, True]
    assert result.runs[0].off_s < 50


@pytest.mark.parametrize("watts", [60, 2000])
def test_a_load_that_was_on_at_the_start_gets_its_run(watts):
    result = analyze(Line(30).rectifier(10, 0).heater(watts, 0, 18).waveform())
    (run,) = result.runs
    assert outline(result) == [("off", 18, -watts)]
    assert (run.on_s, run.energy_wh) == pytest.approx((0, watts / 200), abs=0.03)
    assert result.always_on_wh == pytest.approx(10 * 30 / 3600, abs=0.01)


def test_slow_drift_stays_with_its_run():
    line = Line(200, 1600).heater(1500, 60, 150)
    result = analyze(
        line.draw(line.pulses, np.interp(line.time, [10, 190], [60, 35]) * line.between(10, 190)).waveform()
    )
    assert [event.direction for event in result.events] == ["on", "on", "off", "off"]
    assert result.runs[0].energy_wh == pytest.approx(47.5 * 180 / 3600, rel=0.03)


def test_a_voltage_step_under_a_load_that_holds_its_power_is_no_event():
    line = Line(30)
    line.draw(line.pulses, 500 * line.between(4))
    sag = 1 - 0.05 * line.between(15)
    line.volts, line.amps = line.volts * sag, line.amps / sag
    assert outline(analyze(line.waveform())) == [("on", 4, 500)]


@pytest.mark.parametrize(
    ("angles", "loaded", "phase"),
    [((0, -120, 120), (1, 1, 1), "ABC"), ((0, 180), (1, 1), "AB"), ((0, -120, 120), (0, 1, 0), "B")],
)
def test_a_load_across_phases_is_one_appliance(angles, loaded, phase):
    lines = [
        Line(30, angle=np.radians(angle), seed=n).heater(900 * on, 5, 20)
        for n, (angle, on) in enumerate(zip(angles, loaded, strict=True))
    ]
    lines[0].motor(150, 10, 25)
    waveform = Waveform([line.volts for line in lines], [line.amps for line in lines], 6400)
    result, watts = analyze(waveform), 900 * sum(loaded)
    assert outline(result) == [("on", 5, watts), ("on", 10, 150), ("off", 20, -watts), ("off", 25, -150)]
    assert [run.phase for run in result.runs] == [phase, "A"]
    assert result.runs[0].energy_wh == pytest.approx(watts / 240, rel=0.01)


@pytest.mark.parametrize("watts", [(700, 490, 700), (60, 2000, 300)])
def test_steps_that_begin_together_are_one_switching_however_unequal(watts):
    lines = [Line(20, angle=-n * 2 * np.pi / 3, seed=n).heater(each, 5, 15) for n, each in enumerate(watts)]
    result = analyze(Waveform([line.volts for line in lines], [line.amps for line in lines], 6400))
    assert outline(result) == [("on", 5, sum(watts)), ("off", 15, -sum(watts))]
    assert [run.phase for run in result.runs] == ["ABC"]


def test_a_load_between_two_of_three_phases_is_one_heater():
    a, b, c = (Line(20, angle=np.radians(angle)) for angle in (0, -120, 120))
    amps = (a.volts - b.volts) / 80 * a.between(5, 15)
    result = analyze(Waveform([a.volts, b.volts, c.volts], [a.amps + amps, b.amps - amps, c.amps], 6400))
    assert outline(result) == [("on", 5, 1984), ("off", 15, -1984)]
    assert (result.runs[0].phase, result.events[0].delta_var) == ("AB", pytest.approx(0, abs=10))


@pytest.mark.parametrize("seed", range(8))
def test_a_microwave_that_pulses_is_one_run(seed):
    grid = Grid()
    microwave = MAKERS["microwave"](np.random.default_rng(seed), grid, 1100, "pulsing")
    result = analyze(Home([Use("microwave", microwave, 5, 170)], 180, grid, Sensor(rate=1600)).waveform())
    assert [(run.type, run.on_s, run.off_s) for run in result.runs] == [
        ("microwave", pytest.approx(5, abs=0.2), pytest.approx(170, abs=0.2))
    ]
    assert sum(event.direction == "change" for event in result.events) >= 6


def runs_of(*uses):
    result = analyze(Home(uses, 200, Grid(), Sensor(rate=1600)).waveform())
    return [(round(run.on_s), round(run.off_s)) for run in result.runs]


@pytest.mark.parametrize("seed", range(4))
def test_a_load_too_large_for_a_microwave_s_fan_is_no_part_of_one_that_starts_just_after_it(seed):
    rng = np.random.default_rng(seed)
    motor, microwave = MAKERS["motor"](rng, Grid(), 220), MAKERS["microwave"](rng, Grid(), 1100, "transformer")
    assert runs_of(Use("pump", motor, 5, 100), Use("microwave", microwave, 11, 60)) == [(5, 100), (11, 60)]


@pytest.mark.parametrize("seed", range(12))
def test_a_rectifier_behind_a_choke_is_no_drum_and_so_has_a_run_for_each_use(seed):
    charger = MAKERS["ebike_charger"](np.random.default_rng(seed), Grid(), 300, "choke")
    assert [off_s for _, off_s in runs_of(Use("charger", charger, 5, 50), Use("charger", charger, 110, 180))] == [
        50,
        180,
    ]


def test_a_motor_that_starts_three_seconds_after_one_like_it_is_another_load():
    line = Line(70, 1600).motor(60, 5, 60, run_up=0).motor(75, 8.5, 40, run_up=0)
    assert outline(analyze(line.waveform())) == [("on", 5, 60), ("on", 8.5, 75), ("off", 40, -75), ("off", 60, -60)]


def test_a_burst_that_never_settles_is_a_run():
    line = Line(6)
    result = analyze(
        line.draw(np.sin(line.angle - 0.3), (300 + 300 * (line.time - 1)) * line.between(1, 2.5)).waveform()
    )
    assert [(run.on_s, run.off_s) for run in result.runs] == [pytest.approx((1, 2.5), abs=0.1)]
    assert result.runs[0].energy_wh == pytest.approx(525 * 1.5 / 3600, rel=0.1)


def test_a_laptop_that_works_in_bursts_makes_no_stream_of_events():
    line = Line(90).rectifier(40, 3, 85)
    for on_s in range(20, 80, 4):
        line.rectifier(28, on_s, on_s + 1.3)
    directions = [event.direction for event in analyze(line.waveform()).events]
    assert (directions.count("on"), directions.count("off")) == (1, 1)
    assert len(directions) <= 6


@pytest.mark.parametrize(("beside", "beside_w"), [(Line.motor, 0), (Line.motor, 900), (Line.heater, 1400)])
def test_a_fridge_that_stalls_for_long_on_its_start_winding_is_one_run(beside, beside_w):
    line = beside(Line(40), beside_w, 2, 35).motor(105, 10, 30, run_up=0).motor(1400, 10, 11.6, run_up=0)
    assert [event for event in outline(analyze(line.waveform())) if event[1] != 2 and event[1] != 35] == [
        ("on", 10, 105),
        ("off", 30, -105),
    ]


def test_a_motor_s_faster_speed_is_learnt_within_two_uses():
    line = Line(110, 1600).motor(200, 4, 105, run_up=0)
    for on_s in (20, 40, 60, 80):
        line.motor(110, on_s, on_s + 10, run_up=0)
    result = analyze(line.waveform())
    *changes, last = [event.direction for event in result.events if event.time_s > 55]
    assert (set(changes), last) == ({"change"}, "off")
    assert [(round(run.on_s), round(run.off_s)) for run in result.runs if run.off_s > 55] == [(4, 105)]


@pytest.mark.parametrize(("blip_w", "step_w"), [(-500, -100), (-500, 100), (25, 100)])
def test_a_step_is_dated_from_its_own_edge_and_not_from_a_blip_before_it(blip_w, step_w):
    line = Line(14).heater(1500, 0).heater(blip_w, 8, 8.2).heater(step_w, 8.9)
    (view,) = find_events(line.waveform())
    assert view.start_s == pytest.approx(8.9, abs=0.05)


def test_a_supply_that_never_holds_still_gets_ever_fewer_events():
    line = Line(1000, 1600)
    line.draw(line.pulses, 200 * (1 + 0.2 * np.sin(2.4 * (line.time // 5))) * line.between(3))
    changes_s = [event.time_s for event in analyze(line.waveform()).events if event.direction == "change"]
    assert 3 <= len(changes_s) <= 8
    assert changes_s[-1] - changes_s[-2] > 200


def test_a_second_supply_of_the_same_design_is_a_load_of_its_own():
    result = analyze(Line(70, 1600).rectifier(30, 5, 45).rectifier(150, 25, 60).waveform())
    assert outline(result) == [("on", 5, 30), ("on", 25, 150), ("off", 45, -30), ("off", 60, -150)]


def test_small_steps_that_keep_coming_are_passed_over_and_a_lamp_is_not():
    line = Line(200, 1600).heater(60, 0).heater(20, 182, 192)
    for on_s in range(5, 170, 10):
        line.heater(13, on_s, on_s + 5)
    powers_w = [round(view.power_w) for view in find_events(line.waveform())]
    assert powers_w[0] == 13
    assert powers_w[-2:] == [20, 20]
    assert len(powers_w) < 8


def test_a_heater_s_run_ends_when_little_of_it_is_left():
    result = analyze(Line(200, 1600).heater(2000, 10, 100).heater(150, 10, 190).waveform())
    spans = {round(run.power_w, -2): (round(run.on_s), round(run.off_s)) for run in result.runs}
    assert [span for power_w, span in spans.items() if power_w > 1000] == [(10, 100)]


@pytest.mark.parametrize("seed", range(3))
def test_the_turns_of_an_inverter_s_drum_are_not_each_a_run(seed):
    line = Line(600, 1600).heater(2000, 312.5, 432.5)
    levels_w = np.random.default_rng(seed).lognormal(np.log(130), 0.6, (30, 4)) * [0, 1, 1, 1]
    line.draw(line.pulses, levels_w.ravel()[(line.time // 5).astype(int)] * line.between(0, 560))
    *drum, heater = sorted(analyze(line.waveform()).runs, key=lambda run: run.energy_wh)
    assert len(drum) <= 7  # of 28 turns
    assert sum(run.energy_wh for run in drum) == pytest.approx(levels_w[:28].sum() * 5 / 3600, rel=0.03)
    assert (heater.on_s, heater.off_s, heater.power_w) == pytest.approx((312.5, 432.5, 2000), rel=0.03)
