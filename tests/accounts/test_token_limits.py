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
from portal.outbox.models import OutgoingMessage
from portal.scheduler.runs.models import RunState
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
    api_as(admin, team="web")("POST", "/jobs/pause", {"ids": ids}, 403)
    api_as(admin, team="main", scope="run")("POST", "/jobs/pause", {"ids": ids}, 202)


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
