"""Other processes compile the listed functions, and the command finds them in numba's cache."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from wattwho import precompile

CALLS = precompile.CALLS.read_text().splitlines()
SMALL = next(call for call in CALLS if call.startswith("simulation.circuits.magnetron"))


@pytest.fixture
def shares(monkeypatch):
    """What each other process would be given."""
    given = []
    monkeypatch.setattr(precompile, "_is_allowed", True)
    monkeypatch.setattr(precompile, "_memory_bytes", lambda: 8e9)
    monkeypatch.setattr(precompile, "Thread", lambda args, **_: SimpleNamespace(start=lambda: given.append(*args)))
    return given


def name_of(call):
    return f"wattwho.{call.split()[0]}"


def test_the_list_names_what_the_demo_calls():
    """If this fails: python -m benchmarks.first_calls > src/wattwho/precompile.txt"""
    command = [sys.executable, "-m", "benchmarks.first_calls"]
    called = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout

    assert set(CALLS) <= set(called.splitlines())
    assert len(CALLS) > 0.8 * len(called.splitlines())


def test_the_later_calls_are_shared_out_from_the_end_once(shares):
    precompile.note_compiling("wattwho.sources.tables.plain._parse", cores=3)
    assert shares == []

    precompile.note_compiling(name_of(CALLS[-6]), cores=3)
    precompile.note_compiling(name_of(CALLS[-5]), cores=3)
    assert shares == [[CALLS[-1], CALLS[-3], CALLS[-5]], [CALLS[-2], CALLS[-4]]]


@pytest.mark.parametrize(("cores", "memory", "count"), [(1, 8e9, 0), (4, 0.5e9, 0), (4, 2.1e9, 1), (64, 1e12, 3)])
def test_the_number_of_processes_suits_the_machine(cores, memory, count, shares, monkeypatch):
    monkeypatch.setattr(precompile, "_memory_bytes", lambda: memory)
    precompile.note_compiling(name_of(CALLS[0]), cores)
    assert len(shares) == count


def test_a_library_starts_no_process(shares, monkeypatch):
    monkeypatch.setattr(precompile, "_is_allowed", False)
    precompile.note_compiling(name_of(CALLS[0]), cores=4)
    assert shares == []


def test_another_process_fills_the_cache_whatever_else_is_listed(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    precompile._compile_elsewhere(["mains.sync.gone float64", SMALL])
    use = (
        "import numpy as np; from wattwho.simulation import circuits as c; "
        "c.magnetron(c.blank(1), np.zeros(c._STEPS), 0, np.ones(1), 1.0, 1.0, 1.0, 1.0); "
        "print(len(c.magnetron.stats.cache_hits), len(c.magnetron.stats.cache_misses))"
    )

    assert subprocess.check_output([sys.executable, "-c", use], env=os.environ, text=True).split() == ["1", "0"]
