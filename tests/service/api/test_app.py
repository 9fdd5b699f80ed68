import re

import psutil
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.checks import not_a_server_error

from tests.service.api.problems import problem
from tests.service.lender import APPLICANT
from tests.service.waiting import wait_for


def test_every_example_in_the_docs_works_as_it_stands(client):
    def bodies():
        paths = client.get("/openapi.json").json()["paths"]
        contents = {path: paths[path].get("post", {}).get("requestBody", {}).get("content", {}) for path in paths}
        return {
            path: content["application/json"] for path, content in contents.items() if "application/json" in content
        }

    wait_for(lambda: "examples" in bodies()["/v1/verify"])
    shown = bodies()
    assert "examples" not in shown.pop("/v1/reasons")  # It needs real people, whom no bundled model has.
    for path, body in shown.items():
        for example in body["examples"].values():
            response = client.post(path, json=example["value"])
            assert response.status_code == 200, (path, response.text)
            result = response.json()
            assert result.get("status", "found") in ("found", "verified"), (path, result)
            assert result.get("verdict") != "unknown"


@pytest.mark.parametrize(
    "path", ["/", "/healthz", "/docs", "/v1/models/heloc", "/v1/audits/none", "/static/index.html"]
)
def test_head_is_get_without_the_body(client, path):
    head, get = client.head(path), client.get(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert all(head.headers[name] == get.headers[name] for name in ("content-type", "content-length"))


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/v1/check", "POST"),
        ("/v1/models", "GET, HEAD, POST"),
        ("/v1/audits/any", "DELETE, GET, HEAD"),
        ("/v1/audits/any/cancel", "POST"),
        *((path, "GET, HEAD") for path in ("/", "/healthz", "/openapi.json", "/static/index.html")),
    ],
)
def test_a_wrong_method_is_told_all_the_right_ones(client, path, allowed):
    response = client.put(path)
    assert allowed in problem(response, 405)
    assert response.headers["allow"] == allowed
    assert (client.head(path).status_code == 405) == ("HEAD" not in allowed)


def test_the_docs_load_nothing_from_other_hosts(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links and all(link.startswith("/docs/") and client.get(link).status_code == 200 for link in links)


def test_the_log_follows_a_request_by_its_id_and_holds_no_values(client, server, lender):
    for debt in (48213, "48213 pounds"):
        body = {"model": lender, "point": APPLICANT | {"debt": debt}, "delta": 0.01}
        response = client.post("/v1/check?debt=48213", json=body, headers={"x-request-id": "trace-7"})
    assert response.headers["x-request-id"] == "trace-7"

    def statuses():
        return [line["status"] for line in server.events("request") if line["request_id"] == "trace-7"]

    wait_for(lambda: statuses() == [200, 422], seconds=10)
    assert not re.search(r"\b48213\b", re.sub(r'"pid": \d+|127.0.0.1:\d+', "", server.log.read_text()))
    assert re.fullmatch("[0-9a-f]{16}", client.get("/healthz", headers={"x-request-id": "<b>"}).headers["x-request-id"])


def test_metrics_count_requests_by_route(client):
    def value(name, **labels):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return sum(s.value for f in families for s in f.samples if s.name == name and s.labels == labels)

    labels = {"method": "GET", "route": "/v1/models/{id}", "status": "200"}
    before = value("surefoot_requests_total", **labels)
    client.get("/v1/models/heloc")
    assert value("surefoot_requests_total", **labels) == before + 1
    assert value("surefoot_workers_ready", pool="requests") == 1


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's memory maps")
def test_the_server_process_loads_no_parser_and_no_solver(client, server, lender):
    client.post("/v1/generate", json={"model": lender, "point": APPLICANT, "delta": 0.01, "certificate": True})
    libraries = " ".join(mapping.path for mapping in psutil.Process(server.process.pid).memory_maps())
    assert "pydantic_core" in libraries
    assert not re.search("onnx|highs|llvmlite", libraries)


def test_workers_send_no_telemetry(server):
    workers = psutil.Process(server.process.pid).children()
    assert {worker.environ()["ORT_DISABLE_TELEMETRY"] for worker in workers} == {"1"}


def test_schemathesis_finds_no_server_error(server, lender):
    """Half of the JSON bodies get a real model and point, without which no option would reach a worker."""
    schema = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())
    modes = list(schemathesis.GenerationMode)
    for operation in (result.ok() for result in schema.get_all_operations()):

        @settings(
            max_examples=12,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.booleans())
        def fuzz(case, real):
            if real and isinstance(case.body, dict) and "point" in case.body:
                case.body |= {"model": lender, "point": APPLICANT, "timeout": 1}
            case.call_and_validate(base_url=server.url, checks=[not_a_server_error], timeout=300)

        fuzz()
