from pathlib import Path

import pytest

from portal.errors import Invalid
from tests.support.imports import read

SYSTEM = (Path(__file__).parent.parent / "system.crontab").read_text()


def test_a_system_crontab_gives_each_job_its_user():
    found = read(SYSTEM, "UTC", True)
    assert found.findings == []
    assert [(draft.owner, draft.name) for draft in found.jobs] == [
        ("root", "trim-spool"),
        ("postgres", "vacuumdb"),
        ("www-data", "archive-orders"),
    ]


def test_the_question_names_the_file_and_the_clearest_line():
    with pytest.raises(Invalid) as asked:
        read({"shop": "@daily alice tidy\n@daily root tidy"})
    assert asked.value.fields["system"].startswith("In shop, line 2 seems to name the user “root”")


@pytest.mark.parametrize(
    "rest",
    [
        "postgres pg_dump shop",
        "root -n tidy",
        "alice pg_dump shop",
        "alice cd /srv && make",
        "alice [ -x /opt/tidy ] && /opt/tidy",
        "alice (tidy)",
        "alice LANG=C tidy",
        "alice tidy.sh",
        "alice /opt/shop/tidy",
        "alice $APP/bin/tidy",
        "alice docker system prune",
        "alice\ttidy",
        "alice:staff /usr/bin/tidy",
        "stats stats import",
        "mysql mysqldump shop",
        "git /usr/bin/git gc",
        "node node /srv/digest.js",
    ],
)
def test_a_line_that_seems_to_have_a_user_is_asked_about(rest):
    with pytest.raises(Invalid, match="--system"):
        read(f"0 2 * * * {rest}")


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("/etc/cron.d/shop", ""),
        ("cron.d\\shop", ""),
        ("shop.cron.d", ""),
        ("/etc/crontab", ""),
        ("", "# m h dom mon dow user command"),
        ("", "#minute\thour\tmday\tmonth\twday\twho\tcommand"),
        ("", "# * * * * * user-name command to be executed"),
        ("", "# /etc/cron.d/shop: the shop's jobs"),
        ("", "#0 4 * * * root old-tidy"),
    ],
)
def test_a_files_name_or_comments_are_evidence(name, comment):
    with pytest.raises(Invalid, match="--system"):
        read({name: f"{comment}\n0 2 * * * alice tidy"})


@pytest.mark.parametrize("name", ["/etc/cron.d/shop", "/etc/crontab"])
def test_nothing_is_asked_if_no_line_can_have_a_user(name):
    assert read({name: "0 2 * * * /opt/tidy --all"}, "UTC").findings == []


@pytest.mark.parametrize(
    "command",
    [
        "rsnapshot daily",
        "backup mysql",
        "shop export orders",
        "python3 /opt/bin/tidy.py",
        "node /srv/bin/digest.js",
        "nice /usr/bin/tidy",
        "run-parts\t/etc/periodic/daily",
        "tidy.sh /usr/bin/x",
        "tidy  > /var/log/tidy.log",
        "shred /var/log/old.log",
        "mysql shop < /opt/tidy.sql",
        "git pull",
        "curl -s https://example.com/",
        "if [ -x /opt/tidy ]; then /opt/tidy; fi",
    ],
)
def test_an_ordinary_line_is_not_asked_about(command):
    text = f"# m h  dom mon dow   command\n0 2 * * * {command}"
    assert read({"/etc/crontabs/root": text}, "UTC").findings == []


def test_an_unknown_wrapper_among_ordinary_lines_gets_only_a_finding():
    found = read("@daily /opt/tidy\n@daily withlock /usr/bin/report", "UTC")
    assert len(found.jobs) == 2
    assert [finding.line for finding in found.findings] == [2]


def test_a_user_in_a_users_crontab_gets_a_finding():
    found = read("@daily /opt/tidy\n@daily postgres pg_dump shop", "UTC", False)
    [finding] = found.findings
    assert found.jobs[1].body["command"] == "postgres pg_dump shop"
    assert finding.line == 2
    assert "“postgres” is run as the program" in finding.message


@pytest.mark.parametrize(
    ("rest", "level", "words"),
    [
        ("php /srv/cron.php", "approximated", "“php” is taken as the user"),
        ("tidy > /dev/null", "approximated", "“tidy” is taken as the user"),
        ("/opt/tidy --all", "refused", "a user comes before the command"),
        ("tidy", "refused", "a user comes before the command"),
        ("rsync -a /a /b", "refused", "If “rsync” is the program"),
        ("root:wheel tidy", "approximated", "The group “wheel” is not applied"),
    ],
)
def test_a_doubtful_user_in_a_system_crontab_gets_a_finding(rest, level, words):
    [finding] = read(f"@daily root tidy\n@daily {rest}", "UTC", True).findings
    assert (finding.line, finding.level) == (2, level)
    assert words in finding.message
