"""Compiling on several cores at once, in the first run after an install.

numba compiles a function when it is first called, and only one at a time. `precompile.txt` lists the compiled functions
in the order in which a job first calls them. When a command has to compile one of those, other processes work through
the list from its end, and the command finds their results in numba's cache. It never waits for them, so a process that
fails or a line that is out of date costs only time.
"""

import gc
import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

CALLS = Path(__file__).with_suffix(".txt")
"""Each line is a function and its arguments' types. `float32[2]` is a contiguous array of two dimensions."""
_MOST_PROCESSES = 3
_BYTES_FOR_EACH = 1e9
"""Of the machine's memory, for the command and for each other process. Each takes up to 0.4 GB while it compiles."""

_is_allowed = False


def allow() -> None:
    """For a command. As a library, wattwho starts no process of its own."""
    global _is_allowed
    _is_allowed = True


def note_compiling(name: str, cores: int) -> None:
    """Start the other processes, if this is the first of the listed functions to be compiled."""
    global _is_allowed
    if not _is_allowed:
        return
    calls = CALLS.read_text(encoding="ascii").splitlines()
    names = [f"wattwho.{call.split()[0]}" for call in calls]
    if name in names:
        _is_allowed, later = False, calls[: names.index(name) : -1]
        count = min(cores - 1, int(_memory_bytes() / _BYTES_FOR_EACH) - 1, _MOST_PROCESSES, len(later))
        for first in range(count):
            Thread(target=_compile_elsewhere, args=[later[first::count]], daemon=True).start()


def resolve(call: str) -> tuple[Any, tuple[Any, ...]]:
    """The compiled function and the numba types that a line names."""
    import numba
    import numpy as np

    name, *arguments = call.split()
    types = []
    for item, dimensions in (re.findall(r"([\w.]+)\[?(\d?)", argument)[0] for argument in arguments):
        example = np.zeros([1] * int(dimensions or 0), _named(item) if "." in item else item)
        types.append(numba.typeof(example if dimensions else example[()]))  # type: ignore[no-untyped-call]
    return _named(name), tuple(types)


def _named(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"wattwho.{module}"), attribute)


def _memory_bytes() -> float:
    """Windows does not tell, and runs on no small board."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 4e9


def _compile_elsewhere(calls: list[str]) -> None:
    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-m", __name__, *calls],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that Ctrl-C does not stop it halfway through a write to the cache
        )


if __name__ == "__main__":
    gc.set_threshold(200_000)
    for line in sys.argv[1:]:
        print(line, flush=True)  # this fails once the command has ended, which ends this process too
        with suppress(Exception):
            function, signature = resolve(line)
            function.compile(signature)
    gc.freeze()
