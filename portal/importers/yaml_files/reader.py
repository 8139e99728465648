"""Reads a team's definitions from YAML files. docs/reference/yaml.md describes the format."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from portal.fields import M
from portal.importers.drafts import (
    CalendarDraft,
    Format,
    GlobalDraft,
    JobDraft,
    Lines,
    Place,
    Reading,
    ResourceDraft,
)
from portal.importers.limits import limit_jobs
from portal.importers.yaml_files import alert_rules, layout, nodes, shapes
from portal.importers.yaml_files.nodes import Mapping, Node, Scalar
from portal.importers.yaml_files.problems import Problems, TooManyProblems, given_twice
from portal.importers.yaml_files.values import Entry, unknown_key
from portal.scheduler.actions.set_resources import NewResource
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.timetable.days import Days


def read(files: Sequence[Lines], reading: Reading) -> None:
    """Fills `reading`, with a refusal for each error. Raises Invalid past a limit on size."""
    problems = Problems(reading)
    parser = nodes.Parser(problems)
    with suppress(TooManyProblems):
        documents, jobs = [], 0
        for file in files:
            for document in parser.documents(file):
                documents.append((file.name, document))
                jobs += _count_jobs(document)
                limit_jobs(jobs)
        reader = _Reader(reading, problems)
        for name, document in documents:
            reader.read_document(name, document)


def _value_of(node: Node, key: str) -> Node | None:
    return node.entries[key][1] if isinstance(node, Mapping) and key in node.entries else None


def _text_of(node: Node, key: str) -> str:
    value = _value_of(node, key)
    return value.text.strip() if isinstance(value, Scalar) else ""


def _is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.is_null


def _count_jobs(document: Node) -> int:
    jobs = _value_of(document, "jobs")
    return len(jobs.items) if isinstance(jobs, nodes.Sequence) else 0


class _Reader:
    def __init__(self, reading: Reading, problems: Problems) -> None:
        self._reading = reading
        self._problems = problems
        self._sections = shapes.of_a_file().fields
        self._file = ""
        self._team: tuple[str, Place] | None = None
        self._defined: dict[tuple[str, str], Place] = {}

    def read_document(self, file: str, document: Node) -> None:
        self._file = file
        if isinstance(document, Mapping):
            for key, (line, node) in document.entries.items():
                if key in self._sections:
                    self._read_section(key, line, node)
                elif not key.startswith(layout.EXTENSION_PREFIX):
                    self._entry(line).refuse("", unknown_key(key, self._sections))
        elif not _is_null(document):
            message = (
                "A file begins with keys such as team and jobs. Put a list of jobs under jobs."
            )
            self._entry(document.line).refuse("", message)

    def _read_section(self, key: str, line: int, node: Node) -> None:
        reading = self._reading
        if _is_null(node):
            return
        if key == "team":
            entry = self._entry(line)
            team = entry.read(node, self._sections[key], key)
            if named := entry.validate(layout.TeamEntry, {key: team}):
                self._set_team(named.team, entry.place)
        elif key == "jobs":
            for item, shape in self._items(key, line, node):
                self._read_job(item, shape)
        elif key == "alerts":
            for item, shape in self._items(key, line, node):
                if alert := alert_rules.read(self._entry(item.line, "An alert rule"), item, shape):
                    reading.alerts.append(alert)
        elif key == "calendars":
            for place, calendar in self._named(key, line, node, layout.CalendarEntry):
                days = Days(frozenset(calendar.dates), calendar.holidays)
                reading.calendars[calendar.name] = CalendarDraft(place, days)
        elif key == "globals":
            for place, value in self._named(key, line, node, layout.GlobalEntry, "value"):
                reading.globals[value.name] = GlobalDraft(place, value.value)
        elif key == "resources":
            for place, resource in self._named(key, line, node, NewResource, "units"):
                reading.resources[resource.name] = ResourceDraft(place, resource.units)

    def _entry(self, line: int, label: str = "") -> Entry:
        return Entry(self._problems, Place(self._file, line), label)

    def _items(self, key: str, line: int, node: Node) -> list[tuple[Node, shapes.Shape]]:
        shape = self._sections[key]
        if isinstance(node, nodes.Sequence) and shape.items:
            return [(item, shape.items) for item in node.items]
        self._entry(line).refuse(key, f"Give {shape.in_words}. Each item of a list begins with -.")
        return []

    def _named(
        self, key: str, line: int, node: Node, model: type[M], only_field: str | None = None
    ) -> Iterator[tuple[Place, M]]:
        """Reads a section that is either a list of things with a `name`, or a mapping by name."""
        if isinstance(node, Mapping):
            node = self._as_a_list(key, node, only_field)
        noun = f"The {key.removesuffix('s')}"
        for item, shape in self._items(key, line, node):
            entry = self._entry(item.line, f"{noun} {_text_of(item, 'name')}".strip())
            parsed: Any = entry.validate(model, entry.read(item, shape))
            if parsed and self._define(noun, parsed.name, entry.place):
                yield entry.place, parsed

    def _as_a_list(self, key: str, section: Mapping, only_field: str | None) -> nodes.Sequence:
        """Rewrites `ledger: 2` as `{name: ledger, units: 2}`, and a calendar likewise."""
        items: list[Node] = []
        for name, (line, value) in section.entries.items():
            entries: dict[str, tuple[int, Node]] = {"name": (line, Scalar(line, name, False))}
            if only_field:
                entries[only_field] = (line, value)
            elif isinstance(value, Mapping) and "name" not in value.entries:
                entries |= value.entries
            elif not _is_null(value):
                self._entry(line).refuse(f"{key}.{name}", "Give only the keys holidays and dates.")
            items.append(Mapping(line, entries))
        return nodes.Sequence(section.line, items)

    def _define(self, noun: str, name: str, place: Place, key: str | None = None) -> bool:
        """Returns whether the name is new. `key` is what must be unique, if not the name itself."""
        if first := self._defined.get((noun, key or name)):
            self._problems.refuse(place, given_twice(f"{noun} {name[:100]}", first))
            return False
        self._defined[noun, key or name] = place
        return True

    def _set_team(self, team: str | None, place: Place) -> None:
        if team and self._team is None:
            self._team, self._reading.team = (team, place), team
        elif team and self._team and team != self._team[0]:
            self._problems.refuse(
                place,
                f"This names the team {team}, but {self._team[1]} names {self._team[0]}. "
                "Apply each team's files separately.",
            )

    def _read_job(self, node: Node, shape: shapes.Shape) -> None:
        name = _text_of(node, "name")
        entry = self._entry(node.line, name or "A job")
        body = entry.read(node, shape)
        if body is None:
            return
        is_new = not name or self._define("The job", name, entry.place_of("name"), name.casefold())
        given = {key: body.pop(key) for key in layout.JobOptions.model_fields if key in body}
        options = entry.validate(layout.JobOptions, given)
        _complete_bare_box(body, node)
        _check_for_a_file(entry, body)
        if options is None or entry.has_errors:
            entry.validate(JobBody, body)  # for its other errors
            return
        self._set_team(options.team, entry.place_of("team"))
        if old := options.renamed_from:
            self._define("The earlier name", old, entry.place_of("renamed_from"), old.casefold())
        draft = JobDraft(
            entry.place,
            body | ({"name": name} if name else {}),
            Format.YAML,
            renamed_from=options.renamed_from,
            confirm=options.confirm,
            key_lines=entry.key_lines,
        )
        if is_new and not self._reading.add(draft):
            self._problems.count_one(entry.place)


def _complete_bare_box(body: dict[str, Any], node: Node) -> None:
    """`box:` with nothing after it is a box, unless the job has some other payload."""
    box = _value_of(node, "box")
    if isinstance(box, Scalar) and not box.text and not any(map(body.get, KINDS)):
        body["box"] = {}


def _check_for_a_file(entry: Entry, body: dict[str, Any]) -> None:
    for key in ("schedule", "deadline"):
        if (body.get(key) or {}).get("after") is not None:
            entry.refuse(
                f"{key}.after",
                "This would mean another time at each apply. Use at, with a date and a time.",
            )
    seen: dict[str, Place] = {}
    for name in body.get("resources") or ():
        path, folded = f"resources.{name}", name.strip().lower()
        if folded in seen:
            entry.refuse(path, given_twice("This resource", seen[folded]))
        seen[folded] = entry.place_of(path)
