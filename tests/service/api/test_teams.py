"""What one team stores, no route shows to another."""

import pytest

from benchmarks.server import serving
from surefoot_service.store.teams import stored_id
from tests.service.api.problems import problem
from tests.service.audits import finished
from tests.service.cli.running import invoke, json_rows
from tests.service.lender import APPLICANT, FEATURES, audit_files

KEYS = {
    "red": ["--team", "red", "--role", "admin"],
    "red analyst": ["--team", "red"],
    "blue": ["--team", "blue", "--role", "admin"],
    "default": ["--role", "admin"],
    "granted": ["--team", "blue", "--role", "auditor", "--grant", "red"],
    "granted admin": ["--team", "blue", "--role", "admin", "--grant", "red"],
}
POINTS = {"points": audit_files(2)["originals"]}
FORMS = {"audits": audit_files(2), "portfolios": POINTS, "comparisons": POINTS}
ABOUT_NO_TEAM = {("get", "/healthz"), ("get", "/metrics"), ("get", "/v1/images/signs"), ("post", "/v1/models")}
ABOUT_NO_TEAM |= {("get", "/v1/role"), ("post", "/v1/drafts")}


class Office:
    """A server on which team red has a model, a certificate and a record of each kind."""

    def __init__(self, client, data, secrets, onnx):
        self.client, self.data, self.secrets, self.onnx = client, data, secrets, onnx
        self.model, self.certificate = self.upload("red").json()["id"], self.certify("red")
        self.ids = {"models": self.model, "certificates": self.certificate["certificate_id"]}
        for kind, files in FORMS.items():
            form = {"model": self.model, "delta": 0.02} | ({"new": self.model} if kind == "comparisons" else {})
            self.ids[kind] = finished(client, client.post(f"/v1/{kind}", data=form, files=files).headers["location"])[
                "id"
            ]

    def by(self, who):
        self.client.headers["authorization"] = f"Bearer {self.secrets[who]}"
        return self.client

    def upload(self, who):
        return self.by(who).post("/v1/models", files={"onnx": (f"{who}.onnx", self.onnx), "features": FEATURES})

    def certify(self, who):
        id = self.by(who).get("/v1/models").json()[-1]["id"]
        return self.client.post(
            "/v1/check", json={"model": id, "point": APPLICANT, "delta": 0, "certificate": True}
        ).json()


@pytest.fixture(scope="module")
def office(tmp_path_factory, lender_file):
    data = tmp_path_factory.mktemp("teams") / "data"
    secrets = {
        who: invoke("keys", "create", who, "--data-dir", data, *options).stdout.strip() for who, options in KEYS.items()
    }
    with serving(data.parent, "--workers", "1") as server:
        yield Office(server.client, data, secrets, lender_file.read_bytes())


def requests_for(office, method, path, model):
    """The ways to name team red's things at this route, each with the field that must be refused; None for a 404."""
    kind, point = path.split("/")[2], {"model": model, "point": APPLICANT}
    if "{id}" in path:
        body = {"json": {"name": "ours"}} if method == "put" else {}
        return [
            (None, {"url": path.format(id=id)} | body) for id in (office.ids[kind], stored_id("red", office.ids[kind]))
        ]
    if kind == "points":
        return [("model", {"data": {"model": model}, "files": POINTS})]
    if kind in FORMS:
        form = {"model": model, "delta": 0.02} | ({"new": "heloc"} if kind == "comparisons" else {})
        further = [
            (name, form | {"model": "heloc", name: model})
            for name in {"portfolios": ["later"], "comparisons": ["new"]}.get(kind, [])
        ]
        return [(field, {"data": data, "files": FORMS[kind]}) for field, data in [("model", form), *further]]
    if path == "/v1/verify/bundle":
        red = {"authorization": f"Bearer {office.secrets['red']}"}
        bundle = office.client.get(f"/v1/audits/{office.ids['audits']}/bundle", headers=red).content
        return [("model", {"files": {"bundle": bundle}})]
    whole, batch = office.certificate["certificate"], {"job": "radius", "points": [APPLICANT]}
    bodies = {
        "/v1/check": [("model", point | {"delta": 0})],
        "/v1/generate": [
            ("model", point | {"delta": 0}),
            ("also", point | {"model": "heloc", "delta": 0, "also": [model]}),
        ],
        "/v1/frontier": [("model", point), ("also", point | {"model": "heloc", "also": [model]})],
        **{f"/v1/{job}": [("model", point)] for job in ("radius", "decide", "reasons")},
        "/v1/batch": [("model", batch | {"model": model})],
        "/v1/verify": [
            (None, {"certificate": office.ids["certificates"]}),
            ("model", whole),
            ("model", {"certificate": whole, "model": model}),
        ],
        **{f"/v1/images/{job}": [("model", {"model": model, "image": ""})] for job in ("check", "relight")},
        "/v1/policies/explain": [("model", {"model": model}), ("contrast", {"model": "maze", "contrast": model})],
    }
    return [(field, {"json": body}) for field, body in bodies[path]]


def routes(office):
    paths = office.client.get("/openapi.json").json()["paths"]
    return [(method, path) for path in paths for method in paths[path] if (method, path) not in ABOUT_NO_TEAM]


@pytest.mark.parametrize("who", ["blue", "default"])
def test_no_route_shows_another_teams_things(office, who):
    """A new route fails here until it is listed."""
    client = office.by(who)
    for method, path in routes(office):
        if method == "get" and "{id}" not in path:
            assert not [entry for entry in client.get(path).json() if not entry.get("bundled")], path
            continue
        for model in (office.model, stored_id("red", office.model)):
            for field, request in requests_for(office, method, path, model):
                detail = problem(client.request(method, **{"url": path} | request), 422 if field else 404, field)
                assert "There is no" in detail or "is not here" in detail, (path, detail)


@pytest.mark.parametrize("who", ["red analyst", "granted", "granted admin"])
def test_the_team_and_those_who_were_granted_it_read_everything(office, who):
    client = office.by(who)
    for path in (path for method, path in routes(office) if method == "get"):
        response = client.get(path.format(id=(id := office.ids[path.split("/")[2]])))
        assert response.status_code == 200 and ("{id}" in path or id in response.text), path
    assert client.post("/v1/verify", json={"certificate": office.ids["certificates"]}).json()["valid"]


def test_the_same_files_in_two_teams_are_two_copies(office):
    uploaded = office.upload("blue")
    assert (uploaded.status_code, uploaded.json()["id"], uploaded.json()["name"]) == (201, office.model, "blue.onnx")
    assert office.certify("blue")["certificate_id"] == office.ids["certificates"]
    for kind in ("models", "certificates"):
        url = f"/v1/{kind}/{office.ids[kind]}"
        assert office.by("blue").delete(url).status_code == 204 and office.by("blue").get(url).status_code == 404
        assert office.by("red").get(url).status_code == 200


def test_what_an_admin_makes_with_a_granted_model_is_their_own_teams(office):
    client = office.by("granted admin")
    url = client.post("/v1/audits", data={"model": office.model, "delta": 0}, files=FORMS["audits"]).headers["location"]
    assert finished(client, url).items() >= {"state": "done", "team": "blue"}.items()
    assert office.by("red").get(url).status_code == 404 and office.by("blue").delete(url).status_code == 204


def test_a_grant_can_be_taken_back_and_an_analyst_gets_none(office):
    url, keys = f"/v1/audits/{office.ids['audits']}", ("--data-dir", office.data)
    assert invoke("keys", "grant", "granted", *keys).exit_code == 0 and office.by("granted").get(url).status_code == 404
    assert invoke("keys", "grant", "granted", "red", *keys).exit_code == 0 and office.by("granted").get(url).is_success
    assert "analyst sees one team" in invoke("keys", "grant", "red analyst", "blue", *keys).stderr
    assert "team's name" in invoke("keys", "create", "x", "--team", "Red team", *keys).stderr
    assert [(key["team"], key["grants"]) for key in json_rows(invoke("keys", "list", "--json", *keys).stdout)][-1] == (
        "blue",
        ["red"],
    )
