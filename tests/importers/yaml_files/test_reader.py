"""How files add up to a team's definitions."""

from datetime import date

import pytest

from portal.errors import Invalid
from portal.importers import limits
from portal.importers.drafts import AlertDraft, Format, Place
from portal.importers.yaml_files.problems import MAX_PROBLEMS
from portal.timetable.days import Days
from tests.importers.yaml_files.helpers import job_file, only_refusal, read


def test_definitions_may_be_in_any_order_file_and_document():
    reading = read(
        """
        jobs:
          - name: report
            command: ./report
            renamed_from: summary
            confirm: true
            team: Finance
            schedule:
              cron: 0 6 * * *
        ---
        ---
        resources: {ledger: 2}
        team: finance
        """,
        "",
        "# Nothing yet\njobs:\nalerts:\n",
        "jobs: [{name: extract, command: ./extract}]",
    )
    report, extract = reading.jobs
    assert reading.findings == []
    assert (reading.team, reading.resources["ledger"].units) == ("finance", 2)
    assert (report.renamed_from, report.confirm, report.format) == ("summary", True, Format.YAML)
    assert report.body.keys() == {"name", "command", "schedule"}
    assert report.place_of("schedule.cron") == Place("1.yaml", 8)
    assert (extract.place, extract.confirm) == (Place("4.yaml", 1), False)


def test_files_need_not_name_a_team():
    assert read(job_file("command: x")).team is None


@pytest.mark.parametrize(
    "text",
    [
        """
        calendars:
          Closed: {holidays: de, dates: [2035-01-02]}
          empty:
        globals: {REGION: NO, NONE: null, BLANK: }
        resources: {ledger: 010}
        """,
        """
        calendars:
          - {name: Closed, holidays: de, dates: [2035-01-02]}
          - name: empty
        globals: [{name: REGION, value: NO}, {name: NONE, value: null}, {name: BLANK, value: }]
        resources: [{name: ledger, units: 010}]
        """,
    ],
)
def test_a_named_section_is_a_mapping_or_a_list(text):
    reading = read(text)
    assert reading.findings == []
    assert reading.calendars == {
        "closed": (Place("1.yaml", 2), Days(frozenset({date(2035, 1, 2)}), "DE")),
        "empty": (Place("1.yaml", 3), Days()),
    }
    values = {name: draft.value for name, draft in reading.globals.items()}
    assert values == {"REGION": "NO", "NONE": "null", "BLANK": ""}
    assert reading.resources == {"ledger": (Place("1.yaml", 5), 10)}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("team: a", "team: b"),
        ("team: a", "jobs: [{name: x, command: x, team: b}]"),
        ("jobs: [{name: Straße, command: x}]", "jobs: [{name: STRASSE, command: x}]"),
        ("calendars: {a: }", "calendars: [{name: A}]"),
        ("globals: {A: 1}", "globals: {A: 1}"),
        ("resources: {a: 1}", "resources: {A: 2}"),
        (
            "jobs: [{name: a, command: x, renamed_from: c}]",
            "jobs: [{name: b, command: x, renamed_from: C}]",
        ),
    ],
)
def test_what_is_defined_twice_is_refused_with_both_places(first, second):
    finding = only_refusal(first, f"# More\n{second}")
    assert finding.place == Place("2.yaml", 2)
    assert "1.yaml, line 1" in finding.message


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        (["comand: x"], 3, "no key 'comand'. Did you mean command?"),
        (["command: x", "schedule:", "  cron: 0 6 * * *", "  Timezone: UTC"], 6, "mean timezone?"),
        (["http:", "  url: https://example.com", "  zzz: 1"], 5, "The keys here are method, url"),
        (["command: x", "command: y"], 4, "The first is at 1.yaml, line 3"),
        (["command: x", "resources:", "  a: 1", "  A: 2"], 6, "The first is at 1.yaml, line 5"),
        (["command: x", "schedule:", "  timezone: UTC", "  cron: nonsense"], 6, "schedule.cron"),
        (["command: x", "tags:", "  - good", "  - not good"], 6, "tags.1"),
        (["command: x", "schedule:", "  after: 60"], 5, "Use at"),
        (["command: x", "deadline: {after: 60}"], 4, "Use at"),
        (["command: x", "schedule: 0 6 * * *"], 4, "Give keys such as cron"),
        (["command: x", "renamed_from: a/b"], 4, "cannot hold '/'"),
        (["description: none"], 2, "Give exactly one of"),
    ],
)
def test_an_error_in_a_job_gives_the_line_of_its_key(lines, line, message):
    finding = only_refusal(job_file(*lines))
    assert finding.place == Place("1.yaml", line)
    assert message in finding.message


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("team: a\njob: []", 2, "Did you mean jobs?"),
        ("team: a b", 1, "Use letters"),
        ("- name: a", 1, "under jobs"),
        ("jobs:\n  name: a", 1, "Give a list"),
        ("jobs:\n  - backup", 2, "Give keys such as name"),
        ("jobs:\n  - command: x", 2, "name: Fill this in"),
        ("calendars:\n  a:\n    date: []", 3, "Did you mean dates?"),
        ("calendars:\n  a:\n    dates:\n      - 2035-02-30", 4, "dates.0"),
        ("calendars:\n  a: DE", 2, "holidays and dates"),
        ("calendars:\n  a: {name: b}", 2, "holidays and dates"),
        ("globals:\n  A: 1\n  1B: 2", 3, "cannot name a variable"),
        ("globals:\n  A: [1]", 2, "Give text"),
        ("resources:\n  a:", 2, "Give a whole number"),
        ("resources:\n  - name: a\n    units: 0", 3, "Use 1 or more"),
    ],
)
def test_any_other_error_gives_its_line(text, line, message):
    finding = only_refusal(text)
    assert finding.line == line
    assert message in finding.message


def test_one_error_hides_no_other():
    reading = read(
        job_file("command: x", "retires: 1", "timeout: soon", "pool: not valid"),
        "jobs: [",
        "jobs: [{name: good, command: x}]\nresources: {a: 0}",
    )
    places = sorted(finding.place for finding in reading.findings)
    assert places == [("1.yaml", 4), ("1.yaml", 5), ("1.yaml", 6), ("2.yaml", 1), ("3.yaml", 2)]
    assert [job.name for job in reading.jobs] == ["good"]


@pytest.mark.parametrize("job", ["{{name: j{}, comand: x}}", "{{name: j{}}}"])
def test_reading_stops_after_many_errors_and_says_so(job):
    reading = read(f"jobs: [{', '.join(map(job.format, range(MAX_PROBLEMS + 50)))}]")
    assert len(reading.findings) == MAX_PROBLEMS + 1
    assert "There may be more" in reading.findings[-1].message


def test_the_limit_on_jobs_is_for_all_the_files(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JOBS", 2)
    files = [f"jobs: [{{name: j{n}, command: x}}]" for n in range(3)]
    assert len(read(*files[:2]).jobs) == 2
    with pytest.raises(Invalid, match="at most 2 jobs"):
        read(*files)


def test_an_alert_rule_gets_its_defaults():
    reading = read(
        """
        alerts:
          - target: Ops@Example.com
          - {job: 010, events: [too_long, late], limits: {late: 60}, channel: apprise, address: Ops}
          - {channel: desk}
        """
    )
    usual = ["failed", "lost", "missed", "recovered"]
    limits = {"late": 60, "too_long": 3600}
    assert reading.alerts == [
        AlertDraft(Place("1.yaml", 2), None, "email", "ops@example.com", usual, {}),
        AlertDraft(Place("1.yaml", 3), "010", "apprise", "ops", ["late", "too_long"], limits),
        AlertDraft(Place("1.yaml", 4), None, "desk", "", usual, {}),
    ]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{channel: webhook, target: 'https://example.com/hidden'}", "A URL is a secret"),
        ("{channel: apprise, address: 'slack://hidden/b/c'}", "A URL is a secret"),
        ("{channel: desk, target: 'slack://hidden'}", "A URL is a secret"),
        ("{url: 'slack://hidden'}", "A URL is a secret"),
        ("{channel: webhook, target: example.com/hidden}", "takes no target"),
        ("{channel: webhook}", "give its name as address"),
        ("{address: ops}", "add channel: webhook"),
        ("{target: nobody}", "@-sign"),
        ("{target: a@example.com, events: [threshold]}", "dashboard"),
        ("{target: a@example.com, events: [desk_wait]}", "no team"),
        ("{target: a@example.com, events: []}", "1 or more"),
        ("{target: a@example.com, limits: {late: 5}}", "Add late to the events"),
        ("{target: a@example.com, limits: {failed: 5}}", "has no limit"),
        ("{target: a@example.com, limits: {toolong: 5}}", "Did you mean too_long?"),
        ("{target: a@example.com, company: true}", "no key 'company'"),
    ],
)
def test_a_wrong_alert_rule_is_refused_and_its_url_is_not_repeated(rule, message):
    finding = only_refusal(f"alerts:\n  - {rule}")
    assert finding.line == 2
    assert message in finding.message
    assert "hidden" not in finding.message
