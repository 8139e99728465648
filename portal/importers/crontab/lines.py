"""Reads user and system crontabs, as Vixie cron, cronie, the BSDs and supercronic do."""

import re
from typing import Any, NamedTuple

from portal.errors import Invalid
from portal.importers.crontab import commands, other_formats, times, user_column
from portal.importers.crontab.names import give_names
from portal.importers.crontab.settings import SETTING, Settings
from portal.importers.drafts import Format, JobDraft, Lines, Place, Reading

_NOT_CLASSIC = " This is not classic cron, so % is an ordinary character and runs do not overlap."


class _Crontab(NamedTuple):
    """A file's lines by kind. Each is keyed by its number."""

    lines: dict[int, str]
    settings: dict[int, re.Match[str]]
    entries: dict[int, times.Entry]
    problems: dict[int, str]


def count_jobs(file: Lines) -> int:
    return sum(map(times.begins_like_an_entry, file.lines))


def read(file: Lines, reading: Reading, system: bool | None) -> None:
    """Adds a crontab's jobs to `reading`. `system` says whether it has a user column."""
    crontab = _sort_lines(file, bool(system))
    unread = {line: crontab.lines[line] for line in crontab.problems}
    if other := other_formats.recognise(file, crontab.entries, unread):
        line, message = other
        reading.refuse(Place(file.name, line), message)
        return
    with_a_user = set() if system else _lines_with_a_user(file, crontab, may_ask=system is None)
    settings = Settings(reading)
    style = times.six_field_style(crontab.entries.values())
    drafts = []
    for line in crontab.lines:
        place = Place(file.name, line)
        if setting := crontab.settings.get(line):
            settings.read(place, setting)
        elif problem := crontab.problems.get(line):
            reading.refuse(place, problem)
        elif entry := crontab.entries.get(line):
            try:
                draft, notes = _draft(place, entry, settings, style, bool(system))
            except ValueError as error:
                reading.refuse(place, str(error))
                continue
            if line in with_a_user:
                notes.append(_user_note(entry))
            for note in notes:
                reading.approximate(place, note)
            draft.body["description"] = _description(crontab.lines.get(line - 1, ""))
            drafts.append(draft)
    give_names(drafts)
    for draft in drafts:
        reading.add(draft)


def _sort_lines(file: Lines, system: bool) -> _Crontab:
    crontab = _Crontab({}, {}, {}, {})
    for line, raw in enumerate(file.lines, 1):
        text = crontab.lines[line] = raw.replace("\xa0", " ").strip()
        if setting := SETTING.fullmatch(text):
            crontab.settings[line] = setting
        elif text and not text.startswith("#"):
            try:
                crontab.entries[line] = times.split(text, system)
            except ValueError as error:
                crontab.problems[line] = _likely_mistake(text) or str(error)
    return crontab


def _likely_mistake(text: str) -> str | None:
    if other_formats.ANACRON_LINE.match(text):
        return f"This looks like a line of an anacrontab. {other_formats.ANACRON_ADVICE}"
    if text.startswith("export ") and SETTING.fullmatch(text.removeprefix("export ").lstrip()):
        return "A crontab sets a variable without “export”. Remove that word."
    return None


def _lines_with_a_user(file: Lines, crontab: _Crontab, may_ask: bool) -> set[int]:
    rests = {line: entry.rest for line, entry in crontab.entries.items()}
    suspects, seems_system = user_column.suspects(file, rests)
    if may_ask and seems_system:
        line = max(suspects, key=lambda each: user_column.likelihood(rests[each]))
        where = f"In {file.name}, line {line}" if file.name else f"Line {line}"
        raise Invalid(
            f"{where} seems to name the user “{rests[line].split()[0][:40]}” before its command. "
            "Say whether this is a system crontab (--system) or a user's (--user).",
            "system",
        )
    return set(suspects)


def _user_note(entry: times.Entry) -> str:
    return (
        f"“{entry.rest.split()[0][:40]}” is run as the program, but it looks like a user. If it is "
        "one, remove it, or import this as a system crontab (--system)."
    )


def _draft(
    place: Place,
    entry: times.Entry,
    settings: Settings,
    style: times.SixFields | None,
    system: bool,
) -> tuple[JobDraft, list[str]]:
    """Returns an entry's job, as yet unnamed, with notes on what did not carry over exactly."""
    schedule, note = times.read(entry, style)
    command = commands.read(entry, system)
    if "cron" in schedule:
        schedule["timezone"] = settings.zone(place)
    body: dict[str, Any] = {
        "command": command.text,
        "stop_on_error": False,  # as under cron
        "schedule": schedule,
        "timeout": None,
        "overlap": "allow" if command.may_overlap else "skip",
        "missed": "skip",
        **settings.job_fields(),
    }
    if command.stdin:
        body["stdin"] = command.stdin
    if entry.is_extended:
        note += _NOT_CLASSIC
    draft = JobDraft(place, body, Format.CRONTAB, owner=command.user, alerts=settings.alerts())
    return draft, [note, *command.notes] if note else command.notes


def _description(line_above: str) -> str:
    """Returns the comment above an entry, unless it is a switched-off entry or Debian's header."""
    comment = line_above.lstrip("# ")[:500]
    is_prose = not re.match(r"\s*-?[0-9*@]", comment) and "dom mon" not in comment
    return comment if line_above.startswith("#") and is_prose else ""
