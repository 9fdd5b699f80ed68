"""The table of commands."""

from typing import Annotated

import typer

from surefoot_service.cli import keys, policy
from surefoot_service.cli.audit import audit
from surefoot_service.cli.check import check
from surefoot_service.cli.compile import compile_kernels
from surefoot_service.cli.failures import Guarded
from surefoot_service.cli.generate import generate
from surefoot_service.cli.image import image
from surefoot_service.cli.init import init
from surefoot_service.cli.letter import letter
from surefoot_service.cli.radius import radius
from surefoot_service.cli.serve import serve
from surefoot_service.cli.verify import verify
from surefoot_service.cli.vnnlib import vnnlib

app = typer.Typer(
    cls=Guarded,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 2 if any input was bad; else 1 if anything was refuted, rejected or has no plan; "
    "else 3 if anything is unknown; else 0.",
)

for command in (check, radius, generate, audit, letter, verify, vnnlib, init, image, serve):
    app.command()(command)
app.add_typer(policy.app, name="policy")
app.add_typer(keys.app, name="keys")
app.command("compile")(compile_kernels)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("surefoot", version("surefoot"))
        raise typer.Exit


@app.callback()
def _surefoot(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Prove that a neural network's decisions, and the plans that change them, survive noise."""
