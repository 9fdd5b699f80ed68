"""The guards answer before any worker is needed, so these tests run the application in this process, without any."""

import asyncio

import httpx
import pytest

from surefoot_service.api.app import create_app
from surefoot_service.store import keys
from surefoot_service.store.database import open_database
from surefoot_service.store.roles import Role
from tests.service.api.problems import problem


@pytest.fixture
def database(tmp_path):
    return open_database(tmp_path)


@pytest.fixture
def guarded(database, tmp_path):
    application = httpx.ASGITransport(create_app(database, tmp_path, workers=1, queue=1))

    async def handle(request):
        response = await application.handle_async_request(request)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

    transport = httpx.MockTransport(lambda request: asyncio.run(handle(request)))
    return httpx.Client(transport=transport, base_url="http://127.0.0.1:8000")


def bearer(database, role):
    return {"authorization": f"Bearer {keys.create(database, role, role)[1]}"}


def test_without_keys_only_the_servers_own_host_and_origin_are_served(guarded):
    for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"):
        assert guarded.get("/v1/audits", headers={"host": host, "origin": f"http://{host}"}).status_code == 200
    for host in ("bank.example", "localhost.bank.example", "bank.example@localhost", "localhost/x", "localhost:x", ""):
        assert "Host" in problem(guarded.get("/healthz", headers={"host": host}), 403)
    for origin in ("http://bank.example:8000", "null", "http://localhost:3000", "http://127.0.0.1.example:8000", ""):
        assert "Origin" in problem(guarded.post("/v1/check", headers={"origin": origin}), 403)


def test_with_keys_every_route_but_the_page_and_liveness_needs_one(guarded, database):
    keys.create(database, "ada", Role.ADMIN)
    paths = guarded.get("/openapi.json").json()["paths"]
    del paths["/healthz"]
    for path, operations in paths.items():
        for method in operations:
            response = guarded.request(method, path.replace("{id}", "0" * 32), content=b"{")
            problem(response, 401, "key")
            assert response.headers["www-authenticate"].startswith("Bearer")
    for path in ("/healthz", "/docs"):
        assert guarded.get(path, headers={"host": "bank.example"}).status_code == 200


def test_each_role_may_do_its_part_and_no_more(guarded, database):
    requests = [("GET", "/v1/audits"), ("POST", "/v1/check"), ("POST", "/v1/models"), ("DELETE", "/v1/audits/0")]
    statuses = {
        role: [guarded.request(*request, headers=bearer(database, role)).status_code for request in requests]
        for role in Role
    }
    assert statuses == {"auditor": [200, 403, 403, 403], "analyst": [200, 422, 422, 403], "admin": [200, 422, 422, 404]}
    too_deep = guarded.post("/v1/verify", content=b"[" * 99, headers=bearer(database, Role.AUDITOR))
    assert "nested" in problem(too_deep, 422)


def test_too_many_unfinished_audits_give_429(guarded, monkeypatch):
    monkeypatch.setattr("surefoot_service.api.limits.MAX_UNFINISHED_AUDITS", 0)
    response = guarded.post("/v1/audits", data={"model": "heloc", "delta": 0}, files={"explanations": b"id"})
    problem(response, 429)
    assert int(response.headers["retry-after"]) > 0


def test_a_revoked_key_stops_working_at_once_and_does_not_open_the_server(guarded, database):
    _, secret = keys.create(database, "ada", Role.AUDITOR)
    assert guarded.get("/metrics", headers={"x-api-key": secret}).status_code == 200
    keys.revoke(database, "ada")
    assert "revoked" in problem(guarded.get("/metrics", headers={"x-api-key": secret}), 401, "key")
    problem(guarded.get("/metrics"), 401, "key")
