"""What makes a record an audit: its certificates and its totals."""

from collections.abc import Mapping

from surefoot.claims.classifier import Classifier
from surefoot.inputs.explanations.facts import causes_of, item_of, point_facts
from surefoot.inputs.explanations.item import Json
from surefoot.records.audit.summary import summarise
from surefoot.records.record import Record, Rows


class AuditRecord(Record):
    @property
    def parts(self) -> Mapping[str, str]:
        return {"check": "", "radius": ".radius", "repair": ".repair"}

    def summary(self, rows: Rows) -> Json:
        return summarise(self, rows)

    def headline(self) -> tuple[int, int]:
        return self.head["summary"]["outcomes"]["robust"], self.head["summary"]["rows"]

    def refreshed(self, row: Json, model: Classifier) -> Json:
        """The facts of format 1 differ only for semi-factuals and for features with a step."""
        if row["verdict"] is None or not (
            row["kind"] == "semifactual" or any(one.step for one in self.features.values())
        ):
            return row
        model = model.read(row["point"])[0]
        row = row | point_facts(
            model, item_of(row), row["point"], model.class_index(row["target"]), row["counterexample"]
        )
        return row | {"causes": causes_of(row)}
