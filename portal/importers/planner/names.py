"""Turns the names by which files refer to jobs into ids, and ids back into names."""

import re
import uuid
from collections.abc import Collection, Sequence

from portal.errors import Invalid
from portal.fields import parse
from portal.importers.drafts import Format
from portal.importers.planner import merging
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import Differences, Plan
from portal.importers.planner.state import Fields, StoredJob
from portal.scheduler.jobs import references
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.spec import Labels

_ID = re.compile(r"@([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


def ids_in(body: Fields) -> list[uuid.UUID]:
    """Finds the jobs that a stored body names, without parsing it. It may find other ids too."""
    texts = (str(value) for name in references.REFERRING if (value := body.get(name)))
    return [uuid.UUID(found) for text in texts for found in _ID.findall(text)]


class JobNames:
    def __init__(self, plan: Plan, matches: Sequence[Match], pruned: Collection[uuid.UUID]) -> None:
        team = self._team = plan.team
        self._is_import, self._pruned = plan.request.is_import, pruned
        self._shown = {match.job_id: match.name for match in matches}
        self._other_teams = {
            (job.team_name, job.name.casefold()): job.id
            for job in team.jobs.values()
            if job.team_id != team.id and not job.is_deleted
        }
        # A name means, first, a job of these files; then one that their source or AutoSys has under
        # that name, even if it has been renamed in Rota; and then whichever job has it now.
        self._own = {key: job.id for key, job in team.own_jobs.items()}
        for job, origin in team.jobs_from(Format.JIL if self._is_import else Format.YAML):
            is_ours = self._is_import or merging.is_related(origin, plan.request)
            key = origin.name.casefold()
            if not job.is_deleted and (is_ours or key not in self._own):
                self._own[key] = job.id
        self._renamed = {
            old: match
            for match in matches
            if (old := (match.draft.renamed_from or "").casefold())
            if self._own.get(old) == match.job_id
        }
        for match in matches:
            self._own[match.name.casefold()] = match.job_id
            self._renamed.pop(match.name.casefold(), None)

    def name_of(self, job_id: uuid.UUID) -> str:
        if job_id in self._shown:
            return self._shown[job_id]
        job = self._team.jobs[job_id]
        return job.name if job.team_id == self._team.id else job.full_name

    def find(self, name: str, field: str, namer: StoredJob | None = None) -> uuid.UUID:
        """In an import, a job that is nowhere gets an id all the same, for its stand-in."""
        team_name, _, own = name.strip().rpartition("/")
        key = own.casefold()
        if team_name and team_name.lower() != self._team.name:
            found = self._other_teams.get((team_name.lower(), key))
        elif match := self._renamed.get(key):
            raise Invalid(f"{own} is renamed to {match.name}. Use that name.", field)
        else:
            found = self._own.get(key)
        if found in self._pruned:
            raise Invalid(f"{own} is not in the files, so --prune would delete it.", field)
        if found:
            return found
        if self._is_import:
            elsewhere = self._team.imported_elsewhere.get(key, [])
            return elsewhere[0] if len(elsewhere) == 1 and field != "in_box" else self._add(own)
        # As in the form, a name that the job already has still means a job that is deleted.
        for had in ids_in(namer.body) if namer else ():
            if had in self._team.jobs and self.name_of(had) == name:
                return had
        raise references.no_such_job(name, field)

    def _add(self, name: str) -> uuid.UUID:
        job_id = self._own[name.casefold()] = uuid.uuid4()
        try:
            self._shown[job_id] = parse(Labels, {"name": name}).name
        except Invalid as refusal:
            del self._own[name.casefold()]
            raise Invalid(f"It names the job {name[:40]!r}. {refusal.fields['name']}") from None
        return job_id

    def with_ids(
        self, body: JobBody, job: StoredJob | None
    ) -> tuple[JobBody, dict[uuid.UUID, str]]:
        """Also returns each job that it names, with a field that does so. `in_box` comes first."""
        named: dict[uuid.UUID, str] = {}

        def resolved(name: str, field: str) -> str:
            found = self.find(name, field, job)
            if named.get(found) != "in_box":
                named[found] = field
            return f"@{found}"

        return references.rewritten(body, resolved), named

    def is_another_teams(self, job_id: uuid.UUID) -> bool:
        return job_id in self._team.jobs and self._team.jobs[job_id].team_id != self._team.id

    def as_in_rota(self, body: JobBody) -> JobBody:
        return references.rewritten(body, lambda name, field: self.name_of(self.find(name, field)))

    def readable(self, differences: Differences, old: Fields, new: Fields) -> Differences:
        """Returns the differences between two stored bodies with names in place of ids."""
        if differences.keys().isdisjoint(references.REFERRING):
            return differences
        old, new = self._with_names(old), self._with_names(new)
        return {name: (old[name], new[name]) for name in differences}

    def _with_names(self, fields: Fields) -> Fields:
        if not ids_in(fields):
            return fields
        body = references.rewritten(
            JobBody.stored(fields), lambda reference, _: self.name_of(references.id_of(reference))
        )
        return body.model_dump(mode="json")
