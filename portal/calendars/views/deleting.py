"""Deleting a calendar that nothing uses.

This is among the views because it asks the scheduler and the desk, which both build on calendars.
"""

from dataclasses import dataclass
from datetime import datetime

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.calendars import editing
from portal.db import transaction
from portal.desk import settings as desk
from portal.scheduler.jobs import usage
from portal.scheduler.jobs.models import DependencyKind, Job
from portal.scheduler.jobs.stored_catalogue import lock_dependencies
from portal.timetable.words import plural


@dataclass(frozen=True)
class Users:
    """What uses a calendar, as far as one person may know."""

    jobs: list[Job]  # of the teams that they can read
    others: list[str]  # the rest, in words

    def __bool__(self) -> bool:
        return bool(self.jobs or self.others)


def users_of(name: str, reader: User) -> Users:
    jobs = usage.jobs_using([DependencyKind.CALENDAR], name)
    readable = [job for job in jobs if access.acts_for(reader, job.team_id, Right.READ)]
    others = []
    if hidden := len(jobs) - len(readable):
        others.append(f"{plural(hidden, 'job')} that you cannot open (ask an admin)")
    if desk.current().calendar == name:
        others.append("the desk’s opening hours")
    return Users(readable, others)


@transaction()
def delete_unused(actor: User, name: str, now: datetime) -> None:
    lock_dependencies()  # an import or an apply holds this while it writes its jobs
    calendar = editing.locked(name, to_delete=True)
    editing.require_owner(actor, calendar)
    if users := users_of(name, actor):
        jobs = usage.shortened([job.full_name for job in users.jobs])
        raise usage.refusal(name, [*jobs, *users.others])
    editing.delete(actor, calendar, now)
