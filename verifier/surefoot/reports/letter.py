"""The notice to one applicant, as text or as a page: the words of `notice_words`, set by a template."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import point_words
from surefoot.errors import InputError
from surefoot.explain.results import NoticeResult
from surefoot.features.feature import Point
from surefoot.features.fields import within
from surefoot.features.text import decoded
from surefoot.reports.notice_words import notice_words

MAX_TEMPLATE_BYTES = 2**24


@dataclass(frozen=True)
class Layout:
    """A Jinja template. One for a page escapes all that it is given."""

    name: str
    is_page: bool
    template: Template

    @classmethod
    def read(cls, path: Path) -> Self:
        """A file named *.html or *.htm is for the page, and any other for the text."""
        is_page = path.suffix.lower() in (".html", ".htm")
        jinja = ImmutableSandboxedEnvironment(
            autoescape=is_page, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        try:
            if path.stat().st_size > MAX_TEMPLATE_BYTES:
                raise InputError(f"The template {path} is larger than 16 MiB.", "template")
            with within(f"The template {path}", "template"):
                text = "".join(decoded([path.read_bytes()], str(path)))
                if not text.strip():
                    raise InputError("it is empty.")
            return cls(str(path), is_page, jinja.from_string(text))
        except OSError as error:
            raise InputError(f"Cannot read the template {path}: {error.strerror}.", "template") from None
        except TemplateSyntaxError as error:
            raise InputError(f"The template {path}, line {error.lineno}: {error.message}", "template") from None

    def fill(self, words: dict[str, Any]) -> str:
        try:
            return self.template.render(words) + "\n"
        except Exception as error:  # A template may compute, and so fail, in any way.
            raise InputError(f"The template {self.name} failed: {error}.", "template") from None


@cache
def _bundled(name: str) -> Layout:
    return Layout.read(Path(__file__).with_name("templates") / name)


def written(result: NoticeResult, model: Classifier, point: Any, *layouts: Layout) -> NoticeResult:
    """The result with its `letter` and `letter_html`, unless it is `withheld`. `layouts` replace the bundled ones."""
    model, person = model.read(point)
    if why := _withheld(result, person):
        return replace(result, withheld=why)
    words = notice_words(result, model, person)
    chosen = {one.is_page: one for one in (_bundled("notice.txt"), _bundled("notice.html"), *layouts)}
    return replace(result, letter=chosen[False].fill(words), letter_html=chosen[True].fill(words))


def _withheld(result: NoticeResult, person: Point) -> str | None:
    """Why no notice may be written, for the lender."""
    if other := result.protected.counterexample:
        values = point_words({name: value for name, value in other.items() if value != person[name]})
        return f"the decision would differ with {values}, so a notice would hide that it rests on a protected feature"
    if result.depends_on_protected is None:
        return f"it is unknown whether the decision rests on a protected feature ({result.protected.reason})"
    return None


class Letter(str):
    """A notice's text. `html` is the same as a page, and `result` has what it states, with any certificates."""

    html: str
    result: NoticeResult

    @classmethod
    def of(cls, result: NoticeResult) -> Self:
        if result.letter is None or result.letter_html is None:
            raise InputError(f"No notice is written: {result.withheld}.", "point")
        text = cls(result.letter)
        text.html, text.result = result.letter_html, result
        return text
