"""Recognises what people give in place of a crontab, so that one finding can say what it is."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from portal.importers.crontab import times
from portal.importers.drafts import Lines

# A period, a delay in minutes, the job's name, and its command.
ANACRON_LINE = re.compile(r"(?:[0-9]++|@\w++)\s++[0-9]++\s++(?!LW?\b)[A-Za-z_][\w.-]*+\s++\S")
ANACRON_ADVICE = (
    "Anacron gives a period and no time of day, so write each job as a crontab line, such as "
    "“30 6 * * * run-parts /etc/cron.daily”. To catch up after an outage as anacron does, then "
    "set the job's missed to latest, with no max_late."
)


class _Format(NamedTuple):
    sign: re.Pattern[str]  # matches the start of one of its lines
    what: str
    advice: str


def _rewrite(parts: str) -> str:
    return f"Write a crontab line from {parts}, or make the job in the job form."


# The first that matches counts, as Rota's own signs are also found in other YAML.
_FORMATS = (
    _Format(ANACRON_LINE, "an anacrontab", ANACRON_ADVICE),
    _Format(
        re.compile(r"\[(?:Timer|Service|Unit)\]$|OnCalendar="),
        "a systemd timer or service",
        _rewrite("the timer's OnCalendar and the service's ExecStart"),
    ),
    _Format(
        re.compile(r"""["']?(?:kind["']?:\s*+["']?CronJob|jobTemplate["']?:)"""),
        "a Kubernetes CronJob",
        _rewrite("its schedule and a command that starts its container"),
    ),
    _Format(
        re.compile(r"runs-on:|workflow_dispatch:"),
        "a GitHub Actions workflow",
        _rewrite("its cron schedule and its steps"),
    ),
    _Format(
        re.compile(r"(?:team|jobs|calendars|globals|resources|alerts):(?:\s|$)"),
        "a YAML file of Rota's",
        "Check it with “rota plan”, and load it with “rota apply”.",
    ),
    _Format(
        re.compile(r"<plist\b|<!DOCTYPE plist"),
        "a launchd property list",
        _rewrite("its StartCalendarInterval and ProgramArguments"),
    ),
    _Format(
        re.compile(r"<Task\b"),
        "a task from Windows Task Scheduler",
        _rewrite("its trigger and a command for a Unix shell"),
    ),
    _Format(
        re.compile(r"BEGIN:VCALENDAR"), "an iCalendar file", "Upload it under Calendars instead."
    ),
    _Format(
        re.compile(r"every[ (].*\bdo$"),
        "a schedule.rb for whenever",
        "Run “whenever” in its project, and import the crontab that it prints.",
    ),
)


def recognise(
    file: Lines, entries: Mapping[int, times.Entry], unread: Mapping[int, str]
) -> tuple[int, str] | None:
    """If this is no crontab, returns the line that shows it and a message.

    `entries` has the lines with a schedule, and `unread` the rest that are not settings or comments.
    """
    # Other formats can hold a crontab as indented text, but an entry at the margin is the file's own.
    if any(not file.lines[line - 1][0].isspace() for line in entries):
        return None
    for each in _FORMATS:
        for line, text in unread.items():
            if each.sign.match(text[:200]):
                return line, f"This is {each.what}, not a crontab or JIL. {each.advice}"
    if entries or len(unread) < 2 or any(map(_tries_to_be_an_entry, unread.values())):
        return None
    what = "a script" if file.lines[0].startswith("#!") else "not a crontab or JIL"
    return min(unread), (
        f"This is {what}: no line has five time fields and a command. "
        "Import what “crontab -l” or “autorep -q” prints."
    )


def _tries_to_be_an_entry(text: str) -> bool:
    return bool(re.match(r"-?(?:[*~?]|@[a-z]|[0-9][-0-9,/~]*+\s++[0-9*])", text))
