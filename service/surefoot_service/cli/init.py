"""`surefoot init`."""

import sys
from typing import Annotated

from typer import Argument

from surefoot_service.cli import common
from surefoot_service.cli.screen import Screen


def init(
    model: common.ModelArgument,
    data: Annotated[
        str, Argument(metavar="DATA", help="A table of the model's inputs, such as its training data; - for stdin.")
    ],
    encoding: common.EncodingOption = None,
) -> None:
    """Print a draft feature file: types, ranges and likely codes, guessed from a table."""
    from surefoot.claims.load import read_model
    from surefoot.inputs.draft import draft_features

    draft = draft_features(read_model(model), data, encoding=encoding)
    sys.stdout.buffer.write(draft.text.encode())  # TOML is UTF-8, whatever the locale.
    sys.stdout.flush()
    for warning in draft.warnings:
        Screen().note(f"Warning: {warning}", "yellow")
