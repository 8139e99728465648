"""`rota next`."""

from datetime import UTC, datetime

import click

from portal.errors import Invalid
from portal.fields import parse
from portal.timetable import parsing
from portal.timetable.schedule import Schedule


def run(expression: str, zone: str, after: str | None, count: int) -> None:
    schedule = parse(Schedule, {"cron": expression, "timezone": zone})
    try:
        start = parsing.moment(after, schedule.zone) if after else datetime.now(UTC)
    except ValueError as error:
        raise Invalid(f"--after: {error}") from None
    for moment in schedule.upcoming(start, start, count):
        click.echo(moment.astimezone(schedule.zone).isoformat())
