"""A stock Firefox over WebDriver BiDi, which needs no driver. Playwright drives only a patched build reliably."""

import base64
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.web.visitor import PATIENCE_MS

KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009"}

PREFERENCES = {
    # No name is looked up and no proxy is used, so Firefox's own services reach no other host.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "ui.prefersReducedMotion": 1,  # A spinner keeps a core busy without a GPU.
}


def until(look):
    """What `look` gives, once that is something."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (found := look()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


@contextmanager
def firefox(folder):
    """Its profile and downloads lie in `folder`."""
    path = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("there is no firefox on PATH")
    connect = pytest.importorskip("websockets.sync.client").connect
    profile, downloads, log = folder / "profile", folder / "downloads", folder / "firefox.log"
    for each in (profile, downloads):
        each.mkdir()
    preferences = PREFERENCES | {"browser.download.dir": str(downloads)}
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items()))
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            until(lambda: "listening on ws:" in log.read_text() or process.poll() is not None)
            address = re.search(r"ws://[\d.:]+", log.read_text()) or pytest.fail(log.read_text())
            with connect(f"{address[0]}/session", proxy=None, max_size=None, ping_interval=None) as socket:
                yield Firefox(socket, downloads)
        finally:
            process.terminate()


class Firefox:
    """One tab. `errors` has its console errors and uncaught ones."""

    def __init__(self, socket, downloads):
        self._socket, self._downloads, self.errors = socket, downloads, []
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE_MS / 1000)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _value(self, script):
        answer = self._ask("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url, size):
        self._ask("browsingContext.setViewport", context=self._tab, viewport=size)
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, script):
        """For a script that gives a string, a number or a truth value."""
        return self._value(script).get("value")

    def press(self, chord):
        keys = [KEYS.get(name, name) for name in chord.split("+")]
        strokes = [("keyDown", key) for key in keys] + [("keyUp", key) for key in reversed(keys)]
        actions = [{"type": "key", "id": "keys", "actions": [{"type": way, "value": key} for way, key in strokes]}]
        self._ask("input.performActions", context=self._tab, actions=actions)

    def choose_file(self, path):
        """As the system's dialog would, for the field that has the focus."""
        field = {"sharedId": self._value("document.activeElement")["sharedId"]}
        self._ask("input.setFiles", context=self._tab, element=field, files=[str(path)])

    def download(self, key):
        self.press(key)
        return until(lambda: next((path.read_bytes() for path in self._downloads.glob("*.html")), None))

    def pdf(self):
        return base64.b64decode(self._ask("browsingContext.print", context=self._tab)["data"])
