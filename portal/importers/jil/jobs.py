"""Reads AutoSys's JIL into drafts of jobs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from portal.importers.drafts import CalendarDraft, Format, GlobalDraft, JobDraft, Lines, Reading
from portal.importers.jil import times
from portal.importers.jil.keys import BadValue, Keys, slug, variable_name
from portal.importers.jil.syntax import Statement, statements, unquoted
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Term
from portal.timetable import dates
from portal.timetable.days import Days

_KINDS = {
    "c": "command",
    "cmd": "command",
    "command": "command",
    "b": "box",
    "box": "box",
    "f": "file",
    "fw": "file",
    "ft": "file",
}
_MODES = {"on_hold": "hold", "on_ice": "ice", "on_noexec": "no_exec"}
_GLOBAL = re.compile(r"\$\$(?:\{([\w.#-]+)\}|(\w+))")
_DATE_COMMAND = re.compile(r"""(?:`|\$\()date +['"]?\+['"]?([%\w./-]+)['"]?[`)]""")


_STATEMENT = re.compile(r"\s*((insert|update|delete)_\w+|(extended_)?calendar)[ \t]*:", re.I)


def is_jil(file: Lines) -> bool:
    return any(map(_STATEMENT.match, file.lines))


def count_jobs(file: Lines) -> int:
    return sum(line.lower().count("insert_job") for line in file.lines)


def read(files: Sequence[Lines], reading: Reading) -> None:
    jobs: dict[str, Statement] = {}
    for each in (statement for file in files for statement in statements(file, reading)):
        earlier = jobs.get(each.name.casefold())
        if each.verb == "insert_job" and earlier:
            reading.refuse(each.line, f"{each.name[:100]} is already defined, on {earlier.line}.")
        elif each.verb == "insert_job":
            jobs[each.name.casefold()] = each
        elif each.verb == "update_job" and earlier:
            earlier.keys |= each.keys
            earlier.lists = each.lists or earlier.lists
        elif each.verb == "delete_job" and earlier:
            del jobs[each.name.casefold()]
            reading.refuse(earlier.line, f"{each.name[:100]} is deleted on {each.line}.")
        elif each.verb in ("update_job", "delete_job", "delete_box"):
            reading.refuse(
                each.line,
                f"{each.verb} of a job that this file has not defined. Import whole definitions, and delete in Rota.",
            )
        elif each.verb == "insert_global":
            reading.globals[variable_name(each.name)] = GlobalDraft(
                each.line, unquoted(each.keys["value"].text) if "value" in each.keys else ""
            )
        elif each.verb == "calendar":
            _calendar(each, reading)
        else:
            reading.refuse(
                each.line, f"Rota has nothing like {each.verb}, so this and its keys are left out."
            )
    for each in jobs.values():
        try:
            reading.add(_draft(Keys(each, reading)))
        except BadValue as error:
            reading.refuse(error.line, f"{each.name[:100]} is left out. {error}")


def _calendar(statement: Statement, reading: Reading) -> None:
    try:
        days = list(
            dates.read([(at.line, text) for at, text in statement.lists[:10_001]], day_first=False)
        )  # as autocal_asc writes them
        if len(days) > 10_000:
            raise ValueError("It has more than 10,000 dates.")
    except ValueError as error:
        reading.refuse(statement.line, f"The calendar {statement.name[:100]} is left out. {error}")
        return
    reading.calendars[slug(statement.name)] = CalendarDraft(
        statement.line, Days(frozenset(day.date() for day in days))
    )
    if any(day.hour or day.minute for day in days):
        reading.approximate(
            statement.line, "A calendar's times of day are dropped. Give its jobs start_times."
        )


def job_name(name: str) -> str:
    return name.replace("/", "-").removeprefix("@")


def _condition(text: str) -> str:
    def term(old: Term) -> Term:
        if old.kind == "v":
            return replace(old, name=variable_name(old.name))
        # AutoSys looks at the latest status however old it is.
        return replace(
            old,
            name=job_name(old.name),
            age=old.age or (None if old.kind == "n" else conditions.NO_LIMIT),
        )

    return str(conditions.rewritten(conditions.parse(text, left_to_right=True), term))


def _draft(keys: Keys) -> JobDraft:
    line, name = keys.statement.line, keys.statement.name
    kind = keys.get("job_type", lambda text: _KINDS[text.lower()]) or "command"
    minutes = keys.number("term_run_time")
    body: dict[str, Any] = {
        "name": job_name(name),
        "description": (keys.get("description") or "")[:2000],
        "tags": [slug(tag) for key in ("group", "application") if (tag := keys.get(key))],
        "condition": keys.get("condition", _condition),
        "in_box": keys.get("box_name", job_name),
        "box_terminator": keys.switch("box_terminator"),
        "job_terminator": keys.switch("job_terminator"),
        "retries": keys.number("n_retrys"),
        **{"command": _command, "box": _box, "file": _file}[kind](keys),
        **times.read(keys),
    }
    body = {key: value for key, value in body.items() if value or key == "box"}
    body |= {
        "schedule": body.get("schedule"),
        "timeout": minutes * 60 if minutes else None,
        "max_late": None,
        "retry_timeouts": False,
    }
    if kind == "box" and body.pop("retries", None):
        keys.approximate("n_retrys", "A box is not retried. Its members can be.")
    if len(keys.get("description") or "") > 2000:
        keys.approximate("description", "Only its first 2,000 characters are kept.")
    if (status := (keys.get("status") or "inactive").lower()) not in (*_MODES, "inactive"):
        keys.approximate("status", f"The job starts with no status, not {status}.")
    owner = (keys.get("owner") or "").partition("@")[0]
    draft = JobDraft(
        line,
        body,
        Format.JIL,
        keys.get("machine") or "",
        owner,
        _alerts(keys),
        _MODES.get((keys.get("status") or "").lower()),
    )
    keys.report_the_rest()
    return draft


def _box(keys: Keys) -> dict[str, Any]:
    return {
        "box": {
            end: text
            for end in ("success", "failure")
            if (text := keys.get(f"box_{end}", _condition))
        }
    }


def _file(keys: Keys) -> dict[str, Any]:
    path, dates_in_it = _DATE_COMMAND.subn(r"{{date:\1}}", keys.require("watch_file"))
    if re.search("[$`]", path):
        raise BadValue(
            keys.line_of("watch_file"),
            "A watched file's name cannot hold a variable. For the day, write {{date:%Y%m%d}}.",
        )
    if dates_in_it:
        keys.approximate("watch_file", "The date in its name is now the run's business date.")
    steady_for = min(keys.number("watch_interval") or 60, 3600)
    return {
        "file": {
            "path": path,
            "min_size": keys.number("watch_file_min_size") or 0,
            "steady_for": steady_for,
        }
    }


def _command(keys: Keys) -> dict[str, Any]:
    steps, env = [], _environment(keys)
    if profile := keys.get("profile"):
        steps.append(f'. "{profile}"')
    for key, stream in (("std_in_file", "<"), ("std_out_file", ">>"), ("std_err_file", "2>>")):
        if path := keys.get(key):
            overwrites = re.match(">[^>]", path)
            steps.append(f'exec {stream[:-1] if overwrites else stream} "{path.lstrip("<> ")}"')
    script, used = "\n".join([*steps, keys.require("command")]), set()

    def global_variable(found: re.Match[str]) -> str:
        used.add(name := variable_name(found[1] or found[2]))
        if name in keys.reading.globals:
            return f"${{{name}}}"
        keys.approximate(
            "command", f"The file does not set the global {name}. Until someone does, this fails."
        )
        return f"${{{name}:?}}"

    if re.search(r"'[^']*\$\$[{\w][^']*'", script):
        keys.approximate(
            "command",
            "A global is now a shell variable, so it is not filled in between single quotes.",
        )
    script = _GLOBAL.sub(global_variable, script)
    if "AUTO_JOB_NAME" in script:
        env["AUTO_JOB_NAME"] = keys.statement.name
    script = re.sub(r"\$(\{?)AUTORUN\b", r"$\1ROTA_RUN_ID", script)
    if re.search(r"\bsendevent\b|\$\{?AUTO(SYS|USER|SERV)\b|^[A-Za-z]:\\|%\w+%", script):
        keys.approximate(
            "command",
            "This command expects AutoSys or Windows around it. Check it before you resume it.",
        )
    codes = _success_codes(keys)
    return {
        "command": script,
        "stop_on_error": False,  # as under AutoSys
        "env": env,
        "globals": sorted(used),
        "success_codes": codes if codes != [0] else None,
    }


def _environment(keys: Keys) -> dict[str, str]:
    env = {}
    for line, text in keys.statement.lists:
        for pair in re.findall(r'(?:"[^"]*"|[^,"])+', unquoted(text)):
            name, found, value = pair.partition("=")
            if not found:
                raise BadValue(line, f"envvars: {pair[:40]!r} is not NAME=value.")
            env[name.strip()] = unquoted(value)
            if "$" in value:
                keys.reading.approximate(line, "A variable in an envvars value is not filled in.")
    return env


def _codes(text: str) -> set[int]:
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return {code for span in spans for code in range(span[0], min(span[-1], 255) + 1)}


def _success_codes(keys: Keys) -> list[int]:
    """fail_codes beats success_codes, which beats max_exit_success."""
    failing, succeeding = keys.get("fail_codes", _codes), keys.get("success_codes", _codes)
    highest = keys.number("max_exit_success")
    if failing:
        return sorted(set(range(256)) - failing)
    return sorted(succeeding or range(min(highest or 0, 255) + 1))


def _alerts(keys: Keys) -> list[dict[str, Any]]:
    events: list[str] = []
    asked = [
        keys.switch(key) for key in ("alarm_if_fail", "alarm_if_terminated", "send_notification")
    ]
    if any(asked):
        events += ["failed", "lost"]
    if asked[0] is False:
        keys.approximate(
            "alarm_if_fail",
            "alarm_if_fail is off, but a failure still shows on the team's first page, and goes to the job's owner.",
        )
    limits = times.alarms(keys)
    if minutes := keys.number("max_run_alarm"):
        limits["too_long"] = minutes * 60
    addresses = re.findall(r"[^\s,;]+", keys.get("notification_emailaddress") or "") or [""]
    rule = {"events": [*events, *limits, "recovered"], "limits": limits}
    return [rule | {"target": address} for address in addresses] if events or limits else []
