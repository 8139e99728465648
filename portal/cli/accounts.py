"""`rota user`, `rota team` and `rota token`."""

from collections.abc import Sequence
from contextlib import closing

import click

from portal.accounts import credentials, people, teams, tokens
from portal.accounts.audit import COMMAND_LINE
from portal.accounts.models import DEFAULT_POOL
from portal.accounts.teams import GrantKind
from portal.cli.context import application
from portal.clock import utcnow
from portal.db import on_sqlite, settings
from portal.errors import Invalid, NotFound
from portal.executor.abilities import Abilities
from portal.executor.host import Host
from portal.fields import parse


def add_user(
    email: str, name: str, roles: Sequence[str], team_names: Sequence[str], password: str | None
) -> None:
    joined = {team: role.lower() for team, _, role in (it.partition(":") for it in team_names)}
    fields: dict[str, object] = {"email": email, "name": name, "roles": roles, "teams": [*joined]}
    fields["narrowed"] = {team: role for team, role in joined.items() if role}
    # Whoever runs this command can already read the data, so they get a notice about a trusted
    # team, and are not asked to confirm it.
    person = parse(people.NewPerson, fields | {"trust": True})
    if password is not None:
        password = parse(credentials.NewPassword, {"password": password}).password
    with application():
        if password:
            user, link = people.add(COMMAND_LINE, person, utcnow(), password), None
        else:
            user, link = people.invite(COMMAND_LINE, person, utcnow())
        for team in user.teams:
            affected = team.members if user.is_admin else [user]
            if team.trusted and teams.to_be_trusted(team, affected):
                click.echo(f"Notice: {teams.trust_warning(team, affected)}", err=True)
        click.echo(link or f"Added {user.email}.")


def reset_user(email: str) -> None:
    with application():
        user = people.by_email(email)
        if user.sso_subject:  # so that they can sign in even if the provider is gone
            click.echo(people.unlink(COMMAND_LINE, user, utcnow()))
            notice = "The company account is unlinked, and any API tokens are revoked."
            click.echo(f"Notice: {notice}", err=True)
        else:
            click.echo(people.reset_link(COMMAND_LINE, user, utcnow()))
            if credentials.tokens_revoked_by_link(user):
                click.echo("Notice: Using this link revokes the person's API tokens.", err=True)


def grant_team(
    name: str,
    pool: str,
    account: str | None,
    worker_account: bool,
    folders: Sequence[str],
    writable_folders: Sequence[str],
) -> None:
    if account is not None and worker_account:
        raise Invalid("Give --account or --worker-account, not both.")
    kind = GrantKind.WORKER_ACCOUNT if worker_account else GrantKind.SANDBOX
    fields: dict[str, object] = {
        "pool": pool,
        "kind": kind if account is None else GrantKind.ACCOUNT,
        "trust": True,
    }
    fields |= {"account": account, "folders": folders, "writable_folders": writable_folders}
    grant = parse(teams.NewGrant, fields)
    with application():
        team = teams.by_name(name.strip().lower())
        if team is None:
            raise NotFound(f"There is no team {name!r}.")
        # With SQLite, the default pool's worker is the one that `rota up` will start here.
        here = _this_machine if on_sqlite() and grant.pool == DEFAULT_POOL else None
        before = team.grant_for(grant.pool)
        replaced = before and before.terms
        changed, warnings = teams.grant(COMMAND_LINE, team, grant, utcnow(), here)
        if worker_account:
            click.echo(f"Notice: {teams.trust_warning(team, team.members)}", err=True)
        if changed and replaced:
            click.echo(f"Notice: Until now, the team's commands there ran {replaced}.", err=True)
        for warning in warnings:
            click.echo(f"Warning: {warning}", err=True)
        click.echo(
            f"The team {team.name} may run commands in the pool {grant.pool}, {grant.terms}."
        )


def _this_machine() -> Abilities:
    # This command may be run in a team's folder, whose *.env files must not be hidden for good.
    with closing(Host(settings().data, working_folder=settings().data)) as host:
        return host.abilities()


def create_token(email: str, options: dict[str, object]) -> None:
    given = parse(tokens.NewToken, options)
    with application():
        click.echo(tokens.create(COMMAND_LINE, people.by_email(email), given, utcnow()))
