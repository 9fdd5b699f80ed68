"""`surefoot.verify`. A single certificate loads only the trusted base."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from surefoot.claims.load import FilePath
from surefoot.features.file import FeatureSet
from surefoot.graph.file import ModelFile
from surefoot.proof.verify import DEFAULT_TIMEOUT, Source, Verification, Verifier


def verify(
    model: FilePath | ModelFile,
    certificate: Source,
    features: FilePath | FeatureSet | None = None,
    *,
    also: Sequence[FilePath | ModelFile] = (),
    timeout: float | None = DEFAULT_TIMEOUT,
    workers: int | None = None,
) -> Verification:
    """Check a certificate (a file, JSON bytes or parsed JSON), a folder of them, or a record's folder.

    A bad one is a finding, not an error. With `features`, it must also have been made under that feature file. `also`
    are the further models that it names. A folder's certificates are shared among `workers` processes.
    """
    if isinstance(certificate, bytes | Mapping) or not Path(certificate).is_dir():
        return Verifier(model, features, also=also, timeout=timeout).check(certificate)
    from surefoot.verifying_folders import FolderVerifier, is_record

    verifier = FolderVerifier(model, features, also, timeout, workers)
    return verifier.check_record(Path(certificate)) if is_record(certificate) else verifier.check_folder(certificate)
