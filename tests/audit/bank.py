"""Audits of the model in lender.py, which approves when income − debt is above 10.5."""

from surefoot import Model
from tests.service.cli.running import REFUSED, Desk

MIXED = (
    "sound,70,50,37",
    "fragile,62,50,37",
    "invalid,55,50,37",
    "fraction,60.4,49.6,37",
    "younger,80,50,30",
    "nothing,,,",
    "typo,7o,50,37",
    "sound,45,20,37",
)
"""One explanation for each way to fail at δ = 0.02, where the surplus must be above 14.5. All start from REFUSED."""


class Bank(Desk):
    def __post_init__(self):
        super().__post_init__()
        self.loaded, self.out = Model.load(self.model, self.features), self.folder / "audit"

    def people(self, rows):
        names = dict.fromkeys(row.rsplit(",", 3)[0] for row in rows)
        lines = (f"{name},{REFUSED},{'north' if place % 2 else 'south'}" for place, name in enumerate(names))
        return self.table(*lines, header="id,income,debt,age,region", name="people.csv")

    def audit(self, *rows, **settings):
        return self.loaded.audit(self.table(*rows), self.people(rows), **{"delta": 0.02, "out": self.out} | settings)

    def command(self, rows, *options):
        return (
            "audit",
            self.table(*rows),
            "--originals",
            self.people(rows),
            "--delta",
            0.02,
            "--out",
            self.out,
            *options,
        )
