"""The end of a load that had no run of its own: it was on before we looked, or started together with another."""

from dataclasses import replace

from wattwho.mains.signature import likeness
from wattwho.records import CHARGER, UNKNOWN
from wattwho.tracking.ledger import LARGEST_NEW_ALWAYS_ON_W
from wattwho.tracking.loads import Load
from wattwho.tracking.matching import power_of
from wattwho.tracking.runs import Runs
from wattwho.tracking.switching import Switching

_SMALLEST_PART_W = 25.0


def stop_whole(runs: Runs, load: Load, fall: Switching) -> None:
    """End the load that made a whole step. If it was inherited, only now is its own current known."""
    books, view, left = runs.books, fall.view, load.signature + fall.change.signature
    if not load.is_inherited:
        runs.stop(load, view)
        return
    others_wh = load.energy_wh * max(power_of(left), 0.0) / power_of(load.signature)
    books.backdate(load, fall.time_s, -others_wh, None, -others_wh)
    books.name(load, view)
    runs.stop(load, view)
    for phase, step in fall.steps.items():
        ledger = books.ledgers[phase]
        ledger.move_base(left[ledger.span])
        ledger.base_least_w = float(ledger.base[0])
        runs.reconcilers[phase].inheritance.search_again(step.after, fall.time_s)


def leave_base(runs: Runs, fall: Switching) -> None:
    """Give a run, after the fact, to a load that had been taken for a part of the base."""
    books, ((phase, step),) = runs.books, fall.steps.items()
    ledger = books.ledgers[phase]
    hours, always_on_w = (fall.time_s - ledger.base_since_s) / 3600, ledger.always_on_w
    load = books.open(-fall.change.signature, fall.phases, ledger.base_since_s, ledger.base_since_s, 0.0)
    ledger.move_base(fall.change.signature[ledger.span])
    books.backdate(load, fall.time_s, load.power_w * hours, None, (always_on_w - ledger.always_on_w) * hours)
    books.name(load, fall.view)
    runs.stop(load, fall.view)
    runs.reconcilers[phase].inheritance.search_again(step.after, fall.time_s)


def leave_host(runs: Runs, host: Load, fall: Switching) -> bool:
    """Part of a run has gone: it has levels, or was two loads, or gave way to another. False if none is likely."""
    change, left = fall.change, host.signature + fall.change.signature
    is_alike = likeness(-change.signature, host.signature) > 0.98 and likeness(left, host.signature) > 0.95
    least_w = max(_SMALLEST_PART_W, 5 * change.noise_w)
    if host.is_inherited and host.type == CHARGER and fall.view.power_w < 0.5 * host.power_w:
        _split(runs, host, fall)
    elif host.is_inherited and power_of(left) < min(LARGEST_NEW_ALWAYS_ON_W, fall.view.power_w):
        stop_whole(runs, host, fall)
    elif len(fall.phases) > 1 or (not host.is_inherited and (is_alike or runs.is_starting(host, fall.time_s))):
        runs.lower(host, fall)
    elif host.is_inherited:
        _split(runs, host, fall)
    elif host.type == CHARGER or host.is_restless(fall.time_s) or fall.view.power_w < least_w:
        return False
    elif runs.books.classify(fall.view).type != UNKNOWN:
        _split(runs, host, fall)
    elif fall.view.power_w > 0.3 * host.power_w:
        _give_way(runs, host, fall)
    else:
        return False
    return True


def _split(runs: Runs, host: Load, fall: Switching) -> None:
    books, change, ((phase, step),) = runs.books, fall.change, fall.steps.items()
    ledger = books.ledgers[phase]
    load = books.open(-change.signature, fall.phases, host.on_s, host.on_s, change.noise_w)
    books.backdate(load, fall.time_s, host.energy_wh * min(load.power_w / max(host.power_w, 1), 1), host, 0.0)
    books.move(host, change.signature)
    host.peak = 0.0
    staying = step.after.view(ledger.amps_of(host.signature[ledger.span]), host.on_s)
    books.name(load, fall.view)
    if host.type == CHARGER:
        books.announce(host)
    else:
        books.name(host, staying)
    if start := runs.starts.pop(host, None):
        books.event(host, "on", replace(start.view, amps=staying.amps), start.event.id)
        books.event(load, "on", replace(start.view, amps=fall.view.amps))
    runs.stop(load, fall.view)
    if host.is_inherited:
        runs.reconcilers[phase].inheritance.search_again(step.after, fall.time_s)


def _give_way(runs: Runs, host: Load, fall: Switching) -> None:
    """The step looks like no load because it is two: `host` stopped just as a smaller one started."""
    books, view, ((phase, step),) = runs.books, fall.view, fall.steps.items()
    ledger, left = books.ledgers[phase], host.signature + fall.change.signature
    arrival = step.after.view(ledger.amps_of(left[ledger.span]), fall.time_s)
    runs.stop_among_others(host, fall)
    load = books.open(left, fall.phases, view.start_s, view.settled_s, fall.change.noise_w + host.doubt_w)
    books.name(load, arrival)
    books.event(load, "on", arrival)
