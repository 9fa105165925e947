"""What every section uses: clocks, child processes and Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

WATTWHO = (sys.executable, "-m", "wattwho")
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    note: str = ""
    """The method, in a sentence or two."""

    def add(self, *cells):
        self.rows.append([str(cell) for cell in cells])

    def markdown(self):
        lines = [f"| {' | '.join(row)} |" for row in [self.columns, *self.rows]]
        lines.insert(1, "|---" * len(self.columns) + "|")
        return "\n\n".join(filter(None, [f"## {self.title}", self.note, "\n".join(lines)])) + "\n"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    stdout: str
    cpu_s: float
    """With that of the processes that it waited for."""


@dataclass(frozen=True)
class Timer:
    """Each timing is the best of a few runs, since noise only ever adds."""

    cpu: bool = False
    """Count CPU time, for a machine that is busy with other work."""
    repeats: int = 3

    def call(self, work, repeats=None):
        """Seconds for `work()`."""
        clock = time.process_time if self.cpu else time.perf_counter
        times = []
        for _ in range(repeats or self.repeats):
            began = clock()
            work()
            times.append(clock() - began)
        return min(times)

    def process(self, *arguments, stdin=os.devnull, repeats=None):
        """The cost of a whole process, start-up included."""
        costs = [self._run(list(map(str, arguments)), stdin) for _ in range(repeats or self.repeats)]
        return min(costs, key=lambda cost: cost.seconds)

    def command(self, *arguments, **how):
        """The cost of `wattwho ARGUMENTS`."""
        return self.process(*WATTWHO, *arguments, **how)

    def _run(self, arguments, stdin):
        # A child's peak memory starts at its parent's, so a bare interpreter stands between and measures.
        with open(stdin, "rb") as source, tempfile.NamedTemporaryFile("r") as report:  # noqa: PTH123
            launcher = [sys.executable, "-S", "-c", _LAUNCHER, report.name, *arguments]
            done = subprocess.run(launcher, stdin=source, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
            wall_s, cpu_s, peak = map(float, report.read().split())
        peak_bytes = peak if sys.platform == "darwin" else peak * 1024
        return Cost(cpu_s if self.cpu else wall_s, peak_bytes / 1e6, done.stdout, cpu_s)


_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Hold this thread, and the threads and processes that it starts, to `count` cores. Only Linux can."""
    if not CORES:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def times(ratio):
    return f"{ratio:,.0f} x" if ratio >= 20 else f"{ratio:.1f} x" if ratio >= 2 else f"{ratio:.2f} x"


def seconds(value):
    return f"{value:.2f} s" if value >= 0.1 else f"{value * 1e3:.3g} ms"


def length(duration_s):
    unit, name = (3600, "h") if duration_s >= 3600 else (60, "min") if duration_s >= 60 else (1, "s")
    return f"{duration_s / unit:.3g} {name}"
