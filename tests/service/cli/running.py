"""Running `surefoot` on the model in lender.py, in this process or in one of its own."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from surefoot_service.cli.app import app
from tests.service.lender import FEATURES, save_lender

PROGRAM = [sys.executable, "-m", "surefoot_service.cli"]
HEADER = "id,income,debt,age"
SAFE, FRAGILE, REFUSED = "70,50,37", "62,50,37", "40,50,37"
"""People whose radii are 0.0475, 0.0075 and none."""


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def json_rows(text):
    return [json.loads(line) for line in text.splitlines()]


@dataclass
class Desk:
    """A folder that holds the model and its feature file."""

    folder: Path

    def __post_init__(self):
        self.model, self.features = save_lender(self.folder / "lender.onnx"), self.folder / "features.toml"
        self.features.write_text(FEATURES)

    def table(self, *rows, header=HEADER, name="points.csv"):
        path = self.folder / name
        path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
        return path

    def arguments(self, command, table, *options):
        return [str(part) for part in (command, self.model, table, "--features", self.features, *options)]

    def run(self, command, table, *options, stdin=None):
        return invoke(*self.arguments(command, table, *options), stdin=stdin)

    def rows(self, command, table, *options, status):
        result = self.run(command, table, *options, "--json")
        assert result.exit_code == status, result.output
        return json_rows(result.stdout)
