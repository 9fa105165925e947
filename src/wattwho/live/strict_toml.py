"""Reads a TOML file into a pydantic model, naming the line of each mistake. No value is quoted: it may be a secret."""

import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wattwho.errors import InputError

M = TypeVar("M", bound=BaseModel)
Place = tuple[int | str, ...]

MAX_BYTES = 1_000_000
MISTAKES_SHOWN = 5


def load(path: Path, model: type[M]) -> M:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes. Check that it is the file of settings.")
        text = path.read_text("utf-8-sig")
        return model.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes (single ones if it holds a backslash), "
            "a number takes a decimal point, and a key may be given once."
        ) from None
    except ValidationError as error:
        lines = text.split("\n")
        # A misspelt key is also a missing one, and the misspelling is the one to show first.
        found = sorted(error.errors(), key=lambda each: each["type"] == "missing")[:MISTAKES_SHOWN]
        raise InputError("\n".join(f"{path}, {_explain(each, lines, model)}" for each in found)) from None


def _explain(mistake: ErrorDetails, lines: list[str], model: type[BaseModel]) -> str:
    place = tuple(part for part in mistake["loc"] if part != "[key]")
    key = ".".join(part for part in place if isinstance(part, str))
    if mistake["type"] == "missing":
        return f"line {_line_of(place[:-1], lines)}: {key} is missing. Add it to this table."
    if mistake["type"] == "extra_forbidden":
        known = _keys_at(model, place[:-1])
        close = get_close_matches(str(place[-1]), known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"The settings here are: {', '.join(known)}."
        return f"line {_line_of(place, lines)}: {key} is not a setting. {advice}"
    words = (
        "Give a table, under a heading in [brackets]"
        if mistake["type"] in ("model_type", "dict_type")
        else mistake["msg"]
    )
    words = words.removeprefix("Value error, ").replace("Input should", "It should").rstrip(".")
    return f"line {_line_of(place, lines)}: {key}: {words}."


def _line_of(place: Place, lines: list[str]) -> int:
    """tomllib keeps no positions, so find the shortest start of the file that holds the key."""

    def holds(count: int) -> bool:
        value: Any = next(_parsed_starts(lines, count))
        try:
            for part in place:
                value = value[part]
        except LookupError:
            return False
        return True

    return max(min(bisect_left(range(len(lines) + 1), True, key=holds), len(lines)), 1)


def _parsed_starts(lines: list[str], count: int) -> Iterator[dict[str, Any]]:
    for stop in range(count, len(lines) + 1):
        try:
            yield tomllib.loads("\n".join(lines[:stop]))
        except tomllib.TOMLDecodeError:
            continue  # cut inside a value of several lines


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    parts = iter(place)
    for part in parts:
        annotation = model.model_fields[str(part)].annotation
        if getattr(annotation, "__origin__", None) in (dict, list):
            next(parts)
        model = next(a for a in (annotation, *get_args(annotation)) if isinstance(a, type) and issubclass(a, BaseModel))
    return list(model.model_fields)
