"""Files into waveforms."""

from wattwho.sources.recording import Recording, open_recording, read

__all__ = ["Recording", "open_recording", "read"]
