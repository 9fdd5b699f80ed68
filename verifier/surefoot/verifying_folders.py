"""Verifying a folder of certificates, or a record with its views. Each loads workers and reports only if it must."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefoot.choices import MAX_WORKERS
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath
from surefoot.features.file import FeatureSet
from surefoot.graph.file import ModelFile
from surefoot.proof.verify import Verification, Verifier, certificate_files


def is_record(path: FilePath) -> bool:
    if not Path(path).is_dir():
        return False
    from surefoot.records import manifest

    return manifest.is_record(Path(path))


class FolderVerifier(Verifier):
    """With `workers`, a folder's certificates are shared among that many processes."""

    def __init__(
        self,
        model: FilePath | ModelFile,
        features: FilePath | FeatureSet | None,
        also: Sequence[FilePath | ModelFile],
        timeout: float | None,
        workers: int | None = None,
    ) -> None:
        super().__init__(model, features, also=also, timeout=timeout)
        self.workers = workers

    def check_all(self, path: FilePath) -> Iterator[Verification]:
        if self.workers is None or len(paths := certificate_files(path)) < 2:
            return super().check_all(path)
        from surefoot.jobs.verify import Verify

        return self._on_workers(Verify(features=self.features), paths)

    def check_record(
        self, folder: Path, advance: Callable[[], None] = lambda: None, redraw: Path | None = None
    ) -> Verification:
        """The finding, whose `parts` are its faults. If the data holds, the views are drawn afresh in `redraw`."""
        from surefoot.records.verify import failed, verify_data
        from surefoot.reports import views

        start, asked = time.monotonic(), (self.files, folder, self.features, self.timeout)
        if self.workers is None:
            finding = verify_data(*asked, advance)
        else:
            with closing(self._checked_ahead(folder, advance)) as ahead:
                finding = verify_data(*asked, lambda: None, ahead)
        if finding.statement:
            if redraw is not None:
                views.redraw(folder, redraw)
            faults, sentences = views.check_views(folder)
            stated = replace(finding, statement=finding.statement + sentences)
            finding = failed(folder, finding.kind, faults) if faults else stated
        return replace(finding, seconds=time.monotonic() - start)

    def _checked_ahead(self, folder: Path, advance: Callable[[], None]) -> Generator[Any, None, None]:
        """The findings on a record's certificates. Its rows must be checked in order, and take little time."""
        from surefoot.inputs.record_files import CERTIFICATES
        from surefoot.jobs.verify import VerifyAhead

        for entry in self._on_workers(VerifyAhead(), certificate_files(folder / CERTIFICATES)):
            advance()
            if isinstance(entry, tuple):
                yield entry

    def _on_workers(self, job: Any, paths: Sequence[Path]) -> Iterator[Any]:
        from surefoot.jobs.options import Options, count
        from surefoot.run.rows import open_runner

        job, workers = replace(job, options=Options(self.timeout)), count("workers", self.workers, MAX_WORKERS)
        with closing(open_runner(list(map(Classifier, self.files)), job, min(workers, len(paths) or 1))) as runner:
            yield from (answer for _, answer in runner.map((None, replace(job, certificate=path)) for path in paths))
