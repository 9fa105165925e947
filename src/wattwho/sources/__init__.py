"""Files into waveforms.

A reader in `formats` gives a file's channels as they are stored. `survey` finds its time column and rate, `roles` and
`wiring` its voltages and currents, and `recording` joins the files of one meter into one stream.
"""

from wattwho.sources.files import SUFFIXES, find_files
from wattwho.sources.recording import Recording, open_recording, read

__all__ = ["SUFFIXES", "Recording", "find_files", "open_recording", "read"]
