"""From a recording as it was made to what training takes: a stretch of one phase, with the current the right way up."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from wattwho.datasets.labelled import LabelledEvent
from wattwho.errors import InputError
from wattwho.mains.measure import measure
from wattwho.options import InputOptions
from wattwho.records import Chunk, Floats, Gap, Waveform
from wattwho.sources import Recording

CLIP_S = 12.0
"""A clip's reach either side of its event: a microwave takes up to 10 s to start."""


def clip_start_s(event_s: float) -> float:
    return max(event_s - CLIP_S, 0.0)


def pasted(pieces: Iterable[tuple[int, Waveform]], first: int, end: int, rate: float) -> Waveform:
    """Samples `first` to `end` from pieces with their positions, and NaN where no piece lies."""
    inside = [(at, piece) for at, piece in pieces if at < end and at + piece.samples > first]
    if not inside:
        raise InputError("The recording has no samples at that time. Correct the time, or remove the label.")
    volts, amps = np.full((2, *inside[0][1].volts.shape[:-1], end - first), np.nan, np.float32)
    for at, piece in inside:
        low, high = max(at, first), min(at + piece.samples, end)
        volts[..., low - first : high - first] = piece.volts[..., low - at : high - at]
        amps[..., low - first : high - first] = piece.amps[..., low - at : high - at]
    return Waveform(volts, amps, rate)


class Clips:
    """Cuts clips from recordings. Taken in order, they cost one pass, one open file and the memory of one clip."""

    def __init__(self) -> None:
        self._begin(None)

    def _begin(self, recording: Recording | None) -> None:
        self._recording = recording
        self._chunks: Iterator[Chunk] = recording.chunks() if recording else iter(())
        self._pieces: deque[tuple[int, Waveform]] = deque()
        self._first = self._read = 0

    def around(self, recording: Recording, event_s: float) -> Waveform:
        rate = recording.rate
        first, end = round(clip_start_s(event_s) * rate), round((event_s + CLIP_S) * rate)
        if recording is not self._recording or first < self._first:
            self._begin(recording)
        self._first = first
        while self._read < end and (chunk := next(self._chunks, None)) is not None:
            if isinstance(chunk, Waveform):
                self._pieces.append((self._read, chunk))
                self._read += chunk.samples
            elif isinstance(chunk, Gap):
                self._read += round(chunk.duration_s * rate)
            while self._pieces and self._pieces[0][0] + self._pieces[0][1].samples <= first:
                self._pieces.popleft()
        check_inside(event_s, self._read / rate)
        return pasted(self._pieces, first, min(end, self._read), rate)


def check_inside(event_s: float, duration_s: float) -> None:
    if not 0 <= event_s < duration_s:
        raise InputError(
            f"The label at {event_s:g} s lies outside the recording, which lasts {duration_s:.6g} s. "
            "Give seconds from the recording's start."
        )


def one_phase(waveform: Waveform, event: LabelledEvent | None = None, phase: int | None = None) -> Waveform:
    """The given phase; failing that, the one that steps most at the event, or else draws most."""
    if phase is not None and phase >= waveform.phases:
        raise InputError(f"The label is for phase {phase + 1}, and the recording has {waveform.phases}. Correct it.")
    if waveform.volts.ndim == 1:
        return waveform
    if phase is None:
        phase = int(np.abs(_step_w(waveform, event) if event else _mean_w(waveform, 0, waveform.duration_s)).argmax())
    return Waveform(waveform.volts[phase], waveform.amps[phase], waveform.rate)


def corrected(waveform: Waveform, options: InputOptions, event: LabelledEvent | None = None) -> Waveform:
    """Undo the clamp's direction and phase error, as a monitor would."""
    amps = waveform.amps
    if options.clamp == "reversed" or (options.clamp == "auto" and _looks_reversed(waveform, event)):
        amps = -amps
    if options.phase_error_deg and (mains := measure(waveform)[0]):
        from scipy.ndimage import shift  # slow to import, and seldom needed

        delay = options.phase_error_deg / 360 / mains.mains_hz * waveform.rate
        amps = np.where(np.isnan(amps), np.nan, shift(np.nan_to_num(amps), delay, order=5, mode="nearest"))
    return Waveform(waveform.volts, amps, waveform.rate)


def _looks_reversed(waveform: Waveform, event: LabelledEvent | None) -> bool:
    """Solar panels also make the power negative, but there a start still raises it."""
    if _mean_w(waveform, 0, waveform.duration_s) >= 0:
        return False
    if event is None or event.direction == "either":
        return True
    return bool(_step_w(waveform, event) < 0) == (event.direction == "on")


def _step_w(waveform: Waveform, event: LabelledEvent) -> Floats:
    before_s, after_s = event.time_s - event.tolerance_s, event.time_s + event.tolerance_s
    # Where the recording ends too soon for that, its last moments stand for the level.
    after_s = min(after_s, max(waveform.duration_s - 0.1, event.time_s))
    before_s = max(before_s, min(0.1, event.time_s))
    return _mean_w(waveform, after_s, after_s + 1) - _mean_w(waveform, before_s - 1, before_s)


def _mean_w(waveform: Waveform, from_s: float, to_s: float) -> Floats:
    """For each phase, with the sensors' offsets taken out."""
    span = slice(max(round(from_s * waveform.rate), 0), max(round(to_s * waveform.rate), 0))
    volts, amps = waveform.volts[..., span], waveform.amps[..., span]
    known = np.maximum(np.isfinite(volts * amps).sum(axis=-1), 1)
    mean_w, mean_volts, mean_amps = (np.nansum(each, axis=-1) / known for each in (volts * amps, volts, amps))
    return np.asarray(mean_w - mean_volts * mean_amps)
