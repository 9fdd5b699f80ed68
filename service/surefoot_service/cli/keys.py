"""`surefoot keys`: make, list and revoke the server's API keys."""

import json
from typing import Annotated

import typer

from surefoot_service.cli.common import spread
from surefoot_service.cli.serve import Storage
from surefoot_service.store.roles import Role

app = typer.Typer(help="Make, list and revoke API keys. A running server follows at once.", no_args_is_help=True)


@app.command()
@spread
def create(
    storage: Storage,
    name: Annotated[str, typer.Argument(help="Whose key it is.")],
    role: Annotated[
        Role, typer.Option(help="An auditor reads and verifies, an analyst also runs jobs, an admin also deletes.")
    ] = Role.ANALYST,
) -> None:
    """Print a new key. From the first key on, every request to the API needs one."""
    from surefoot_service.store import keys

    store = storage.open()
    key, secret = keys.create(store, name, role)
    typer.echo(f"Made the {role} key {key.id} for {name}. Keep it now: it cannot be shown again.", err=True)
    typer.echo(f"It holds for a server whose database is {store.url.database}.", err=True)
    typer.echo(secret)


@app.command("list")
@spread
def list_keys(
    storage: Storage, as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False
) -> None:
    """List the keys, without their secrets."""
    from surefoot_service.store import keys

    found = keys.listing(storage.open())
    if not found:
        typer.echo("There are no keys, so the server answers on loopback only.", err=True)
    for key in found:
        state = f"revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else "in use"
        line = f"{key.id}  {key.role:7}  made {key.created_at:%Y-%m-%d}  {state:18}  {key.name}"
        typer.echo(json.dumps(vars(key), default=lambda moment: moment.isoformat()) if as_json else line)


@app.command()
@spread
def revoke(storage: Storage, key: Annotated[str, typer.Argument(help="The key's id or name.")]) -> None:
    """Make a key useless, for good."""
    from surefoot_service.store import keys

    revoked = keys.revoke(storage.open(), key)
    typer.echo(f"Revoked the {revoked.role} key {revoked.id} of {revoked.name}.")
