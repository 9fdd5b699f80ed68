"""Drives the page as a person would: by the labels and words that it shows."""

import re
from pathlib import Path

from playwright.sync_api import expect

PATIENCE_MS = 120_000
"""Long enough for a worker to compile its kernels on a busy machine."""

PHONE = {"width": 360, "height": 740}

DROP = """(zone, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def file(name, content):
    return {"name": name, "mimeType": "", "buffer": content.encode() if isinstance(content, str) else content}


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url
        page.emulate_media(reduced_motion="reduce")  # A spinner keeps a core busy without a GPU.
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)

    def open(self, view):
        self.page.goto(f"{self.url}/#{view}")
        self.page.get_by_role("heading", level=1).wait_for()

    def wait(self):
        expect(self.page.locator(".waiting:visible, [aria-busy], dialog:not([open])")).to_have_count(0)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()
        self.wait()

    def field(self, label):
        """Fields of the other views are hidden, and do not count."""
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(str(value))

    def choose_model(self, id):
        self.field("Model").select_option(id)
        self.wait()

    def upload_model(self, onnx, features=None):
        self.press("Upload a model")
        self.field("ONNX file").set_input_files(onnx)
        if features:
            self.field("Feature file (optional)").set_input_files(file("features.toml", features))
        self.press("Upload")

    def drop(self, label, name, text):
        self.field(label).evaluate(DROP, [[name, text]])

    def download(self, name, within=None):
        with self.page.expect_download() as started:
            self.button(name, within).click()
        return Path(started.value.path()).read_bytes()

    def expect_error(self, label, words):
        """The message belongs to that field, and the focus has gone there."""
        control = self.field(label)
        expect(control).to_have_attribute("aria-invalid", "true")
        expect(control).to_have_accessible_description(re.compile(words))
        expect(control).to_be_focused()

    def expect_refusal(self, words):
        """Chromium itself logs each failed request as an error. Take that one line, and leave any other."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.page.errors.remove(next(line for line in self.page.errors if re.match(f"Failed to load.*{words}", line)))

    def expect_fit_on_phone(self):
        self.page.set_viewport_size(PHONE)
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert self.page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
