"""A record's views, its sheet and its report: drawing them from its data, and comparing those in its folder."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from pathlib import Path

import jinja2

from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import REPORT, RESULTS, SHEET, sha256_of
from surefoot.proof.verify import Verification
from surefoot.records.figures import percent
from surefoot.records.kinds import record_for
from surefoot.records.manifest import read_results
from surefoot.records.stored import lines, read_manifest
from surefoot.records.verify import MISSHAPEN, fault
from surefoot.reports.report import render_report
from surefoot.reports.sheet import sheet


@cache
def release() -> str:
    """The hash of all that a view could depend on. A version number would stay the same when a template changes."""
    root = Path(__file__).parents[1]
    files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".html", ".css"))
    return _hash([jinja2.__version__.encode(), *map(Path.read_bytes, files)])


def draw(folder: Path, head: Json, outcomes: Iterable[Json]) -> dict[str, Iterator[bytes]]:
    """Each view is drawn only as it is read."""
    return {
        SHEET: sheet(head["kind"], read_results(folder)),
        REPORT: render_report(head, read_results(folder), outcomes),
    }


def redraw(folder: Path, out: Path) -> None:
    """Draw the views that `out` lacks."""
    views = {out / name: content for name, content in draw(folder, *read_manifest(folder)).items()}
    if all(path.exists() for path in views):
        raise InputError(f"{out} already has {SHEET} and {REPORT}. Give another folder.", "redraw")
    out.mkdir(parents=True, exist_ok=True)
    for path, content in views.items():
        if not path.exists():
            with path.open("wb") as stream:
                stream.writelines(content)


def check_views(folder: Path) -> tuple[list[Verification], list[str]]:
    """The faults of a verified record's views, and what can be said of them. Another release may draw them its way."""
    (head, outcomes), faults, sentences = read_manifest(folder), [], []
    for name, content in draw(folder, head, outcomes).items():
        if not (folder / name).is_file():
            faults.append(fault(folder, name, f"{name} is missing. --redraw draws it again"))
        elif (found := sha256_of(folder / name)) != head["files"].get(name):
            faults.append(fault(folder, name, "its hash is not the one in the manifest"))
        elif _gives(content, found):
            sentences.append(f"{name} is the one that this record gives.")
        elif head["drawn_by"] == release() or (name == REPORT and not _quotes_record(folder / name, head)):
            faults.append(fault(folder, name, "it is not the one that these rows and this manifest give"))
        else:
            sentences.append(
                f"NOT checked: {name}. It differs from what this release draws, and that another release drew it is "
                "the author's word. --redraw DIR draws it afresh."
            )
    return faults, sentences


def _gives(content: Iterable[bytes], sha256: str) -> bool:
    try:
        return _hash(content) == sha256
    except (*MISSHAPEN, jinja2.TemplateError):
        return False


def _quotes_record(report: Path, head: Json) -> bool:
    """Every release's report has the hashes of the rows, the model and the inputs, and its headline."""
    part, whole = record_for(head).headline()
    wanted = {file["sha256"] for file in (head["model"], *head["inputs"].values()) if file} | {head["files"][RESULTS]}
    wanted.add(escape(f"{part:,} of {whole:,} ({percent(part, whole)})"))
    for line in lines(report):
        wanted -= {text for text in wanted if text in line.decode(errors="replace")}
    return not wanted


def _hash(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
