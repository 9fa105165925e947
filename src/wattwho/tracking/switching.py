"""One switching, as the tracker weighs it: the steps on its phases, their view, and their signature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattwho.detection.readings import Step
from wattwho.records import CHARGER, Floats
from wattwho.tracking.matching import Change
from wattwho.view import EventView

_CLEAR_W = 30.0


@dataclass(frozen=True)
class Switching:
    steps: dict[int, Step]
    """By phase."""
    view: EventView
    change: Change
    quiet_since_s: float
    """When the switching before it had settled. A surge before that was not this one's."""

    @property
    def phases(self) -> tuple[int, ...]:
        return tuple(self.steps)

    @property
    def time_s(self) -> float:
        return self.view.start_s

    @property
    def lasted_s(self) -> float:
        return self.view.settled_s - self.view.start_s

    @property
    def overshoot_w(self) -> float:
        """By how much its first tenth of a second drew more than its last, as a motor running up does."""
        trace, start = self.view.trace_w, self.view.start_cycle
        return float(trace[start + 1 : start + 7].mean() - trace[-6:].mean())

    @cached_property
    def has_inrush(self) -> bool:
        """Whether the power went far past where it settled, however briefly."""
        settled_w = self.view.trace_w[self.view.settled_cycle + 8 :].max(initial=self.view.power_w)
        return bool(self._transient_w.max() - settled_w > max(_CLEAR_W, 0.3 * self.view.power_w))

    @cached_property
    def has_surge(self) -> bool:
        """Whether a capacitor was filled, which takes a cycle or two. A wandering load overshoots for longer."""
        trace = self._transient_w
        spike_w = (trace[3:-3] - np.maximum(trace[:-6], trace[6:])).max(initial=0)
        least_w = max(_CLEAR_W, 0.7 * self.view.power_w)
        return bool(spike_w > least_w and spike_w > least_w + np.ptp(self.view.trace_w[-12:]))

    def is_plugged_in(self, kind: str) -> bool:
        """A step that a running supply makes by itself is abrupt. A new one has a surge, or a charger's ramp."""
        return self.has_surge or (kind == CHARGER and self.lasted_s > 1.5)

    @property
    def _transient_w(self) -> Floats:
        view = self.view
        lead = max(round((view.start_s - self.quiet_since_s) * view.mains_hz), 3)
        return view.trace_w[max(view.start_cycle - lead, 0) : view.settled_cycle + 8]
