"""What the rows of a figure are about: teams, jobs, advisors and so on.

A row has a key, which survives a rename and is what a threshold stores, and a name for people.
"""

import difflib
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from portal.accounts.models import Role, Team, User
from portal.db import db
from portal.desk.models import Topic
from portal.errors import Invalid
from portal.insight.timings import Timing
from portal.scheduler.actions import pools
from portal.scheduler.jobs.models import Job, JobState

TeamIds = Sequence[int] | None  # None means every team
# A key, its name, and any other spellings that people may use for it.
Choice = tuple[str, ...]

NO_TOPIC = "none"
OPERATION = Timing.component + ": " + Timing.operation


def _normalize(name: str) -> str:
    return "".join(name.casefold().split())


@dataclass(frozen=True)
class Subject:
    """The kind of thing that a figure's rows are about.

    This base class serves rows whose names never change, so that a name is its own key.
    """

    noun: str

    def names(self, keys: Collection[str]) -> dict[str, str]:
        return {key: key for key in keys}

    def current(self, keys: Collection[str]) -> dict[str, str]:
        """Like `names`, but leaves out deleted jobs and people who are no longer advisors."""
        return self.names(keys)

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        return ()

    def key_of(self, typed: str, teams: TeamIds) -> str:
        """The key of the row whose name someone typed. Refuses a name that matches none, or several.

        Case and spaces matter only where they tell two rows apart.
        """
        choices, wanted = list(self.choices(teams)), _normalize(typed)
        found = [each for each in choices if typed in each[1:]] or [
            each for each in choices if wanted in map(_normalize, each[1:])
        ]
        if len(found) == 1:
            return found[0][0]
        if found:
            options = ", ".join(sorted(each[-1] for each in found)[:5])
            raise Invalid(
                f"More than one {self.noun} is called {typed!r}. Use one of: {options}.", "row"
            )
        names = sorted(each[1] for each in choices)
        near = difflib.get_close_matches(typed, names, 3) or names[:7]
        advice = f"Did you mean one of these: {', '.join(near)}?" if near else "It has no rows yet."
        raise Invalid(f"This figure has no {self.noun} {typed!r}. {advice}", "row")


@dataclass(frozen=True)
class Labels(Subject):
    labels: Sequence[str]

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        return ((label, label) for label in self.labels)


EVERYTHING = Labels("row", ["All"])


class Teams(Subject):
    def names(self, keys: Collection[str]) -> dict[str, str]:
        return {each[0]: each[1] for each in self.choices(None) if each[0] in keys}

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        found = db.session.execute(sa.select(Team.id, Team.name))
        return [(str(key), name) for key, name in found if teams is None or key in teams]


class Jobs(Subject):
    def _found(self, *where: sa.ColumnElement[bool]) -> list[Choice]:
        jobs = sa.select(Job.id, Team.name, Job.name).join(Team).where(*where)
        return [
            (str(key), f"{team}/{name}", name, f"{team}/{name}")
            for key, team, name in db.session.execute(jobs)
        ]

    def _named(self, keys: Collection[str], *where: sa.ColumnElement[bool]) -> dict[str, str]:
        ids = [uuid.UUID(key) for key in keys]
        batches = (ids[start : start + 1000] for start in range(0, len(ids), 1000))
        return {
            each[0]: each[1] for batch in batches for each in self._found(Job.id.in_(batch), *where)
        }

    def names(self, keys: Collection[str]) -> dict[str, str]:
        return self._named(keys)

    def current(self, keys: Collection[str]) -> dict[str, str]:
        return self._named(keys, Job.state != JobState.DELETED)

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        in_scope = sa.true() if teams is None else Job.team_id.in_(teams)
        return self._found(Job.state != JobState.DELETED, in_scope)


class Advisors(Subject):
    def names(self, keys: Collection[str]) -> dict[str, str]:
        found = sa.select(User.id, User.name).where(User.id.in_(map(int, keys)))
        return {str(key): name for key, name in db.session.execute(found)}

    def current(self, keys: Collection[str]) -> dict[str, str]:
        return {each[0]: each[1] for each in self.choices(None) if each[0] in keys}

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        found = sa.select(User.id, User.name, User.email).where(User.active_with_role(Role.ADVISOR))
        return [(str(key), name, email) for key, name, email in db.session.execute(found)]


class Topics(Subject):
    def names(self, keys: Collection[str]) -> dict[str, str]:
        return {each[0]: each[1] for each in self.choices(None) if each[0] in keys}

    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        found = db.session.execute(sa.select(Topic.id, Topic.name))
        return [*((str(key), name) for key, name in found), (NO_TOPIC, "No topic")]


class Pools(Subject):
    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        return [(name, name) for name in pools.known_pools()]


class Operations(Subject):
    def choices(self, teams: TeamIds) -> Iterable[Choice]:
        in_scope = sa.true() if teams is None else Timing.team_id.in_(teams)
        found = db.session.scalars(sa.select(OPERATION).where(in_scope).distinct())
        return [(name, name) for name in found]
