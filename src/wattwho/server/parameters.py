"""What the routes take."""

from typing import Annotated, Any

from fastapi import Body, Depends, Path, Query, Request

from wattwho.live import SiteRunner
from wattwho.store import MeterStore
from wattwho.store.queries import MAX_ID, MAX_LIMIT

Json = dict[str, Any]


async def _runner(request: Request) -> SiteRunner:
    runner: SiteRunner = request.app.state.runner
    return runner


Runner = Annotated[SiteRunner, Depends(_runner)]


def _store(runner: Runner, meter: str) -> MeterStore:
    return runner.site.meter(meter)


Store = Annotated[MeterStore, Depends(_store)]

Id = Annotated[int, Path(ge=0, le=MAX_ID)]
IdField = Annotated[int, Body(embed=True, ge=0, le=MAX_ID)]
IdFilter = Annotated[int | None, Query(ge=0, le=MAX_ID)]
NameField = Annotated[str, Body(embed=True)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Time = Annotated[float | None, Query(allow_inf_nan=False, description="Unix seconds.")]
