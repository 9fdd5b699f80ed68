import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.service.lender import APPLICANT, FEATURES, audit_files, save_lender
from tests.web.visitor import file

START = "Start the audit"


@pytest.fixture
def at_lender(lender, visitor):
    visitor.open("audit")
    visitor.choose_model(lender)
    return visitor


def drop_files(visitor, rows):
    files = audit_files(rows)
    visitor.drop("Explanations", *files["explanations"])
    visitor.drop("Applicants", *files["originals"])


def test_an_audit_from_dropped_files_to_its_bundle(at_lender):
    """Row n + 1 has a surplus of 5 + n % 20, and survives δ while that is above 10.5 + 200·δ."""
    drop_files(at_lender, 60)
    at_lender.field("Find a proved plan for each failure").check()
    at_lender.press(START)
    expect(at_lender.card("Findings")).to_contain_text("30 of 60 explanations did not pass")

    curve = at_lender.card("How much error they survive")
    expect(curve).to_contain_text("At δ = 0.02, 30 of 60 explanations (50%) proved robust.")
    curve.locator(".ring").hover()
    at_lender.page.mouse.down()
    curve.locator("text", has_text="0.05").hover()
    at_lender.page.mouse.up()
    expect(curve).to_contain_text("At δ = 0.05, 12 of 60 explanations (20%) proved robust.")
    at_lender.field("Threshold").press("Home")
    expect(curve).to_contain_text("At δ = 0, 42 of 60 explanations (70%) proved robust.")

    rows = at_lender.card("Failing rows").locator(".findings > details")
    expect(rows).to_have_count(20)
    at_lender.press("Show more")
    expect(rows).to_have_count(30)
    rows.nth(7).get_by_text("Row 8").click()
    expect(rows.nth(7)).to_contain_text("40 → 62Range tested: 60 to 64 · Counterexample: 6")
    expect(rows.nth(7)).to_contain_text("Weakest against errors: ")
    expect(rows.nth(7)).to_contain_text("Proved. This plan survives δ = 0.02")

    bundle = zipfile.ZipFile(io.BytesIO(zipped := at_lender.download("Download bundle")))
    assert len(bundle.read("results.jsonl").splitlines()) == 60
    assert at_lender.download("Download report") == bundle.read("report.html")
    at_lender.expect_fit_on_phone()

    verify, edited = at_lender.card("Verify a certificate"), io.BytesIO()
    at_lender.field("Certificate").set_input_files(file("audit.zip", zipped))
    expect(verify).to_contain_text("Verified: this record is true")
    with zipfile.ZipFile(edited, "w") as copy:
        for name in bundle.namelist():
            copy.writestr(name, bundle.read(name).replace(b'"not_robust"', b'"robust"', name == "results.jsonl"))
    at_lender.field("Certificate").set_input_files(file("edited.zip", edited.getvalue()))
    expect(verify.locator(".verdict.refuted")).to_contain_text("First, results.jsonl, row 1")

    at_lender.page.reload()
    expect(at_lender.card("Earlier audits")).to_contain_text("plans.csv, people.csv")
    expect(at_lender.card("Findings")).to_contain_text("30 of 60")


def test_progress_is_shown_and_an_audit_can_be_cancelled(at_lender):
    drop_files(at_lender, 3000)
    at_lender.button(START).click()
    expect(at_lender.page.get_by_role("progressbar")).to_have_attribute("max", "3000")
    expect(at_lender.page.get_by_role("progressbar")).not_to_have_attribute("value", "0")
    at_lender.press("Cancel the audit")
    expect(at_lender.card("The audit was cancelled")).to_contain_text("of 3,000 rows checked")
    assert 0 < len(at_lender.download("Download the finished rows").splitlines()) < 3000


def test_a_double_click_starts_one_audit_which_calls_nothing_doable_without_applicants(at_lender, site):
    before = len(site.client.get("/v1/audits").json())
    at_lender.drop("Explanations", *audit_files(2)["explanations"])
    at_lender.button(START).dblclick()
    expect(at_lender.card("Findings")).to_contain_text("not tested for being doable")
    assert len(site.client.get("/v1/audits").json()) == before + 1


def test_the_list_is_paged_and_current_and_rows_outlive_their_model(visitor, site, tmp_path):
    files = {"onnx": ("gone.onnx", save_lender(tmp_path / "m.onnx", 11.5).read_bytes()), "features": FEATURES}
    visitor.open("plan")
    form = {"model": site.client.post("/v1/models", files=files).json()["id"], "delta": 0.02}
    for rows in (*[1] * 10, 100):
        site.client.post("/v1/audits", data=form, files=audit_files(rows)).raise_for_status()
    visitor.open("audit")
    earlier = visitor.card("Earlier audits")
    expect(earlier.get_by_role("cell", name="Done")).to_have_count(10)
    expect(earlier).not_to_contain_text("removed")
    visitor.press("Older")
    expect(visitor.button("Newer")).to_be_visible()

    site.client.delete(f"/v1/models/{form['model']}").raise_for_status()
    earlier.get_by_role("link").first.click()
    visitor.card("Failing rows").get_by_text("Row 1").click()
    expect(visitor.card("Failing rows")).to_contain_text(re.compile("income: 40 → 55", re.IGNORECASE))


def test_the_example_needs_no_files(visitor):
    visitor.open("audit")
    visitor.page.route("**/v1/frontier", lambda route: None, times=1)  # Never answered.
    visitor.button("Audit an example").click()
    with visitor.page.expect_event("requestfailed"):
        visitor.press("Cancel")
    visitor.press("Audit an example")
    expect(visitor.card("Findings")).to_contain_text("did not pass")
    expect(visitor.card("Failing rows")).to_contain_text("Gets the decision, but noise can undo it")


def test_a_dropped_certificate_is_verified_rejected_or_called_unreadable(site, lender, visitor):
    asked = {"model": lender, "point": APPLICANT, "delta": 0.02, "target": "Refused", "certificate": True}
    certificate = site.client.post("/v1/check", json=asked).json()["certificate"]
    visitor.open("audit")
    card = visitor.card("Verify a certificate")
    visitor.drop("Certificate", "true.json", json.dumps(certificate))
    expect(card).to_contain_text("Verified: this certificate is true")

    edited = json.loads(json.dumps(certificate).replace("Refused", "Granted"))
    visitor.drop("Certificate", "edited.json", json.dumps(edited))
    expect(card.locator(".verdict.unknown")).to_contain_text("differs in its classes: ['Granted', 'Approved'], where")

    quiet = json.loads(json.dumps(certificate))
    quiet["claim"]["features"]["feature"][1]["noise"] = 1
    visitor.drop("Certificate", "quiet.json", json.dumps(quiet))
    expect(card.locator(".verdict.unknown")).to_contain_text("'debt' differs in its noise: 1")

    visitor.page.route("**/v1/verify?*", lambda route: None, times=1)  # Never answered.
    with visitor.page.expect_request("**/verify?*"):
        visitor.drop("Certificate", "slow.json", json.dumps(certificate))
    with visitor.page.expect_event("requestfailed"):
        visitor.press("Cancel", card)

    certificate["claim"]["delta"] = 0.5
    visitor.drop("Certificate", "false.json", json.dumps(certificate))
    expect(card).to_contain_text("Rejected")

    visitor.drop("Certificate", "notes.txt", "no certificate")
    visitor.expect_error("Certificate", "JSON")
    visitor.expect_refusal(422)
    expect(card.locator(".verdict")).to_have_count(0)


def test_a_missing_or_bad_file_is_named_at_its_field(at_lender):
    at_lender.fill({"Room for error (δ)": "0.030"})
    at_lender.press(START)
    at_lender.expect_error("Explanations", "Choose a file")

    drop_files(at_lender, 2)
    at_lender.drop("Applicants", "people.csv", "id,income\n0,40\n")
    at_lender.press(START)
    at_lender.expect_error("Applicants", "debt")
    at_lender.expect_refusal(422)
    expect(at_lender.field("Room for error (δ)")).to_have_value("0.030")
    expect(at_lender.page.get_by_role("form").get_by_text("plans.csv")).to_be_visible()

    at_lender.button("Remove Applicants").click()
    at_lender.field("Find a proved plan for each failure").check()
    at_lender.press(START)
    at_lender.expect_error("Applicants", "Choose them as “Applicants”")
    at_lender.expect_refusal(422)
