"""Records as they are decided, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from wattwho.server.parameters import Runner

BACKLOG = 10_000
STATUS_EVERY_S = 1.0

router = APIRouter(prefix="/api", tags=["Reading"])


async def _known_meter(runner: Runner, meter: str | None = None) -> str | None:
    """Checked before the stream begins, while the answer can still be a 404."""
    return meter and runner.status(meter).name


@router.get("/stream", response_class=EventSourceResponse)
async def stream(
    request: Request, runner: Runner, meter: Annotated[str | None, Depends(_known_meter)]
) -> AsyncIterator[ServerSentEvent]:
    """Each record once it is stored. With `meter`, only that meter's, and its `status` every second."""
    loop = asyncio.get_running_loop()
    waiting: asyncio.Queue[Any] = asyncio.Queue(BACKLOG)
    behind = asyncio.Event()

    def enqueue(item: Any) -> None:
        try:
            waiting.put_nowait(item)
        except asyncio.QueueFull:
            behind.set()

    def on_record(item: Any) -> None:
        if not meter or item.meter == meter:
            loop.call_soon_threadsafe(enqueue, item)

    unsubscribe = runner.subscribe(on_record)
    try:
        yield ServerSentEvent(comment="subscribed")
        # A reader that falls behind is cut off, so that it never misses a record unawares.
        while not (behind.is_set() or request.app.state.stopping()):
            if meter:
                yield ServerSentEvent(event="status", data=runner.status(meter).to_dict())
            deadline = loop.time() + STATUS_EVERY_S
            while loop.time() < deadline:
                with suppress(TimeoutError):
                    record = (await asyncio.wait_for(waiting.get(), deadline - loop.time())).to_dict()
                    yield ServerSentEvent(event=record["record"], data=record)
    finally:
        unsubscribe()
