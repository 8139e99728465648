"""A token's expiry, team and last use, and the service accounts that hold tokens for a team."""

import re
from datetime import timedelta

import pytest

from portal.accounts import people, service_accounts, teams, tokens
from portal.accounts.models import Right
from portal.alerts import triage
from portal.clock import utcnow
from portal.db import db
from portal.errors import Conflict, Invalid
from portal.importers import imports
from portal.insight.reports import Report, queue_due_reports
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import bulk
from portal.scheduler.runs.models import RunState
from portal.tasks import runner
from tests.support import make
from tests.support.client import Api, text_of


def secret_in(response):
    return re.search(r"rota_[\w-]{40,}", response.text)[0]


def test_a_token_expires_and_says_so(client, developer):
    given = tokens.NewToken(label="old", days=7)
    old, recent = (
        tokens.create(developer, developer, given, utcnow() - timedelta(n)) for n in (7, 6)
    )
    Api(client, recent)("GET", "/jobs")
    assert "expired on" in Api(client, old)("GET", "/jobs", status=401)["message"]
    assert [it.last_used_at is not None for it in tokens.of(developer)] == [True, False]


def test_the_form_gives_the_limits_and_the_page_shows_the_last_use(client, developer, browse_as):
    pages = browse_as(developer)
    assert re.search(r'value="90" selected', pages.get("/account").text)
    form = {"label": "CI", "scope": "read", "team": "main", "days": "30"}
    api = Api(client, secret_in(pages.submit("/account/tokens", form)))
    assert "read, in main" in (page := text_of(pages.get("/account")))
    assert "no use on record" in page
    assert "scope read" in api("POST", "/jobs", {"name": "a", "command": "true"}, 403)["message"]
    assert "no use on record" not in pages.get("/account").text
    [token] = tokens.of(developer)
    assert token.expires_at - token.created_at == timedelta(30)


def test_a_token_is_only_for_a_team_of_its_owners(developer):
    make.person("other", "developer", teams=["web"])
    with pytest.raises(Invalid, match="not in a team web"):
        make.token(developer, team="web")


def test_a_token_for_one_team_means_that_team_and_follows_a_rename(admin, api_as):
    both = make.person("both", "developer", teams=["main", "web"])
    api, web = api_as(both, team="web"), teams.by_name("web")
    teams.change(admin, web, teams.TeamSettings(name="site"), utcnow())
    assert api("POST", "/jobs", {"name": "box", "box": {}})["team"] == "site"
    api("POST", "/jobs", {"name": "box", "box": {}, "team": "main"}, 403)


def test_a_long_request_does_not_get_past_a_tokens_team(admin, api_as):
    make.person("other", "developer", teams=["web"])
    ids = [str(make.job(admin, name=f"job{n}").id) for n in range(51)]
    for team, says in (("web", "51 refused"), ("main", "Paused 51 jobs")):
        api = api_as(admin, team=team, scope="run")
        task = api("POST", "/jobs/pause", {"ids": ids}, 202)["task"]["id"]
        runner.work_on_next({bulk.TASK: bulk.work}, utcnow())
        assert says in api("GET", f"/tasks/{task}")["outcome"]
    api_as(admin, team="web")("GET", f"/tasks/{task}", status=403)


def test_an_admins_token_for_one_team_imports_as_a_developer(admin, api_as):
    api = api_as(admin, team="main")
    body = {"text": "insert_job: x\ncommand: true\n", "timezone": "UTC", "pool": "default"}
    body["fingerprint"] = api("POST", "/import", body | {"dry_run": True})["fingerprint"]
    api("POST", "/import", body | {"confirm": True})
    runner.work_on_next({imports.TASK: imports.work}, utcnow())
    assert [it["admin_only"] for it in api("GET", "/approvals")["items"]] == [True]


def test_what_such_a_token_applies_can_be_approved(admin, api_as):
    files = [{"name": "a.yaml", "text": "jobs:\n- {name: x, command: 'true', timeout: null}\n"}]
    api_as(admin, team="main")("POST", "/apply", {"files": files, "source": "repo"})
    other = api_as(make.person("other", "admin"))
    [asked] = other("GET", "/approvals")["items"]
    other("POST", f"/approvals/{asked['id']}/approve")
    assert [it["state"] for it in other("GET", "/jobs")["items"]] == ["active"]


def test_a_token_for_one_team_sees_no_report_or_reply_of_another(admin, api, api_as):
    make.person("other", "developer", teams=["web"])
    run, once = f"/jobs/{make.job(admin).id}/run", {"Idempotency-Key": "1"}
    api("POST", run, {}, headers=once)
    api("POST", "/reports", {"kind": "runs"})
    api("POST", "/reports", {"kind": "runs", "when": "schedule", "cron": "0 6 * * *"})
    web = api_as(admin, team="web", scope="run")
    web("POST", run, {}, 403, headers=once)
    own = web("POST", "/reports", {"kind": "runs"})["id"]
    assert [it["id"] for it in web("GET", "/reports")["items"]] == [own]
    assert web("GET", "/reports/standing")["items"] == []
    web("POST", "/reports", {"kind": "runs", "when": "schedule", "cron": "0 6 * * *"})
    queue_due_reports(utcnow() + timedelta(1))
    assert len(web("GET", "/reports")["items"]) == 2


def test_an_auditors_timings_report_leaves_out_rotas_own_events(admin, api, api_as):
    auditor = api_as(make.person("auditor", "auditor"))
    theirs, admins = (who("POST", "/reports", {"kind": "timings"}) for who in (auditor, api))
    assert db.session.get(Report, theirs["id"]).teams == [admin.teams[0].id]
    auditor("GET", f"/reports/{admins['id']}", status=403)


def test_someone_who_is_narrowed_everywhere_is_not_offered_a_new_job(admin, browse_as):
    user = make.person("both", "developer", teams=["main"], narrowed={"main": "viewer"})
    page = browse_as(user).get("/jobs").text
    assert "/jobs/new" not in page
    assert '"/import"' not in page
    with pytest.raises(Invalid, match="acts in every team"):
        make.person("other", "admin", teams=["main"], narrowed={"main": "viewer"})


def test_only_becoming_a_developer_of_a_trusted_team_needs_confirming(admin):
    def change(**wanted):
        people.change(admin, user, people.RolesAndTeams(teams=["main"], **wanted), utcnow())

    user = people.add(
        admin, people.NewPerson(email="a@example.com", roles=["viewer"], teams=["main"]), utcnow()
    )
    change(roles=["developer"], narrowed={"main": "operator"})
    with pytest.raises(Invalid, match="admin's power"):
        change(roles=["developer"])
    assert user.right_in(admin.teams[0].id) is Right.OPERATE


class TestServiceAccounts:
    @pytest.fixture
    def service(self, client, developer, browse_as):
        pages = browse_as(developer)
        self.page = pages.submit("/service-accounts", {"name": "CI", "team": "main"}).location
        self.account = people.by_email("service:main/ci")
        return Api(
            client, secret_in(pages.submit(self.page, {"label": "Deploys", "scope": "full"}))
        )

    @pytest.mark.usefixtures("with_smtp")
    def test_it_outlives_its_maker_and_the_team_hears_of_its_jobs(self, admin, developer, service):
        people.set_active(admin, developer, False, utcnow())
        job = service("POST", "/jobs", {"name": "job", "command": "false"})
        assert service("POST", f"/jobs/{job['id']}/run")["requested_by"] == "service:main/ci"
        make.end(*make.tick(utcnow()), utcnow(), RunState.FAILED)
        triage.triage_pending(utcnow())
        assert [it.recipient for it in db.session.query(OutgoingMessage)] == [admin.email]

    def test_it_is_no_second_person(self, admin, api, api_as, developer, service):
        team = admin.teams[0]
        teams.change(admin, team, teams.TeamSettings(name="main", second_approval=True), utcnow())
        maker = api_as(developer)
        own, its = (
            who("POST", "/jobs", {"name": name, "box": {}})["id"]
            for name, who in (("a", maker), ("b", service))
        )
        assert "approves nothing" in service("POST", f"/jobs/{own}/approve", status=403)["message"]
        tokens.revoke(developer, self.account, tokens.of(self.account)[0].id, utcnow())
        maker("POST", f"/jobs/{its}/approve", status=403)
        api("POST", f"/jobs/{its}/approve")

    def test_only_the_maker_of_the_token_that_asked_is_barred(
        self, admin, api, api_as, developer, client, service
    ):
        job, team, maker = f"/jobs/{make.job(admin).id}", admin.teams[0], api_as(developer)
        teams.change(admin, team, teams.TeamSettings(name="main", second_approval=True), utcnow())
        given = tokens.NewToken(label="Another", scope="run")
        service_accounts.create_token(admin, self.account, given, utcnow())
        run = f"/runs/{maker('POST', f'{job}/run', {'env': {'TARGET': 'prod'}})['id']}"
        maker("POST", f"{run}/cancel")
        api_as(developer, scope="run")("POST", f"{run}/rerun", status=403)
        service("POST", f"{run}/rerun")
        [asked] = api("GET", "/approvals")["items"]
        maker("POST", f"/approvals/{asked['id']}/approve", status=403)
        api("POST", f"/approvals/{asked['id']}/approve")

    def test_a_sole_admin_approves_a_risk_if_no_second_person_is_needed(
        self, admin, api, client, service
    ):
        secret = service_accounts.create_token(
            admin, self.account, tokens.NewToken(label="CI"), utcnow()
        )
        body = {"name": "job", "command": "true", "timeout": None, "confirm": True}
        assert (
            api("POST", f"/jobs/{Api(client, secret)('POST', '/jobs', body)['id']}/approve")[
                "state"
            ]
            == "active"
        )

    def test_it_is_not_a_person(self, admin, browse_as, service):
        assert "service:" not in browse_as(admin).get("/people").text
        assert browse_as(admin).submit(f"/people/{self.account.id}/link").status_code == 404
        with pytest.raises(Conflict, match="only API tokens"):
            people.reset_link(admin, self.account, utcnow())

    def test_removing_it_revokes_its_tokens_for_good(self, admin, browse_as, service):
        browse_as(admin).submit(f"{self.page}/delete")
        given = service_accounts.NewServiceAccount(name="ci")
        assert service_accounts.create(admin, admin.teams[0], given, utcnow()) == self.account
        service("GET", "/jobs", status=401)
