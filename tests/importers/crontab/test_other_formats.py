import pytest

from tests.support.imports import read

ANACRONTAB = """\
START_HOURS_RANGE=3-22
1 5 cron.daily nice run-parts /etc/cron.daily
@monthly 45 cron.monthly nice run-parts /etc/cron.monthly
"""
ROTA = """\
team: shop
jobs:
  - name: install
    command: |
      crontab - <<END
      0 3 * * * root tidy
      END
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ANACRONTAB, "an anacrontab"),
        ("[Unit]\nDescription=Tidy\n[Timer]\nOnCalendar=daily", "a systemd timer"),
        ("kind: CronJob\nmetadata:\n  labels:\n    team: shop", "a Kubernetes CronJob"),
        ("on: push\njobs:\n  tidy:\n    runs-on: linux", "a GitHub Actions workflow"),
        (ROTA, "rota apply"),
        ('<?xml version="1.0"?>\n<plist version="1.0">', "launchd"),
        ('<?xml version="1.0"?>\n<Task version="1.2">', "Task Scheduler"),
        ("BEGIN:VCALENDAR\nEND:VCALENDAR", "Calendars"),
        ("every 1.day do\n  rake 'tidy'\nend", "whenever"),
        ("#!/bin/sh\ncd /srv\n./tidy", "a script"),
        ("name,when\n1,daily\n2,weekly", "not a crontab or JIL"),
    ],
)
def test_another_format_gets_one_finding_that_names_it(text, words):
    found = read(text, "UTC")
    [finding] = found.findings
    assert (found.jobs, finding.level) == ([], "refused")
    assert words in finding.message


def test_it_stops_no_other_file():
    found = read({"anacrontab": ANACRONTAB, "shop": "@daily tidy"}, "UTC")
    assert [draft.place.file for draft in found.jobs] == ["shop"]
    assert [finding.file for finding in found.findings] == ["anacrontab"]


def test_a_stray_line_does_not_make_a_crontab_another_format():
    found = read("team: shop\n@daily tidy", "UTC")
    assert [draft.name for draft in found.jobs] == ["tidy"]


def test_a_crontab_with_only_bad_lines_gets_a_finding_for_each():
    found = read("0 3 * * /opt/tidy\n0 4 * * /opt/report", "UTC")
    assert [finding.line for finding in found.findings] == [1, 2]
