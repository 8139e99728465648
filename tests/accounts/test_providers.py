"""What real providers send, and how Rota reaches them."""

import pytest

from portal.accounts import identity, people, sso
from portal.clock import utcnow
from tests.accounts.helpers import PASSWORD, after, audited, is_in, signs_in
from tests.accounts.provider import OVERAGE, Provider, as_json
from tests.support import make
from tests.support.client import text_of
from tests.support.http import Proxy
from tests.support.tls import Authority

EMAIL = "someone@example.com"


@pytest.fixture
def rule(admin):
    sso.add_rule(admin, sso.NewGroupRule(group="dev", role="developer"), utcnow())


def test_a_sign_on_is_audited_and_goes_on_to_the_page_wanted(rule, round_trip, client):
    answer = round_trip(client, "/sso/start?next=/runs", email=EMAIL, groups=["dev"])
    assert answer.location == "/runs"
    assert audited("person.signed_in") == [(EMAIL, "with single sign-on, from 127.0.0.1")]
    assert "Current password" not in client.get("/account").text


@pytest.mark.parametrize("overage", [OVERAGE, {"hasgroups": True}])
def test_group_overage_is_refused_and_takes_nothing_away(app, rule, round_trip, api_as, overage):
    earlier, later = app.test_client(), app.test_client()
    round_trip(earlier, email=EMAIL, groups=["dev"])
    user = people.by_email(EMAIL)
    api, vouched_at = api_as(user), user.vouched_at
    assert "more groups than the provider will list" in round_trip(later, **overage).text
    assert (is_in(earlier), is_in(later)) == (True, False)
    assert (user.roles, user.vouched_at) == ({"developer"}, vouched_at)
    api("GET", "/jobs")
    assert "more groups" in audited("person.sign_in_failed")[0][1]


def test_group_overage_is_named_at_a_first_sign_in(rule, round_trip, client):
    assert "more groups than" in round_trip(client, email=EMAIL, **OVERAGE).text


def test_leaving_the_last_group_ends_access_though_no_claim_comes(rule, round_trip, client, api_as):
    round_trip(client, email=EMAIL, groups=["dev"])
    api = api_as(people.by_email(EMAIL))
    assert round_trip(client, email=EMAIL).status_code == 403
    assert not is_in(client)
    round_trip(client, email=EMAIL, groups=["dev"])
    assert is_in(client)
    api("GET", "/jobs", status=401)


def test_removing_the_last_rule_leaves_nobody_the_roles_that_it_gave(
    admin, rule, round_trip, client, browse_as
):
    round_trip(client, email=EMAIL, groups=["dev"])
    remove = f"/sign-on/{sso.rules()[0].id}/delete"
    assert "must sign in again" in after(browse_as(admin), remove)
    assert browse_as(admin).submit(remove).status_code == 404
    assert not is_in(client)
    assert round_trip(client, email=EMAIL, groups=["dev"]).status_code == 403
    assert people.by_email(EMAIL).roles == set()


def test_with_no_groups_an_invited_person_has_the_roles_that_an_admin_gave(
    app, admin, round_trip, client
):
    user = make.person("someone", "developer", teams=["main"])
    google = {"email": EMAIL, "email_verified": True, "hd": "example.com"}
    round_trip(client, **google)
    assert client.get("/jobs").status_code == 200
    people.change(admin, user, people.RolesAndTeams(roles=["advisor"]), utcnow())
    sso.add_rule(admin, sso.NewGroupRule(group="unused", role="manager"), utcnow())
    again = app.test_client()
    round_trip(again, **google)
    assert is_in(again)
    assert user.roles == {"advisor"}


def test_with_no_groups_a_stranger_gets_no_account_and_no_audit_entry(admin, round_trip, client):
    answer = round_trip(client, email=EMAIL, email_verified=True, hd="example.com")
    assert "or to invite you" in answer.text
    assert len(audited("person.added")) == 1
    assert audited("person.sign_in_failed") == []


def test_a_google_domain_can_stand_for_a_group(admin, provider, use_provider, round_trip, client):
    use_provider(provider, oidc_groups_claim="hd")
    sso.add_rule(admin, sso.NewGroupRule(group="example.com", role="advisor"), utcnow())
    assert round_trip(client, email=EMAIL, email_verified=True).status_code == 403
    round_trip(client, email=EMAIL, email_verified=True, hd="example.com")
    assert people.by_email(EMAIL).roles == {"advisor"}


@pytest.mark.parametrize(
    ("claims", "verified"),
    [
        ({"email": EMAIL, "hd": "example.com"}, True),
        ({"email": "someone@gmail.com"}, True),
        ({"email": EMAIL}, False),
        ({"email": EMAIL, "hd": "example.com", "email_verified": False}, False),
    ],
)
def test_google_proves_only_the_addresses_that_it_hosts(claims, verified):
    claims = {"iss": identity.GOOGLE, "sub": "1", "email_verified": True} | claims
    assert identity.from_claims(claims, "groups").email_verified is verified


def test_user_info_verifies_no_address_but_its_own(admin, provider, round_trip, client):
    provider.user_info = {"email": EMAIL, "email_verified": True}
    assert round_trip(client, email=admin.email).status_code == 403
    assert admin.sso_subject is None


def test_someone_whose_groups_are_not_mapped_keeps_their_password(rule, round_trip, client):
    make.person("someone", "advisor", password=PASSWORD)
    assert round_trip(client, email=EMAIL, email_verified=True, groups=["x"]).status_code == 403
    assert signs_in(client, EMAIL)


def test_a_deactivated_person_is_told_so_and_not_linked(admin, rule, round_trip, client):
    user = make.person("someone", "advisor", password=PASSWORD)
    people.set_active(admin, user, False, utcnow())
    answer = round_trip(client, email=EMAIL, email_verified=True, groups=["dev"])
    assert "is deactivated" in answer.text
    assert (user.sso_subject, user.roles) == (None, {"advisor"})


def test_the_providers_refusal_is_shown_as_text_and_logged(provider, round_trip, client, caplog):
    provider.error = {"error": "access_denied", "error_description": "AADSTS50105: <b>No</b>\r\nID"}
    answer = round_trip(client)
    assert "access_denied: AADSTS50105: &lt;b&gt;No&lt;/b&gt; ID" in answer.text
    assert "AADSTS50105: <b>No</b> ID" in caplog.text


def test_the_token_endpoints_error_is_shown(provider, round_trip, client):
    error = {"error": "invalid_client", "error_description": "AADSTS7000222: It has expired."}
    provider.answers["/token"] = as_json(error, 401)
    assert "invalid_client: AADSTS7000222: It has expired." in round_trip(client).text


def test_an_error_that_answers_no_sign_in_is_not_shown(provider, client):
    answer = client.get("/sso/return?error=x&error_description=Ring+this+number&state=y")
    assert "began in another browser" in answer.text
    assert "Ring this number" not in text_of(answer)


def test_a_wrong_issuer_is_told_by_its_status(provider, client):
    provider.answers["/.well-known/openid-configuration"] = as_json({}, 404)
    assert "answered with status 404" in client.get("/sso/start").text


def test_a_private_authority_is_trusted_only_once_it_is_named(
    rule, use_provider, round_trip, client, tmp_path
):
    authority = Authority(tmp_path)
    with Provider(authority) as secure:
        use_provider(secure)
        assert "ROTA_CA_FILE" in client.get("/sso/start").text
        use_provider(secure, ca_file=authority.ca_file)
        secure.user_info = {"groups": ["dev"]}
        round_trip(client, through=secure, email=EMAIL)
    assert is_in(client)


def test_every_connection_goes_through_the_proxy(rule, use_provider, round_trip, client, tmp_path):
    authority = Authority(tmp_path)
    with Provider(authority, "sso.test") as secure, Proxy() as proxy:
        use_provider(secure, ca_file=authority.ca_file, proxy=proxy.url)
        secure.user_info = {"groups": ["dev"]}
        round_trip(client, through=secure, email=EMAIL)
    assert is_in(client)
    paths = [seen.path for seen in secure.requests]
    assert paths == ["/.well-known/openid-configuration", "/token", "/keys", "/userinfo"]
    assert [seen.path for seen in proxy.requests] == [f"sso.test:{secure.port}"] * 4
