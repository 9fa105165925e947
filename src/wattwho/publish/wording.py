"""What a notification says."""

from datetime import datetime, tzinfo

from wattwho.records import ALARM_CAVEAT, Alarm
from wattwho.store import Entry


def alarm_words(entry: Entry[Alarm], place: str, zone: tzinfo | None) -> tuple[str, str, str] | None:
    """What there is to tell of an alarm in this form: a word for the step, a title and a body."""
    alarm = entry.record
    if alarm.confirmed_s is None or alarm.state == "withdrawn":
        return None
    since = clock_words(entry.epoch + alarm.start_s, zone)
    if alarm.overdue_s is None:
        step, title = "confirmed", f"{place}: an e-bike battery is charging"
    else:
        step, title = "overdue", f"{place}: an e-bike battery has been charging for too long"
    return step, title, f"Since {since}, drawing {alarm.power_w:.0f} W. {alarm.evidence}\n{ALARM_CAVEAT}"


def clock_words(unix_s: float, zone: tzinfo | None) -> str:
    """With the day, since a message may wait long for a network."""
    return datetime.fromtimestamp(unix_s, zone).strftime("%H:%M on %d %B")
