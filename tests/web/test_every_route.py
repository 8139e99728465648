"""Every route against every role. The rules are written out here, apart from the views."""

import re

import pytest

from portal.clock import utcnow
from portal.desk.dispatch.offers import dispatch
from tests.support import make, sample

ROLES = ("admin", "developer", "manager", "advisor")
ANYONE = {None, *ROLES}
# The first pattern that matches a route's path, less /api/v1, says who may use it.
RULES = [
    (
        r"/($|healthz|readyz|static/|openapi|docs|sign-(in|out)|api-docs|forgot|setup/|welcome/|sso/)",
        ANYONE,
    ),
    (r"/(ask|ticket/|lost-link|queries|callbacks/)|API /desk$", ANYONE),
    (r"API /agent/enrol", ANYONE),  # with a one-time token
    (r"API /agent/", set()),  # only an agent's own credential opens these
    (r"API /definitions.schema.json", ANYONE),
    (r"/(export|plan|apply|applies)", {"admin", "developer"}),
    (r"/(account|tasks)", set(ROLES)),
    (r"/(people|teams|machines|mail|system|metrics|maintenance|sign-on)", {"admin"}),
    (r"/alerts/addresses", {"admin", "developer"}),
    (r"/(audit|calendars|alerts|reports)", {"admin", "developer", "manager"}),
    (
        r"/(jobs|runs|backfills|secrets|approvals|dead-letters|globals|resources|import|events|trail|insight/(jobs|forecast|timings))",
        {"admin", "developer"},
    ),
    (r"/(work|me/|assignments)", {"advisor"}),
    (r"/desk/queries/<int:number>($|/files)", {"advisor", "manager"}),
    (r"/(advisors|desk/rotas|desk/walk-in)|GET API /desk/topics", {"advisor", "manager"}),
    (r"/(desk|insight/desk)", {"manager"}),
]


def allowed(method, path):
    short = path.removeprefix("/api/v1")
    names = [short, f"API {short}", f"{method} API {short}"] if short != path else [short]
    return next(who for pattern, who in RULES if any(re.match(pattern, name) for name in names))


@pytest.mark.parametrize("role", [None, *ROLES])
def test_every_route(app, admin, role):
    things = sample.everything(admin)
    user = role and make.person(role + "2", role, teams=["main"] * (role == "developer"))
    token = {"Authorization": f"Bearer {make.token(user)}"} if user else {}
    for method, rule, path in sample.routes(app, things, user_id=(user or admin).id):
        client = app.test_client().sign_in_as(user) if user else app.test_client()
        if "deactivate" in path and role == "admin":
            path = path.replace(f"/{user.id}/", f"/{things['advisor_id']}/")
        if rule.startswith(("/api/", "/metrics")):
            response = app.test_client().open(path, method=method, headers=token)
        else:
            response = client.submit(path) if method == "POST" else client.get(path)
        to_sign_in = "/sign-in?next" in response.headers.get("Location", "")
        closed = response.status_code == 401 or to_sign_in or "This needs the role" in response.text
        assert closed == (role not in allowed(method, rule)), (method, rule, response.status_code)
        assert response.status_code < 500, (method, rule)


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
        theirs = re.search(
            "job_id|run_id|backfill_id|approval_id|apply_id|letter_id|rule_id|report_id|<team>|/import/",
            rule,
        )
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
