"""Reads user and system crontabs, as Vixie cron and cronie do."""

import re
from collections import Counter
from typing import Any

from portal.errors import Invalid
from portal.importers.drafts import Format, JobDraft, Lines, Place, Reading
from portal.timetable import cron, zones

_SETTING = re.compile(r"""(["']?)([A-Za-z_]\w*)\1\s*=\s*(.*)""")
_ENTRY = re.compile(r"-?(@\w+|[0-9*]\S*(?:\s+\S+){4})\s+(\S.*)")
_USER = re.compile(r"([A-Za-z_][\w.-]*)\s+(\S.*)")
_USUAL_USERS = {
    "root",
    "nobody",
    "www-data",
    "apache",
    "nginx",
    "daemon",
    "www",
    "operator",
    "admin",
    "ubuntu",
    "ec2-user",
}
# Words before the one that says what a command does.
_WRAPPER = re.compile(
    r"(ba|da|z)?sh|python[0-9.]*|php[0-9.]*|perl|ruby|node|java|env|nice|ionice|flock|timeout|sudo|nohup|exec|chronic|time|run|bundle"
)
_PRELUDE = {"cd", "test", "[", ".", "source", "sleep", "export", "command", "umask"}


def is_entry(line: str) -> bool:
    return bool(re.match(r"\s*-?[0-9*@]", line))


def count_jobs(file: Lines) -> int:
    return sum(map(is_entry, file.lines))


def program(command: str) -> str:
    """What a command runs. A line whose options have changed is known by this."""
    return _name(command)


def read(file: Lines, reading: Reading, system: bool | None) -> None:
    lines, settings, comment, names = file.lines, {}, "", Counter[str]()
    if system is None and (index := _has_a_user_column(lines)):
        raise Invalid(
            f"Line {index} seems to name a user before its command. Say whether this is a system "
            "crontab (--system) or a user's (--user).",
            "system",
        )
    for index, line in enumerate((each.replace("\xa0", " ").strip() for each in lines), 1):
        number = Place(file.name, index)
        if setting := _SETTING.fullmatch(line):
            value = setting[3]
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            settings[setting[2]] = value[1:-1] if quoted else value
            _remark(reading, number, setting[2], settings[setting[2]])
        elif line and not line.startswith("#"):
            try:
                draft = _draft(reading, number, line, settings, bool(system))
            except ValueError as error:
                reading.refuse(number, str(error))
            else:
                names[draft.name] += 1
                count = names[draft.name]
                draft.body |= {
                    "name": draft.name + (f" ({count})" if count > 1 else ""),
                    "description": comment,
                }
                reading.add(draft)
        note = line.lstrip("# ")[:500]
        comment = (
            note if line.startswith("#") and not is_entry(note) and "dom mon" not in note else ""
        )


def _has_a_user_column(lines: list[str]) -> int | None:
    for number, line in enumerate(lines, 1):
        if (entry := _ENTRY.fullmatch(line.strip())) and (found := _USER.fullmatch(entry[2])):
            word, rest = found[1], found[2]
            tabbed = entry[2][len(word)] == "\t"
            before_a_command = re.match(r"cd |test |\[ |/\S*bin/|/\S+\.sh\b", rest)
            a_program = (
                _WRAPPER.fullmatch(word)
                or word in _PRELUDE
                or word in ("rm", "ls", "cp", "mv", "chmod", "touch", "cat", "echo")
            )
            if word in _USUAL_USERS or ((tabbed or before_a_command) and not a_program):
                return number
    return None


def _remark(reading: Reading, number: Place, name: str, value: str) -> None:
    if name == "MAILTO" and value:
        reading.approximate(
            number,
            "Cron mailed any output. Rota keeps output, and mails when a run fails, is lost or is missed.",
        )
    elif name == "TZ":
        reading.approximate(
            number, "TZ goes to the commands. As in most crons, it does not move their schedules."
        )
    elif name in ("RANDOM_DELAY", "START_HOURS_RANGE"):
        reading.approximate(number, f"{name} is not applied. A job's schedule can be given jitter.")


def _draft(
    reading: Reading, number: Place, line: str, settings: dict[str, str], system: bool
) -> JobDraft:
    if not (entry := _ENTRY.fullmatch(line)):
        raise ValueError("This is not a schedule and a command, a setting or a comment.")
    expression, rest, owner = " ".join(entry[1].split()), entry[2], ""
    if expression == "@reboot":
        raise ValueError("Rota has no @reboot. Leave this line in cron, or make it a service.")
    cron.parse(expression)
    if re.fullmatch(r"[*?]|[0-9*][-0-9*,/]*", rest.split()[0]):
        raise ValueError("This has more than five time fields, which cron would run as a command.")
    if system:
        if not (found := _USER.fullmatch(rest)):
            raise ValueError("In a system crontab, a user comes before the command.")
        owner, rest = found[1], found[2]
    command, *stdin = (part.replace("\\%", "%") for part in re.split(r"(?<!\\)%", rest))
    if stdin and re.search(r"\+['\"]?$", command):
        reading.approximate(
            number,
            "As in cron, this % ends the command and starts its input. A date format needs \\%.",
        )
    zone = (
        zones.canonical(settings["CRON_TZ"])
        if settings.get("CRON_TZ")
        else reading.zone_for(number)
    )
    env = {"PATH": "/usr/bin:/bin"} | {
        k: v for k, v in settings.items() if k not in ("MAILTO", "MAILFROM", "CRON_TZ")
    }
    body: dict[str, Any] = {
        "name": _name(command),
        "command": command,
        "stop_on_error": False,  # as under cron
        "schedule": {"cron": expression, "timezone": zone},
        "env": env,
        "timeout": None,
        "overlap": "allow",
        "missed": "skip",
    }
    optional = {
        "shell": settings.get("SHELL"),
        "cwd": settings.get("HOME"),
        "stdin": stdin and "\n".join(stdin).removesuffix("\n") + "\n",
    }
    body |= {name: value for name, value in optional.items() if value and value != "/bin/sh"}
    alerts = [
        {"target": address.strip()}
        for address in settings.get("MAILTO", "").split(",")
        if address.strip()
    ]
    return JobDraft(number, body, Format.CRONTAB, owner=owner, alerts=alerts)


def _name(command: str) -> str:
    """Names a job after its program, so that the name stays the same when a line's times or options change."""
    for step in re.split(r"&&|\|\||[;|({]", command[:1000]):
        words = [
            word.strip("'\"").rpartition("/")[2] for word in re.split("[<>#]", step)[0].split()
        ]
        if words and words[0] not in _PRELUDE:
            for word in words:
                if (
                    re.fullmatch(r"[^\W\d][\w.+-]*", word)
                    and not _WRAPPER.fullmatch(word)
                    and not word.endswith(".lock")
                ):
                    return re.sub(r"\.(sh|py|php|pl|rb|js)$", "", word)[:80]
    return "job"
