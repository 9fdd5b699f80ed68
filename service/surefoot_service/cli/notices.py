"""Whom `surefoot letter` writes to, and where the notices go."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import BadRow, NoticeResult, Result
from surefoot.features.file import FeatureSet
from surefoot.records.file_names import Stems
from surefoot.records.folder import write_whole
from surefoot.reports.letter import Layout, written
from surefoot_service.cli.row_inputs import RowInput, RowInputs
from surefoot_service.cli.screen import Screen


@dataclass(frozen=True)
class Chosen(RowInputs):
    """All the table's rows, or the one of that `name`; or the one `given`. With `alone`, there may be only one."""

    name: str | None = None
    alone: bool = False
    given: RowInput | None = None

    def read(self, features: FeatureSet) -> Iterator[RowInput]:
        if self.given:
            return iter([self.given])
        inputs = (given for given in super().read(features) if self.name in (None, str(given.id)))
        if self.name is None and not self.alone:
            return inputs
        if len(found := list(islice(inputs, 2))) == 1:
            return iter(found)
        if self.name is None:
            raise InputError("--html prints one page. Name the applicant with --id, or give --out DIR.", "html")
        raise InputError(f"{self.points} has {'several rows' if found else 'no row'} with id {self.name!r}.", "id")


class Desk:
    """Files each notice in the folder `out`, or else prints it, with a form feed between two."""

    def __init__(self, out: Path | None, html: bool, as_json: bool, templates: Sequence[Path]) -> None:
        self._layouts, self._out, self._stems = list(map(Layout.read, templates)), out, Stems()
        self._prints, self._printed, self._warned = out is None and not as_json, False, False
        self.prints_page = self._prints and (html or {one.is_page for one in self._layouts} == {True})

    def deliver(self, result: Result, model: Classifier, given: RowInput, screen: Screen) -> Result | None:
        """The row that is left to show, if any."""
        text = page = None
        if isinstance(result, NoticeResult):
            result = written(result, model, given.fields["point"], *self._layouts)
            text, page = result.letter, result.letter_html
            if result.withheld:
                screen.note(f"No notice for {given.id}: {result.withheld}.")
            elif result.reasons == []:
                screen.note(f"The notice for {given.id} states no reasons: none was found beside a typical peer.")
            elif model.people is None and result.decision != model.features.favourable and not self._warned:
                self._warned = True
                screen.note("These notices state no reasons. For those, give --like DATA, a table of real people.")
        elif self._prints and isinstance(result, BadRow) and sys.stdout.isatty() and sys.stderr.isatty():
            screen.note(f"Error: {result.error}")
        if self._out:
            self._file(self._out, self._stems.take(given.id), {"txt": text, "html": page})
        if not self._prints:
            return result
        if notice := page if self.prints_page else text:
            print("\f" * self._printed, end="", flush=True)
            self._printed = True
            for line in notice.expandtabs().splitlines():
                screen.say(line)
        return None

    @staticmethod
    def _file(folder: Path, stem: str, notices: dict[str, str | None]) -> None:
        """Whoever gets no notice now keeps none from an earlier run, which might be sent by mistake."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for suffix, notice in notices.items():
                if notice is None:
                    (folder / f"{stem}.{suffix}").unlink(missing_ok=True)
                else:
                    write_whole(folder / f"{stem}.{suffix}", [notice.encode()], sync=False)
        except OSError as error:
            raise InputError(f"Cannot write notices to {folder}: {error.strerror}.", "out") from None
