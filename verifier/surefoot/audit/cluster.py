"""An audit's rows on a Dask cluster. Its workers need Surefoot installed, and no shared disk."""

from __future__ import annotations

import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot.audit.item import Item, Json
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.claims.classifier import Classifier
    from surefoot.features.file import FeatureSet

T = TypeVar("T")

PATIENCE = 20
"""Seconds to wait for the scheduler, and then for its first worker."""

ROWS_AHEAD = 16
"""For each of the cluster's threads: how many rows may be sent beyond the oldest one that has no answer yet."""


class RowLost(Exception):
    """The cluster could not answer for one row. The message says why."""


@dataclass(frozen=True)
class _Parcel:
    """The model as it travels. `files` starts with the ONNX file."""

    key: str
    files: dict[str, bytes]
    features: FeatureSet | bytes | None


class Cluster:
    """A connection for one audit. The scheduler gives a row whose worker dies to another."""

    def __init__(
        self, address: str, onnx: Path, features: Path | FeatureSet | None, settings: Json, external: Iterable[str] = ()
    ) -> None:
        files = {name: (onnx.parent / name).read_bytes() for name in (onnx.name, *external)}
        parcel = _Parcel(uuid.uuid4().hex, files, features.read_bytes() if isinstance(features, Path) else features)
        self._address, self._settings = address, settings
        self._running: dict[Future[Json], Any] = {}
        self._client = _connect(address)
        self._parcel = self._client.submit(
            _unchanged, parcel, key=f"model-{parcel.key}"
        )  # A task, so it can be redone.
        self.slots: int = max(sum(self._client.nthreads().values()), 1)

    def submit(self, item: Json) -> Future[Json]:
        """The row's finding, or `RowLost`; or `InputError` if the scheduler has gone."""
        answer: Future[Json] = Future()
        try:
            task = self._running[answer] = self._client.submit(_audit, self._parcel, self._settings, item, pure=False)
        except Exception:
            raise self._gone() from None
        answer.add_done_callback(lambda _: self._running.pop(answer, None))
        task.add_done_callback(lambda task: self._settle(task, answer))
        return answer

    def map(self, items: Iterable[Item], found: Callable[[Json], T], lost: Callable[[Item, str], T]) -> Generator[T]:
        """`found(finding)` or `lost(item, reason)` for each item, in order and in bounded memory."""
        pending: deque[tuple[Item, Future[Json]]] = deque()

        def oldest() -> T:
            item, answer = pending.popleft()
            try:
                return found(answer.result())
            except RowLost as error:
                return lost(item, str(error))

        for item in items:
            pending.append((item, self.submit(item.to_dict())))
            while pending and (pending[0][1].done() or len(pending) >= ROWS_AHEAD * self.slots):
                yield oldest()
        while pending:
            yield oldest()

    def close(self) -> None:
        """The scheduler drops whatever this audit had left."""
        self._client.close()

    def _settle(self, task: Any, answer: Future[Json]) -> None:
        with suppress(InvalidStateError):  # The caller may have cancelled it.
            try:
                answer.set_result(task.result())
            except BaseException as error:
                answer.set_exception(self._explained(error, task.status))

    def _explained(self, error: BaseException, status: str) -> Exception:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return RowLost("the cluster's workers died each time that this row was tried")
        if status != "error":
            return self._gone()
        if isinstance(error, InputError | ImportError):
            return InputError(f"The cluster's workers cannot run the audit: {error}", "scheduler")
        return RowLost(f"an error on the cluster ({type(error).__name__})")

    def _gone(self) -> InputError:
        return InputError(f"The connection to the Dask scheduler at {self._address} was lost.", "scheduler")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Run: pip install 'dask[distributed]'", "scheduler") from None
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        advice = "Check that it runs, and give its address like tcp://HOST:8786."
        raise InputError(f"Cannot reach a Dask scheduler at {address}. {advice}", "scheduler") from None
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        client.close()
        raise InputError(f"The Dask scheduler at {address} has no workers. Start some.", "scheduler") from None
    return client


def _unchanged(parcel: _Parcel) -> _Parcel:
    return parcel


_loading = threading.Lock()
_thread = threading.local()
"""On a worker: each thread has a classifier of its own for each recent audit, as the engine keeps buffers with it."""

_MODELS_PER_THREAD = 8


def _audit(parcel: _Parcel, settings: Json, item: Json) -> Json:
    models: dict[str, Classifier] = vars(_thread).setdefault("models", {})
    with _loading:
        from surefoot.audit import rows

        asked = rows.AuditSettings.from_dict(settings)
        rows.warm_up(asked)
        if parcel.key not in models:
            models[parcel.key] = _unpacked(parcel)
            if len(models) > _MODELS_PER_THREAD:
                del models[next(iter(models))]
    return rows.audit_row(models[parcel.key], Item.from_dict(item), asked).to_dict()


def _unpacked(parcel: _Parcel) -> Classifier:
    from surefoot.claims.load import load_classifier
    from surefoot.features.file import parse_features

    features = parse_features(parcel.features) if isinstance(parcel.features, bytes) else parcel.features
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in parcel.files]
        for path, content in zip(paths, parcel.files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return load_classifier(paths[0], features)
