import json
import shutil
import statistics
import subprocess

import pandas as pd
import pytest

from surefoot import InputError, Model, verify
from tests.browser import browser, page  # noqa: F401
from tests.classifiers import linear, make_model
from tests.records.office import HEADER, LIMITED, PEOPLE, Office, forge
from tests.service.cli.running import PROGRAM
from tests.service.waiting import wait_for

SURPLUS = {id: income - debt for id, income, debt, _, _ in PEOPLE}
LAST_FOUND, NONE, APPROVED = 25, 0, 29


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("honest"))
    asked = {"by": ["sex", "age"], "later": office.stricter, "deltas": [0.01, 0.03], "sample": 13}
    office.result = office.loaded.portfolio(office.people, 0.02, out=office.out, **asked)
    return office


def figures(people):
    refused = [SURPLUS[id] for id, *_ in people if SURPLUS[id] <= 10]
    costs = [(15 - surplus) / 100 for surplus in refused if surplus >= -5]
    return {
        "refused": len(refused),
        "found": len(costs),
        "none_exists": len(refused) - len(costs),
        "unknown": 0,
        "median_cost": pytest.approx(statistics.median(costs)),
    }


def test_the_figures_are_those_worked_out_by_hand(honest):
    summary, rows = honest.result.summary, list(honest.result.rows())
    assert [row.get("decision") for row in rows] == [
        "Approved" if gap > 10 else "Refused" for gap in SURPLUS.values()
    ] + [None]
    assert "status" not in rows[APPROVED] and "4o" in rows[-1]["error"]
    assert {name: summary[name] for name in figures(PEOPLE)} == figures(PEOPLE) and summary["rows"] == 61
    women, men = (group for group in summary["groups"] if group["by"] == "sex")
    for group in (women, men):
        expected = figures([person for person in PEOPLE if person[4] == group["group"]])
        assert {name: group[name] for name in expected} == expected and group["small"]
    assert women["gap"] is None and men["gap"]["share"]["low"] > 0 > men["gap"]["cost"]["high"]
    bands = [group for group in summary["groups"] if group["by"] == "age"]
    assert bands[0]["group"].startswith("under ") and len(bands) == 6 and sum(band["rows"] for band in bands) == 61
    assert summary["features"] == [{"name": "income", "label": "yearly income", "plans": summary["found"]}]
    assert sum(limit["people"] for limit in summary["limits"]) == summary["none_exists"]
    assert "at most 20" in summary["limits"][0]["limit"] and summary["depends_on_protected"] is None


def test_the_curve_is_of_the_stated_sample_and_later_models_are_counted(honest):
    sampled = [SURPLUS[row["id"]] for row in honest.result.rows() if row.get("curve")]
    assert len(sampled) == 13
    for at, needed in zip(honest.result.summary["curve"], (13, 15, 17), strict=True):
        found = sum(surplus + 20 >= needed for surplus in sampled)
        assert (at["found"], at["none_exists"], at["later"]) == (found, 13 - found, [found * (needed > 15.5)])


def test_verify_says_what_is_proved_counted_and_only_said(honest):
    finding = verify(honest.model, honest.out, honest.features, also=[honest.stricter])
    assert finding and finding.kind == "portfolio" and not finding.unchecked, str(finding)
    none = honest.result.summary["none_exists"]
    assert all(words in str(finding) for words in ("Proved: 32 of", f"and {none} times", "Counted", "author's word"))
    assert none and "NOT checked" not in str(finding)
    assert len(verify(honest.model, honest.out).unchecked) == 1
    assert "another model" in verify(honest.stricter, honest.out).reason


def test_no_plan_on_a_searchs_word_is_not_called_checked(honest, tmp_path):
    folder = shutil.copytree(honest.out, tmp_path / "copy")

    def uncertify(rows):
        (folder / rows[NONE]["certificates"].pop("plan")).unlink()
        rows[NONE].update(evidence="solver", optimality_evidence="solver")

    forge(folder, uncertify)
    finding = verify(honest.model, folder, also=[honest.stricter])
    assert finding and "NOT checked: that no plan exists, for 1 people" in str(finding), str(finding)


def without_curve(rows):
    row = next(row for row in rows if row.get("curve"))
    row.update(curve=None, certificates={"plan": row["certificates"]["plan"]})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[NONE].update(decision="Approved", outcome="approved"), "decision"),
        (lambda rows: rows[NONE].update(outcome="unknown"), "outcome"),
        (lambda rows: rows[LAST_FOUND].update(cost=0.01), "cost"),
        (lambda rows: rows[LAST_FOUND].update(later=[True]), "later model"),
        (lambda rows: rows[LAST_FOUND]["original"].update(age=21), "group by age"),
        (lambda rows: rows[LAST_FOUND]["certificates"].clear(), "no certificate"),
        (
            lambda rows: rows[LAST_FOUND].update(status="none_exists", outcome="none_exists", point=None, cost=None),
            "kind differs",
        ),
        (lambda rows: rows[LAST_FOUND].update(delta=0.03), "delta"),
        (lambda rows: rows[APPROVED].update(depends_on_protected=True), "protected"),
        (lambda rows: rows[APPROVED].update(outcome="unreadable"), "yet has findings"),
        (
            lambda rows: next(row for row in rows if row.get("curve") and row["cost"])["curve"][0].update(cost=0.0),
            "cost",
        ),
        (without_curve, "sample"),
        (lambda rows: rows[LAST_FOUND].update(optimality_evidence="proof", cost_lower_bound=0.01), "cost_lower_bound"),
        (
            lambda rows: rows[LAST_FOUND].update(optimality_evidence="proof", optimal=True, cost_lower_bound=0),
            "optimal",
        ),
        (lambda rows: rows[NONE].update(evidence="solver", certificates={}), "called proved"),
    ],
)
def test_a_thorough_forgery_is_caught(honest, tmp_path, change, words):
    forge(folder := shutil.copytree(honest.out, tmp_path / "copy"), change)
    finding = verify(honest.model, folder, also=[honest.stricter])
    assert finding.status == "rejected" and words in str(finding), str(finding)


def test_an_edited_total_is_caught(honest, tmp_path):
    head = json.loads((path := shutil.copytree(honest.out, tmp_path / "copy") / "manifest.json").read_text())
    head["summary"]["groups"][1]["gap"]["share"]["low"] = -0.1
    path.write_text(json.dumps(head))
    assert "summary.groups" in str(verify(honest.model, path.parent))


def test_unknown_is_neither_a_plan_nor_none(office):
    summary = office.loaded.portfolio(office.people, 0.02, out=office.out, timeout=0, by="sex").summary
    assert (
        summary["found"] == 0
        and summary["none_exists"] <= 20
        and summary["unknown"] >= 32
        and summary["median_cost"] is None
    )
    gap = summary["groups"][1]["gap"]["share"]
    assert gap["low"] < -8 / 28 and gap["high"] > 0.99 and verify(office.model, office.out)


def test_decisions_that_depend_on_protected_features_are_proved_and_counted(tmp_path):
    features = [{"name": "x", "range": [-5, 5]}, {"name": "p", "range": [0, 1], "protected": True}]
    model = make_model(path := tmp_path / "m.onnx", linear([1, 2], 0), features, favourable="yes")
    frame = pd.DataFrame({"x": [-3, -1, -1, 1], "p": [0, 0, 1, 0]}, index=[9, 8, 7, 6])
    result = model.portfolio(frame, 0.01, out=tmp_path / "out", by="p")
    assert [(row["id"], row["depends_on_protected"]) for row in result.rows()] == [
        (9, False),
        (8, True),
        (7, True),
        (6, False),
    ]
    assert result.summary["depends_on_protected"] == {"yes": 2, "no": 2, "unknown": 0} and verify(path, result.folder)
    forge(result.folder, lambda rows: rows[1].update(depends_on_protected=False))
    assert "depends differs" in str(verify(path, result.folder))


def test_plans_keep_to_real_people_a_number_of_changes_and_drift(office):
    office.features.write_text(LIMITED.replace("max_change = 20", ""))
    peers = office.table("rich,90,50,37", "richer,92,50,37", "poor,10,50,37", name="peers.csv")
    people = office.table("a,40,50,37", name="one.csv")
    for name, options, outcome in [
        ("like", ["--like", peers, "--within", 0.1], 85),
        ("drift", ["--drift", 0.01], 67),
        ("none", ["--max-changes", 0], None),
    ]:
        result = office.run(
            "portfolio", people, "--delta", 0.02, "--sample", 0, "--out", office.folder / name, *options
        )
        assert result.exit_code == (outcome is None), result.output
        row = json.loads((office.folder / name / "results.jsonl").read_text())
        assert row["status"] == "none_exists" if outcome is None else row["point"]["income"] >= outcome
        assert verify(office.model, office.folder / name), name


def test_the_command_goes_on_after_kill_9(office):
    people = office.table(*(f"{n},{48 + n % 20},50,37,F" for n in range(300)), header=HEADER)
    arguments = office.arguments("portfolio", people, "--delta", 0.02, "--out", office.out, "--sample", 3)
    results = office.out / "results.jsonl"
    with subprocess.Popen([*PROGRAM, *arguments]) as process:
        wait_for(lambda: results.exists() and results.read_bytes().count(b"\n") > 5)
        process.kill()
    kept = results.read_bytes().rpartition(b"\n")[0]
    assert "unfinished" in verify(office.model, office.out).reason
    assert "differs in its others" in office.run(*arguments[:1], *arguments[2:], "--later", office.stricter).stderr
    resumed = office.run(*arguments[:1], *arguments[2:], "--json", "--workers", 2)
    assert resumed.exit_code == 0 and "Resumed after" in resumed.stderr and results.read_bytes().startswith(kept)
    assert json.loads(resumed.stdout).items() >= {"rows": 300, "refused": 195, "found": 195}.items()
    assert verify(office.model, office.out)


def test_bad_input_is_named_and_leaves_no_folder(office):
    for asked, words in [
        ({"by": "sx"}, "Did you mean 'sex'"),
        ({"target": "Aproved"}, "Approved"),
        ({"sample": -1}, "sample"),
        ({"deltas": [-1]}, "deltas"),
        ({"within": 1}, "real people"),
    ]:
        with pytest.raises(InputError, match=words):
            office.loaded.portfolio(office.people, 0.02, out=office.out, **asked)
    with pytest.raises(InputError, match="needs a target"):
        Model.load(office.model).portfolio([[1, 2, 3]], 0.02, out=office.out)
    assert not office.out.exists()


def test_the_report_fits_a_page_and_keeps_text_as_text(office, page):  # noqa: F811
    people = [
        {"id": "=1", "income": 40 + n, "debt": 50, "age": 37, "<b>": "<img src=x>" * (n % 2 * 9 + 1)}
        for n in range(0, 24, 3)
    ]
    portfolio = office.loaded.portfolio(people, 0.02, out=office.out, by="<b>", later=[office.stricter] * 2, sample=4)
    comparison = office.loaded.compare(office.stricter, people, 0.02, out=office.folder / "other", by="<b>")
    page.set_viewport_size({"width": 665, "height": 900})
    page.emulate_media(media="print")
    for result in (portfolio, comparison):
        page.goto(result.report.as_uri())
        assert page.locator("script, img").count() == 0 and "By <b>" in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 665
        assert '"\'=1"' in (result.folder / "results.csv").read_text()
