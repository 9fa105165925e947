"""The route by which a sensor sends its samples."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from wattwho.live import MAX_UPLOAD_BYTES
from wattwho.server.parameters import Json, Runner
from wattwho.store.queries import MAX_ID

router = APIRouter(prefix="/api/meters/{meter}", tags=["Sensors"])

_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/samples", max_body_size=MAX_UPLOAD_BYTES, openapi_extra={"requestBody": _BODY})
async def upload(
    request: Request, runner: Runner, meter: str, sequence: Annotated[int, Query(ge=0, le=MAX_ID)]
) -> Json:
    """Interleaved little-endian int16, voltage first. Number the blocks in order; a retry counts once."""
    # Read here, not as a parameter, so that a body is taken in only once its token has passed.
    receipt = await run_in_threadpool(runner.upload, meter, sequence, await request.body())
    return {"sequence": receipt.sequence, "duplicate": receipt.duplicate}
