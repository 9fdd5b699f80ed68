"""Portfolios and comparisons of the model in lender.py, whose figures can be worked out by hand."""

import json

from surefoot import Model
from surefoot.records import manifest
from surefoot.records.kinds import record_for
from surefoot.records.stored import read_manifest
from surefoot.reports import views
from tests.service.cli.running import Desk
from tests.service.lender import FEATURES, save_lender

LIMITED = FEATURES.replace('change = "up"', 'change = "up"\nmax_change = 20').replace(
    'change = "down"', 'change = "none"'
)
"""Only income moves, and by at most 20. So at δ = 0.02 a plan needs a surplus of at least −5 to start from."""

HEADER = "id,income,debt,age,sex"
PEOPLE = [(f"p{n}", 35 + n % 30, 50, 20 + n * 7 % 60, "F" if n % 30 < 14 else "M") for n in range(60)]


class Office(Desk):
    def __post_init__(self):
        super().__post_init__()
        self.features.write_text(LIMITED)
        self.loaded, self.out = Model.load(self.model, self.features), self.folder / "record"
        self.stricter = save_lender(self.folder / "stricter.onnx", 15.5)
        self.people = self.table(*(",".join(map(str, person)) for person in PEOPLE), "typo,4o,50,37,F", header=HEADER)


def forge(folder, change):
    """Edit the rows, and make all else in the folder agree with them."""
    rows, head = list(manifest.read_results(folder)), read_manifest(folder)[0]
    change(rows)
    (folder / "results.jsonl").write_text("".join(map(manifest.json_line, rows)))
    outcomes = [manifest.outcome_entry(folder, row) for row in rows]
    head["summary"], head["files"]["results.jsonl"] = (
        record_for(head).summary(lambda: rows),
        manifest.sha256_of(folder / "results.jsonl"),
    )
    for name, content in views.draw(folder, head, outcomes).items():
        (folder / name).write_bytes(b"".join(content))
        head["files"][name] = manifest.sha256_of(folder / name)
    (folder / "manifest.json").write_text(json.dumps(head | {"outcomes": outcomes}))
