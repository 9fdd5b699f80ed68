"""The table of commands."""

import time
from typing import Annotated

import typer

from surefoot_service.cli import keys, policy
from surefoot_service.cli.audit import audit
from surefoot_service.cli.common import spread
from surefoot_service.cli.failures import Guarded
from surefoot_service.cli.generate import generate
from surefoot_service.cli.image import image
from surefoot_service.cli.init import init
from surefoot_service.cli.letter import letter
from surefoot_service.cli.points import check, radius
from surefoot_service.cli.portfolio import compare, portfolio
from surefoot_service.cli.reasons import reasons
from surefoot_service.cli.screen import Screen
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

for command in (
    check,
    radius,
    generate,
    reasons,
    audit,
    portfolio,
    compare,
    letter,
    verify,
    vnnlib,
    init,
    image,
    serve,
):
    app.command()(spread(command))
app.add_typer(policy.app, name="policy")
app.add_typer(keys.app, name="keys")


@app.command("compile")
def compile_kernels() -> None:
    """Compile the kernels now, and not on their first use."""
    from surefoot.jobs import kernels

    screen, started = Screen(), time.monotonic()
    with screen.progress("Compiling", len(kernels.ALL)):
        for name in kernels.ALL:
            kernels.warm_up((name,))
            screen.advance()
    screen.say(f"The kernels are ready, after {time.monotonic() - started:.1f} s.")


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
