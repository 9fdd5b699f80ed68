"""The public `Model`: a network and its feature file, with a method for each job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from surefoot.claims.classifier import Classifier, classifier_for
from surefoot.claims.load import FilePath, load_classifier, locate
from surefoot.errors import InputError
from surefoot.explain.check import check
from surefoot.explain.options import choice, options_from
from surefoot.explain.radius import DEFAULT_TOLERANCE, radius
from surefoot.explain.results import CheckResult, PlanResult, RadiusResult, Result
from surefoot.explain.semifactual import semifactual
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet
from surefoot.features.points import read_point
from surefoot.network.onnx import read_onnx

if TYPE_CHECKING:
    from surefoot.audit.run import AuditResult
    from surefoot.explain.photometric.pictures import Source
    from surefoot.explain.photometric.result import ImageResult, View
    from surefoot.explain.policy.results import PolicyResult

_Result = TypeVar("_Result", bound=Result)
_Limits = Mapping[str, Mapping[str, Any]]


class Model:
    """A point is a mapping, a sequence in the features' order, or a pandas row. Bad input raises `InputError`.

    Every job takes these `options`: `timeout` in seconds (60; None for no limit), `certificate` (True to get one),
    `noise` ("all" or "changed"), `engine` ("auto" or "milp"), `solver` ("highs", "gurobi" or "pulp") and `threads`.
    """

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    @classmethod
    def load(cls, path: FilePath, features: FilePath | FeatureSet | None = None) -> Model:
        """Read an ONNX file and its feature file; or a bundled model by name, which brings its own."""
        return cls(load_classifier(path, features))

    @property
    def features(self) -> FeatureSet:
        return self.classifier.features

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes

    def __repr__(self) -> str:
        return f"<Model {self.classifier.file.name}: {len(self.features.names)} features, {len(self.classes)} classes>"

    def decide(self, point: Any) -> str | None:
        """The class that the model gives the point; None for a tie."""
        classifier, values = self.classifier.read(point)
        index = classifier.decide(values)
        return None if index is None else self.classes[index]

    def check(
        self, point: Any, delta: float, *, target: str | None = None, original: Any = None, **options: Any
    ) -> CheckResult:
        """Whether every input within noise `delta` gets the target. `original` serves noise="changed"."""
        classifier, values = self.classifier.read(point)
        before = _optional(classifier, original)
        result = check(classifier, values, options_from(options), delta=delta, target=target, original=before)
        return _with_id(result, point)

    def radius(
        self,
        point: Any,
        tolerance: float = DEFAULT_TOLERANCE,
        *,
        target: str | None = None,
        original: Any = None,
        **options: Any,
    ) -> RadiusResult:
        """The largest δ at which the point is robust, as a bracket at most `tolerance` wide."""
        classifier, values = self.classifier.read(point)
        before = _optional(classifier, original)
        result = radius(classifier, values, options_from(options), tolerance=tolerance, target=target, original=before)
        return _with_id(result, point)

    def generate(
        self,
        point: Any,
        delta: float | None = None,
        *,
        kind: Literal["counterfactual", "semifactual"] = "counterfactual",
        target: str | None = None,
        budget: float | None = None,
        optimal: bool = False,
        radius: bool = False,
        count: int = 1,
        vary: str | Sequence[str] | None = None,
        also: Model | FilePath | Sequence[Model | FilePath] | None = None,
        limits: _Limits | None = None,
        **options: Any,
    ) -> PlanResult:
        """A plan that is proved robust at `delta`, or the most robust one within a `budget`; or a semi-factual.

        `optimal` goes on until the cost is proved least, `radius` measures the plan's own radius, and `count` asks for
        plans that change different features. The plan also holds for the models in `also`, and keeps to the person's
        own `limits`. A semi-factual moves the features in `vary`, each given as NAME, NAME:up or NAME:down.
        """
        choice("kind", kind, ("counterfactual", "semifactual"))
        classifier, values = self.classifier.read(point)
        if kind == "semifactual":
            unused = {"budget": budget is not None, "optimal": optimal, "count": count != 1, "also": also}
            _refuse_unused(unused, "plans, not to semi-factuals")
            classifier.target(target, values)  # A misspelt class is refused, though the person's own is the target.
            result = semifactual(
                classifier, values, options_from(options), delta=delta, vary=vary, limits=limits, radius=radius
            )
        else:
            from surefoot.explain.plans import generate

            _refuse_unused({"vary": vary}, "kind 'semifactual' only")
            result = generate(
                classifier,
                values,
                options_from(options),
                delta=delta,
                budget=budget,
                target=target,
                optimal=optimal,
                radius=radius,
                count=count,
                also=_further(classifier, also),
                limits=limits,
            )
        return _with_id(result, point)

    def frontier(
        self,
        point: Any,
        deltas: Iterable[float] | None = None,
        *,
        target: str | None = None,
        optimal: bool = False,
        also: Model | FilePath | Sequence[Model | FilePath] | None = None,
        limits: _Limits | None = None,
        **options: Any,
    ) -> list[PlanResult]:
        """Cost against δ for one person: a plan for each of `deltas`."""
        from surefoot.explain.plans import frontier

        classifier, values = self.classifier.read(point)
        results = frontier(
            classifier,
            values,
            options_from(options),
            deltas=None if deltas is None else list(deltas),
            target=target,
            optimal=optimal,
            also=_further(classifier, also),
            limits=limits,
        )
        return [_with_id(result, point) for result in results]

    def image(
        self,
        picture: Source,
        contrast: Sequence[float] = (1.0, 1.0),
        brightness: Sequence[float] = (0.0, 0.0),
        *,
        target: str | None = None,
        map: bool = True,
        **options: Any,
    ) -> ImageResult:
        """Whether the picture keeps its class as clip(α·pixel + β, 0, 1), for all α and β in the two intervals.

        `picture` is a file, its bytes, a PIL image or an array. With `map`, a range that is not proved whole is mapped.
        """
        from surefoot.explain.photometric.check import check_image

        shared = options_from(options)
        return check_image(
            self.classifier, picture, shared, contrast=contrast, brightness=brightness, target=target, with_map=map
        )

    def relight(self, picture: Source, contrast: float = 1.0, brightness: float = 0.0) -> View:
        """The picture in one light as an 8-bit PNG, with its class before and after that rounding."""
        from surefoot.explain.photometric.check import relight

        return relight(self.classifier, picture, contrast, brightness)

    def explain_policy(
        self,
        contrast: Model | FilePath | None = None,
        *,
        data: Any = None,
        max_leaves: int | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> PolicyResult:
        """A tree of proved rules for what this policy does, or for where it departs from `contrast`."""
        from surefoot.explain.policy.explain import explain_policy

        other = contrast.classifier if isinstance(contrast, Model) else contrast
        shared = options_from({"certificate": True} | options)
        return explain_policy(
            self.classifier, shared, contrast=other, data=data, max_leaves=max_leaves, encoding=encoding
        )

    def audit(
        self,
        explanations: Any,
        originals: Any = None,
        *,
        delta: float,
        out: FilePath,
        scaler: Any = None,
        encoding: str | None = None,
        **settings: Any,
    ) -> AuditResult:
        """Judge another tool's explanations at `delta`, and write the record to the folder `out`.

        The inputs are paths, data frames or lists of rows. The `settings` are `kind`, `repair`, `by`, `target`,
        `noise`, `engine`, `solver`, `timeout`, `tolerance` and `trust_units`. An interrupted audit is resumed.
        """
        from surefoot.audit.run import run_audit
        from surefoot.audit.settings import settings_from

        return run_audit(
            self.classifier,
            explanations,
            originals,
            scaler,
            settings_from(settings | {"delta": delta}),
            out,
            encoding=encoding,
        )

    def letter(self, point: Any, delta: float | None = None, **options: Any) -> str:
        """A letter in plain words about the plan that `generate` finds for the same arguments."""
        from surefoot.audit.letter import letter

        plan = self.generate(point, delta, **options)
        return letter(*self.classifier.read(point), plan, options.get("noise", "all"))


def _optional(classifier: Classifier, point: Any) -> Point | None:
    return None if point is None else read_point(classifier.features, point)


def _with_id(result: _Result, given: Any) -> _Result:
    """Pass on the `id` of a mapping or a pandas row."""
    name = given.get("id") if hasattr(given, "get") and not hasattr(given, "columns") else None
    if name is None:
        return result
    name = name.item() if hasattr(name, "item") else name
    whole = isinstance(name, int) or (isinstance(name, float) and name.is_integer())
    return replace(result, id=int(name) if whole else str(name))


def _refuse_unused(options: Mapping[str, object], use: str) -> None:
    for name, given in options.items():
        if given:
            raise InputError(f"{name} applies to {use}. Leave it out.", name)


def _further(classifier: Classifier, also: Model | FilePath | Sequence[Model | FilePath] | None) -> list[Classifier]:
    """The models in `also`, each under the main model's features."""
    models = also if isinstance(also, Sequence) and not isinstance(also, str) else [] if also is None else [also]
    files = [model.classifier.file if isinstance(model, Model) else read_onnx(locate(model)[0]) for model in models]
    return [classifier_for(file, classifier.features) for file in files]
