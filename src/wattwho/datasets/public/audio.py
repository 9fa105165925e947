"""Audio that the general reader does not serve: one channel a file, or a few seconds from the middle of an hour."""

from pathlib import Path

import soundfile

from wattwho.errors import InputError
from wattwho.records import Floats


def read_audio(path: Path, from_s: float = 0.0, to_s: float | None = None) -> tuple[Floats, int]:
    """Samples from -1 to 1, shaped (channels, samples), and their rate."""
    try:
        with soundfile.SoundFile(path) as file:
            first = file.seek(min(round(from_s * file.samplerate), file.frames))
            count = -1 if to_s is None else round(to_s * file.samplerate) - first
            return file.read(count, dtype="float32", always_2d=True).T, file.samplerate
    except soundfile.SoundFileError as error:
        raise InputError(f"{path.name} cannot be decoded ({error}). Download it again.") from error


def audio_length_s(path: Path) -> float:
    """Zero for a file that does not open: an archive of years holds a few."""
    try:
        return float(soundfile.info(path).duration)
    except soundfile.SoundFileError:
        return 0.0
