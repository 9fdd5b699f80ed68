"""What workers run for records. Rows travel to and from the server in files of JSON Lines, and never fill memory."""

import json
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import REPORT, RESULTS, sha256_of
from surefoot.inputs.tables.frames import PARQUET
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.jobs.comparison import ComparisonSettings
from surefoot.jobs.portfolio import PortfolioSettings
from surefoot.jobs.recorded import Finding, RecordSettings
from surefoot.run.models import ModelFiles, load

SETTINGS: dict[str, type[RecordSettings]] = {
    one.record: one for one in (AuditSettings, PortfolioSettings, ComparisonSettings)
}
BUNDLE = "bundle.zip"
ROW_START = re.compile(rb"[\r\n][,;]?[^\s,;\]}]")


def read_lines(path: Path) -> Iterator[Json]:
    with path.open() as stream:
        yield from map(json.loads, stream)


def write_lines(path: Path, documents: Iterable[Json]) -> None:
    with path.open("w") as stream:
        stream.writelines(json.dumps(document) + "\n" for document in documents)


def read_inputs(
    models: Sequence[ModelFiles],
    settings: RecordSettings,
    files: Mapping[str, Path],
    encoding: str | None,
    out: Path,
    most: int,
) -> tuple[Json, Json]:
    """Write the rows to `out`. Gives the settings in full, and the hashes of the files and the models."""
    for field, path in files.items():
        if _lines_below_header(path) > most or _json_values(path, most + 1) > most:
            raise InputError(f"{path.name} has more than the limit of {most:,} rows. Split it.", field)
    loaded = list(map(load, models))
    settings = settings.for_models(*loaded)
    with settings.read(loaded[0], files, encoding, most) as items:
        write_lines(out, map(vars, items.after(0)))
        main, *others = ({"name": one.file.name, "sha256": one.file.sha256} for one in loaded)
        return settings.for_items(items).to_dict(), items.inputs | {"model": main} | (
            {"others": others} if others else {}
        )


def refuse_changed_models(models: Sequence[ModelFiles], inputs: Json) -> None:
    """An upgrade may put other files behind a bundled name, and one record must not mix two models' rows."""
    main, *others = models
    files = [(inputs.get("model"), main.onnx), (inputs.get("features"), main.features)]
    for known, path in [*files, *zip(inputs.get("others", ()), (other.onnx for other in others), strict=True)]:
        if known and (not path or sha256_of(path) != known["sha256"]):
            raise InputError("A model or its feature file has changed since this job began. Send it again.")


def _lines_below_header(path: Path) -> int:
    """A quick count for text tables, where reading the rows would take long. Other formats count 0."""
    content = path.read_bytes().replace(b"\0", b"")
    return 0 if zipfile.is_zipfile(path) or content.startswith(PARQUET) else sum(1 for _ in ROW_START.finditer(content))


def _json_values(path: Path, enough: int) -> int:
    """The same for a JSON list. The reader proper speaks of any fault in the file."""
    from surefoot.inputs.tables.source import read_json

    with suppress(InputError):
        return sum(1 for _ in islice(read_json(path), enough))
    return 0


def write_outputs(
    models: Sequence[ModelFiles], settings: RecordSettings, inputs: Json, findings: Path
) -> tuple[Json, dict[str, Path]]:
    """Write the record beside `findings`. Gives the summary, and the files to keep."""
    from surefoot.recording import write_folder

    record, bundle = Path(mkdtemp(dir=findings.parent)), findings.with_name(BUNDLE)
    rows = (Finding.of(**stored) for stored in read_lines(findings))
    files = {
        role: file for role, file in inputs.items() if role not in ("model", "others")
    }  # The manifest has those apart.
    summary = write_folder(record, list(map(load, models)), settings, files, rows)
    shutil.make_archive(str(bundle.with_suffix("")), "zip", record)
    return summary, {RESULTS: record / RESULTS, REPORT: record / REPORT, BUNDLE: bundle}
