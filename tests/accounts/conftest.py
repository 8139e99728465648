from urllib.parse import urlsplit

import pytest

from portal.accounts.views.provider import client_for
from tests.accounts.provider import Provider


@pytest.fixture
def use_provider(app, monkeypatch):
    def use(provider, **more):
        oidc = {"oidc_issuer": provider.issuer, "oidc_client_id": "rota", "oidc_client_secret": "b"}
        for name, value in (oidc | more).items():
            monkeypatch.setattr(app.config["ROTA"], name, value)
        client_for.cache_clear()

    return use


@pytest.fixture
def provider(use_provider):
    with Provider() as provider:
        use_provider(provider)
        yield provider


@pytest.fixture
def round_trip(provider):
    """Sends a client to the provider, and returns Rota's answer when it comes back."""

    def round_trip(client, start="/sso/start", through=provider, **claims):
        through.claims = {"sub": "someone"} | claims
        back = through.way_back(client.get(start).location)
        return client.get(f"/sso/return?{urlsplit(back).query}")

    return round_trip
