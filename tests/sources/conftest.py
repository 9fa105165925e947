import time

import numpy as np
import pytest
from recordings import EVENTS, FORMATS, RATE, A, V

import wattwho
from wattwho.options import InputOptions
from wattwho.sources import open_recording


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    """Sets this computer's time zone; it is UTC unless a test says otherwise."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    set_zone("UTC")
    yield set_zone
    monkeypatch.undo()
    time.tzset()


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The recording in one of FORMATS, written once: its path and options."""
    folder = tmp_path_factory.mktemp("formats")

    def path_and_options(name):
        save, options = FORMATS[name]
        if not (folder / name).exists():
            save(folder / name)
        return folder / name, options

    return path_and_options


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="meter.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def chunks():
    return lambda paths, **options: list(open_recording(paths, InputOptions(**options)).chunks())


@pytest.fixture
def refusal():
    def message(paths, **options):
        with pytest.raises(wattwho.InputError) as caught:
            wattwho.read(paths, **options)
        return str(caught.value)

    return message


@pytest.fixture
def assert_is_the_recording():
    """The contract: the same samples at the same rate, hence the same events, and no faults."""

    def check(paths, **options):
        waveform = wattwho.read(paths, **options)
        assert waveform.rate == pytest.approx(RATE, rel=1e-6)
        assert waveform.volts.dtype == waveform.amps.dtype == np.float32
        np.testing.assert_allclose(waveform.volts, V, atol=0.02)
        np.testing.assert_allclose(waveform.amps, A, atol=0.001)
        result = wattwho.analyze(paths, **options)
        assert [(event.time_s, event.direction, event.delta_w) for event in result.events] == [
            (pytest.approx(time_s, abs=0.03), direction, pytest.approx(watts, abs=2))
            for time_s, direction, watts in EVENTS
        ]
        assert not result.quality
        return waveform

    return check
