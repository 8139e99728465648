"""`rota import`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import sqlalchemy as sa

from portal.accounts import people
from portal.accounts.models import Role, User
from portal.cli.context import application
from portal.cli.text_files import printable, read_texts
from portal.clock import utcnow
from portal.db import db, settings, transaction
from portal.errors import Invalid, NotFound
from portal.fields import parse
from portal.importers import imports, summary
from portal.importers.imports import ImportOptions
from portal.importers.planner.plan import Action, Plan
from portal.tasks import runner
from portal.tasks.models import TaskState


def run(
    paths: Sequence[Path], given: dict[str, Any], author: str | None, dry_run: bool, as_json: bool
) -> None:
    files = read_texts({str(path) if paths[1:] else path.name: path for path in paths})
    options = parse(ImportOptions, given | {"files": files, "confirm": True})
    if dry_run:
        _print(imports.preview_alone(options, utcnow()), options, as_json, dry_run=True)
        return
    with application():
        actor = _author(author)
        try:
            team, reading = imports.check(actor, options, utcnow())
        except Invalid as refusal:
            if "timezone" in refusal.fields:
                raise Invalid(f"{refusal.message} Use --tz.") from None
            raise
        # It is not due for a while, so that no worker takes it from this process.
        task = imports.start(actor, team, options, utcnow(), at=utcnow() + runner.LEASE)
        plans = []

        def work(progress: runner.Progress) -> str:
            plans.append(imports.run(progress, reading))
            return imports.work(progress)

        runner.carry_out(task, work, utcnow())
        with transaction():
            task.seen = True
        if task.state is not TaskState.DONE or not plans:
            raise Invalid(
                task.outcome
                or f"The import has not ended. See {settings().address()}/tasks/{task.id}"
            )
        _print(plans[0], options, as_json)
        click.echo(f"{task.outcome} Go on at {settings().address()}{task.link}", err=as_json)
        unmapped = Counter(step.unmapped for step in plans[0].jobs if step.unmapped)
        for why, count in unmapped.most_common(10):
            click.echo(f"{count} cannot be resumed: {printable(why)}", err=True)
        if unmapped:
            click.echo("See --pool, --machine, --owner and `rota team grant`.", err=True)


def _author(email: str | None) -> User:
    first_admin = (
        sa.select(User).where(User.active_with_role(Role.ADMIN)).order_by(User.id).limit(1)
    )
    actor = people.by_email(email) if email else db.session.scalar(first_admin)
    if actor is None:
        raise NotFound("There is no admin yet. Make one with `rota user add`.")
    return actor


def _print(plan: Plan, options: ImportOptions, as_json: bool, dry_run: bool = False) -> None:
    if as_json:
        shown = summary.of_import(plan)
        if dry_run:  # no grant was looked at, so a job has only the pool that was asked for
            asked = {"team": options.team} if options.team else {}
            is_placed = options.pool or options.machines
            shown["jobs"] = [
                {name: value for name, value in body.items() if name != "pool" or is_placed} | asked
                for body in shown["jobs"]
            ]
        click.echo(json.dumps(shown | {"findings": list(map(asdict, plan.findings))}))
        return
    marks = {Action.UPDATE: " (changed)", Action.KEEP: " (as before)"}
    lines = [
        f"{step.name}: {summary.when_words(plan, step)}{marks.get(step.action, '')}"
        for step in plan.jobs
    ]
    lines += [f"{step.label}: {step.action}" for step in plan.value_steps]
    lines += [f"{step.name}: {step.note}" for step in plan.jobs if step.is_drift]
    has_one_file = len(options.all_files) == 1
    for finding in plan.findings:
        place = finding.place._replace(file="") if has_one_file else finding.place
        lines.append(f"{place}: {finding.level}: {finding.message}".removeprefix(": "))
    for line in lines or ["There is nothing here that Rota can import."]:
        click.echo(printable(line))
