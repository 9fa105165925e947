"""The rate and start that a file states beside its samples: in title rows, attributes or lone variables."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from wattwho.options import DateOrder
from wattwho.sources.moments import from_text, from_unix
from wattwho.sources.naming import fold

_RATE_KEY = re.compile(r"(?:fs|sr|rate|sampl(?:e|ing)(?:rate|freq(?:uency)?)|samplespersecond)(k?hz)?")
_STEP_KEY = re.compile(r"(?:dt|deltax|deltat|[xt]?increment|tinterval|sampl(?:e|ing)(?:interval|period))([muμn]?s)?")
_START_KEY = re.compile(r"start(?:time|timestamp|date|utc)?|t0|timestamp")
_VALUE = re.compile(r"(?:\w+:)?\s*(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*([kmuμn]?(?:hz|sa?/s|sps|s))?")
_RATE_FACTORS = {"k": 1e3, "m": 1e6}
_STEP_FACTORS = {"m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}


def _texts(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        yield (
            re.sub(r"[\W_]", "", fold(key)),
            value.decode(errors="replace") if isinstance(value, bytes) else str(value),
        )


def stated_rate(facts: Mapping[str, Any]) -> float | None:
    for key, text in _texts(facts):
        if not (value := _VALUE.fullmatch(fold(text))):
            continue
        number = float(value[1].replace(",", "."))
        if match := _RATE_KEY.fullmatch(key):
            return number * _RATE_FACTORS.get((value[2] or match[1] or " ")[0], 1.0)
        if (match := _STEP_KEY.fullmatch(key)) and number:
            return float(f"{1 / (number * _STEP_FACTORS.get((value[2] or match[1] or ' ')[0], 1.0)):.12g}")
        # BLOND's name for the rate; elsewhere it is the grid's.
        if key == "frequency" and number >= 1000:
            return number
    return None


def stated_start(facts: Mapping[str, Any], order: DateOrder | None = None) -> datetime | None:
    texts = dict(_texts(facts))
    starts = [f"{texts.get('startdate', '')} {texts.get('starttime', '')}"]
    starts += [text for key, text in texts.items() if _START_KEY.fullmatch(key)]
    moments = (
        from_unix(float(text)) if re.fullmatch(r"\d+\.?\d*", text) else from_text(text, order) for text in starts
    )
    return next(filter(None, moments), None)


def stated_trigger(facts: Mapping[str, Any], order: DateOrder | None = None) -> datetime | None:
    texts = dict(_texts(facts))
    return from_text(f"{texts.get('triggerdate', '')} {texts.get('triggertime', '')}", order)
