import json

import pytest

from surefoot import Model
from tests.service.api.problems import problem
from tests.service.lender import APPLICANT, FEATURES, save_lender, surplus


@pytest.fixture
def ask(client, lender):
    def ask(route, **options):
        response = client.post(f"/v1/{route}", json={"model": lender, "point": APPLICANT} | options)
        assert response.status_code == 200, response.text
        return response.json()

    return ask


def test_check_gives_the_row_that_python_gives(ask, lender_file, tmp_path):
    (tmp_path / "features.toml").write_text(FEATURES)
    expected = Model.load(lender_file, tmp_path / "features.toml").check(APPLICANT, 0.1, target="Refused").to_dict()
    assert expected["verdict"] == "robust"
    assert ask("check", delta=0.1, target="Refused") | {"seconds": 0} == expected | {"seconds": 0}


def test_a_refutation_has_its_counterexample_and_the_callers_id(ask):
    result = ask("check", point=[40, 50, 37], delta=0.11, target="Refused", id="half \N{SNOWMAN}")
    assert (result["verdict"], result["id"]) == ("not_robust", "half \N{SNOWMAN}")
    assert surplus(result["counterexample"]) > 10.5 - 1e-4


def test_changed_noise_shakes_only_what_differs_from_the_original(ask):
    plan = {"point": APPLICANT | {"income": 63}, "delta": 0.02}
    assert ask("check", **plan)["verdict"] == "not_robust"
    assert ask("check", **plan, noise="changed", original=APPLICANT)["verdict"] == "robust"


def test_radius_brackets_the_true_one(ask):
    result = ask("radius", target="Refused", tolerance=1e-3)
    assert result["proved"] <= 20.5 / 200 <= result["refuted"] + 1e-6 <= result["proved"] + 1.01e-3


@pytest.mark.parametrize("options", [{}, {"engine": "milp", "workers": 8, "budget": None}])
def test_the_cheapest_plan(ask, options):
    plan = ask("generate", delta=0.02, optimal=True, **options)
    assert (plan["status"], surplus(plan["point"]), plan["optimal"]) == ("found", 15, True)
    assert plan["cost"] == pytest.approx(0.25)
    assert "certificate" not in plan


def test_a_budget_buys_the_most_robust_plan(ask):
    plan = ask("generate", budget=0.301, radius=True)
    assert surplus(plan["point"]) == 20
    assert plan["delta"] == pytest.approx(9.5 / 200, abs=1e-3)
    assert plan["radius"]["proved"] == pytest.approx(9.5 / 200, abs=1e-3)


def test_limits_hold_for_one_request(ask):
    plan = ask("generate", delta=0.02, limits={"income": {"change": "none"}})
    assert plan["point"] == APPLICANT | {"debt": 25}
    locked = {"income": {"change": "none"}, "debt": {"max_change": 5}}
    assert ask("generate", delta=0.02, limits=locked)["status"] == "none_exists"


def test_each_alternative_has_its_own_certificate_and_letter(ask, client):
    first = ask("generate", delta=0.02, count=2, certificate=True, letter=True)
    plans = [first, *first["alternatives"]]
    assert len({frozenset(plan["changes"]) for plan in plans}) == 2
    for plan in plans:
        assert client.get(f"/v1/certificates/{plan['certificate_id']}").json()["claim"]["point"] == plan["point"]
        assert all(str(change["to"]) in plan["letter"] for change in plan["changes"].values())


def test_reasons_and_notices_use_the_people_uploaded_with_the_model(ask, client, lender, lender_file):
    people = "income,debt,age\n80,20,50\n90,10,60\n70,30,40\n"
    files = {"onnx": lender_file.read_bytes(), "features": FEATURES.replace('change = "none"', "protected = true")}
    model = client.post(
        "/v1/models", files={name: (name, content) for name, content in (files | {"like": people}).items()}
    )
    result = ask("reasons", model=model.json()["id"], delta=0.02, certificate=True)
    assert [(one["feature"], round(one["points"])) for one in result["reasons"]] == [("income", 40), ("debt", 30)]
    assert (result["decision"], result["enough"], result["depends_on_protected"]) == ("Refused", ["income"], False)
    for part, kind in ((result, "enough"), (result["protected"], "protected")):
        assert part["certificate"]["claim"]["kind"] == kind
        assert ask("verify", model=None, point=None, certificate=part["certificate_id"])["valid"]
    notice = ask("generate", model=model.json()["id"], delta=0.9, letter=True)
    assert notice["status"] == "none_exists" and all(
        "typical is 80" in notice[key] for key in ("letter", "letter_html")
    )
    assert client.post("/v1/reasons", json={"model": lender, "point": APPLICANT}).json()["field"] == "like"


def test_a_plan_holds_for_further_models_too(ask, upload, tmp_path):
    plan = ask("generate", delta=0.02, also=[upload(save_lender(tmp_path / "stricter.onnx", 20.5))], certificate=True)
    assert surplus(plan["point"]) == 25
    finding = ask("verify", point=None, certificate=plan["certificate"])
    assert (finding["valid"], finding["unchecked"]) == (True, [])


def test_a_semifactual_goes_as_far_as_the_refusal_stays(ask):
    result = ask("generate", delta=0.02, kind="semifactual", vary="income:up")
    assert result["ranges"]["income"] == [40, 56]


def test_the_frontier_gives_cost_against_delta(ask):
    plans = ask("frontier", deltas=[0, 0.02, 0.05])["plans"]
    assert [(plan["delta"], round(plan["cost"], 6)) for plan in plans] == [(0, 0.21), (0.02, 0.25), (0.05, 0.31)]


def test_decide(ask):
    assert ask("decide") == {"class": "Refused", "favourable": False, "feasible": True, "problems": []}
    assert ask("decide", point=[70.5, 50, 37]).items() >= {"class": "Approved", "feasible": False}.items()


@pytest.mark.parametrize(
    ("route", "options", "field", "words"),
    [
        ("check", {"delta": -0.1}, "delta", "greater than or equal to 0"),
        ("check", {"delta": float("nan")}, "delta", "finite"),
        ("check", {"delta": True}, "delta", "number"),
        ("check", {"delta": None}, "delta", "required"),
        ("check", {"delat": 0.1}, "delat", "Did you mean 'delta'"),
        ("check", {"timeout": 601}, "timeout", "600"),
        ("check", {"target": "Aproved"}, "target", "Did you mean 'Approved'"),
        ("check", {"target": "\ud800"}, "target", "not a class"),
        ("check", {"point": {"incom": 1, "debt": 1, "age": 30}}, "income", "Did you mean 'income'"),
        ("check", {"point": APPLICANT | {"debt": float("inf")}}, "debt", "finite"),
        ("check", {"point": APPLICANT | {"debt": None}}, "debt", "empty"),
        ("check", {"point": [1, 2]}, "point", "takes 3"),
        ("check", {"model": "helock"}, "model", "Did you mean 'heloc'"),
        ("check", {"features": "features.toml"}, "features", "POST /v1/models"),
        ("generate", {"also": ["0" * 64]}, "also", "no model"),
    ],
)
def test_bad_input_names_its_field(client, lender, route, options, field, words):
    body = json.dumps({"model": lender, "point": APPLICANT, "delta": 0.02} | options)
    response = client.post(f"/v1/{route}", content=body, headers={"content-type": "application/json"})
    assert words in problem(response, 422, field)


def test_a_model_is_never_a_path(client, lender_file):
    for body in ({"model": str(lender_file)}, {"model": "heloc", "also": str(lender_file)}):
        response = client.post("/v1/generate", json=body | {"point": APPLICANT, "delta": 0})
        assert "There is no model" in problem(response, 422, list(body)[-1])


def test_drift_refutes_with_a_model_that_verifies(client, lender):
    body = {"model": lender, "point": [70, 50, 37], "delta": 0.02, "drift": 0.02, "certificate": True}
    answer = client.post("/v1/check", json=body).json()
    assert answer["verdict"] == "not_robust" and answer["model_changes"]
    assert client.post("/v1/verify", json={"certificate": answer["certificate"]}).json()["status"] == "verified"
