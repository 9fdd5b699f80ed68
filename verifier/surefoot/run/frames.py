"""One question for every row of a data frame, and the answers as a frame again."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from functools import cache
from itertools import repeat
from typing import Any, Generic, TypeVar, overload

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.flat import SHOWN_ROWS, flat_columns, html_table
from surefoot.explain.results import BadRow, Result
from surefoot.features.points import find_columns
from surefoot.inputs.tables.frames import frame_rows, is_frame, opened_frame
from surefoot.jobs.job import Question
from surefoot.run.rows import open_runner

_Answer = TypeVar("_Answer", bound=Result)


class Results(Sequence[_Answer], Generic[_Answer]):
    """The answers for a frame's rows, in their order. A row that could not be read has only `id` and `error`."""

    def __init__(self, answers: Sequence[_Answer], library: Any, index: Any) -> None:
        self._answers, self._library, self._index = answers, library, index

    def __len__(self) -> int:
        return len(self._answers)

    @overload
    def __getitem__(self, place: int) -> _Answer: ...
    @overload
    def __getitem__(self, place: slice) -> "Results[_Answer]": ...
    def __getitem__(self, place: int | slice) -> Any:
        if isinstance(place, slice):
            return Results(self._answers[place], self._library, None if self._index is None else self._index[place])
        return self._answers[place]

    def to_frame(self) -> Any:
        """A frame of the kind that was given, with the same index."""
        import narwhals as nw

        columns = flat_columns([answer.to_dict() for answer in self]) or {"id": []}
        frame = nw.from_dict(columns, backend=self._library).to_native()
        return frame if self._index is None else frame.set_axis(self._index)

    def __repr__(self) -> str:
        return f"<Results for {len(self):,} rows>"

    def _repr_html_(self) -> str:
        return html_table([answer.to_dict() for answer in self[:SHOWN_ROWS]], len(self))


def ask_frame(job: Question[Any], models: Sequence[Classifier], workers: int | None, progress: bool | None) -> Any:
    """`job` has a frame for its `point`. A frame of one row is also a point: it gives a result, or else raises."""
    import narwhals as nw

    shared: Any = job
    frame, originals = opened_frame(shared.point), getattr(job, "original", None)
    starts: Iterator[dict[str, Any]] = repeat({})
    if is_frame(originals):
        if len(originals := opened_frame(originals)) not in (1, len(frame)):
            raise InputError(
                f"There are {len(frame)} points and {len(originals)} originals. Give one each.", "original"
            )
        starts = ({"original": cells} for _, cells in frame_rows(originals))
        starts, shared = starts if len(originals) > 1 else repeat(next(starts)), replace(shared, original=None)
    shared = replace(shared, point=None)
    jobs = ((id, replace(shared, id=id, point=cells, **next(starts))) for id, cells in frame_rows(frame))
    origin = frame.implementation, nw.maybe_get_index(frame)
    if len(frame) == 1:
        return _one_row(next(jobs)[1].answer(*models), *origin)
    job.check_against(*models)
    if not models[0].features.unnamed and any(isinstance(name, str) for name in frame.columns):
        find_columns(models[0].features, dict.fromkeys(frame.columns))
    answers = []
    with closing(open_runner(models, shared, workers)) as runner, progress_bar(len(frame), progress) as advance:
        for id, answer in runner.map(jobs):
            answer = BadRow(error=str(answer)) if isinstance(answer, InputError) else answer
            answers.append(answer if answer.id == id else replace(answer, id=id))
            advance()
    return Results(answers, *origin)


@contextmanager
def progress_bar(rows: int, shown: bool | None = None) -> Iterator[Callable[[], object]]:
    """Gives what to call after each row. By default it shows in a terminal or a notebook, once work takes a while."""
    from tqdm import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with tqdm(
        total=rows, unit="row", disable=not (watched if shown is None else shown), delay=0 if shown else 1
    ) as bar:
        yield bar.update


def _one_row(answer: Result, library: Any, index: Any) -> Any:
    kind: type = type(answer)
    both: Any = object.__new__(_with_results(kind))
    vars(both).update(vars(answer) | vars(Results([answer], library, index)))
    return both


@cache
def _with_results(kind: type) -> type:
    """A result that is also the `Results` of its one row."""

    def reduce(self: Any) -> tuple[Any, ...]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return _one_row, (kind(**own), vars(self).get("_library"), vars(self).get("_index"))

    return type(kind.__name__, (kind, Results), {"__reduce__": reduce, "__bool__": lambda _: True})
