"""Making a grant, and what the pool's workers and agents can do about it."""

import socket
from contextlib import chdir, closing, nullcontext
from dataclasses import asdict, replace

import pytest
import sqlalchemy as sa

from portal.accounts import teams
from portal.accounts.models import Grant
from portal.cli import accounts
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Conflict
from portal.executor.abilities import Abilities
from portal.executor.grants import Folder
from portal.executor.host import Host
from portal.executor.sandbox.private_paths import PrivatePaths
from portal.runtime.heartbeats import Heartbeat, Process, ProcessKind
from tests.accounts.helpers import after, audited
from tests.support import make

ABLE = Abilities(why_no_sandbox=None, hidden=("/srv/data/rota",))
UNABLE = Abilities(why_no_sandbox="User namespaces are off.")


@pytest.fixture
def guest(admin):
    return make.person("guest", "developer", teams=["guests"])


@pytest.fixture
def team(guest):
    return guest.teams[0]


@pytest.fixture
def grant(admin, team):
    def grant(this_machine=None, **fields):
        return teams.grant(admin, team, teams.NewGrant(**fields), utcnow(), this_machine).warnings

    return grant


def running(host, abilities, pool="default", kind=ProcessKind.AGENT):
    heartbeat = Heartbeat(kind, [pool], 1, abilities=abilities and asdict(abilities))
    heartbeat.beat()
    with transaction():
        db.session.get_one(Process, heartbeat.id).host = host


def test_a_sandbox_needs_no_trust_and_its_folders_reach_the_run(
    admin, guest, team, browse_as, api_as
):
    running("one", ABLE)
    client, page = browse_as(admin), f"/teams/{team.id}"
    form = {"pool": "default", "kind": "sandbox", "account": "left-over"}
    form |= {"folders": "/opt/b/\r\n\r\n/opt//a", "writable_folders": "/srv/out"}
    assert "The grant is saved." in after(client, page, form)
    assert "already has this grant" in after(client, page, form)
    assert "/opt/a\n/opt/b</textarea>" in client.get(f"{page}?pool=default").text
    assert len(audited("team.granted")) == 1
    job = api_as(guest)("POST", "/jobs", {"name": "j", "command": "true"})
    api_as(guest)("POST", f"/jobs/{job['id']}/run")
    given = make.tick(utcnow())[0].grant
    assert given.is_sandbox
    assert given.folders == (Folder("/opt/a"), Folder("/opt/b"), Folder("/srv/out", True))
    db.session.expire_all()
    assert not team.trusted


def test_an_older_worker_reads_a_sandbox_as_an_account_that_cannot_exist(grant, team):
    grant()
    assert ":" in db.session.scalar(sa.select(Grant.account).filter_by(team_id=team.id))


def test_a_new_grant_replaces_the_folders(grant, team):
    grant(folders=["/opt/a"])
    grant()
    db.session.expire_all()
    assert team.grant_for("default").terms.folders == ()


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"folders": "reports"}, "as an absolute path"),
        ({"folders": "/srv/../etc"}, "as an absolute path"),
        ({"folders": "/"}, "cannot have all of /"),
        ({"folders": "/run/postgresql"}, "or anything in it"),
        ({"writable_folders": "/usr/local/bin"}, "belongs to the system"),
        ({"folders": "/srv/a", "writable_folders": "/srv/a"}, "given twice"),
        ({"folders": "/srv/a/b", "writable_folders": "/srv/a"}, "in the writable folder /srv/a"),
        ({"kind": "account", "account": ""}, "Give the name of an account"),
        ({"kind": "account", "account": ":sandbox"}, "Give the name of an account"),
    ],
)
def test_a_bad_grant_is_refused_and_the_form_keeps_it(admin, team, browse_as, form, message):
    page = browse_as(admin).submit(
        f"/teams/{team.id}", {"pool": "default", "kind": "sandbox"} | form
    )
    assert page.status_code == 422 and message in page.text
    assert all(typed in page.text for typed in form.values())


def test_a_sandbox_that_nothing_in_the_pool_can_make_is_refused(grant, team):
    running("one", UNABLE)
    running("two", None, kind=ProcessKind.WORKER)
    running("elsewhere", ABLE, pool="other")
    with pytest.raises(Conflict) as refusal:
        grant()
    for words in ("one: It cannot", "namespaces are off", "older release", "--worker-account"):
        assert words in refusal.value.message
    assert team.grants == []


def test_a_folder_that_every_machine_hides_is_refused(grant):
    running("one", ABLE)
    assert grant(folders=["/srv/data"]) == []
    with pytest.raises(Conflict, match=r"holds /srv/data/rota, which must stay hidden\.$"):
        grant(writable_folders=["/srv/data"])


def test_a_folder_that_holds_a_settings_file_is_refused(grant, tmp_path):
    (settings := tmp_path / "rota.env").touch()
    with closing(Host(tmp_path / "data")) as host:
        running("one", replace(host.abilities(), why_no_sandbox=None))
    with pytest.raises(Conflict, match=f"it holds Rota's file {settings}"):
        grant(folders=[str(tmp_path)])
    assert grant(folders=[str(tmp_path / "beside")]) == []


def test_the_machines_that_cannot_are_named(grant):
    running("able", ABLE)
    for number in range(7):
        running(f"app{number}", UNABLE)
    [warning] = grant()
    assert "app0, app1, app2, app3, app4 and 2 more: It cannot make a sandbox." in warning


def test_ports_that_stay_open_are_reported(grant):
    running("old", Abilities(why_no_sandbox=None, leaves_ports_open=True))
    assert grant()[0].startswith("old: The kernel cannot close")


@pytest.mark.parametrize(
    ("abilities", "why"),
    [
        (ABLE, "It was not started as root"),
        (Abilities(is_root=True, accounts=("other",)), "It lists no account ledger"),
        (Abilities(is_root=True, accounts=("ledger",)), None),
        (Abilities(is_root=True, accounts=None), None),
    ],
)
def test_an_account_that_cannot_be_used_is_reported(grant, abilities, why):
    running("one", abilities)
    warnings = grant(kind="account", account="ledger")
    assert [why in each for each in warnings] == [True] if why else warnings == []


def test_with_nothing_running_this_machine_is_asked_or_there_is_a_warning(grant):
    assert "cannot tell" in grant()[0]
    assert grant(lambda: ABLE) == []
    with pytest.raises(Conflict, match="This machine: It cannot make a sandbox"):
        grant(lambda: UNABLE)


def test_the_command_line_does_not_take_a_teams_settings_for_rotas(team, tmp_path, monkeypatch):
    (folder := tmp_path / "teams/ledger").mkdir(parents=True)
    (folder / ".env").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(accounts, "application", nullcontext)
    with chdir(folder):
        accounts.grant_team(team.name, "default", None, False, [], [str(folder)])
    assert str(folder / ".env") not in PrivatePaths(tmp_path / "data", [], []).all()


def test_a_folder_that_a_worker_here_cannot_add_is_reported(grant, tmp_path):
    (tmp_path / "link").symlink_to(real := tmp_path / "real")
    real.mkdir()
    folders = [str(tmp_path / name) for name in ("link", "missing", "real")]
    running("elsewhere", ABLE, kind=ProcessKind.WORKER)
    assert grant(folders=folders) == []
    running(socket.gethostname(), ABLE, kind=ProcessKind.WORKER)
    assert grant(folders=folders) == [
        f"The team's runs will fail on this machine. {folders[0]} has a link in it, so grant "
        f"{real} instead. {folders[1]} does not exist."
    ]


def test_a_home_stays_with_its_team_and_passes_to_no_other(admin):
    now, sandbox = utcnow(), teams.NewGrant()

    def home_of(team):
        teams.grant(admin, team, sandbox, now)
        return team.home

    lost = teams.create(admin, teams.TeamName(name="red"), now)
    first = home_of(lost)
    teams.revoke(admin, lost, "default", now)
    teams.change(admin, lost, teams.TeamSettings(name="blue"), now)
    assert home_of(lost) == first

    with transaction():  # as a restore of an older backup does
        for table in ("audit", "grants"):
            db.session.execute(sa.text(f"DELETE FROM {table}"))
        db.session.execute(sa.text("DELETE FROM teams WHERE name = 'blue'"))
        db.session.expunge(lost)
    second = home_of(teams.create(admin, teams.TeamName(name="red"), now))
    assert second.startswith("red-") and second != first
