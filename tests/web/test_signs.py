import io
import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import surefoot
from tests.pictures import save_light_meter
from tests.web.visitor import file

UPLOAD = "Or your own picture"
CHECK = "Check this range"
EXPLORER = "Move through the range"
PIXELS = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"


def grey(level):
    stream = io.BytesIO()
    Image.new("RGB", (8, 8), (level,) * 3).save(stream, "PPM")
    return file("grey.ppm", stream.getvalue())


def test_a_proved_sign_can_be_relit_and_saved(visitor):
    visitor.open("signs")
    visitor.press(CHECK)
    expect(visitor.card("Verdict")).to_contain_text("Proved: “Stop” throughout")
    expect(visitor.card("Verdict")).to_contain_text("resized from 128 × 128 to 32 × 32")
    assert surefoot.verify("gtsrb", json.loads(visitor.download("Download certificate"))).valid

    explorer = visitor.card(EXPLORER)
    original = np.array(explorer.locator("canvas").evaluate(PIXELS)).reshape(32, 32, 4)[..., :3]
    visitor.field("Contrast").press("End")
    visitor.field("Brightness").press("Home")
    expect(explorer).to_contain_text("Proved. Even with contrast 1.2 and brightness −0.1, the model still gives “Stop”")
    live = np.array(explorer.locator("canvas").evaluate(PIXELS)).reshape(32, 32, 4)[..., :3]
    saved = np.array(Image.open(io.BytesIO(visitor.download("Save this picture"))))
    for picture in (live, saved):
        assert np.abs(picture - np.clip(1.2 * original - 25.5, 0, 255)).max() <= 0.501
    expect(explorer).to_contain_text("run through the model again: it gives “Stop”")

    cell, ring = (explorer.locator(f"svg .{part}").bounding_box() for part in ("cell", "ring"))
    centre = [ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2]
    assert centre == pytest.approx([cell["x"] + cell["width"], cell["y"] + cell["height"]], abs=1)
    visitor.expect_fit_on_phone()


def test_a_refuted_range_shows_the_failure_and_claims_only_its_proved_part(visitor, tmp_path):
    """The meter says 1 while α·140/255 + β is above 0.5."""
    visitor.open("signs")
    visitor.upload_model(save_light_meter(tmp_path / "meter.onnx"))
    visitor.field(UPLOAD).set_input_files(grey(140))
    expect(visitor.page.get_by_text("As the model will see it")).to_be_visible()
    visitor.press(CHECK)
    verdict, explorer = visitor.card("Verdict"), visitor.card(EXPLORER)
    expect(verdict).to_contain_text("Refuted: not always “1”")
    original, failing = (verdict.get_by_alt_text(name).bounding_box() for name in ("The original", "The failing"))
    assert original["y"] == failing["y"]
    assert np.array(Image.open(io.BytesIO(visitor.download("Save failing picture")))).mean() <= 128

    plane = explorer.get_by_role("img", name="Map of contrast and brightness")
    plane.click(position={"x": 60, "y": 245})
    assert (
        float(visitor.field("Contrast").input_value()) * 140 / 255 + float(visitor.field("Brightness").input_value())
        < 0.5
    )
    expect(explorer.locator(".position")).to_contain_text("Not proved.")
    visitor.field("Brightness").press("End")
    expect(explorer.locator(".position")).to_contain_text("Proved.")

    visitor.press("Use the proved range")
    expect(verdict).to_contain_text("Proved: “1” throughout")
    alpha, beta = (float(visitor.field(f"{name} from").input_value()) for name in ("Contrast (α)", "Brightness (β)"))
    assert alpha * 140 / 255 + beta > 0.5

    visitor.choose_model("gtsrb")
    expect(visitor.page.locator(".preview img")).to_have_js_property("naturalWidth", 32)


def test_bad_input_is_shown_at_its_field_and_what_was_typed_stays(visitor):
    visitor.open("signs")
    visitor.fill({"Contrast (α) from": "1.50"})
    visitor.press(CHECK)
    visitor.expect_error("Contrast (α) from", "reversed")
    expect(visitor.field("Contrast (α) from")).to_have_value("1.50")

    visitor.fill({"Contrast (α) from": "0.90"})
    visitor.field(UPLOAD).set_input_files(file("broken.png", "no picture"))
    visitor.expect_error(UPLOAD, "PNG, JPEG or PPM.*PNG")
    visitor.expect_refusal(422)
    visitor.press(CHECK)
    visitor.expect_error(UPLOAD, "PNG, JPEG or PPM.*PNG")
    visitor.expect_refusal(422)

    visitor.field(UPLOAD).evaluate("""(input) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(26e6)], "huge.png"));
        input.files = transfer.files;
    }""")
    visitor.press(CHECK)
    visitor.expect_error(UPLOAD, "larger than 25 MB")

    visitor.choose_model("heloc")
    visitor.press(CHECK)
    visitor.expect_error("Model", "cannot take a picture")
    visitor.page.reload()
    expect(visitor.field("Contrast (α) from")).to_have_value("0.90")


def test_no_time_gives_unknown_and_no_position_is_called_proved(visitor):
    visitor.open("signs")
    visitor.page.get_by_text("More options").click()
    visitor.fill({"Time limit (seconds)": 0, "Contrast (α) from": 1, "Contrast (α) to": 1})
    visitor.press(CHECK)
    expect(visitor.card("Verdict")).to_contain_text("Unknown")
    expect(visitor.page.locator("main .verdict.proved, main .badge.proved")).to_have_count(0)
