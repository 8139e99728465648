"""One JIL job, as a draft of a job in Rota."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from portal.importers.drafts import Format, JobDraft, Reading
from portal.importers.jil import alerts, calls, commands, deadlines, file_waits, resources, times
from portal.importers.jil.keys import BadValue, Keys
from portal.importers.jil.names import Names, slug
from portal.importers.jil.syntax import Statement
from portal.importers.jil.times import Timetable
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Term

_MODES = {"on_hold": "hold", "on_ice": "ice", "on_noexec": "no_exec"}
_MAX_DESCRIPTION = 2000
_MAX_NESTING = 50
# An empty box, no time limit, and a switch that is off, are not what Rota would assume.
_KEPT_IF_EMPTY = ("box", "timeout", "stop_on_error", "max_late", "retry_timeouts")


def _condition(keys: Keys, key: str) -> str | None:
    def in_rota(term: Term) -> Term:
        kind = "global" if term.kind == "v" else "job"
        name = keys.name_in_rota(kind, term.name, keys.place_of(key))
        # AutoSys looks at the latest status however old it is.
        no_limit = conditions.NO_LIMIT if term.tests_a_result else None
        return replace(term, name=name, age=term.age or no_limit)

    parsed = keys.get(key, lambda text: conditions.parse(text, left_to_right=True))
    if isinstance(parsed, Term) and (key, parsed.kind, parsed.name) == (
        "condition",
        "n",
        keys.statement.name,
    ):
        keys.approximate(
            key, "It needs no condition, as Rota skips a start while the job is running."
        )
        return None
    return str(conditions.rewritten(parsed, in_rota)) if parsed else None


def _box(keys: Keys) -> dict[str, Any]:
    ends = {end: _condition(keys, f"box_{end}") for end in ("success", "failure")}
    return {"box": {end: text for end, text in ends.items() if text}}


_PAYLOADS: dict[str, Callable[[Keys], dict[str, Any]]] = {
    **dict.fromkeys(("", "c", "cmd", "command"), commands.read),
    **dict.fromkeys(("b", "box"), _box),
    **dict.fromkeys(("f", "fw", "ft"), file_waits.read),
    "http": calls.read,
}


def _payload(keys: Keys) -> dict[str, Any]:
    kind = keys.text("job_type")
    if kind.lower() not in _PAYLOADS:
        raise BadValue(
            keys.place_of("job_type"),
            f"Rota has no jobs of the type {kind[:40]}. Rewrite it as a command (CMD), a wait for "
            "a file (FW) or a call (HTTP).",
        )
    return _PAYLOADS[kind.lower()](keys)


def _labels(keys: Keys) -> dict[str, Any]:
    description = keys.text("description")
    if len(description) > _MAX_DESCRIPTION:
        keys.approximate("description", f"Only its first {_MAX_DESCRIPTION:,} characters are kept.")
    tags = [slug(tag) for key in ("group", "application") if (tag := keys.text(key))]
    return {
        "name": keys.own_name("job"),
        "description": description[:_MAX_DESCRIPTION],
        "tags": list(dict.fromkeys(tags)),
    }


def _limits(keys: Keys, is_box: bool) -> dict[str, Any]:
    minutes, retries = keys.number("term_run_time"), keys.number("n_retrys")
    found: dict[str, Any] = {"timeout": minutes * 60 if minutes else None}
    if retries and is_box:
        keys.approximate("n_retrys", "A box is not retried. Its members can be.")
    elif retries:
        found |= {"retries": retries, "retry_timeouts": False}
    return found


def _mode(keys: Keys) -> str | None:
    status = keys.text("status").lower()
    if status not in (*_MODES, "inactive", ""):
        keys.approximate("status", f"The job starts with no status, not {status[:40]}.")
    return _MODES.get(status)


class Drafter:
    def __init__(self, jobs: Mapping[str, Statement], names: Names) -> None:
        self._jobs, self._names = jobs, names
        self._timetables: dict[str, Timetable | None] = {}

    def add(self, keys: Keys) -> None:
        body = _labels(keys)
        if box := keys.reference("box_name", "job"):
            keys.reading.members[body["name"]] = box
        body |= _payload(keys)
        table = times.read(keys)
        if table:
            body |= times.fields(keys, table)
        if "schedule" in body:
            body["max_late"] = None
        expected = deadlines.read(keys, table, self._timetable_of_box(keys))
        body |= {
            "condition": _condition(keys, "condition"),
            "in_box": box,
            "box_terminator": keys.switch("box_terminator"),
            "job_terminator": keys.switch("job_terminator"),
            "resources": resources.needs(keys),
            "deadline": expected.deadline,
            **_limits(keys, "box" in body),
        }
        draft = JobDraft(
            keys.statement.place,
            {key: value for key, value in body.items() if value or key in _KEPT_IF_EMPTY},
            Format.JIL,
            machine=keys.text("machine"),
            owner=keys.text("owner").partition("@")[0],
            alerts=alerts.read(keys, expected),
            mode=_mode(keys),
            is_update=keys.statement.verb == "update_job",
        )
        keys.note_the_rest()
        if keys.reading.add(draft):
            keys.report()

    def _timetable_of_box(self, keys: Keys) -> Timetable | None:
        """Returns the timetable of the nearest box that has start times, if a deadline needs it."""
        job = keys.statement
        if "must_complete_times" not in job.keys:
            return None
        for _ in range(_MAX_NESTING):
            if not (box := self._jobs.get(job.text_of("box_name"))):
                break
            if (table := self._timetable(box, keys.reading)) and table.starts:
                return table
            job = box
        return None

    def _timetable(self, box: Statement, reading: Reading) -> Timetable | None:
        if box.name not in self._timetables:
            self._timetables[box.name] = None
            with suppress(BadValue):  # the box's own draft reports it
                self._timetables[box.name] = times.read(Keys(box, reading, self._names))
        return self._timetables[box.name]
