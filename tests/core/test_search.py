"""Passing over many windows without mains at once changes nothing but the work."""

import numpy as np
import pytest
from signals import Line

from wattwho import InputError, Monitor, Waveform, analyze
from wattwho.mains import front_end, search
from wattwho.records import QualityIssue

RATE = 1600
TIME = np.arange(8 * RATE) / RATE
NOISE = np.random.default_rng(0).standard_normal(len(TIME))
NOT_MAINS = {
    "a dead line": 0.5 * NOISE,
    "noise": 200 * NOISE,
    "a steady voltage": 0 * TIME + 200,
    "a square wave": 230 * np.sign(np.sin(2 * np.pi * 50 * TIME + 0.1)),
    **{f"{hz} Hz": 325 * np.sin(2 * np.pi * hz * TIME) for hz in (25, 42, 68, 100, 400)},
    "blocks of both channels": 325 * np.sin(2 * np.pi * 50 * TIME) * np.where(TIME * RATE // 64 % 2, 1, 0.01),
    "no samples": np.nan * TIME,
}
NEARLY_MAINS = {
    "a generator that slows": 325 * np.sin(2 * np.pi * (72 - 0.7 * TIME) * TIME),
    "a generator that speeds up": 325 * np.sin(2 * np.pi * (38 + 0.7 * TIME) * TIME),
    "a voltage that rises": 8 * TIME * np.sin(2 * np.pi * 50 * TIME),
    "noise that fades": 325 * np.sin(2 * np.pi * 50 * TIME) + 25 * (8 - TIME) * NOISE,
    "a dead line with missing samples": np.where(NOISE > 3.3, np.nan, 0),
}


def records_around(volts, amps=0.0, chunk=10**6):
    """Of a heater that runs on both sides of these samples."""
    line, middle = Line(18, RATE).heater(800, 2), slice(5 * RATE + 7, 13 * RATE + 7)
    line.volts[middle], line.amps[middle] = volts, amps
    monitor, starts = Monitor(RATE), range(0, len(line.time), chunk)
    chunks = (Waveform(line.volts[at : at + chunk], line.amps[at : at + chunk], RATE) for at in starts)
    return [record for each in chunks for record in monitor.push(each)] + monitor.flush()


@pytest.mark.parametrize("name", NOT_MAINS | NEARLY_MAINS)
@pytest.mark.parametrize("amps", [0.0, 3000 * NOISE, 1e5 * (NOISE > 3.3)], ids=["none", "huge", "corrupt"])
def test_the_records_are_those_of_one_window_at_a_time(name, amps, monkeypatch):
    volts = (NOT_MAINS | NEARLY_MAINS)[name]
    whole, in_chunks = records_around(volts, amps), records_around(volts, amps, 333)
    monkeypatch.setattr(front_end.FrontEnd, "_skip", lambda *_: False)

    assert whole == in_chunks == records_around(volts, amps)


@pytest.mark.parametrize("name", NOT_MAINS)
def test_few_windows_without_mains_are_judged_singly(name, monkeypatch):
    judged = []
    monkeypatch.setattr(
        front_end, "missing_samples", lambda *window: judged.append(1) or search.missing_samples(*window)
    )

    records_around(NOT_MAINS[name])

    assert 0 < len(judged) < 20  # of 400


@pytest.mark.parametrize("amps", [300 * NOISE, 3000 * np.sin(2 * np.pi * 100 * TIME)], ids=["noise", "100 Hz"])
def test_a_huge_current_that_does_not_follow_the_mains_is_a_gap(amps, monkeypatch):
    fits, volts = [], Line(18, RATE).volts[5 * RATE + 7 : 13 * RATE + 7]
    monkeypatch.setattr(front_end, "find_mains", lambda *window: fits.append(1) or search.find_mains(*window))

    records = records_around(volts, amps)

    [issue] = {each.id: each for each in records if isinstance(each, QualityIssue)}.values()
    assert (issue.kind, issue.start_s, issue.end_s) == ("gap", pytest.approx(5, abs=0.1), pytest.approx(13, abs=0.1))
    assert len(fits) < 20
    assert records == records_around(volts, amps, 333)


def test_a_recording_whose_current_is_corrupt_throughout_says_so():
    with pytest.raises(InputError, match="--amps-scale"):
        analyze(Waveform(Line(8, RATE).volts, 3000 * NOISE, RATE))
