"""`surefoot vnnlib`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.common import STATUSES
from surefoot_service.cli.screen import Screen

if TYPE_CHECKING:
    from surefoot.jobs.vnnlib import PropertyResult


_Property = Annotated[Path, Argument(metavar="PROPERTY", help="A VNN-LIB 1 file, which may be gzipped.")]
_Results = Annotated[
    Path | None, Option(metavar="FILE", help="Write VNN-COMP's result file, which may also say timeout or error.")
]


@dataclass(frozen=True, kw_only=True)
class _Solving(common.Solving):
    timeout: Annotated[float, Option(metavar="S", help="Seconds for the property, or inf.")] = 300.0


def vnnlib(model: common.ModelArgument, path: _Property, shared: _Solving, results: _Results = None) -> None:
    """Decide a VNN-LIB property: sat (violated, with a witness), unsat (it holds) or unknown."""
    from surefoot.inputs.vnnlib.network import read_network
    from surefoot.jobs.vnnlib import decide_property
    from surefoot_models import locate

    if results:
        if results.resolve() in (path.resolve(), Path(model).resolve()):
            raise InputError("--results would overwrite an input. Name another file.", field="results")
        results.write_text("error\n")  # Stands if the run fails, in place of an earlier run's answer.
    options = shared.options(threads=shared.workers)
    result, screen = decide_property(read_network(locate(model)[0], path), path, options), Screen()
    if results:
        results.write_text(("timeout" if result.timed_out else _as_text(result)) + "\n")
    if shared.as_json:
        screen.say_json(result.to_dict())
    else:
        print(_as_text(result), flush=True)
        if result.reason:
            screen.note(f"Undecided: {result.reason}.")
    common.finish([STATUSES[result.answer]])


def _as_text(result: "PropertyResult") -> str:
    """The answer, and then any witness, as VNN-COMP's result files have them."""
    sides = {"X": result.inputs or [], "Y": result.outputs or []}
    pairs = [f"({letter}_{index} {value!r})" for letter, side in sides.items() for index, value in enumerate(side)]
    return result.answer + ("\n(" + "\n ".join(pairs) + ")" if pairs else "")
