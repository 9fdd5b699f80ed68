"""`surefoot keys`: make, list and revoke the server's API keys."""

import json
from typing import Annotated

import typer

from surefoot_service.cli.common import spread
from surefoot_service.cli.serve import Storage
from surefoot_service.store.roles import DEFAULT_TEAM, Role

app = typer.Typer(help="Make, list and revoke API keys. A running server follows at once.", no_args_is_help=True)

_Key = Annotated[str, typer.Argument(help="The key's id or name.")]
_Grant = Annotated[list[str] | None, typer.Option(metavar="TEAM", help="A further team that it sees. Repeatable.")]


@app.command()
@spread
def create(
    storage: Storage,
    name: Annotated[str, typer.Argument(help="Whose key it is.")],
    role: Annotated[
        Role, typer.Option(help="An auditor reads and verifies, an analyst also runs jobs, an admin also deletes.")
    ] = Role.ANALYST,
    team: Annotated[
        str, typer.Option(metavar="NAME", help="Whose models, records and certificates it sees.")
    ] = DEFAULT_TEAM,
    grant: _Grant = None,
) -> None:
    """Print a new key. From the first key on, every request to the API needs one."""
    from surefoot_service.store import keys

    store = storage.open()
    key, secret = keys.create(store, name, role, team, grant or ())
    typer.echo(
        f"Made the {role} key {key.id} for {name}, in team {team}. Keep it now: it cannot be shown again.", err=True
    )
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
        line = (
            f"{key.id}  {key.role:7}  made {key.created_at:%Y-%m-%d}  {state:18}  {key.name}  ({', '.join(key.teams)})"
        )
        typer.echo(json.dumps(vars(key), default=lambda moment: moment.isoformat()) if as_json else line)


@app.command()
@spread
def revoke(storage: Storage, key: _Key) -> None:
    """Make a key useless, for good."""
    from surefoot_service.store import keys

    revoked = keys.revoke(storage.open(), key)
    typer.echo(f"Revoked the {revoked.role} key {revoked.id} of {revoked.name}.")


@app.command("grant")
@spread
def grant_teams(
    storage: Storage, key: _Key, teams: Annotated[list[str] | None, typer.Argument(metavar="[TEAM]...")] = None
) -> None:
    """Set the further teams that an admin's or an auditor's key sees. With none, it sees only its own."""
    from surefoot_service.store import keys

    changed = keys.grant(storage.open(), key, teams or ())
    typer.echo(f"The {changed.role} key {changed.id} of {changed.name} now sees {', '.join(changed.teams)}.")
