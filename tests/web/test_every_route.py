"""Every route against every role and scope. The rules are written out here, apart from the views."""

import re

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import Model, db
from portal.desk.dispatch.offers import dispatch
from portal.scheduler.jobs import shares
from portal.scheduler.jobs.models import Job
from tests.support import make, sample

DEVELOPERS = {"admin", "developer"}
OPERATORS = {"operator", *DEVELOPERS}
VIEWERS = {"viewer", "auditor", *OPERATORS}
ROLES = sorted({"manager", "advisor", "requester", *VIEWERS})
ANYONE = {None, *ROLES}

JOB, RUN = "/jobs/<uuid:job_id>", "/runs/<int:run_id>"
# What an operator may do beyond reading, and so what the scope `run` allows.
OPERATING = (
    rf"\w+ (API )?(/jobs/(pause|resume|<any)|/dead-letters/|/backfills/|/resources/runs/|{RUN}/"
    r"|/runs/(rerun|cancel|<any)"
    rf"|{JOB}/(run|pause|resume|backfill|force-start|mark|mode|<any|silence)($|[(/])"
    r"|/alerts/(open/)?<int:incident_id>)"
)
# The first pattern that matches a route, as "GET API /jobs" or "POST /jobs/new", says who may use it.
RULES = [
    (
        r"/($|healthz|readyz|static/|openapi|sign-(in|out)|api-docs|forgot|setup/|welcome/|sso/)",
        ANYONE,
    ),
    (
        r"/(ask|brand.css|logo|ticket/|shifts/|lost-link|queries|callbacks/|triggers/|pings/)|API /desk$",
        ANYONE,
    ),
    (r"API /agent/enrol", ANYONE),  # with a one-time token
    (r"API /agent/", set()),  # only an agent's own credential opens these
    (r"API /definitions.schema.json", ANYONE),
    (rf"/(account|tasks|shared|search)|API ({JOB}/run|{RUN}(/log)?)$", set(ROLES)),
    (r"/(people|teams|machines|mail|system|metrics|maintenance|sign-on)", {"admin"}),
    (r"/alerts/(open/)?<int:incident_id>", {"manager", *OPERATORS}),
    (r"GET API /alerts/addresses", VIEWERS),
    (r"/alerts/addresses", DEVELOPERS),
    (r"/(audit|reports)|GET API /(alerts|calendars)", {"manager", *VIEWERS}),
    (r"GET /calendars$|(GET|POST) /(alerts|calendars/<name>)$", {"manager", *VIEWERS}),
    (r"/(calendars|alerts)", {"manager", *DEVELOPERS}),
    (r"/(work|me/|assignments|desk/rotas/feed)", {"advisor"}),
    (
        r"/desk/queries($|/<int:number>($|/files|/notes|/wake|/merge|/saved))",
        {"advisor", "manager"},
    ),
    (
        r"/(advisors|desk/rotas|desk/walk-in|desk/saved-replies)|GET API /desk/topics",
        {"advisor", "manager"},
    ),
    (r"/(desk|insight/desk)", {"manager"}),
    # These pages have a form that only a developer sees, and that refuses anyone else.
    (
        rf"POST /(secrets|globals|resources|service-accounts|insight/\w+|{JOB[1:]}/(shares|hooks))$",
        VIEWERS,
    ),
    (r"GET /runs/<any", OPERATORS),
    (rf"GET {JOB}/(run|pause|backfill|silence|<any.*)$", OPERATORS),
    (rf"GET (/import$|/jobs/n|/service-accounts/|{JOB}/(edit|delete|owner|hooks/))", DEVELOPERS),
    (r"GET |POST API /plan", VIEWERS),
    (OPERATING, OPERATORS),
    (r"", DEVELOPERS),
]


def names_of(method, rule):
    short = rule.removeprefix("/api/v1")
    if short == rule:
        return [short, f"{method} {short}"]
    return [short, f"API {short}", f"{method} API {short}"]


def allowed(method, rule):
    names = names_of(method, rule)
    return next(who for pattern, who in RULES if any(re.match(pattern, name) for name in names))


def is_api(rule):
    return rule.startswith(("/api/", "/metrics"))


def send(app, user, token, method, rule, path):
    if is_api(rule):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return app.test_client().open(
            path, method=method, headers=headers, json=sample.body(method, rule)
        )
    client = app.test_client().sign_in_as(user) if user else app.test_client()
    return client.submit(path, sample.body(method, path)) if method == "POST" else client.get(path)


def contents(*tables):
    """What is stored of the scheduler, or only of these tables."""
    tables = tables or (
        "runs",
        "jobs",
        "dead_letters",
        "incidents",
        "silences",
        "backfills",
        *DEFINITIONS,
    )
    db.session.expire_all()
    return {
        name: sorted(map(repr, db.session.execute(sa.select(Model.metadata.tables[name]))))
        for name in tables
    }


DEFINITIONS = (
    *("job_versions", "job_shares", "hooks", "approvals", "secrets", "variables", "resources"),
    *("calendars", "alert_rules", "alert_addresses", "applies", "memberships", "teams"),
)


# Who may open a route does not depend on the database. The admin opens every route on both.
@pytest.mark.parametrize(
    ("backend", "role"),
    [
        *(("sqlite", role) for role in [None, *ROLES]),
        *(("postgresql", role) for role in ("admin", "advisor", "developer")),
    ],
)
def test_every_route(app, admin, role):
    things = sample.everything(admin)
    user = role and make.person(
        role + "2", role, teams=["main"] * (role not in ("admin", "auditor"))
    )
    token = user and make.token(user)
    may_not_change = DEFINITIONS if role == "operator" else ()
    before = contents(*may_not_change)
    for method, rule, path in sample.routes(app, things, user_id=(user or admin).id):
        if "deactivate" in path and role == "admin":
            path = path.replace(f"/{user.id}/", f"/{things['advisor_id']}/")
        response = send(app, user, token, method, rule, path)
        to_sign_in = "/sign-in?next" in response.headers.get("Location", "")
        closed = response.status_code == 401 or to_sign_in or "This needs the role" in response.text
        assert closed == (role not in allowed(method, rule)), (method, rule, response.status_code)
        assert response.status_code < 500, (method, rule)
        if role not in VIEWERS:
            assert sample.PRIVATE not in response.text, (method, rule)
        elif method == "GET" and not closed and re.search(TEAMS_THINGS, rule):
            assert response.status_code != 403 or re.search("shared|report", rule), (method, rule)
    assert role in DEVELOPERS or contents(*may_not_change) == before


TEAMS_THINGS = (
    "job_id|run_id|backfill_id|approval_id|apply_id|letter_id|rule_id|report_id|incident_id"
    "|account_id|<team>|/import/"
)


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("role", ["operator", "viewer"])
def test_a_developer_of_another_team_has_only_their_narrower_role_here(app, admin, role):
    """Every route is open to them, so it is the team's own checks that must refuse."""
    things = sample.everything(admin)
    user = make.person("both", "developer", teams=["main", "others"], narrowed={"main": role})
    token, kept = make.token(user), DEFINITIONS if role == "operator" else ()
    before = contents(*kept)
    for method, rule, path in sample.routes(app, things, user_id=admin.id):
        response = send(app, user, token, method, rule, path)
        if re.search(TEAMS_THINGS, rule) and not re.search("shared|report", rule):
            has_a_form = method == "POST" and rule.endswith(("shares", "hooks"))
            is_a_run = (method, rule) == ("POST", f"/api/v1{JOB}/run")
            may = (
                role in allowed(method, rule)
                and not has_a_form
                and not (is_a_run and role == "viewer")
            )
            assert (response.status_code != 403) == may, (method, rule, response.status_code)
    assert contents(*kept) == before


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("scope", ["read", "run"])
def test_every_call_against_a_tokens_scope(app, admin, scope):
    things = sample.everything(admin)
    token, kept = make.token(admin, scope=scope), DEFINITIONS if scope == "run" else ()
    before = contents(*kept)
    for method, rule, path in sample.routes(app, things, user_id=things["advisor_id"]):
        if not is_api(rule) or None in allowed(method, rule) or "/agent/" in rule:
            continue
        response, name = send(app, admin, token, method, rule, path), names_of(method, rule)[-1]
        may = (
            method == "GET"
            or name == "POST API /plan"
            or (scope == "run" and re.match(rf"{OPERATING}|\w+ API /reports", name))
        )
        refused = response.status_code == 403 and f"the scope {scope}" in response.text
        assert refused == (not may), (name, response.text)
    assert contents(*kept) == before


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_admins_token_for_one_team_is_that_teams_developer_and_no_more(app, admin):
    things = sample.everything(admin)
    make.person("outsider", "developer", teams=["others"])
    token, before = make.token(admin, team="others"), contents()
    for method, rule, path in sample.routes(app, things, user_id=admin.id):
        if is_api(rule) and "/agent/" not in rule:
            response = send(app, admin, token, method, rule, path)
            assert sample.PRIVATE not in response.text, (method, rule)
            if "developer" not in allowed(method, rule):
                assert response.status_code == 403, (method, rule)
    assert contents() == before


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("role", ["requester", "developer"])
def test_a_share_opens_nothing_but_running_the_job(app, admin, role):
    things = sample.everything(admin)
    job, user = db.session.get(Job, things["job_id"]), make.person("sam", role, teams=["support"])
    shares.add(admin, job, shares.NewShare(team="support"), utcnow())
    token, before, runs = make.token(user), contents(*DEFINITIONS), len(make.runs_of(job))
    for method, rule, path in sample.routes(app, things, user_id=user.id):
        response = send(app, user, token, method, rule, path)
        # A requester sees the description, so the sample's private word there is expected.
        assert sample.PRIVATE not in response.text.replace(f"{sample.PRIVATE} failed", ""), rule
    assert contents(*DEFINITIONS) == before
    assert [run.requested_by for run in make.runs_of(job)[runs:]] == [user.email] * 2


def test_another_teams_things_are_closed(app, admin):
    things = sample.everything(admin)
    sample.resource_in_use(admin)
    outsider = make.person("outsider", "developer", teams=["others"])
    client, token = app.test_client().sign_in_as(outsider), make.token(outsider)
    # A job's name, team, schedule and state are for every developer.
    open_to_all = re.compile(r"GET (/api/v1)?/jobs/<uuid:job_id>(/next|/dependencies)?$")
    for method, rule, path in sample.routes(app, things, user_id=admin.id):
        if rule.startswith("/api/"):
            headers = {"Authorization": f"Bearer {token}"}
            response = client.open(
                path, method=method, headers=headers, json=sample.body(method, rule)
            )
        else:
            response = (
                client.submit(path, sample.body(method, path))
                if method == "POST"
                else client.get(path)
            )
        assert sample.PRIVATE not in response.text, (method, rule)
        theirs = re.search(TEAMS_THINGS, rule)
        if theirs and not open_to_all.match(f"{method} {rule}"):
            assert response.status_code == 403, (method, rule, response.text)


def test_another_advisors_work_is_closed(app, admin, api_as, browse_as):
    holder, other = make.advisor("holder", utcnow()), make.person("other", "advisor")
    query = make.query(utcnow())
    dispatch(utcnow())
    [held] = api_as(holder)("GET", "/me/assignments")["items"]
    api = api_as(other)
    api("POST", f"/assignments/{held['id']}/start", status=403)
    api("GET", f"/desk/queries/{query.number}", status=403)
    api("PUT", f"/advisors/{holder.id}/rota", {}, 403)
    assert browse_as(other).submit(f"/work/{held['id']}/back").status_code == 403
