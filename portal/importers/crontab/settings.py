"""A crontab's NAME=value lines, each of which applies to the entries below it."""

import re
from typing import Any

from portal.errors import Invalid
from portal.executor.field_types import MAX_ENV, Environment
from portal.fields import Input, parse
from portal.importers.drafts import Place, Reading
from portal.timetable import zones

SETTING = re.compile(r"""(["']?)([A-Za-z_]\w*+)\1\s*+=\s*+(.*)""")
MAX_VARIABLES = 200
MAX_ADDRESSES = 50

_FOR_CRON = ("MAILTO", "MAILFROM", "CRON_TZ")
_REMARKS = {
    "MAILTO": "Cron mailed any output. Rota keeps output, and mails when a run fails, is lost or is missed.",
    "MAILFROM": "MAILFROM is not applied. Alerts come from Rota's own address.",
    "TZ": "TZ goes to the commands. As in most crons, it does not move their schedules.",
    "RANDOM_DELAY": "RANDOM_DELAY is not applied. A job's schedule can be given jitter.",
    "START_HOURS_RANGE": "START_HOURS_RANGE is not applied. A job can be given a run window.",
    "CRON_WITHIN": "CRON_WITHIN is not applied. A slot that is missed in an outage is skipped.",
}


class _Variable(Input):
    env: Environment


class Settings:
    """The settings that are in force at one line."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.env = {"PATH": "/usr/bin:/bin"}
        self.for_cron = dict.fromkeys(_FOR_CRON, "")

    def read(self, place: Place, setting: re.Match[str]) -> None:
        name, value = setting[2], setting[3]
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        if problem := self._problem(name, value):
            self.reading.refuse(place, f"The jobs below do not get {name[:40]}. {problem}")
            return
        (self.for_cron if name in _FOR_CRON else self.env)[name] = value
        if value and (remark := _zone_remark(value) if name == "CRON_TZ" else _REMARKS.get(name)):
            self.reading.approximate(place, remark)

    def _problem(self, name: str, value: str) -> str | None:
        """Says why no job could have this setting, which would otherwise stop every line below."""
        try:
            parse(_Variable, {"env": {name: value}})
        except Invalid as refusal:
            return next(iter(refusal.fields.values()))
        if name == "MAILTO" and value.count(",") >= MAX_ADDRESSES:
            return f"Give at most {MAX_ADDRESSES} addresses."
        env = self.env if name in _FOR_CRON else self.env | {name: value}
        if len(env) > MAX_VARIABLES or sum(map(len, (*env, *env.values()))) > MAX_ENV:
            return f"A job has at most {MAX_VARIABLES} variables, of {MAX_ENV:,} bytes in all."
        return None

    def zone(self, place: Place) -> str:
        """Returns the zone of the entry at this place, or raises ValueError."""
        name = self.for_cron["CRON_TZ"]
        return zones.canonical(name) if name else self.reading.zone_for(place)

    def job_fields(self) -> dict[str, Any]:
        optional = {"shell": self.env.get("SHELL"), "cwd": self.env.get("HOME")}
        given = {name: value for name, value in optional.items() if value and value != "/bin/sh"}
        return {"env": dict(self.env), **given}

    def alerts(self) -> list[dict[str, Any]]:
        addresses = map(str.strip, self.for_cron["MAILTO"].split(","))
        return [{"target": address} for address in addresses if address]


def _zone_remark(name: str) -> str | None:
    try:
        zone = zones.canonical(name)
    except ValueError:
        return None  # each entry below is refused for this
    return (
        f"Rota runs the lines below in {zone}, as cronie does. Debian's and Ubuntu's cron ignores "
        "CRON_TZ and uses the machine's zone. Check when these jobs ran there, and if it was by "
        "the machine's clock, remove this line and import the file again."
    )
