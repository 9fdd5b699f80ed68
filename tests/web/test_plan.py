import json
import re

import pytest
from playwright.sync_api import expect

import surefoot
from tests.service.lender import FEATURES, save_lender
from tests.web.visitor import file

APPLICANT = {"Yearly income": 40, "Debt": 50, "Age": 37}
DELTA = "Room for error (δ)"


@pytest.fixture
def at_lender(lender, visitor):
    visitor.open("plan")
    visitor.choose_model(lender)
    visitor.fill(APPLICANT)
    return visitor


def table_rows(card):
    return [row.locator("td").all_text_contents() for row in card.locator("tbody tr").all()]


def test_one_click_gives_a_proved_plan_with_its_letter_and_certificate(visitor):
    visitor.page.goto(visitor.url)
    visitor.press("Find a plan")
    answer = visitor.card("Decision and plan")
    expect(answer).to_contain_text("decision today: “Bad”")
    expect(answer).to_contain_text("off by up to 2% of its range. Codes for “no data” are taken as exact.")
    expect(visitor.card("What more room costs").locator(".dot").first).to_be_visible()
    expect(visitor.card("What would not change the decision")).to_contain_text("Even if")

    answer.get_by_role("radio", name="Plan B").check()
    certificate = json.loads(visitor.download("Download certificate", answer))
    claim, letter = certificate["claim"], visitor.download("Download as text", answer).decode()
    moved = [(claim["original"][name], to) for name, to in claim["point"].items() if to != claim["original"][name]]
    assert surefoot.verify("heloc", certificate).valid
    assert answer.locator(".change").all_text_contents() == [f"{start:g} → {to:g}" for start, to in moved]
    for name, (low, high) in claim["bands"].items():
        start, to = claim["original"][name], claim["point"][name]
        assert (f"from {start:g} to {to:g}." in letter) is not (low <= start <= high)

    visitor.press("Verify it", answer)
    expect(answer).to_contain_text("Verified: this certificate is true")
    visitor.expect_fit_on_phone()


def test_the_bundled_trees_give_a_plan_whose_certificate_is_theirs(visitor):
    visitor.open("plan")
    visitor.choose_model("heloc-trees")
    visitor.press("Find a plan")
    answer = visitor.card("Decision and plan")
    expect(answer).to_contain_text("decision today: “Bad”")
    assert surefoot.verify("heloc-trees", json.loads(visitor.download("Download certificate", answer))).valid


def test_a_lock_gives_the_plan_band_and_curve_that_arithmetic_does(at_lender):
    at_lender.field("Lock debt").check()
    at_lender.press("Find a plan")
    answer = at_lender.card("Decision and plan")
    expect(answer.locator(".moves li")).to_have_text(["Yearly income40 → 65Room for error: 63 to 67"])
    widths = [answer.locator(f".bars .{part}").bounding_box()["width"] for part in ("before", "after", "band")]
    assert [65 * width / widths[1] for width in widths] == pytest.approx([40, 65, 4], abs=0.1)

    curve = {float(delta): float(cost) for delta, _, cost, _ in table_rows(at_lender.card("What more room costs"))}
    assert len(curve) == 8
    assert curve == pytest.approx({delta: 0.21 + 2 * delta for delta in curve})

    even_if = at_lender.card("What would not change the decision")
    expect(even_if).to_contain_text("Even if yearly income went from 40 to 56, the decision would stay “Refused”.")


def test_a_counterexample_is_drawn_against_the_plan_that_it_breaks(at_lender):
    at_lender.field("Lock debt").check()
    at_lender.press("Find a plan")
    stress = at_lender.card("Try to break a plan")
    expect(stress).to_contain_text("Broken")
    expect(stress.locator(".moves li")).to_contain_text(["40 → 61Range tested: 59 to 63"])
    income, debt, _ = (float(row[-1]) for row in table_rows(stress))
    band, mark = (stress.locator(f".bars .{part}").bounding_box() for part in ("band", "failing"))
    assert income - debt <= 10.5
    assert 59 + 4 * (mark["x"] + mark["width"] / 2 - band["x"]) / band["width"] == pytest.approx(income, abs=0.2)

    at_lender.field("Plan to test").select_option(label="Plan A")
    expect(stress.locator(".verdict")).to_have_count(0)
    at_lender.press("Test")
    expect(stress).to_contain_text("Proved: errors of this size cannot break it")
    at_lender.fill({"Size of error (δ)": 0.03})
    at_lender.press("Test")
    expect(stress).to_contain_text("Broken")

    at_lender.page.route("**/v1/check", lambda route: None, times=1)  # Never answered.
    with at_lender.page.expect_request("**/check"):
        at_lender.button("Test").click()
    with at_lender.page.expect_event("requestfailed"):
        at_lender.press("Cancel", stress)

    at_lender.fill({"Yearly income": 90})
    at_lender.press("Find a plan")
    expect(stress.locator(".verdict")).to_contain_text(["Proved"])


def test_no_plan_no_need_and_unknown_are_told_apart(at_lender):
    answer = at_lender.card("Decision and plan")
    for label in ("Lock debt", "Lock yearly income"):
        at_lender.field(label).check()
    at_lender.press("Find a plan")
    expect(answer).to_contain_text("No plan exists")
    expect(answer).to_contain_text("Your locks are the cause")
    expect(answer).to_contain_text(re.compile("without this limit: (debt|yearly income) cannot change"))

    at_lender.fill({"Yearly income": 90})
    expect(at_lender.page.get_by_text("The form has changed since this answer")).to_be_visible()
    at_lender.press("Ask again")
    expect(answer).to_contain_text("Proved: no change is needed for “Approved”")

    at_lender.field("Lock debt").uncheck()
    at_lender.page.get_by_text("More options").click()
    at_lender.fill({"Yearly income": 40, "Time limit (seconds)": 0})
    at_lender.press("Find a plan")
    expect(answer).to_contain_text("Unknown: no plan was proved")
    expect(answer).not_to_contain_text("Proved")


def test_a_notice_counts_two_changes_and_codes_are_named_as_the_cause_of_no_plan(visitor, lender_file):
    visitor.open("plan")
    visitor.upload_model(
        lender_file, FEATURES.replace("range = [0, 100]", "range = [0, 100]\ncodes = [-9]\nmax_change = 15")
    )
    visitor.fill(APPLICANT)
    visitor.press("Find a plan")
    expect(visitor.page.locator(".letter > div", has_text="both of these").locator(".item")).to_have_count(2)

    visitor.fill({"Yearly income": -9, "Debt": -9})
    visitor.press("Find a plan")
    expect(visitor.card("Decision and plan")).to_contain_text("Every value that could change is missing or a code")


def test_bad_input_is_shown_at_its_field_and_what_was_typed_stays(at_lender, lender):
    for label, typed, words in [
        ("Debt", "fifty", "Enter a number"),
        ("Debt", "1,5", "point"),
        ("Debt", "760", "from 0 to 100"),
        (DELTA, "-1", "0 or"),
    ]:
        at_lender.fill(APPLICANT | {label: typed})
        at_lender.press("Find a plan")
        at_lender.expect_error(label, words)
        expect(at_lender.field(label)).to_have_value(typed)

    at_lender.choose_model("gtsrb")
    at_lender.expect_error("Model", "reads pictures")
    at_lender.choose_model(lender)
    at_lender.upload_model(file("broken.onnx", "not a model"))
    at_lender.expect_error("ONNX file", "broken.onnx")
    at_lender.expect_refusal(422)
    at_lender.press("Cancel")
    expect(at_lender.field("Yearly income")).to_have_value("40")


def test_an_uploaded_model_has_its_names_shown_as_text(visitor, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    ages = 'type = "ordinal"\nvalues = ["<i>young", "old"]\nencoding = "index"'
    features = FEATURES.replace("yearly income", markup).replace("Approved", "<b>Yes")
    features = features.replace('type = "integer"\nrange = [18, 99]', ages)
    visitor.open("plan")
    visitor.upload_model(save_lender(tmp_path / "mine.onnx"), features)
    visitor.fill({markup: 40, "Debt": 50})
    visitor.press("Find a plan")
    visitor.expect_error("Age", "Choose a value")
    visitor.field("Age").select_option("old")
    visitor.field("Lock debt").check()
    visitor.press("Find a plan")
    answer = visitor.card("Decision and plan")
    expect(answer).to_contain_text("Proved: this plan gets “<b>Yes”")
    expect(answer.locator(".moves li")).to_contain_text([f"{markup}40 → 65"])
    assert table_rows(answer.get_by_role("group", name="Every value", include_hidden=True).last)[-1] == [
        "Age",
        "old",
        "old",
        "none",
    ]
    expect(visitor.page.locator("main").locator("img, b, i")).to_have_count(0)


def test_a_model_without_a_feature_file_asks_for_a_target_and_states_plain_noise(visitor, lender_file):
    visitor.open("plan")
    visitor.upload_model(lender_file)
    boxes = visitor.page.locator(".feature .number")
    expect(boxes).to_have_count(3)
    for box, value in zip(boxes.all(), APPLICANT.values(), strict=True):
        box.fill(str(value))
    visitor.field("Decision to reach").select_option(index=1)
    visitor.fill({DELTA: 1})
    visitor.press("Find a plan")
    expect(visitor.card("Decision and plan")).to_contain_text("This holds even if every number is off by up to 1.")
    expect(visitor.card("Decision and plan")).to_contain_text("δ is a raw distance and anything may change")
    expect(visitor.page.locator(".verdict.proved").or_(visitor.button("Print notice"))).to_have_count(0)
    expect(visitor.page.locator(".failure")).to_have_count(0)

    bare = visitor.field("Model").input_value()
    visitor.open("audit")
    visitor.drop("Explanations", "plans.csv", "a,b,c\n90,10,37\n")
    visitor.press("Start the audit")
    expect(visitor.card("Findings")).to_contain_text("δ is a raw distance")
    expect(visitor.card("Findings").locator(".verdict.unknown")).to_contain_text("In raw numbers only")

    visitor.open("policy")
    visitor.choose_model(bare)
    visitor.press("Explain")
    expect(visitor.page.locator(".failure")).to_contain_text("“Upload a model”, with a table of people, drafts one")
    visitor.expect_refusal(422)


def test_locks_edits_and_answers_stay_with_their_person(visitor):
    page = visitor.page
    visitor.open("plan")
    lock, value = page.locator(".lock :enabled").first, page.locator(".feature .number").first
    lock.check()
    value.fill("61")
    page.context.set_offline(True)
    visitor.press("Find a plan")
    visitor.expect_refusal("ERR_INTERNET_DISCONNECTED")
    page.context.set_offline(False)

    visitor.field("Applicant").select_option(index=1)
    expect(lock).not_to_be_checked()
    visitor.button("Try again").click()
    second = visitor.field("Applicant").locator("option").nth(1).text_content()
    expect(visitor.card("Decision and plan")).to_contain_text(f"{second} · ")

    visitor.field("Applicant").select_option(index=0)
    visitor.fill({DELTA: 0.035})
    visitor.choose_model("heloc-trees")
    page.reload()
    expect(visitor.field("Model")).to_have_value("heloc-trees")
    expect(visitor.field(DELTA)).to_have_value("0.035")
    expect(value).to_have_value("61")
    expect(lock).to_be_checked()
