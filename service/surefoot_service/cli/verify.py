"""`surefoot verify`. Nothing here may load the engine, numba or a solver."""

import sys
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.common import STATUSES
from surefoot_service.cli.screen import COLOURS, Screen

if TYPE_CHECKING:
    from surefoot.proof.verify import Verification


_Paths = Annotated[
    list[str],
    Argument(metavar="CERTIFICATE_OR_DIR...", help="Certificates, folders of them, a record's folder, or - for one."),
]
_Features = Annotated[Path | None, Option(metavar="FILE", help="Also check that each was made under this file.")]
_Also = Annotated[
    list[str] | None,
    Option("--also", "--contrast", metavar="MODEL", help="A further model that it names. Repeatable."),
]
_Timeout = Annotated[float, Option(metavar="S", help="Seconds for each certificate, or inf.")]
_Brief = Annotated[bool, Option("--brief", help="One line for each certificate, without what it proves.")]
_Redraw = Annotated[Path | None, Option(metavar="DIR", help="Draw a record's report and sheet afresh in DIR.")]


def verify(
    model: common.ModelArgument,
    paths: _Paths,
    features: _Features = None,
    also: _Also = None,
    timeout: _Timeout = 600.0,
    workers: common.WorkersOption = None,
    brief: _Brief = False,
    redraw: _Redraw = None,
    as_json: common.JsonOption = False,
) -> None:
    """Re-check certificates without trusting the engine, and say what each proves."""
    from surefoot.proof.document import MAX_BYTES
    from surefoot.proof.verify import certificate_files
    from surefoot.verifying_folders import FolderVerifier, is_record

    if redraw is not None and (len(paths) > 1 or not is_record(paths[0])):
        raise InputError("--redraw needs the folder of one record.", "redraw")
    verifier, screen, tally = FolderVerifier(model, features, also or (), timeout, workers), Screen(), Counter[str]()

    def all_findings() -> Generator["Verification", None, None]:
        for path in paths:
            if path == "-":
                yield verifier.check(sys.stdin.buffer.read(MAX_BYTES + 1))
            elif is_record(path):
                whole = verifier.check_record(Path(path), screen.advance, redraw)
                yield from [*whole.parts, replace(whole, parts=[])]
            else:
                yield from verifier.check_all(path)

    total = sum(len(certificate_files(path)) for path in paths)
    with screen.progress("Verifying", total), closing(all_findings()) as findings:
        for finding in findings:
            tally[finding.status] += 1
            if as_json:
                screen.say_json(finding.to_dict())
            else:
                _show(screen, finding, brief)
            screen.advance()
    if tally.total() > 1 and not as_json:
        screen.say_tally(tally)
    common.finish(STATUSES[status] for status in tally)


def _show(screen: Screen, finding: "Verification", brief: bool) -> None:
    status = (finding.status, COLOURS[STATUSES[finding.status]])
    screen.say(f"{finding.source or 'standard input'}: ", status, f": {finding.reason}" if finding.reason else "")
    for line in finding.statement:
        if not brief or finding.unchecked or line.startswith("NOT checked"):
            screen.say(f"  {line}")
