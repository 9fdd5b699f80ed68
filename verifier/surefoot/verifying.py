"""`surefoot.verify`: certificates, and records with their views. A certificate alone loads neither of those."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefoot.claims.load import FilePath, load_features, read_model
from surefoot.features.file import FeatureSet
from surefoot.graph.file import ModelFile
from surefoot.proof.verify import DEFAULT_TIMEOUT, Source, Verification, Verifier, certificate_files


def verify(
    model: FilePath | ModelFile,
    certificate: Source,
    features: FilePath | FeatureSet | None = None,
    *,
    also: Sequence[FilePath | ModelFile] = (),
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Check a certificate (a file, JSON bytes or parsed JSON), a folder of them, or a record's folder.

    A bad one is a finding, not an error. With `features`, it must also have been made under that feature file. `also`
    are the further models that it names.
    """
    if isinstance(certificate, bytes | Mapping) or not Path(certificate).is_dir():
        return Verifier(model, features, also=also, timeout=timeout).check(certificate)
    if is_record(certificate):
        return verify_record([model, *also], Path(certificate), features, timeout)
    return Verifier(model, features, also=also, timeout=timeout).check_folder(certificate)


def is_record(path: FilePath) -> bool:
    if not Path(path).is_dir():
        return False
    from surefoot.records.manifest import is_record

    return is_record(Path(path))


def verify_record(
    models: Sequence[FilePath | ModelFile],
    folder: Path,
    features: FilePath | FeatureSet | None,
    timeout: float | None,
    advance: Callable[[], None] = lambda: None,
    redraw: Path | None = None,
    workers: int | None = None,
) -> Verification:
    """The finding, whose `parts` are its faults. If the data holds, the views are drawn afresh in `redraw`."""
    from surefoot.records.verify import failed, verify_data
    from surefoot.reports import views

    start, files = time.monotonic(), list(map(read_model, models))
    asked = files, folder, load_features(features, check_rules=False), timeout
    if workers is None:
        finding = verify_data(*asked, advance)
    else:
        with closing(_on_workers(files, folder, timeout, workers, advance)) as ahead:
            finding = verify_data(*asked, lambda: None, ahead)
    if finding.statement:
        if redraw is not None:
            views.redraw(folder, redraw)
        faults, sentences = views.check_views(folder)
        finding = (
            failed(folder, finding.kind, faults)
            if faults
            else replace(finding, statement=finding.statement + sentences)
        )
    return replace(finding, seconds=time.monotonic() - start)


def _on_workers(
    files: Sequence[ModelFile], folder: Path, timeout: float | None, workers: int, advance: Callable[[], None]
) -> Generator[Any, None, None]:
    """The findings on a record's certificates. Its rows must be checked in order, and take little time."""
    from surefoot.claims.classifier import Classifier
    from surefoot.inputs.record_files import CERTIFICATES
    from surefoot.jobs.options import Options
    from surefoot.jobs.verify import VerifyAhead
    from surefoot.run.rows import open_runner

    job, paths = VerifyAhead(options=Options(timeout)), certificate_files(folder / CERTIFICATES)
    with closing(open_runner(list(map(Classifier, files)), job, workers)) as runner:
        for _, entry in runner.map((None, replace(job, certificate=path)) for path in paths):
            advance()
            if isinstance(entry, tuple):
                yield entry
