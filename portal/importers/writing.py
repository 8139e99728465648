"""Carries a plan out, in one transaction, through the same actions as the forms."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from portal.accounts.models import Team, User
from portal.alerts import rules
from portal.alerts.models import Rule
from portal.alerts.new_rules import NewRule
from portal.calendars import editing as calendars
from portal.calendars.models import Calendar
from portal.db import db, insert_all, lock, table, update_all
from portal.errors import Conflict
from portal.fields import parse
from portal.importers import loading
from portal.importers.loading import AT_ONCE
from portal.importers.models import OriginRow
from portal.importers.planner.new_versions import PAUSE_REASON
from portal.importers.planner.plan import Action, JobStep, Plan, Step
from portal.importers.planner.state import Kind
from portal.scheduler.actions import lifecycle, saving, set_resources, set_values
from portal.scheduler.actions.saving import NewVersion
from portal.scheduler.jobs import job_names
from portal.scheduler.jobs.models import Job, lock_jobs
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.stored_catalogue import lock_dependencies
from portal.scheduler.jobs.team_values import Global

T = TypeVar("T")


class Writer:
    """Make one before the transaction, as it does all the work that needs no lock."""

    def __init__(self, actor: User, team: Team, plan: Plan) -> None:
        self._actor, self._team, self._plan = actor, team, plan
        self._stored = {step.job_id: step for step in plan.jobs if _changes_its_row(plan, step)}
        self._numbers: dict[uuid.UUID, int] = {}  # of the versions that it has added
        self._rules = [
            parse(NewRule, step.after | {"job_id": step.job_id})
            for step in plan.alerts
            if step.action in (Action.CREATE, Action.UPDATE)
        ]

    def lock(self) -> None:
        """Keeps out every edit that could make the plan wrong. Other jobs go on running."""
        lock(f"definitions {self._team.id}")
        for ids in _parts(sorted(self._stored)):
            lock_jobs(ids)
        job_names.lock_names(self._team.id)
        lock_dependencies()
        set_values.lock_values(self._team.id)
        changed = [it for it in self._plan.value_steps if it.action is not Action.KEEP]
        for name in sorted(step.name for step in changed if step.kind is Kind.CALENDAR):
            calendars.lock_calendar(name)
        # No resource can be deleted meanwhile, and none that the plan changes can be edited.
        own = sa.select(Resource.name).filter_by(team_id=self._team.id).order_by(Resource.name)
        db.session.execute(own.with_for_update(read=True, key_share=True))
        for names in _parts([step.name for step in changed if step.kind is Kind.RESOURCE]):
            db.session.execute(own.where(Resource.name.in_(names)).with_for_update(key_share=True))

    def write(self, now: datetime, batch: int | None = None, commit: str | None = None) -> None:
        """`batch` is the task of an import."""
        for step in self._plan.value_steps:
            if step.action in (Action.CREATE, Action.UPDATE):
                self._put(step, now, batch)
        self._write_jobs(now, batch, commit)
        self._write_rules(now)
        for step in self._plan.value_steps:
            if step.action is Action.DELETE:
                self._delete(step, now)
        self._write_origins(now, commit)

    def _put(self, step: Step, now: datetime, batch: int | None) -> None:
        actor, team, named = self._actor, self._team, {"name": step.name} | step.after
        if step.kind is Kind.RESOURCE:
            set_resources.put(actor, team, parse(set_resources.NewResource, named), now)
        elif step.kind is Kind.CALENDAR and step.action is Action.CREATE:
            calendars.create(actor, parse(calendars.NewCalendar, named | {"team": team.name}), now)
        elif step.kind is Kind.CALENDAR:
            calendar = db.session.get_one(Calendar, step.name)
            calendars.change(actor, calendar, parse(calendars.Contents, step.after), now)
        elif not self._plan.request.is_import:  # an apply has had any approval that it needs
            set_values.store(actor, Global, team.id, step.name, step.after["value"], now)
        elif approval := set_values.put(actor, team, parse(set_values.NewGlobal, named), now):
            approval.batch = batch

    def _delete(self, step: Step, now: datetime) -> None:
        if step.kind is Kind.RESOURCE:
            set_resources.delete(self._actor, self._team, step.name, now)
        elif step.kind is Kind.GLOBAL:
            set_values.delete(self._actor, self._team, Global, step.name, now)
        else:
            calendar = db.session.get_one(Calendar, step.name, with_for_update=True)
            if step.name in loading.calendars_in_use():
                raise Conflict(f"The calendar {step.name} has just come into use. Plan again.")
            calendars.delete(self._actor, calendar, now)

    def _write_jobs(self, now: datetime, batch: int | None, commit: str | None) -> None:
        actor, team, source = self._actor, self._team, self._plan.request.source
        origin = f"from {source}{f' at {commit}' if commit else ''}" if source else ""
        stored = self._stored.values()
        for ids in _parts([step.job_id for step in stored if step.action is Action.DELETE]):
            lifecycle.delete_all(actor, ids, now, f"pruned {origin}")
        if paused := [step.job_id for step in stored if step.pauses]:
            update_all(Job, {job_id: {"not_yet_resumed": True} for job_id in paused})
            lifecycle.pause_all(actor, paused, lifecycle.Pause(reason=PAUSE_REASON), now)
        update_all(Job, {step.job_id: {"mode": step.mode} for step in stored if step.mode})
        update_all(
            Job,
            {
                step.job_id: {"unmapped": step.unmapped, "incomplete": step.incomplete}
                for step in stored
                if _changes_readiness(self._plan, step)
            },
        )
        edits: list[NewVersion] = []
        new_jobs: list[NewVersion] = []
        for step in self._plan.jobs:
            if new := step.version:
                detailed = replace(new, detail="; ".join(filter(None, (new.detail, origin))))
                (edits if step.job_id in self._stored else new_jobs).append(detailed)
        verb = "imported" if self._plan.request.is_import else "applied"
        self._numbers = saving.edit_all(actor, team, edits, verb, now, batch)
        if undeleted := {step.job_id: step.name for step in stored if step.undeletes}:
            lifecycle.undelete_all(actor, team, undeleted, now, origin)
        for part in _parts(new_jobs):
            saving.create_all(actor, team, part, now, batch)

    def _write_rules(self, now: datetime) -> None:
        for ids in _parts([step.rule_id for step in self._plan.alerts if step.rule_id]):
            going = db.session.scalars(sa.select(Rule).where(Rule.id.in_(ids))).all()
            rules.remove_all(self._actor, going, now)
        if self._rules:
            rules.add_all(self._actor, self._team, self._rules, now, self._plan.request.is_import)

    def _write_origins(self, now: datetime, commit: str | None) -> None:
        rows, known = {}, self._plan.team.origins
        for step in self._plan.steps:
            if (origin := step.origin) and is_recorded(self._plan, step):
                row = {**vars(origin), "team_id": self._team.id, "commit": commit, "set_at": now}
                row["version"], row["approved"] = None, None
                if isinstance(step, JobStep) and step.version and step.version.required:
                    row["version"] = self._numbers.get(step.job_id)
                    row["approved"] = origin.approved
                rows[origin.kind, origin.key] = row
        old = [*(rows.keys() & known.keys()), *((it.kind, it.key) for it in self._plan.forgotten)]
        for kind in Kind:
            for keys in _parts([key for its_kind, key in old if its_kind is kind]):
                going = table(OriginRow).delete().filter_by(team_id=self._team.id, kind=kind)
                db.session.execute(going.where(OriginRow.key.in_(keys)))
        insert_all(OriginRow, list(rows.values()))


def is_recorded(plan: Plan, step: Step) -> bool:
    """Whether its origin is written. That is done only on a change, so its commit is that change's."""
    if (origin := step.origin) is None:
        return False
    return step.action is not Action.KEEP or origin != plan.team.origins.get(
        (origin.kind, origin.key)
    )


def _changes_its_row(plan: Plan, step: JobStep) -> bool:
    is_stored = step.job_id in plan.team.jobs
    return is_stored and (step.action is not Action.KEEP or _changes_readiness(plan, step))


def _changes_readiness(plan: Plan, step: JobStep) -> bool:
    job = plan.team.jobs[step.job_id]
    return (step.unmapped, step.incomplete) != (job.unmapped, job.incomplete)


def _parts(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE)]
