"""The main job: a recording through a monitor, into a result."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from wattwho.alarms import OVERDUE_AFTER_S, SENSITIVITY
from wattwho.arguments import takes_a_recording
from wattwho.errors import InputError
from wattwho.monitor import Monitor
from wattwho.options import InputOptions
from wattwho.recognition.model import Model, ModelChoice, choose_model
from wattwho.records import Appliance, Chunk, Waveform
from wattwho.result import Collector, Provenance, Result
from wattwho.sources import Recording, open_recording

if TYPE_CHECKING:
    from wattwho.store import Sketch

__all__ = ["Collector", "Result", "analyze"]

PathName = str | PathLike[str]
Analysable = Waveform | Recording | PathName | Sequence[PathName]
Progress = Callable[[float, float | None], None]
_PROGRESS_EVERY_S = 1800


@takes_a_recording
def analyze(
    source: Analysable,
    *,
    model: ModelChoice = "default",
    site: PathName | None = None,
    meter: str | None = None,
    appliances: Iterable[Appliance] = (),
    overdue_after_s: float = OVERDUE_AFTER_S,
    sensitivity: float = SENSITIVITY,
    keep_shapes: bool = True,
    progress: Progress | None = None,
    check: Callable[[Result], object] = lambda result: None,
    **options: Any,
) -> Result:
    """Find the events, runs, energy and alarms of a waveform, a file, or the files or folder of one meter.

    `options` say how to read a file: `volts_scale`, `amps_scale`, `rate`, `voltage`, `current`, `clamp` and the rest
    of `wattwho.options.InputOptions`.
    `model` is "default", "deit", "concat", a model folder, or a function that takes an `EventView` and returns
    probabilities by type, such as {"heater": 0.9, "motor": 0.1}.
    With a `site`, its calibration applies to files, its appliances are recognised and the result is added to its
    history. Without one, `appliances` may be those of an earlier result.
    Without `keep_shapes` or a site, events have no `shape`, which is most of a long result's memory.
    `progress` is called with the seconds done, and the total where it is known.
    `check` sees the result before a site does, and may raise to keep it out.
    """
    settings = InputOptions(**options)
    if site is not None and not isinstance(source, Waveform | Recording):
        from wattwho.store.calibration import calibrated

        settings = calibrated(settings, site, meter)
    source = prepare(source, settings)
    new_monitor = partial(
        Monitor,
        source.rate,
        phases=source.phases,
        model=model,
        clamp=settings.clamp,
        phase_error_deg=settings.phase_error_deg,
        overdue_after_s=overdue_after_s,
        sensitivity=sensitivity,
    )
    provenance = Provenance(
        model=str(model) if isinstance(model, str | PathLike) else choose_model(model).name,
        source=source.name if isinstance(source, Recording) else None,
        meter=meter,
        volts_scale=settings.volts_scale,
        amps_scale=settings.amps_scale,
    )
    if site is None:
        result = run_monitor(source, new_monitor(appliances=appliances), progress, collector=Collector(keep_shapes))
        return replace(result, provenance=provenance)

    from wattwho.store import Reading, Site, Sketch, identify
    from wattwho.store.identity import never_repeated

    with Site.open(site, create=True) as opened, (store := opened.meter(meter, create=True)).turn():
        # Identified first: a file that grows meanwhile must not be taken for one that was read to its end.
        identity, known, sketch = identify(source, settings, str(provenance.model)), store.appliances(), Sketch()
        if not isinstance(model, str | PathLike | Model):
            identity = never_repeated(identity)  # a function may have changed since its last call
        check(result := run_monitor(source, new_monitor(appliances=known), progress, sketch))
        result = store.add_recording(Reading(identity, result, sketch), known)
        return replace(result, provenance=replace(provenance, meter=store.name))


def prepare(source: Analysable, options: InputOptions) -> Waveform | Recording:
    """A waveform with the options' scales, or files opened with them."""
    if isinstance(source, Waveform):
        return scaled(source, options)
    recording = source if isinstance(source, Recording) else open_recording(source, options)
    if recording is not source:
        recording.survey.forget_samples()
    for note in recording.notes:
        logging.getLogger("wattwho").info("%s", note)
    return recording


def run_monitor(
    source: Waveform | Recording,
    monitor: Monitor,
    progress: Progress | None = None,
    sketch: "Sketch | None" = None,
    until_s: float = math.inf,
    collector: Collector | None = None,
) -> Result:
    """The whole source through a monitor; or, with no flush, its chunks up to the first that ends after `until_s`."""
    collector = collector or Collector()
    for chunk in _pieces(source) if isinstance(source, Waveform) else source.chunks():
        collector.add(monitor.push(chunk))
        if sketch:
            sketch.add(chunk, source.rate, source.phases)
        if progress:
            progress(monitor.time_s, source.duration_s)
        if monitor.time_s > until_s:
            return collector.result(monitor.time_s, source.start)
    collector.add(monitor.flush())
    if monitor.mains_hz is None:
        raise InputError(_why_no_mains(monitor))
    return collector.result(monitor.time_s, source.start)


def scaled(waveform: Waveform, options: InputOptions) -> Waveform:
    """With the scales and the rate that the options give."""
    if options.volts_scale is options.amps_scale is options.rate is None:
        return waveform
    volts, amps = waveform.volts * (options.volts_scale or 1), waveform.amps * (options.amps_scale or 1)
    return Waveform(volts, amps, options.rate or waveform.rate, waveform.start)


def _pieces(waveform: Waveform) -> Iterator[Chunk]:
    size = round(_PROGRESS_EVERY_S * waveform.rate)
    for start in range(0, waveform.samples, size):
        yield Waveform(
            waveform.volts[..., start : start + size], waveform.amps[..., start : start + size], waveform.rate
        )


def _why_no_mains(monitor: Monitor) -> str:
    if monitor.time_s < 0.1:
        return (
            f"The recording lasts {1000 * monitor.time_s:.3g} ms, and no mains could be followed in it: analysis needs "
            "a tenth of a second or more. `wattwho info` measures as little as two cycles."
        )
    ends_in_gap = any(issue.kind == "gap" for issue in monitor.open_issues())
    return (
        f"No mains was found in {monitor.time_s:.3g} s at {monitor.rate:g} samples a second: the voltage should be a "
        "50 or 60 Hz sinusoid of 100 to 250 V. Check --voltage, --volts-scale and --rate with `wattwho info`."
    ) + ends_in_gap * " Samples are missing, or the current is far too large, so check --current and --amps-scale too."
