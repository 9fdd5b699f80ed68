"""`surefoot serve` and `surefoot keys` as commands."""

import json
import socket

from typer.testing import CliRunner

from surefoot_service.cli.app import app
from surefoot_service.store import keys
from surefoot_service.store.database import open_database


def surefoot(folder, *arguments):
    return CliRunner().invoke(app, [*arguments, "--data-dir", str(folder)])


def test_without_keys_the_server_binds_only_loopback(tmp_path, monkeypatch):
    monkeypatch.delattr("surefoot_service.api.server._bind")  # Should the guard fail, nothing gets exposed.
    result = surefoot(tmp_path, "serve", "--host", "0.0.0.0")
    assert result.exit_code == 2
    assert "surefoot keys create" in result.stderr


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = surefoot(tmp_path, "serve", "--port", str(taken.getsockname()[1]))
    assert result.exit_code == 2
    assert "Try another --host or --port" in result.stderr


def test_a_new_key_names_the_database_that_it_went_into(tmp_path):
    assert str(tmp_path / "surefoot.db") in surefoot(tmp_path, "keys", "create", "ada").stderr


def test_keys_are_made_listed_and_revoked(tmp_path):
    secret = surefoot(tmp_path, "keys", "create", "[red]ada", "--role", "auditor").stdout.strip()
    assert keys.find(open_database(tmp_path), secret).role == "auditor"
    listing = surefoot(tmp_path, "keys", "list").stdout
    assert "[red]ada" in listing and "in use" in listing and secret not in listing
    assert surefoot(tmp_path, "keys", "revoke", "[red]ada").exit_code == 0
    assert json.loads(surefoot(tmp_path, "keys", "list", "--json").stdout)["revoked_at"]
    assert surefoot(tmp_path, "keys", "revoke", "[red]ada").exit_code == 2
