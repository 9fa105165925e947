"""The bounded past that learning reads: a signature for each minute, the steps, and the runs."""

import struct
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wattwho.mains.signature import LENGTH
from wattwho.records import Event, Floats, Usage
from wattwho.tracking.circuits import CIRCUITS, fit_circuit
from wattwho.tracking.outputs import Background, Track, Transition

WINDOW_S = 3 * 86_400.0
"""How far back learning looks, and so how far back it may correct."""
MOST_RUNS = 3000
MINUTE = np.dtype(
    [("start_s", "f8"), ("signature", "f4", LENGTH), ("unknown", "f4", LENGTH), ("sigma_w", "f4")]
)  # the last three are those of a `Background`
_PACKED_MINUTE = struct.Struct(f"=d{2 * LENGTH + 1}f")
STEP = np.dtype(
    [
        ("time_s", "f8"),
        ("sign", "i1"),
        ("has_surge", "?"),
        ("circuit", "i1"),  # its place in CIRCUITS
        ("log_p", "f4"),  # of a load that has not been met
        ("change", "f4", LENGTH),  # turned so that it draws power
        ("variances", "f4", LENGTH),
    ]
)
CIRCUIT_NAMES = list(CIRCUITS)

_LEAST_STEP_W, _LARGEST_STEP_W = 9.0, 1.2 * max(circuit.largest_slow_w for circuit in CIRCUITS.values())
_LARGEST_SLOW_W = np.array([0 if each.is_chopped else each.largest_slow_w for each in CIRCUITS.values()])
_MOST_STEPS = 20_000
_UNKNOWN_SHARE = 0.15
"""An error along one direction counts as this share of an error in all of them."""


def step_row(time_s: float, change: Floats, variances: Floats, has_surge: bool) -> bytes:
    """A STEP, or nothing if no slow load can have made it."""
    change_w = float(change[0])
    if not _LEAST_STEP_W < abs(change_w) < _LARGEST_STEP_W:
        return b""
    change = change if change_w > 0 else -change
    fit = fit_circuit(change, np.diag(variances))
    row = (time_s, 1 if change_w > 0 else -1, has_surge, CIRCUIT_NAMES.index(fit.circuit), fit.log_p, change, variances)
    return np.array(row, STEP).tobytes() if fit.power_w else b""


def may_be_slow(steps: Any) -> Any:
    """Whether each STEP can be the start or the stop of a slow load."""
    return steps["change"][:, 0] < _LARGEST_SLOW_W[steps["circuit"]]


@dataclass(eq=False)
class PastRun:
    track: Track
    appliance_id: int = 0
    load: int | None = None
    """The number of the learnt load whose run it is."""
    sent_as: tuple[int, str] = (0, "")
    """The appliance and the name that it was last sent with."""
    is_pinned: bool = False
    """A user said whose it is."""
    wh_by_minute: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """As it has been booked."""
    events: dict[int, Event] = field(default_factory=dict)


class PhasePast:
    def __init__(self) -> None:
        self._minutes: deque[bytes] = deque()
        self._steps: deque[bytes] = deque(maxlen=_MOST_STEPS)
        self._new_steps: deque[Transition] = deque(maxlen=_MOST_STEPS)
        """They are fitted only when learning asks for them."""
        self._seen: list[Background] = []
        self.metered_s: defaultdict[int, float] = defaultdict(float)
        self.always_on_wh: defaultdict[int, float] = defaultdict(float)
        """Both by the minute's number."""
        self.volts = 0.0
        """As last seen."""

    def add_background(self, background: Background) -> None:
        self.volts = background.volts
        if self._seen and background.time_s // 60 != self._seen[0].time_s // 60:
            self._close_minute()
        self._seen.append(background)

    def add_step(self, step: Transition) -> None:
        self._new_steps.append(step)

    def arrays(self, from_s: float) -> tuple[Any, Any]:
        """The minutes and the steps since then. Earlier ones are forgotten."""
        new = (step_row(step.time_s, step.change, step.variances, step.has_surge) for step in self._new_steps)
        self._steps.extend(filter(None, new))
        self._new_steps.clear()
        for rows in (self._minutes, self._steps):
            while rows and np.frombuffer(rows[0], "f8", 1)[0] < from_s:
                rows.popleft()
        for table in (self.metered_s, self.always_on_wh):
            for minute in [minute for minute in table if minute < from_s // 60]:
                del table[minute]
        return np.frombuffer(b"".join(self._minutes), MINUTE), np.frombuffer(b"".join(self._steps), STEP)

    def _close_minute(self) -> None:
        """A minute is the interquartile mean of the moments in which the fast loads left the least error."""
        seen, self._seen = self._seen, []
        errors_w = [each.sigma_w + _UNKNOWN_SHARE * abs(each.unknown.item(0)) for each in seen]
        limit_w = 1.2 * min(errors_w) + 0.3
        best = [each for each, error_w in zip(seen, errors_w, strict=True) if error_w <= limit_w]
        best.sort(key=lambda each: each.signature.item(0))
        best = best[len(best) // 4 : len(best) - len(best) // 4]
        signature = sum([each.signature for each in best[1:]], best[0].signature) / len(best)
        row = seen[0].time_s // 60 * 60, *signature.tolist(), *best[0].unknown.tolist(), best[0].sigma_w
        self._minutes.append(_PACKED_MINUTE.pack(*row))


class Past:
    def __init__(self, phases: int) -> None:
        self.phases = [PhasePast() for _ in range(phases)]
        self.runs: dict[int, PastRun] = {}

    def add_usage(self, phase: int, usage: Usage) -> None:
        line, length_s = self.phases[phase], usage.end_s - usage.start_s
        first, last = int(usage.start_s // 60), int(usage.end_s // 60)
        for minute in range(first, last + 1):
            seconds = (
                length_s if first == last else min(usage.end_s, 60 * minute + 60) - max(usage.start_s, 60 * minute)
            )
            share = seconds / length_s
            line.metered_s[minute] += seconds * bool(usage.energy_wh)
            line.always_on_wh[minute] += share * usage.always_on_wh
            for run_id, energy_wh in usage.runs_wh.items():
                if run := self.runs.get(run_id):
                    run.wh_by_minute[minute] += share * energy_wh

    def forget_before(self, time_s: float) -> None:
        ended = sorted(
            (run.track.run.off_s, run_id) for run_id, run in self.runs.items() if run.track.run.off_s is not None
        )
        for rank, (off_s, run_id) in enumerate(ended):
            if off_s < time_s or len(ended) - rank > MOST_RUNS:
                del self.runs[run_id]
        for run in self.runs.values():
            if run.track.run.on_s < time_s:
                run.events = {event.id: event for event in run.events.values() if event.time_s >= time_s}
                for minute in [minute for minute in run.wh_by_minute if minute < time_s // 60]:
                    del run.wh_by_minute[minute]
