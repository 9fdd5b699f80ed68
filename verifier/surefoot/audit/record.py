"""What is worked out from an audit's rows for its manifest and report: once to write them, and again to verify them."""

import hashlib

from surefoot.audit.item import Json
from surefoot.audit.manifest import json_line
from surefoot.audit.report import LISTED_ROWS, render_report
from surefoot.audit.summary import Summary


class Record:
    """`head` is the manifest, without the parts that depend on the rows. Its date and versions may come last."""

    def __init__(self, head: Json) -> None:
        labels = {entry["name"]: entry.get("label", entry["name"]) for entry in head["features"].get("feature", ())}
        self.head, self._summary = head, Summary(head["delta"], labels)
        self._listed: list[Json] = []
        self._outcomes = hashlib.sha256()

    def add(self, row: Json, outcome: Json) -> None:
        self._summary.add(row)
        self._outcomes.update(json_line(outcome).encode())
        if len(self._listed) < LISTED_ROWS:
            self._listed.append(row)

    def summary(self) -> Json:
        return self._summary.to_dict()

    def report(self, results_sha256: str) -> bytes:
        """It quotes the hashes of the rows and of their certificates, so a printed copy pins the whole folder."""
        hashes = {"results": results_sha256, "outcomes": self._outcomes.hexdigest()}
        return render_report(self.head, self.summary(), self._listed, hashes)
