"""The public `Model`: an ONNX file and its feature file, with a method for each job."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar, cast

from surefoot.choices import DEFAULT_TIMEOUT, DEFAULT_TOLERANCE, Engine, Kind, Noise, Solver
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath, load_classifier, load_features, locate
from surefoot.errors import InputError
from surefoot.explain.results import CheckResult, NoticeResult, PlanResult, RadiusResult, ReasonsResult
from surefoot.features.file import FeatureSet
from surefoot.inputs.tables.frames import frame_rows, id_of, is_frame, opened_frame
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.jobs.comparison import ComparisonSettings
from surefoot.jobs.job import Question
from surefoot.jobs.notice import Notice
from surefoot.jobs.options import refuse_unknown, request
from surefoot.jobs.pictures import CheckImage
from surefoot.jobs.plans import Frontier, Generate
from surefoot.jobs.points import Check, Radius, decide
from surefoot.jobs.policies import ExplainPolicy
from surefoot.jobs.portfolio import PortfolioSettings
from surefoot.jobs.reasons import Reasons
from surefoot.jobs.recorded import RecordSettings

if TYPE_CHECKING:
    from surefoot.explain.photometric.pictures import Source
    from surefoot.explain.photometric.result import ImageResult, View
    from surefoot.explain.policy.results import PolicyResult
    from surefoot.inputs.live import Export
    from surefoot.recording import AuditResult, RecordResult
    from surefoot.reports.letter import Letter

_Given = ParamSpec("_Given")
_Returned = TypeVar("_Returned")
_Limits: TypeAlias = Mapping[str, Mapping[str, Any]]
_Also: TypeAlias = "Model | FilePath | Sequence[Model | FilePath] | None"


def _job(method: Callable[_Given, _Returned]) -> Callable[_Given, _Returned]:
    """A misspelt option is bad input like any other, and the error names the nearest valid one."""
    known = frozenset(inspect.signature(method).parameters)

    @wraps(method)
    def checked(*arguments: _Given.args, **options: _Given.kwargs) -> _Returned:
        refuse_unknown(options, known)
        return method(*arguments, **options)

    return checked


class Model:
    """A point is a mapping, a sequence in the features' order, or a pandas row. Bad input raises `InputError`.

    `timeout` is in seconds for a whole job, and None sets no limit. `certificate` asks for a checked certificate.
    `noise` "changed" shakes only the features that differ from the original. `engine` "milp" hands the search to
    `solver`. `threads` may work on one hard query. With `drift`, a claim holds for every model whose weights each
    lie within that share of their own size of this one's.

    A pandas or Polars frame in place of the point gives `Results`, one for each row, from `workers` processes.
    `progress` forces a progress bar on or off.
    """

    def __init__(self, classifier: Classifier, source: Path | Export | None = None) -> None:
        self.classifier, self._source = classifier, source

    @classmethod
    def load(
        cls,
        path: FilePath | Any,
        features: FilePath | FeatureSet | None = None,
        *,
        data: Any = None,
        target_range: Sequence[float] | None = None,
    ) -> Model:
        """Read an ONNX file, or a bundled model by name; or export a fitted object, and compare the two on `data`.

        With `data`, a frame of the model's inputs, the features are drafted unless they are given. A regressor's output
        must lie in `target_range`.
        """
        if isinstance(path, str | PathLike) and data is None:
            return cls(load_classifier(path, features).aimed(target_range), locate(path)[0])
        from surefoot.inputs.live import load_with_data

        export = load_with_data(path, data, load_features(features), target_range)
        return cls(export.classifier, export)

    @property
    def differing(self) -> tuple[int, ...]:
        """The positions of the rows of `data` on which a fitted object and its export disagree."""
        return getattr(self._source, "differing", ())

    def save(self, path: FilePath, features: FilePath | None = None) -> None:
        """Write the ONNX file that the proofs are about; and, to `features`, a feature file that was drafted."""
        from surefoot.inputs.live import save

        save(self.classifier.file, self._source, Path(path), features)

    @property
    def features(self) -> FeatureSet:
        return self.classifier.features

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes

    def __repr__(self) -> str:
        return f"<Model {self.classifier.file.name}: {len(self.features.names)} features, {len(self.classes)} classes>"

    def decide(self, point: Any) -> Any:
        """The class that the model gives the point, or None for a tie; for a frame of several rows, a list of them."""
        points = [cells for _, cells in frame_rows(opened_frame(point))] if is_frame(point) else [point]
        classes = [decide(self.classifier, one)["class"] for one in points]
        return classes[0] if len(classes) == 1 else classes

    @_job
    def check(
        self,
        point: Any,
        delta: float,
        *,
        target: str | None = None,
        original: Any = None,
        drift: float = 0.0,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> CheckResult:
        """Whether every input within noise `delta` gets the target. `original` serves noise="changed"."""
        return self._ask(Check, locals())

    @_job
    def radius(
        self,
        point: Any,
        tolerance: float = DEFAULT_TOLERANCE,
        *,
        target: str | None = None,
        original: Any = None,
        drift: float = 0.0,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> RadiusResult:
        """The largest δ at which the point is robust, as a bracket at most `tolerance` wide."""
        return self._ask(Radius, locals())

    @_job
    def generate(
        self,
        point: Any,
        delta: float | None = None,
        *,
        kind: Kind = "counterfactual",
        target: str | None = None,
        budget: float | None = None,
        optimal: bool = False,
        radius: bool = False,
        bands: bool = False,
        count: int = 1,
        vary: str | Sequence[str] | None = None,
        also: _Also = None,
        limits: _Limits | None = None,
        like: Any = None,
        within: float | None = None,
        max_changes: int | None = None,
        drift: float = 0.0,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> PlanResult:
        """A plan that is proved robust at `delta`, or the most robust one within a `budget`; or a semi-factual.

        `optimal` goes on until the cost is proved least, `radius` measures the plan's own radius, and `count` asks for
        plans that change different features. The plan also holds for the models in `also`, and keeps to the person's
        own `limits` and to `max_changes` features. It lies `within` a distance of someone in `like`, a path or a
        frame, who gets the target. A semi-factual moves the features in `vary`, each as NAME, NAME:up or NAME:down.
        `bands` widens the room around each change as far as can be proved.
        """
        return self._ask(Generate, locals())

    @_job
    def frontier(
        self,
        point: Any,
        deltas: Iterable[float] | None = None,
        *,
        target: str | None = None,
        optimal: bool = False,
        also: _Also = None,
        limits: _Limits | None = None,
        like: Any = None,
        within: float | None = None,
        max_changes: int | None = None,
        drift: float = 0.0,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> list[PlanResult]:
        """Cost against δ for one person: a plan for each of `deltas`."""
        found = self._ask(Frontier, locals())
        return getattr(found, "plans", found)

    @_job
    def image(
        self,
        picture: Source,
        contrast: Sequence[float] = (1.0, 1.0),
        brightness: Sequence[float] = (0.0, 0.0),
        *,
        target: str | None = None,
        map: bool = True,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
    ) -> ImageResult:
        """Whether the picture keeps its class as clip(α·pixel + β, 0, 1), for all α and β in the two intervals.

        `picture` is a file, its bytes, a PIL image or an array. With `map`, a range that is not proved whole is mapped.
        """
        return request(CheckImage, locals()).answer(self.classifier)

    def relight(self, picture: Source, contrast: float = 1.0, brightness: float = 0.0) -> View:
        """The picture in one light as an 8-bit PNG, with its class before and after that rounding."""
        from surefoot.explain.photometric.check import relight

        return relight(self.classifier, picture, contrast, brightness)

    @_job
    def explain_policy(
        self,
        contrast: Model | FilePath | None = None,
        *,
        data: Any = None,
        max_leaves: int | None = None,
        encoding: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = True,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
    ) -> PolicyResult:
        """A tree of proved rules for what this policy does, or for where it departs from `contrast`."""
        contrasted = {"contrast": contrast.classifier} if isinstance(contrast, Model) else {}
        return request(ExplainPolicy, locals() | contrasted).answer(self.classifier)

    @_job
    def audit(
        self,
        explanations: Any,
        originals: Any = None,
        *,
        delta: float,
        out: FilePath,
        target_range: Sequence[float] | None = None,
        scaler: Any = None,
        encoding: str | None = None,
        kind: Kind | None = None,
        repair: bool = False,
        by: str | None = None,
        target: str | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
        timeout: float | None = DEFAULT_TIMEOUT,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        trust_units: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
    ) -> AuditResult:
        """Judge another tool's explanations at `delta`, and write the record to the folder `out`.

        The inputs are paths, data frames or lists of rows. The rows run on `workers` processes, or on the Dask cluster
        of a `scheduler`. An interrupted audit goes on where it stopped.
        """
        sources = {"explanations": explanations, "originals": originals, "scaler": scaler}
        return _record(AuditSettings, [self.classifier], sources, locals())

    @_job
    def portfolio(
        self,
        points: Any,
        delta: float,
        *,
        out: FilePath,
        by: str | Sequence[str] = (),
        later: _Also = None,
        deltas: Iterable[float] | None = None,
        sample: int | None = None,
        target: str | None = None,
        optimal: bool = False,
        like: Any = None,
        within: float | None = None,
        max_changes: int | None = None,
        drift: float = 0.0,
        encoding: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
    ) -> RecordResult:
        """For each refused person a proved plan, a proof that there is none, or unknown; as a record in `out`.

        Its figures are also given for the groups of each column in `by`. For a `sample` of the refused, plans are also
        sought at `deltas`. Each plan is put to the `later` models. It runs and resumes as an audit does.
        """
        return _record(PortfolioSettings, self._with(later, like), {"points": points}, locals())

    @_job
    def compare(
        self,
        new: Model | FilePath,
        points: Any,
        delta: float | None = None,
        *,
        out: FilePath,
        by: str | Sequence[str] = (),
        target: str | None = None,
        encoding: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        engine: Engine = "auto",
        solver: Solver = "highs",
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
    ) -> RecordResult:
        """Who loses and who gains the target under the `new` model, as a record in `out`.

        With `delta`, it also proves whose decision holds in both. A path is read under this model's features.
        """
        return _record(ComparisonSettings, self._with([new]), {"points": points}, locals())

    @_job
    def reasons(
        self,
        point: Any,
        like: Any,
        delta: float = 0.0,
        *,
        target: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> ReasonsResult:
        """What counts most against the person, beside those in `like`, a path or a frame, who get the target."""
        return self._ask(Reasons, locals())

    @_job
    def letter(
        self,
        point: Any,
        delta: float | None = None,
        *,
        kind: Kind = "counterfactual",
        target: str | None = None,
        budget: float | None = None,
        optimal: bool = False,
        radius: bool = False,
        bands: bool = False,
        count: int = 1,
        vary: str | Sequence[str] | None = None,
        also: _Also = None,
        limits: _Limits | None = None,
        like: Any = None,
        within: float | None = None,
        max_changes: int | None = None,
        drift: float = 0.0,
        timeout: float | None = DEFAULT_TIMEOUT,
        certificate: bool = False,
        noise: Noise = "all",
        engine: Engine = "auto",
        solver: Solver = "highs",
        threads: int = 1,
        template: FilePath | None = None,
    ) -> Letter:
        """The notice to the person, with the plan that `generate` finds for the same options, and reasons if `like`.

        It is text, with `html` and `result` as attributes. Where none may be written, `InputError` says why.
        """
        from surefoot.reports.letter import Layout, Letter, written

        if is_frame(point):
            raise InputError("A letter is for one person. Give one row, or use `surefoot letter` for a table.", "point")
        layouts = [Layout.read(Path(template))] if template else []
        job = request(Notice, locals() | {"id": id_of(point), "like": like is not None and kind != "semifactual"})
        result = cast(NoticeResult, job.answer(*self._with(also, like)))
        return Letter.of(written(result, self.classifier, point, *layouts))

    def _ask(self, kind: type[Question[Any]], given: dict[str, Any]) -> Any:
        """The answer for the `point`, or for each row if that is a frame. `given` has the method's arguments."""
        job = request(kind, given | {"id": id_of(given["point"]), "like": given.get("like") is not None})
        models = self._with(given.get("also"), given.get("like"))
        if not is_frame(given["point"]):
            return job.answer(*models)
        from surefoot.run.frames import ask_frame

        return ask_frame(job, models, given["workers"], given["progress"])

    def _with(self, also: _Also, like: Any = None) -> list[Classifier]:
        """This model, with the people in `like`, and then the others. A path is read under this one's features."""
        from surefoot.inputs.people import with_people

        others = also if isinstance(also, Sequence) and not isinstance(also, str) else [] if also is None else [also]
        return [with_people(self.classifier, like)] + [
            one.classifier if isinstance(one, Model) else load_classifier(locate(one)[0], self.features)
            for one in others
        ]


def _record(
    kind: type[RecordSettings], models: list[Classifier], sources: dict[str, Any], given: dict[str, Any]
) -> Any:
    """The settings, and the way to run, are the method's arguments of the same names."""
    from surefoot.recording import run_record
    from surefoot.run.frames import progress_bar

    settings = request(kind, given | {"like": given.get("like") is not None})
    running = {name: given[name] for name in ("out", "encoding", "workers", "scheduler")}
    return run_record(models, settings, sources, **running, progress=partial(progress_bar, shown=given["progress"]))
