"""Agents for tests: one that calls a test client by hand, and real processes of a `Site`."""

import secrets
from types import SimpleNamespace

import urllib3

from portal.accounts import teams
from portal.agent.connection import Connection
from portal.agent.protocol import Answer, Enrol, Identity, Outcome, Poll, Report, Start, Work
from portal.clock import utcnow
from portal.executor.abilities import Abilities
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.backend import ClaimRequest
from portal.machines import enrolment
from portal.machines.models import Machine
from portal.scheduler.workflow import engine
from portal.settings import Network
from tests.support.waiting import until


def token(pool="dmz", now=None):
    return enrolment.create_token("tests", enrolment.NewToken(pool=pool), now or utcnow()).token


def grant(team, pool="dmz"):
    teams.grant(
        "tests", team, teams.NewGrant(pool=pool, kind="worker_account", trust=True), utcnow()
    )


class HandAgent:
    """It makes an agent's calls, through the real connection, and runs nothing."""

    def __init__(self, app, credential=None):
        self.app, self.credential = app, credential or f"rota_agent_{secrets.token_urlsafe(32)}"
        self.connection = Connection("http://localhost", self.credential, Network())
        self.connection._manager = SimpleNamespace(request=self._request)
        self.headers = {}  # to replace the connection's own

    def _request(self, method, url, body, headers, **_):
        answer = self.app.test_client().post(url, data=body, headers=headers | self.headers)
        return urllib3.HTTPResponse(answer.data, dict(answer.headers), answer.status_code)

    def enrol(self, token, name="app1", is_chosen=True, earlier=None):
        return self.connection.call("enrol", Enrol(token, name, is_chosen, earlier), Identity)

    def start(self, capacity=10):
        self.connection.call("start", Start(capacity, 1, Abilities()), Identity)
        return self

    def restarted(self):
        return HandAgent(self.app, self.credential).start()

    @property
    def machine(self) -> Machine:
        return enrolment.by_credential(self.credential)

    def poll(self, limit=10, give_back=(), is_stopping=False):
        while engine.act_on_next(utcnow()):
            pass
        claim = ClaimRequest(limit, 10, 0) if limit else None
        return self.connection.call("poll", Poll(claim, list(give_back), is_stopping, 0.5, 0), Work)

    def claim(self, limit=10):
        return self.poll(limit).attempts

    def report(self, output=(), artifacts=(), results=()):
        outcomes = [Outcome(each, utcnow(), "command") for each in results]
        self.connection.call("report", Report(list(output), list(artifacts), outcomes), Answer)

    def finish(self, attempt, state=AttemptState.SUCCEEDED, at=None, **more):
        self.report(results=[AttemptResult(attempt.attempt_id, state, at or utcnow(), **more)])


def start_agent(site, name, pool="dmz", url=None, options=(), program=None, **env):
    """It gets none of the site's settings. A second start under the same name needs no token."""
    folder, first_time = site.folder / f"agent-{name}", []
    if not folder.exists():
        with site.inside():
            first_time = ["--token", token(pool), "--name", name]
    blank = dict.fromkeys(("DATABASE_URL", "REDIS_URL", "ROTA_SECRET_KEY", "ROTA_DATA"), "")
    arguments = ["--url", url or site.url, "--data", folder, *first_time, *options]
    return site.start("agent", *arguments, program=program, **blank | env)


def machine_reaches(api, name, state="up"):
    def found():
        machines = api.get("/machines")["items"]
        return next((it for it in machines if (it["name"], it["state"]) == (name, state)), None)

    return until(found, every=0.1)
