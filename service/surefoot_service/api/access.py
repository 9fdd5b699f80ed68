"""Who may make a request. Decided before its body is read, and from its method, so no route can forget to ask."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from surefoot_service.api.problems import Problem
from surefoot_service.store import keys
from surefoot_service.store.roles import Role

PUBLIC_PATHS = ("/", "/docs", "/openapi.json", "/favicon.ico", "/healthz")
PUBLIC_PREFIXES = ("/static/", "/docs/")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def role_needed(method: str, path: str) -> Role | None:
    """Reading and verifying are an auditor's, deleting is an admin's, and the rest an analyst's."""
    if path in PUBLIC_PATHS or path.startswith(PUBLIC_PREFIXES):
        return None
    if method in ("GET", "HEAD") or path in ("/v1/verify", "/v1/verify/bundle"):
        return Role.AUDITOR
    return Role.ADMIN if method == "DELETE" else Role.ANALYST


@dataclass
class Access:
    """Middleware. Once the database holds a key, requests need one. Until then they must come from this machine."""

    app: ASGIApp
    database: sa.Engine
    keyed: bool = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._admit(scope)
        await self.app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        needed = role_needed(scope["method"], scope["path"])
        foreign = _foreign_header(headers)
        if needed is None and foreign is None:
            return  # Without the database, so that /healthz answers whatever it is doing.
        self.keyed = self.keyed or await run_in_threadpool(keys.required, self.database)
        if foreign and not self.keyed:
            advice = "Use http://localhost, or make an API key with `surefoot keys create`."
            raise Problem(403, f"The {foreign} header is not this server's own loopback address. {advice}")
        if needed and self.keyed:
            key = await self._authenticate(headers)
            scope["state"]["key"] = key
            if not key.role.covers(needed):
                raise Problem(403, f"This needs the role {needed}, and your key has the role {key.role}.")

    async def _authenticate(self, headers: Headers) -> keys.Key:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        secret = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        if secret and (key := await run_in_threadpool(keys.find, self.database, secret)):
            return key
        fault = "This API key is unknown or revoked." if secret else "This server needs an API key."
        detail = f"{fault} Send a valid one in the header Authorization: Bearer KEY."
        raise Problem(401, detail, "key", {"WWW-Authenticate": 'Bearer realm="surefoot"'})


def _foreign_header(headers: Headers) -> str | None:
    """A foreign Host is a rebound DNS name, and a foreign Origin is another site's page in the user's browser."""
    port = _loopback_port(f"http://{headers.get('host', '')}")
    if port is None:
        return "Host"
    return "Origin" if "origin" in headers and _loopback_port(headers["origin"]) != port else None


def _loopback_port(url: str) -> int | None:
    try:
        parts = urlsplit(url)
        bare = url == f"http://{parts.netloc}" and "@" not in url
        return (parts.port or 80) if bare and is_loopback(parts.hostname or "") else None
    except ValueError:
        return None
