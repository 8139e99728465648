from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.errors import Invalid
from portal.fields import decode
from portal.importers.jil.syntax import KEYS
from tests.support.imports import read

HERE = Path(__file__).parent
TEAM, SYSTEM, JIL = (
    (HERE / name).read_text() for name in ("team.crontab", "system.crontab", "close.jil")
)


def bodies(text, **options):
    return {draft.name: draft.body for draft in read(text, "UTC", **options).jobs}


def refused(text):
    return [finding.line for finding in read(text, "UTC").findings if finding.level == "refused"]


def test_a_users_crontab():
    jobs = bodies(TEAM)
    assert (list(jobs), refused(TEAM)) == (
        ["dump", "sync-prices", "tidy", "open-market", "wc", "reconcile"],
        [10, 11],
    )
    assert jobs["dump"] == {
        "name": "dump",
        "stop_on_error": False,
        "description": "Dump the ledger",
        "command": "/opt/ledger/dump.sh > /var/backups/ledger-$(date +%F).sql 2>&1",
        "shell": "/bin/bash",
        "env": {"SHELL": "/bin/bash", "PATH": "/usr/local/bin:/usr/bin:/bin"},
        "schedule": {"cron": "30 2 * * *", "timezone": "UTC"},
        "timeout": None,
        "overlap": "allow",
        "missed": "skip",
    }
    assert (jobs["wc"]["command"], jobs["wc"]["stdin"]) == ("wc -l", "Zoë\nRenée\n")
    assert jobs["open-market"]["schedule"]["timezone"] == "America/New_York"


def test_a_system_crontab_is_asked_about():
    with pytest.raises(Invalid, match="--system"):
        read(SYSTEM)
    assert [(draft.owner, draft.name) for draft in read(SYSTEM, system=True).jobs] == [
        ("root", "trim-spool"),
        ("postgres", "vacuumdb"),
        ("www-data", "archive-orders"),
    ]


def test_jil():
    jobs = bodies(JIL)
    assert (len(jobs), refused(JIL), jobs["eod"]["box"]) == (6, [], {})
    assert (jobs["eod_purge"]["command"], jobs["eod_purge"]["schedule"]) == (
        "rm -f /var/spool/ledger/*.tmp",
        None,
    )
    assert jobs["eod_rates"]["schedule"]["cron"] == ["0 6 * * *", "30 18 * * *"]
    assert (
        jobs["eod_report"]["condition"]
        == "(s(eod_post, 9999) | e(eod_post, 9999) = 4) & n(eod_purge)"
    )
    assert jobs["eod_post"]["condition"] == "s(eod_extract, 9999) & s(eod_rates, 12.00)"
    assert (jobs["eod_post"]["env"], jobs["eod_post"]["success_codes"]) == (
        {"REGION": "eu", "MODE": "final"},
        [0, 1],
    )
    assert (jobs["eod_extract"]["timeout"], jobs["eod_extract"]["command"][-29:]) == (
        2700,
        "http://ledger.example.com/day",
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [TEAM, JIL], ids=["crontab", "jil"])
def test_as_windows_saves_them(text, encoding):
    assert bodies(decode(text.replace("\n", " \r\n").encode(encoding))) == bodies(text)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("command: ls /*.tmp /* why */", {"command": "ls /*.tmp"}),
        ('command: "echo owner: x" machine: m', {"command": "echo owner: x"}),
        (
            "command: run $$DIR\nprofile: /p\nstd_err_file: >/e",
            {"command": '. "/p"\nexec 2> "/e"\nrun ${DIR:?}', "globals": ["DIR"]},
        ),
        ("command: x\nfail_codes: 1-254\nsuccess_codes: 3", {"success_codes": [0, 255]}),
        (
            "job_type: FW\nwatch_file: /in/a",
            {"file": {"path": "/in/a", "min_size": 0, "steady_for": 60}},
        ),
        (
            'command: x date_conditions: y start_mins: 0,30 run_window: "23:00-01:00" timezone: london',
            {
                "schedule": {
                    "cron": ["0 0,1,23 * * *", "30 0,23 * * *"],
                    "timezone": "Europe/London",
                }
            },
        ),
    ],
)
def test_jil_keys(keys, expected):
    assert bodies(f"insert_job: j\n{keys}")["j"].items() >= expected.items()


def test_one_bad_job_stops_no_other_and_nothing_goes_unsaid():
    text = "insert_job: bad\ncommand: x\nn_retrys: many\ninsert_machine: m\n"
    text += "insert_job: good\ncommand: x\npriority: 3\nstray words"
    found = read(text)
    assert [draft.name for draft in found.jobs] == ["good"]
    assert [(each.line, each.level) for each in found.findings] == [
        (3, "refused"),
        (4, "refused"),
        (7, "approximated"),
        (8, "refused"),
    ]


def test_limits():
    assert refused("insert_job: j\ncommand: x\ncondition: " + "(" * 9999) == [3]
    with pytest.raises(Invalid, match="20,000 jobs"):
        read("* * * * * x\n" * 20_001)


scraps = st.lists(
    st.sampled_from(
        [
            *'"*/\\%#=$:,-()&| \t\0é',
            "/*",
            "*/",
            "$$",
            "s(a)",
            "1",
            "y",
            "b",
            "f",
            "09:00",
            "all",
            "@daily",
            "* * * * * ",
            "99",
        ]
    ),
    max_size=8,
).map("".join)


@given(
    st.lists(
        st.tuples(st.sampled_from([*sorted(KEYS), "calendar"]), scraps).map(": ".join), max_size=8
    )
)
def test_any_jil_gives_jobs_or_findings(lines):
    found = read("\n".join(["insert_job: j", "command: x", "date_conditions: 1", *lines]))
    assert found.jobs or found.findings


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "* * * * * ", "A=", "CRON_TZ=", "SHELL="]), scraps).map(
            "".join
        ),
        max_size=6,
    ),
    st.booleans(),
)
def test_every_crontab_entry_gives_a_job_or_a_refusal(lines, system):
    found = read("\n".join(lines), "UTC", system)
    accounted = {each.line for each in found.jobs} | {
        each.line for each in found.findings if each.level == "refused"
    }
    assert accounted >= {number for number, line in enumerate(lines, 1) if line.startswith("*")}
