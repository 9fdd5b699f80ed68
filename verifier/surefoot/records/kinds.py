"""The kinds of record, by the name that a manifest gives."""

from surefoot.inputs.explanations.item import Json
from surefoot.records.audit.record import AuditRecord
from surefoot.records.audit.row_checker import AuditChecker
from surefoot.records.checker import Checker
from surefoot.records.comparison.record import ComparisonRecord
from surefoot.records.comparison.row_checker import ComparisonChecker
from surefoot.records.portfolio.record import PortfolioRecord
from surefoot.records.portfolio.row_checker import PortfolioChecker
from surefoot.records.record import Record

KINDS: dict[str, tuple[type[Record], type[Checker]]] = {
    "audit": (AuditRecord, AuditChecker),
    "portfolio": (PortfolioRecord, PortfolioChecker),
    "comparison": (ComparisonRecord, ComparisonChecker),
}


def record_for(head: Json) -> Record:
    return KINDS[head["kind"]][0](head)
