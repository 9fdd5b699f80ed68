"""surefoot image"""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from surefoot.errors import InputError, suggestion
from surefoot_service.cli import common
from surefoot_service.cli.common import STATUSES
from surefoot_service.cli.screen import COLOURS, Screen

if TYPE_CHECKING:
    from surefoot.explain.photometric.result import Cell, ImageResult, LightRange, View

MARKS = {"proved": (" .", "green"), "refuted": (" X", "red"), "open": (" ?", "yellow")}

_Picture = Annotated[str, Argument(metavar="IMAGE", help="A PNG, JPEG or PPM file, or a bundled sign such as stop.")]
_Pair = tuple[float, float] | None
_Contrast = Annotated[_Pair, Option(metavar="LO HI", help="The range of α in clip(α·pixel + β, 0, 1).")]
_Brightness = Annotated[_Pair, Option(metavar="LO HI", help="The range of β. Pixels run from 0 to 1.")]
_At = Annotated[_Pair, Option(metavar="ALPHA BETA", help="With --save: write this light's picture instead.")]


def image(
    model: common.ModelArgument,
    picture: _Picture,
    shared: common.Solving,
    contrast: _Contrast = None,
    brightness: _Brightness = None,
    features: common.FeaturesOption = None,
    target: Annotated[str | None, Option(metavar="CLASS", help="The class to hold. By default its own.")] = None,
    with_map: Annotated[bool, Option("--map/--no-map", help="Map the range when it is not proved whole.")] = True,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the counterexample as a PNG file.")] = None,
    at: _At = None,
    certificates: common.CertificatesOption = None,
) -> None:
    """Prove that a picture keeps its class over a range of contrast and brightness."""
    from surefoot.explain.photometric.check import relight
    from surefoot.jobs.pictures import CheckImage
    from surefoot_service.cli.certificates import CertificateFolder

    if contrast is None and brightness is None:
        raise InputError("Give a range of light, such as --contrast 0.8 1.2 --brightness -0.1 0.1.", "contrast")
    if at is not None and save is None:
        raise InputError("--at chooses the picture that --save writes. Give --save FILE too.", "at")
    options = shared.options(certificates, threads=shared.workers)
    loaded, path, screen = common.load_model(model, features), _located(picture), Screen()
    folder = None if certificates is None else CertificateFolder(certificates)
    view = None if at is None else relight(loaded, path, *at)
    light: dict[str, Any] = {"contrast": contrast or (1, 1), "brightness": brightness or (0, 0)}
    job = CheckImage(id=path.stem, picture=path, target=target, map=with_map, options=options, **light)
    with screen.progress("Proving", None):
        result = job.answer(loaded)
    if shared.as_json:
        screen.say_json(result.to_dict())
    else:
        _report(screen, result)
    if save is not None:
        screen.note(_saved(view or result.counterexample, save))
    if folder is not None:
        folder.save(result)
        screen.note(folder.summary())
    common.finish([STATUSES[result.verdict]])


def _located(picture: str) -> Path:
    from surefoot_models.gtsrb import signs

    path, bundled = Path(picture), signs()
    if path.suffix or len(path.parts) > 1 or path.exists():
        return path
    if picture not in bundled:
        hint = suggestion(picture, bundled) or f" The signs are {', '.join(bundled)}."
        raise InputError(f"{picture!r} is neither a file nor a bundled sign.{hint}", "image")
    return bundled[picture]


def _saved(view: View | None, path: Path) -> str:
    from surefoot.explain.photometric.pictures import from_base64

    if view is None:
        return f"There is no counterexample, so {path} was not written. Choose a light with --at."
    try:
        path.write_bytes(from_base64(view["image"]))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "save") from None
    return f"Wrote {path}. The model reads that 8-bit picture as {_class(view['saved_class'])}."


def _report(screen: Screen, result: ImageResult) -> None:
    verdict = (result.verdict.replace("_", " "), f"bold {COLOURS[STATUSES[result.verdict]]}")
    asked = _range({"contrast": result.contrast, "brightness": result.brightness})
    screen.say(verdict, f": {result.target}, for {asked} ({result.seconds:.2f} s)")
    if result.reason:
        screen.say(f"Reason: {result.reason}.")
    if result.evidence == "solver":
        screen.say("This rests on the solver's word.")
    if result.picture and result.picture["steps"]:
        screen.say(f"The answer is about the picture as the model gets it: {', '.join(result.picture['steps'])}.")
    if found := result.counterexample:
        screen.say(
            f"At contrast {found['contrast']} and brightness {found['brightness']} it is {_class(found['class'])}. "
            f"Saved in 8 bits, it is {_class(found['saved_class'])}."
        )
    if result.verdict != "robust" and result.map:
        if result.proved_range:
            screen.say(f"Largest proved range around the original: {_range(result.proved_range)}.")
        screen.say()
        _draw(screen, result.map)


def _draw(screen: Screen, cells: list[Cell]) -> None:
    """Contrast runs to the right, and brightness upwards."""
    columns = _spans([cell["contrast"] for cell in cells])
    rows = _spans([cell["brightness"] for cell in cells])[::-1]
    labels = {0: f"{rows[0][1]:.4g}", len(rows) - 1: f"{rows[-1][0]:.4g}"}
    screen.say("brightness")
    for index, row in enumerate(rows):
        marks = (MARKS[next(cell["state"] for cell in cells if _holds(cell, column, row))] for column in columns)
        screen.say(f"{labels.get(index, ''):>10} ", *marks)
    left, right = f"{columns[0][0]:.4g}", f"{columns[-1][1]:.4g}" if len(columns) > 1 else ""
    screen.say(f"{'contrast':>10}  {left} {right:>{max(2 * len(columns) - len(left) - 2, 0)}}")
    screen.say(" " * 12, ". proved   X holds a counterexample   ? open")


def _spans(intervals: list[list[float]]) -> list[tuple[float, float]]:
    """Equal steps, as fine as the narrowest interval."""
    low, high = min(ends[0] for ends in intervals), max(ends[1] for ends in intervals)
    count = round((high - low) / min(end - start for start, end in intervals)) if low < high else 1
    return list(pairwise(low + (high - low) * step / count for step in range(count + 1)))


def _holds(cell: Cell, column: tuple[float, float], row: tuple[float, float]) -> bool:
    sides = (cell["contrast"], column), (cell["brightness"], row)
    return all(low <= sum(span) / 2 <= high for (low, high), span in sides)


def _range(box: LightRange) -> str:
    return "contrast {} to {} and brightness {} to {}".format(*box["contrast"], *box["brightness"])


def _class(name: str | None) -> str:
    return "a tie" if name is None else repr(name)
