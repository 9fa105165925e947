"""A waveform saved in each file format, as a logger would save it."""

import gzip

import h5py
import numpy as np
import polars as pl
import soundfile
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

VOLTS_SCALE, AMPS_SCALE = 500, 100


def counts(waveform):
    scaled = np.column_stack([waveform.volts / VOLTS_SCALE, waveform.amps / AMPS_SCALE])
    return (scaled * 32768).round().clip(-32768, 32767).astype("<i2")


def audio(path, waveform, repeats):
    samples = counts(waveform)
    with soundfile.SoundFile(path, "w", round(waveform.rate), 2) as file:
        for _ in range(repeats):
            file.write(samples)


def raw(path, waveform, repeats):
    np.tile(counts(waveform), (repeats, 1)).tofile(path)


def table(waveform, repeat=0):
    time_s = (repeat * waveform.samples + np.arange(waveform.samples)) / waveform.rate
    return pl.DataFrame({"time_s": time_s, "voltage": waveform.volts, "current": waveform.amps})


def csv(path, waveform, repeats):
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        for repeat in range(repeats):
            rounded = table(waveform, repeat).with_columns(
                pl.col("time_s").round(6), pl.col("voltage").round(2), pl.col("current").round(3)
            )
            rounded.write_csv(file, include_header=not repeat)


def hdf5(path, waveform, _):
    with h5py.File(path, "w") as file:
        file.update(voltage=waveform.volts, current=waveform.amps)
        file.attrs["rate"] = waveform.rate


def tdms(path, waveform, _):
    second, timing = round(waveform.rate), {"wf_increment": 1 / waveform.rate}
    with TdmsWriter(path) as writer:
        for first in range(0, waveform.samples, second):
            named = {"voltage": waveform.volts, "current": waveform.amps}.items()
            writer.write_segment(
                [ChannelObject("data", name, all_[first : first + second], timing) for name, all_ in named]
            )


def comtrade(path, waveform, _):
    lines = [
        "Home,1,1999",
        "2,2A,0D",
        f"1,VA,A,,V,{VOLTS_SCALE / 32768},0,0,-32767,32767,1,1,P",
        f"2,IA,A,,A,{AMPS_SCALE / 32768},0,0,-32767,32767,1,1,P",
        *("50", "1", f"{waveform.rate},{waveform.samples}"),
        *["25/03/2026,12:00:00.000000"] * 2,
        *("BINARY", "1", ""),
    ]
    path.write_text("\n".join(lines))
    rows = np.zeros(waveform.samples, [("number", "<u4"), ("stamp", "<u4"), ("samples", "<i2", 2)])
    rows["number"], rows["samples"] = np.arange(1, waveform.samples + 1), counts(waveform)
    rows.tofile(path.with_suffix(".dat"))


def xlsx(path, waveform, _):
    table(waveform).write_excel(path)


def arrays(waveform):
    return {"voltage": waveform.volts, "current": waveform.amps, "rate": waveform.rate}


WRITERS = {
    ".flac": audio,
    ".wav": audio,
    ".raw": raw,
    ".csv": csv,
    ".csv.gz": csv,
    ".parquet": lambda path, waveform, _: table(waveform).write_parquet(path),
    ".npy": lambda path, waveform, _: np.save(path, counts(waveform)),
    ".npz": lambda path, waveform, _: np.savez(path, **arrays(waveform)),
    ".mat": lambda path, waveform, _: savemat(path, arrays(waveform)),
    ".h5": hdf5,
    ".tdms": tdms,
    ".cfg": comtrade,
    ".xlsx": xlsx,
}
"""Each takes the path, the waveform and how often to repeat it, which only audio, raw and CSV do."""
