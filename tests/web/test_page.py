import pytest
from playwright.sync_api import Error, expect

from benchmarks.server import serving
from surefoot.records.figures import percent
from surefoot_models import locate
from surefoot_service.store import keys
from surefoot_service.store.database import open_database
from surefoot_service.store.roles import Role
from tests.web.visitor import DROP, Visitor


def test_the_keyboard_reaches_each_view_and_a_view_keeps_what_was_typed(visitor):
    page = visitor.page
    visitor.open("plan")
    page.keyboard.press("Tab")
    for name in ("Signs", "Audit", "Policy"):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page).to_have_title(f"{name} · Surefoot")
        expect(page.get_by_role("heading", level=1)).to_have_count(1)
    visitor.fill({"Time limit (seconds)": 7})
    page.go_back()
    expect(page.get_by_role("link", name="Audit")).to_have_attribute("aria-current", "page")
    page.go_forward()
    expect(visitor.field("Time limit (seconds)")).to_have_value("7")


def test_the_browser_refuses_to_make_markup_of_text(visitor):
    visitor.open("plan")
    with pytest.raises(Error, match="TrustedHTML"):
        visitor.page.evaluate("document.body.innerHTML = '<b>text</b>'")
    visitor.page.errors[:] = [line for line in visitor.page.errors if "TrustedHTML" not in line]


def test_a_lost_connection_is_said_and_can_be_tried_again(visitor):
    visitor.open("policy")
    visitor.page.context.set_offline(True)
    visitor.press("Explain")
    expect(visitor.page.locator(".failure")).to_contain_text("No answer came from the server")
    visitor.expect_refusal("ERR_INTERNET_DISCONNECTED")
    visitor.page.context.set_offline(False)
    visitor.press("Try again")
    expect(visitor.card("Maze")).to_be_visible()


def test_it_asks_for_a_key_and_sends_it_until_it_is_forgotten(page, tmp_path):
    with serving(tmp_path, "--workers", "1") as server:
        database = open_database(tmp_path / "data")
        secret = keys.create(database, "reader", Role.AUDITOR)[1]
        database.dispose()
        visitor = Visitor(page, server.url)
        page.goto(server.url)
        visitor.press("Cancel")
        expect(page.locator(".failure")).to_contain_text("needs an API key")
        visitor.button("Try again").click()
        visitor.fill({"API key": "wrong"})
        page.keyboard.press("Enter")
        visitor.expect_error("API key", "unknown")
        visitor.fill({"API key": secret})
        visitor.press("Continue")

        page.reload()
        expect(page.get_by_text("Your key is an auditor’s")).to_be_visible()
        expect(visitor.button("Find a plan").or_(visitor.button("Upload a model"))).to_have_count(0)
        running = {"state": "running", "done": 1, "total": 9}
        page.route("**/v1/audits/busy", lambda route: route.fulfill(json=running))
        visitor.open("audit/busy")
        expect(visitor.card("Audit in progress")).to_contain_text("1 of 9 rows")
        expect(page.locator("main :is(button, select):visible")).to_have_count(0)
        expect(visitor.field("Certificate")).to_be_enabled()
        visitor.open("plan")
        page.reload()
        visitor.button("Forget key").click()
        expect(visitor.field("API key")).to_be_focused()
        for status in (401, 401, 401, 401):
            visitor.expect_refusal(status)


@pytest.fixture
def call(visitor):
    """Runs a function of one of the page's modules."""
    visitor.open("plan")
    script = "async ([module, name, values]) => (await import(`/static/lib/${module}.js`))[name](...values)"
    return lambda module, name, *values: visitor.page.evaluate(script, [module, name, list(values)])


def test_figures_are_rounded_to_the_safe_side(call):
    assert call("format", "percent", 0.99999) == ">99.9%"
    assert [call("format", "percent", part, 16) for part in (1, 3)] == [percent(1, 16), percent(3, 16)]
    assert call("format", "rounded", 8.88e-16) == "0"
    assert call("format", "percent", 0.29) == "29%"
    assert call("format", "roundedDown", 0.019999) == "0.0199"
    assert call("format", "roundedDown", -1.231) == "−1.24"
    assert call("format", "roundedUp", 12345.1) == "12346"


def test_bands_are_the_noise_box(call):
    feature = {"type": "integer", "range": [0, 100], "noise": 100, "codes": [-7]}
    assert call("noise", "band", feature, 50, 0.02) == [48, 52]
    assert call("noise", "band", feature, 99, 0.02) == [97, 100]
    assert call("noise", "band", feature, 120, 0.02) == [118, 120]
    assert call("noise", "band", feature, -7.00001, 0.02) is None
    assert call("noise", "band", feature | {"range": None, "noise": 1}, 0, 3) == [-3, 3]


def test_cancel_ends_a_request_and_surplus_files_are_not_dropped_in_silence(visitor, site, lender_file):
    page = visitor.page
    twin = site.client.post("/v1/models", files={"onnx": ("twin.onnx", locate("maze")[0].read_bytes())}).json()["id"]
    visitor.open("policy")
    visitor.field("Contrast with").select_option(twin)
    visitor.wait()
    visitor.press("Explain")
    visitor.expect_error("Contrast with", "same model")

    visitor.field("Contrast with").select_option("")
    visitor.wait()
    for path in ("policies/explain", "models"):
        page.route(f"**/v1/{path}", lambda route: None)  # Never answered.
    with page.expect_request("**/explain"):
        visitor.button("Explain").click()
    with page.expect_event("requestfailed"):
        visitor.press("Cancel")

    visitor.button("Upload a model").first.click()
    visitor.field("ONNX file").evaluate(DROP, [["a.onnx", ""], ["b.csv", ""]])
    visitor.expect_error("ONNX file", "2 were dropped")
    visitor.field("ONNX file").set_input_files(lender_file)
    with page.expect_request("**/models"):
        visitor.button("Upload").click()
    with page.expect_event("requestfailed"):
        visitor.press("Cancel")
