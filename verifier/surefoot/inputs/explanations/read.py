"""From files to items: each explanation in raw units, beside its applicant."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surefoot.choices import Kind
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError, blaming
from surefoot.features import fields
from surefoot.features.feature import shown
from surefoot.features.text import guesses_heard
from surefoot.inputs.explanations import files
from surefoot.inputs.explanations.formats import desired_range, read_entries
from surefoot.inputs.explanations.item import Item, Json
from surefoot.inputs.explanations.matching import Matcher
from surefoot.inputs.explanations.originals import Originals
from surefoot.inputs.explanations.repeats import Twins
from surefoot.inputs.explanations.scaling import read_scaler
from surefoot.inputs.scratch import Scratch

_blaming = partial(blaming, unless=("by", "kind", "scaler"))


@dataclass(frozen=True)
class Explanations:
    """All the items of an audit, kept on disk. `inputs` has the files' hashes, and `notes` what a user should know.

    `target_range` is the one that the tool aimed at, if the model came without. The `classifier` then has it.
    """

    items: Scratch
    twins: Twins
    inputs: Json
    notes: list[str]
    classifier: Classifier
    target_range: Any

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Item]:
        return self.after(0)

    def after(self, done: int) -> Iterator[Item]:
        for row in range(done + 1, len(self) + 1):
            item, key = self.items[str(row)]
            shared_by, everyone = self.twins.sharing(key)
            yield Item(**item | {"shared_by": shared_by, "same_for_everyone": everyone})


@contextmanager
def read_explanations(
    classifier: Classifier,
    explanations: Any,
    originals: Any = None,
    scaler: Any = None,
    kind: Kind | None = None,
    by: str | None = None,
    max_rows: int | None = None,
    trust_units: bool = False,
    encoding: str | None = None,
) -> Iterator[Explanations]:
    """Read everything before any row is judged, so that a fault of a whole file costs no time and leaves no folder."""
    given = {"explanations": explanations, "originals": originals, "scaler": scaler}
    if sum(isinstance(source, str) and source == "-" for source in given.values()) > 1:
        raise InputError("Only one file can come from standard input.", "originals")
    with ExitStack() as stack:
        folder, reading = Path(stack.enter_context(TemporaryDirectory())), stack.enter_context(ExitStack())
        guesses = reading.enter_context(guesses_heard())
        paths = {role: files.as_file(source, role, folder) for role, source in given.items() if source is not None}
        encodings = {role: encoding if isinstance(source, str | PathLike) else None for role, source in given.items()}
        with _blaming("explanations"):
            parts = files.explanation_files(paths["explanations"])
            desired = desired_range(parts[0], encodings["explanations"])
        given_classifier, own = classifier, classifier.features.target_range
        stated = classifier.favourable is not None or classifier.classes != ("0", "1")
        try:
            classifier = classifier if stated else classifier.aimed(desired)
        except InputError as error:
            fault = str(error).removeprefix(f"{classifier.features.source}: ")
            raise InputError(f"{parts[0].name}: its desired_range cannot be used: {fault}", "explanations") from None
        people = stack.enter_context(closing(Originals(classifier.features, trust_units)))
        if "originals" in paths:
            with _blaming("originals"):
                people.read(paths["originals"], encodings["originals"])
        with _blaming("scaler"), fields.within(paths["scaler"].name if "scaler" in paths else ""):
            scaling = read_scaler(paths["scaler"], encodings["scaler"]) if "scaler" in paths else None
            matcher = Matcher(classifier, people, scaling, kind, by)
        items, twins = stack.enter_context(closing(Scratch())), stack.enter_context(closing(Twins()))
        with _blaming("explanations"):
            row, errors, first_error = 0, 0, None
            for path in parts:
                for entry in read_entries(path, matcher.features, people.count, encodings["explanations"]):
                    row += 1
                    if max_rows is not None and row > max_rows:
                        raise InputError(f"{path.name} has more than the limit of {max_rows:,} rows. Split it.")
                    item = matcher.item(row, entry, f"{path.name}, row {row}")
                    items[str(row)] = vars(item), twins.add(matcher.features, item)
                    errors, first_error = errors + (item.error is not None), first_error or item.error
            if not row:
                raise InputError(f"{parts[0].name} holds no explanation.")
            matcher.finish(parts[0].name, row, first_error if errors == row else None)
        if feature_file := files.feature_file(given_classifier):
            paths["features"] = feature_file
        reading.close()
        inputs = {
            role: files.hashed(path, guesses, parts if role == "explanations" else None) for role, path in paths.items()
        }
        overruled = own and desired and tuple(desired) != own
        notes = [f"The tool aimed at the range {shown(desired)}, and the audit holds it to another."] * bool(overruled)
        yield Explanations(items, twins, inputs, matcher.notes() + notes, classifier, None if stated else desired)
