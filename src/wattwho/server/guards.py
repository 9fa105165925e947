"""Who may ask what.

Tokens travel only in the Authorization header. No cookie exists, so a browser never vouches for another page.
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def owner_only(request: Request, bearer: _Bearer) -> None:
    if not (bearer and request.app.state.tokens.is_owner(bearer.credentials)):
        raise _unauthorised("the owner's token", "wattwho token --site DIR")


async def that_meter_only(request: Request, meter: str, bearer: _Bearer) -> None:
    if not (bearer and request.app.state.tokens.may_upload(bearer.credentials, meter)):
        raise _unauthorised("that meter's own token", "wattwho token --site DIR --meter NAME")


def _unauthorised(token: str, command: str) -> HTTPException:
    detail = f"This needs {token} in the header `Authorization: Bearer TOKEN`. `{command}` prints it."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class BrowserGuard:
    """Refuses what another web page sends, and tells browsers not to frame, sniff or keep what we send."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        # A link to the dashboard may come from anywhere: the page itself holds no data.
        if scope["type"] == "http" and scope["path"] != "/" and _from_another_page(Headers(scope=scope)):
            app = JSONResponse({"detail": "Another web page sent this request, and only the dashboard may."}, 403)
        await app(scope, receive, send_with_headers)


def _from_another_page(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and to loopback; elsewhere Origin tells."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
