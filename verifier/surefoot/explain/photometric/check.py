"""The photometric check of one picture."""

from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image

from surefoot.claims.classifier import Classifier
from surefoot.claims.photometric import Lighting, PhotometricClaim, interval, lit
from surefoot.claims.pixels import pixel_format
from surefoot.engine.networks import lowdim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve, spot_checked
from surefoot.explain.photometric.pictures import Picture, Source, read_picture, rounded, to_data_url
from surefoot.explain.photometric.plane import CELLS, ORIGINAL, Plane, distance, failures, light_of, range_of, ticks
from surefoot.explain.photometric.result import ImageResult, Original, View
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Unknown
from surefoot.proof.certificate import Draft

GLANCE = 4
"""Before any proof is tried, the corners of a grid with this many cells a side are run."""

WITNESSES_TRIED = 12


def warm_up() -> None:
    """Load the kernels and the picture decoders, so that no time-out has to count that."""
    lowdim.warm_up()
    Image.preinit()


def check_image(
    classifier: Classifier,
    source: Source,
    settings: Settings,
    *,
    contrast: object,
    brightness: object,
    target: str | int | None = None,
    with_map: bool = True,
) -> ImageResult:
    """Prove that the picture gets the target under every light in the two intervals, or find one where it does not."""
    form = pixel_format(classifier)
    box = interval("contrast", contrast), interval("brightness", brightness)
    named = None if target is None else classifier.class_index(target)
    picture = read_picture(source, *form.shape)
    lighting = Lighting(classifier, form, picture.pixels, *box)
    wanted = _own_class(lighting) if named is None else named
    query = lighting.query(wanted)
    outcome = _decide(lighting, query, wanted, settings)
    result = ImageResult(
        verdict="unknown",
        target=classifier.classes[wanted],
        contrast=list(lighting.contrast),
        brightness=list(lighting.brightness),
        picture=_original(lighting, picture),
    )
    if isinstance(outcome, Proved):
        whole = range_of(lighting.region)
        result = replace(result, proved_range=whole if lighting.region.contains(ORIGINAL) else None)
        result = replace(result, map=[{**whole, "state": "proved"}] if with_map else None)
    elif with_map:
        result, outcome = _mapped(result, outcome, lighting, query, wanted, settings)
    if isinstance(outcome, Unknown):
        return replace(result, reason=outcome.reason)
    if isinstance(outcome, Refuted):
        proofs, light = [], light_of(outcome.witness)
        result = replace(result, verdict="not_robust", counterexample=_view(lighting, outcome.witness))
    else:
        proofs, light = [outcome.proof] if outcome.proof else [], None
        result = replace(result, verdict="robust", evidence=outcome.evidence)
    if not settings.proof or not (proofs or light):
        return result
    return replace(result, _draft=Draft([classifier], PhotometricClaim.of(lighting, wanted, not light), proofs, light))


def relight(classifier: Classifier, source: Source, contrast: float, brightness: float) -> View:
    """The picture in one light, with its class before and after it is rounded to 8 bits. This proves nothing."""
    form = pixel_format(classifier)
    box = interval("contrast", [contrast, contrast]), interval("brightness", [brightness, brightness])
    lighting = Lighting(classifier, form, read_picture(source, *form.shape).pixels, *box)
    return _view(lighting, lighting.region.lower)


def _own_class(lighting: Lighting) -> int:
    """In a tie, one of the classes that tie, which the picture then misses."""
    scores = lighting.classifier.scores(lighting.vector(lighting.pixels))
    decided = lighting.classifier.decide_scores(scores)
    return int(scores.argmax()) if decided is None else decided


def _decide(lighting: Lighting, query: Query, target: int, settings: Settings) -> Outcome:
    lights = [*product(ticks(lighting.contrast, GLANCE), ticks(lighting.brightness, GLANCE))]
    lights.append(tuple(np.clip(ORIGINAL, query.region.lower, query.region.upper)))
    if refuted := _best_witness(lighting, query, target, list(failures(lighting, target, np.array(lights)))):
        return refuted
    compiled = settings.engine == "auto" and lowdim.applies(query)
    return spot_checked(query, lowdim.search(query, settings)) if compiled else solve(query, settings)


def _best_witness(lighting: Lighting, query: Query, target: int, lights: list[Floats]) -> Refuted | None:
    """The mildest failing light; if possible, one whose picture gets the same wrong class after it is saved."""
    mildest = sorted({light.tobytes(): light for light in lights}.values(), key=lambda x: distance(x, query.region))
    confirmed = [light for light in mildest[:WITNESSES_TRIED] if query.replay(light)]
    for light in confirmed:
        pixels = lit(lighting.pixels, *light)
        if (wrong := _class_of(lighting, pixels)) is not None and wrong == _class_of(lighting, rounded(pixels) / 255):
            return Refuted(light)
    return Refuted(confirmed[0]) if confirmed else None


def _mapped(
    result: ImageResult, outcome: Outcome, lighting: Lighting, query: Query, target: int, settings: Settings
) -> tuple[ImageResult, Outcome]:
    """The map may hold a milder counterexample than the one at hand, or the first."""
    plane = Plane(query, (ticks(lighting.contrast, CELLS), ticks(lighting.brightness, CELLS)))
    if isinstance(outcome, Refuted):
        plane.refute(outcome.witness)
    plane.survey(lighting, target, settings.share(0.9))
    proved = plane.proved_range(settings)
    result = replace(result, map=plane.cells(), proved_range=None if proved is None else range_of(proved))
    return result, _best_witness(lighting, query, target, list(plane.refuted.values())) or outcome


def _class_of(lighting: Lighting, pixels: Floats) -> str | None:
    classifier = lighting.classifier
    decided = classifier.decide_scores(classifier.scores(lighting.vector(pixels)))
    return None if decided is None else classifier.classes[decided]


def _view(lighting: Lighting, light: Floats) -> View:
    pixels = lit(lighting.pixels, *light)
    return {
        **light_of(light),
        "class": _class_of(lighting, pixels),
        "saved_class": _class_of(lighting, rounded(pixels) / 255),
        "image": to_data_url(pixels),
    }


def _original(lighting: Lighting, picture: Picture) -> Original:
    return {
        "class": _class_of(lighting, picture.pixels),
        "size": [lighting.format.width, lighting.format.height],
        "source_size": list(picture.source_size),
        "steps": list(picture.steps),
        "image": to_data_url(picture.pixels),
    }
