"""From a model and a table of one's own to a notice, a portfolio and a comparison."""

import re
import tomllib

from playwright.sync_api import expect

from tests.networks import save_onnx
from tests.plans.test_trees import save_trees
from tests.service.lender import FEATURES, save_lender
from tests.web.visitor import file

PEOPLE = [(f"p{n}", 5 * n % 101, 37 * n % 101, 20 + n) for n in range(40)]
TABLE = file("book.csv", "id,income,debt,age\n" + "".join(",".join(map(str, row)) + "\n" for row in PEOPLE))
APPLICANT = {"Yearly income": 40, "Debt": 50, "Age": 37}


def test_trees_and_a_table_give_a_printed_notice_and_a_portfolio(visitor, tmp_path):
    """The trees approve an income of 60 or more."""
    page = visitor.page
    visitor.open("plan")
    visitor.press("Upload a model")
    visitor.field("ONNX file").set_input_files(save_trees(tmp_path / "m.onnx", [(0, 60, [1, 0], [0, 1])], [0, 0], 3))
    visitor.field("Table of people (optional)").set_input_files(TABLE)
    visitor.fill({"Name (optional)": "Spring book"})
    visitor.button("Upload").click()
    visitor.fill({"Name of class 1": "Approved"})
    income = page.get_by_role("group", name="income")
    income.get_by_label("Shown as").fill('pay "net"')
    income.get_by_label("Can change").select_option("Only up")
    income.get_by_label("Range to").fill("100")
    income.get_by_label("Codes for “no data”").fill("-9, -8")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("The draft is not saved")
    visitor.button("Upload").click()
    saved = tomllib.loads(visitor.download("Download the feature file").decode())
    assert saved["model"]["favourable"] == "Approved"
    assert saved["feature"][0].items() >= {"label": 'pay "net"', "change": "up", "range": [0, 100]}.items()
    assert saved["feature"][0]["codes"] == [-9, -8]
    assert saved["feature"][2].items() >= {"change": "none", "with_time": 1}.items()
    visitor.expect_fit_on_phone()
    visitor.press("Save the model")

    visitor.fill({"Search by id": "p8"})
    expect(visitor.field("Applicant").locator("option")).to_have_count(3)
    visitor.field("Applicant").select_option(label="Applicant p8")
    visitor.press("Find a plan")
    answer = visitor.card("Decision and plan")
    expect(answer).to_contain_text("Applicant p8 · Spring book")
    expect(answer.locator(".change")).to_have_text(["40 → 62"])
    expect(answer.get_by_role("group", name="Main reasons")).to_contain_text('Pay "net"40')
    with page.expect_download() as started:
        visitor.button("Download notice").click()
    assert started.value.suggested_filename == "notice-p8.html"
    page.evaluate("window.print = () => {}; 0")
    visitor.press("Print notice")
    page.emulate_media(media="print")
    expect(page.locator("body > :visible")).to_have_count(1)
    expect(page.locator("body > :visible")).to_contain_text("from 40 to 62")
    page.emulate_media(media="screen")

    visitor.field("Stay near real people who get the decision").check()
    visitor.press("Find a plan")
    expect(answer).to_contain_text("of someone in the model’s table")
    expect(page.locator(".failure")).to_have_count(0)

    page.get_by_role("link", name="Portfolio").click()
    visitor.press("Start the portfolio")
    refused = sum(income < 60 for _, income, _, _ in PEOPLE)
    page.reload()
    expect(visitor.card("Findings")).to_contain_text(f"Not given “Approved”: {refused} of 40 people")
    expect(visitor.card("Findings")).to_contain_text(f"Have a proved plan{refused}100%")
    assert b"Who has a way back" in visitor.download("Download report")
    visitor.expect_fit_on_phone()


def test_a_bare_model_leads_to_a_draft_that_can_be_corrected_and_whose_people_outlast_a_reload(visitor, tmp_path):
    page = visitor.page
    visitor.open("portfolio")
    visitor.open("plan")
    visitor.upload_model(save_lender(tmp_path / "bare.onnx", 12.5))
    visitor.press("Draft one now")
    visitor.field("Table of people (optional)").set_input_files(TABLE)
    visitor.button("Upload").click()
    visitor.fill({"Rules that every plan must obey": "dept <= income"})
    visitor.button("Save the model").click()
    expect(page.get_by_role("alert").filter(has_text="dept")).to_be_in_viewport()
    visitor.expect_refusal(422)
    visitor.fill({"Rules that every plan must obey": ""})
    visitor.press("Save the model")
    visitor.press("Correct the features")
    page.get_by_role("group", name="debt").get_by_label("Shown as").fill("arrears")
    visitor.press("Save the model")

    visitor.field("Applicant").select_option(label="Applicant p8")
    visitor.fill({"Arrears": 77})
    corrected = visitor.field("Model").input_value()
    visitor.open("portfolio")
    expect(visitor.field("Model")).to_have_value(corrected)
    visitor.open("plan")
    page.reload()
    expect(visitor.field("Arrears")).to_have_value("77")
    expect(visitor.field("Income")).to_have_value("40")
    expect(visitor.field("Applicant").locator("option")).to_have_count(len(PEOPLE) + 1)


def test_a_comparison_counts_the_lost_and_outlives_its_model(visitor, lender, tmp_path):
    visitor.open("comparison")
    visitor.field("New model").select_option("heloc")
    visitor.wait()
    visitor.press("Start the comparison")
    visitor.expect_error("New model", "same model")
    visitor.field("New model").select_option(lender)
    visitor.button("Upload a model").first.click()
    visitor.field("ONNX file").set_input_files(save_lender(tmp_path / "mild.onnx", -9.5))
    visitor.field("Feature file (optional)").set_input_files(file("f.toml", FEATURES))
    visitor.press("Upload")
    visitor.field("Applicants").set_input_files(file("book.csv", TABLE["buffer"].replace(b"p8", b"Gda\xf1sk")))
    visitor.press("Start the comparison")
    expect(visitor.card("Findings")).to_contain_text(re.compile("'Gdañsk'.*encoding, under “More options”"))
    lost = sum(-9.5 < income - debt < 10.5 for _, income, debt, _ in PEOPLE)
    expect(visitor.card("Findings")).to_contain_text(f"Lose it{lost}{100 * lost / 40:g}%Gain it0")

    visitor.button("Rename").first.click()
    visitor.fill({"Name": "Mild / <b>old"})
    visitor.press("Save")
    visitor.page.reload()
    expect(visitor.card("Findings")).to_contain_text("book.csv · Mild / <b>old")
    visitor.button("Remove this model").first.click()
    visitor.press("Remove")
    visitor.page.reload()
    expect(visitor.card("Findings")).to_contain_text(f"Lose it{lost}")
    expect(visitor.card("Earlier comparisons")).to_contain_text(re.compile("book.csvmild.onnx.* → lender.onnx"))


def test_waiting_is_one_step_and_a_protected_feature_withholds_the_notice(visitor, lender_file):
    visitor.open("plan")
    answer = visitor.card("Decision and plan")
    waiting = FEATURES.replace('change = "up"', "with_time = 2").replace('change = "none"', "with_time = 1")
    visitor.upload_model(lender_file, waiting.replace('change = "down"', 'change = "none"'))
    visitor.fill(APPLICANT)
    visitor.press("Find a plan")
    expect(answer.locator(".moves li")).to_have_text(["Wait 13 monthsYearly income: 40 → 66Age: 37 → 50"])

    visitor.upload_model(lender_file, FEATURES.replace('change = "down"', "protected = true"))
    visitor.press("Find a plan")
    expect(answer.locator(".verdict.refuted")).to_contain_text("rests on a protected featureIt would differ with debt")
    expect(visitor.button("Print notice")).to_have_count(0)


def test_a_regressor_is_held_to_a_typed_range_and_trees_take_a_missing_value(visitor, tmp_path):
    visitor.open("plan")
    answer = visitor.card("Decision and plan")
    amount = "[model]\ntarget_range = [0, inf]\n" + FEATURES[FEATURES.index("[[feature]]") :]
    visitor.upload_model(save_onnx(tmp_path / "sum.onnx", [([[1, -1, 0]], [0.5])]), amount)
    visitor.fill(APPLICANT | {"Amount to reach from": 20})
    visitor.field("Lock debt").check()
    visitor.press("Find a plan")
    expect(answer).to_contain_text("a predicted amount of 20 or more")
    expect(answer.locator(".change")).to_have_text(["40 → 74"])
    visitor.page.reload()
    expect(visitor.field("Amount to reach from")).to_have_value("20")

    trees = save_trees(tmp_path / "trees.onnx", [(0, 70, [1, 0], [0, 1]), (1, 5, [0, 0.1], [0, 0])], [0, 0], 3)
    visitor.upload_model(trees, FEATURES.replace('change = "down"', "missing = true"))
    visitor.fill({"Debt": ""})
    visitor.press("Find a plan")
    expect(answer).to_contain_text("Missing values are taken as exact")
    expect(answer.locator(".change")).to_have_text(["40 → 72"])
    expect(visitor.page.locator(".failure")).to_have_count(0)
