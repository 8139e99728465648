"""`rota import`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import sqlalchemy as sa
from rich.console import Console
from rich.progress import Progress

from portal.accounts import people
from portal.accounts.models import Role, User
from portal.cli.context import application
from portal.clock import utcnow
from portal.db import db, settings, transaction
from portal.errors import Invalid, NotFound
from portal.fields import decode, parse
from portal.importers import applying, reading
from portal.importers.plans import ImportOptions
from portal.scheduler.jobs.body import JobBody
from portal.tasks import runner


def run(
    file: Path, options: dict[str, Any], author: str | None, dry_run: bool, as_json: bool
) -> None:
    with file.open("rb") as opened:
        data = opened.read(2 * reading.MAX_SIZE + 2)  # enough to tell that it is too large
    order = parse(
        ImportOptions, options | {"text": decode(data), "source": file.name, "confirm": True}
    )
    if dry_run:
        found = reading.read(order.text, order.timezone, order.system)
        extra = {name: value for name in ("team", "pool") if (value := getattr(order, name))}
        _print(
            [draft.body | extra for draft in found.drafts],
            list(map(asdict, found.findings)),
            as_json,
        )
        return
    with application():
        first_admin = (
            sa.select(User).where(User.active_with_role(Role.ADMIN)).order_by(User.id).limit(1)
        )
        actor = people.by_email(author) if author else db.session.scalar(first_admin)
        if actor is None:
            raise NotFound("There is no admin yet. Make one with `rota user add`.")
        # Not due for a while, so that no worker takes it from this process.
        try:
            args = applying.prepare(actor, order)
        except Invalid as refusal:
            if "timezone" in refusal.fields:
                raise Invalid(f"{refusal.message} Use --tz.") from None
            raise
        task = applying.start(actor, args, utcnow(), next_try_at=utcnow() + runner.LEASE)
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            shown = bar.add_task("Importing", total=task.total)
            runner.carry_out(
                task, applying.work, utcnow(), lambda done: bar.update(shown, completed=done)
            )
        with transaction():
            task.seen = True
        late = [(each.removeprefix("Line ").partition(": ")) for each in task.refusals]
        findings = task.args["findings"] + [
            {"line": int(n), "level": "refused", "message": text} for n, _, text in late
        ]
        items = {item["body"]["name"]: item for item in task.args["items"] if "body" in item}
        _print([item["body"] for item in items.values()], findings, as_json)
        click.echo(f"{task.outcome} Go on at {settings().address()}{task.link}", err=as_json)
        unmapped = Counter(item["unmapped"] for item in items.values() if item["unmapped"])
        for why, count in unmapped.most_common(10):
            click.echo(f"{count} cannot be resumed: {_printable(why)}", err=True)
        if unmapped:
            click.echo("See --pool, --machine, --owner and `rota team grant`.", err=True)
        if task.state == "failed":
            raise Invalid(task.outcome or "")


def _print(jobs: list[dict[str, Any]], findings: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({"jobs": jobs, "findings": findings}))
        return
    bodies = (
        JobBody.stored({name: body[name] for name in body.keys() - {"team"}}) for body in jobs
    )
    lines = [f"{body.name}: {body.spec().when_words}" for body in bodies]
    lines += [
        f"line {each['line']}: " * bool(each["line"]) + f"{each['level']}: {each['message']}"
        for each in findings
    ]
    for line in lines or ["There is nothing in this file that Rota can import."]:
        click.echo(_printable(line))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
