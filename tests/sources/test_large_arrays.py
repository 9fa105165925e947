"""The large arrays of NPZ and MAT files are read in pieces."""

import struct
import tracemalloc

import numpy as np
import pytest
from recordings import RATE, A, V
from scipy.io import savemat

import wattwho
from wattwho.options import InputOptions
from wattwho.sources.files import open_source

VOLTS, AMPS = np.tile(V, 10), np.tile(A, 10).astype(np.float32)
LAYOUTS = {
    "named": {"fs": RATE, "voltage": VOLTS, "note": "kitchen", "a_long_name_for_the_current": AMPS},
    "by row": {"data": np.column_stack([VOLTS, AMPS]), "fs": RATE},
    "by channel": {"data": np.array([VOLTS, AMPS]), "fs": RATE},
}
SAVERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.mat": savemat,
    "packed.mat": lambda path, arrays: savemat(path, arrays, do_compression=True),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", SAVERS)
def test_every_sample_is_read(name, layout, tmp_path):
    SAVERS[name](tmp_path / name, LAYOUTS[layout])

    waveform = wattwho.read(tmp_path / name)

    assert waveform.rate == RATE
    np.testing.assert_array_equal([waveform.volts, waveform.amps], np.float32([VOLTS, AMPS]))


@pytest.mark.parametrize("name", SAVERS)
def test_no_array_is_held_whole(name, tmp_path):
    samples = np.tile([VOLTS, AMPS], 4)
    SAVERS[name](tmp_path / name, {"data": samples})
    open_source(tmp_path / name, InputOptions())  # for its imports

    tracemalloc.start()
    rows = sum(len(block[0]) for block in open_source(tmp_path / name, InputOptions()).read([0, 1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert rows == samples.shape[1]
    assert peak < samples.nbytes / 3


def test_a_big_endian_mat_file(tmp_path):
    def element(kind, body):
        return struct.pack(">II", kind, len(body)) + body + bytes(-len(body) % 8)

    def variable(name, values):
        head = element(6, struct.pack(">II", 6, 0)) + element(5, struct.pack(">II", len(values), 1)) + element(1, name)
        return element(14, head + element(9, values.astype(">f8").tobytes()))

    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\1\0MI"
    (tmp_path / "a.mat").write_bytes(header + variable(b"volts", VOLTS) + variable(b"amps", AMPS))

    np.testing.assert_array_equal(wattwho.read(tmp_path / "a.mat", rate=RATE).amps, AMPS)


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_file_is_refused(name, tmp_path, refusal):
    SAVERS[name](path := tmp_path / name, LAYOUTS["by row"])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    assert "damaged or cut short" in refusal(path)


@pytest.mark.parametrize("name", ["plain.npz", "packed.npz", "packed.mat"])
def test_a_wrong_checksum_is_refused(name, tmp_path, refusal):
    SAVERS[name](path := tmp_path / name, {"voltage": VOLTS, "current": AMPS})
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)

    assert "damaged" in refusal(path, rate=RATE)
