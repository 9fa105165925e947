import numpy as np
import pytest
import soundfile


def line(duration_s, rate, loads, *, hz=50, volts=230, turn=0.0):
    """Volts and amperes of resistors, each given as (watts, on_s, off_s)."""
    time_s = np.arange(round(duration_s * rate)) / rate
    wave = np.sqrt(2) * np.sin(2 * np.pi * (hz * time_s + turn))
    watts = sum((power * ((on_s <= time_s) & (time_s < off_s)) for power, on_s, off_s in loads), np.zeros_like(time_s))
    return volts * wave, watts / volts * wave


def save(path, channels, rate, subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.column_stack(channels), rate, subtype)


def power_w(waveform, from_s, to_s):
    span = slice(round(from_s * waveform.rate), round(to_s * waveform.rate))
    return float(np.mean(waveform.volts[span] * waveform.amps[span]))


def step_w(recording, event=None):
    """The change of power across a label."""
    event, waveform = event or recording.events[0], recording.load()
    before_s, after_s = event.time_s - event.tolerance_s, event.time_s + event.tolerance_s
    return power_w(waveform, after_s, after_s + 0.2) - power_w(waveform, before_s - 0.2, before_s)


@pytest.fixture(name="line")
def _line():
    return line


@pytest.fixture(name="save")
def _save():
    return save


@pytest.fixture(name="power_w")
def _power_w():
    return power_w


@pytest.fixture(name="step_w")
def _step_w():
    return step_w


@pytest.fixture
def record(tmp_path):
    """Write resistors to an audio file that reads at 500 V and 50 A full scale."""

    def write(name, duration_s, *loads):
        volts, amps = line(duration_s, 1600, loads)
        save(tmp_path / name, [volts / 500, amps / 50], 1600)

    return write
