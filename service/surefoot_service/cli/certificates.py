"""The folder that `--certificates` fills."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.explain.results import Result
from surefoot.records.file_names import Stems
from surefoot.records.folder import certificate_text, write_whole


class CertificateFolder:
    """A row's certificate is ID.json. Those of its parts are ID.radius.json, ID.protected.json and ID.plan-2.json."""

    def __init__(self, path: Path) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"Cannot write certificates to {path}: {cause}. Give a folder.", "certificates") from None
        self._path, self._stems = path, Stems()
        self.written = self.missing = 0

    def write(self, name: int | str, certificate: dict[str, Any]) -> Path:
        return self._write(self._stems.take(name), certificate)

    def save(self, result: Result) -> None:
        """A row without a certificate counts too, so that ID-2.json is always that id's second row."""
        stem = self._stems.take(result.id)
        if result.certificate is not None:
            self._write(stem, result.certificate)
        elif getattr(result, "evidence", None) == "solver":
            self.missing += 1
        for name in ("radius", "protected"):
            if part := getattr(result, name, None):
                self.save(replace(part, id=f"{stem}.{name}"))
        for number, alternative in enumerate(getattr(result, "alternatives", None) or (), 2):
            self.save(replace(alternative, id=f"{stem}.plan-{number}"))

    def summary(self) -> str:
        missing = f" Answers that rest on a solver's word, and have none: {self.missing}." if self.missing else ""
        return f"Certificates written to {self._path}: {self.written}.{missing}"

    def _write(self, stem: str, certificate: dict[str, Any]) -> Path:
        path = self._path / f"{stem}.json"
        try:
            write_whole(path, [certificate_text(certificate)], sync=False)
        except OSError as error:
            raise InputError(f"Cannot write the certificate {path}: {error.strerror}.", "certificates") from None
        self.written += 1
        return path
