"""Tells when the monitoring itself has stopped, since no alarm would come then."""

import logging
import time
from collections.abc import Callable, Sequence

from wattwho.errors import InputError
from wattwho.live.announcer import Announcer
from wattwho.live.config import SiteConfig
from wattwho.live.meter import LiveMeter
from wattwho.live.status import MeterStatus, Notice
from wattwho.publish.wording import clock_words
from wattwho.sources.checks import frequency_doubt

log = logging.getLogger("wattwho")

BLIND = "No charging alarm can be given until this is put right."


class Watchdog:
    def __init__(self, config: SiteConfig, announcer: Announcer, broadcast: Callable[[Notice], None]) -> None:
        self._config, self._announcer, self._broadcast = config, announcer, broadcast
        self._blind: dict[str, str] = {}
        """The key of the alert that each blind meter has had."""
        self._last: dict[str, MeterStatus] = {}
        self._live_at: dict[str, float] = {}
        self._rates_checked: set[str] = set()

    def check(self, meter: LiveMeter) -> None:
        status, now = meter.status, time.monotonic()
        before, self._last[meter.name] = self._last.get(meter.name), status
        if status.teaching != (before and before.teaching):
            self._broadcast(Notice(meter.name, "teaching", status.teaching.state if status.teaching else "cancelled"))
        if before is None or status.state != before.state:
            self._on_new_state(meter)
        self._check_rate(meter)
        if status.state == "live" or meter.name not in self._live_at:
            self._live_at[meter.name] = now
        long_dark = now - self._live_at[meter.name] > self._config.alarm.silent_after_s
        dead = long_dark and status.state in ("no_mains", "ended")
        if meter.source.live and (dead or status.state in ("silent", "failed")):
            self._on_blind(meter)
        elif status.state == "live" and (key := self._blind.pop(meter.name, None)):
            log.info("%s is measuring again.", meter.name)
            self._announcer.tell(meter.name, f"{key}/back", f"{meter.label}: the sensor is back", "All is as it was.")
            self._broadcast(Notice(meter.name, "resumed"))

    def storage_changed(self, problem: str, meters: Sequence[LiveMeter]) -> None:
        if problem:
            detail = f"{problem} Alarms are still given, and the history waits in memory."
            log.error("%s", detail)
            # One key, so that each address hears of it once a day however many meters it follows.
            key = f"storage/{time.time() // 86_400:.0f}"
            for meter in meters:
                self._announcer.tell(meter.name, key, f"{self._config.name}: the history is not being saved", detail)
        else:
            detail = "The history is being saved again."
            log.info("%s", detail)
        for meter in meters:
            self._broadcast(Notice(meter.name, "storage", detail))

    def _check_rate(self, meter: LiveMeter) -> None:
        """Once for each sensor. A file's rate is checked as it is opened."""
        if meter.name in self._rates_checked or not (meter.source.live and meter.session):
            return
        if mains_hz := meter.session.monitor.mains_hz:
            self._rates_checked.add(meter.name)
            if doubt := frequency_doubt(mains_hz, meter.session.monitor.rate):
                log.warning("%s: %s", meter.name, doubt)

    def _on_new_state(self, meter: LiveMeter) -> None:
        status, error = meter.status, meter.end.error if meter.end else None
        if status.state == "no_mains":
            log.warning("%s: %s", meter.name, status.detail)
        elif status.state == "failed":
            log.error(
                "%s has stopped: %s",
                meter.name,
                status.detail,
                exc_info=None if isinstance(error, InputError) else error,
            )
        elif status.state == "ended" and error:
            log.info("%s", status.detail)
        if status.state in ("ended", "failed"):
            self._broadcast(Notice(meter.name, status.state, status.detail))

    def _on_blind(self, meter: LiveMeter) -> None:
        if meter.name in self._blind:
            return
        status = meter.status
        # The clock stands still while nothing arrives, so a restart does not tell of the same silence again.
        key = self._blind[meter.name] = f"silent/{meter.name}/{status.clock:.0f}"
        body = f"As of {clock_words(time.time(), self._config.zone)}. {status.detail} {BLIND}"
        if status.state == "silent":
            log.warning("%s is silent. %s %s", meter.name, status.detail, BLIND)
        self._announcer.tell(meter.name, key, f"{meter.label}: the sensor is silent", body)
        self._broadcast(Notice(meter.name, "silent", status.detail))
