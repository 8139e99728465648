import pytest
from playwright.sync_api import expect

from tests.accounts.provider import Provider
from tests.browser.accessibility import serious_faults
from tests.support.site import PASSWORD


def check(page):
    """For pages and parts of pages that appear only with single sign-on, or with tokens."""
    assert serious_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0


@pytest.fixture
def provider():
    with Provider() as provider:
        provider.claims = {"sub": "1", "email": "known@example.com"}
        yield provider


@pytest.mark.parametrize("width", [1280, 390])
def test_a_person_links_a_company_account_and_later_leaves(new_site, visit, provider, width):
    site = new_site(ROTA_OIDC_ISSUER=provider.issuer, ROTA_OIDC_CLIENT_ID="rota")
    site.up()
    site.person("admin", "admin")
    api = site.person("known", "developer", teams=["main"])
    size = {"width": width, "height": 800}

    page = visit(f"{site.url}/sign-in", viewport=size)
    page.get_by_role("link", name="Sign in with your company account").click()
    expect(page.locator("main")).to_contain_text("has not shown that it is yours")
    page = visit(f"{site.url}/account", "known", viewport=size)
    page.get_by_role("link", name="Link your company account").click()
    page.get_by_label("Your Rota password").fill(PASSWORD)
    check(page)
    page.get_by_role("button", name="Link the accounts").click()
    expect(page.locator("main")).to_contain_text("From now on you sign in with known@example.com")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("link", name="Sign in with your company account").click()
    expect(page.get_by_role("heading", name="Tonight", exact=True)).to_be_visible()

    admin = visit(f"{site.url}/people", "admin", viewport=size)
    admin.get_by_role("link", name="known", exact=True).click()
    expect(admin.get_by_role("button", name="Unlink")).to_be_visible()
    check(admin)
    admin.get_by_role("button", name="Revoke").click()
    expect(admin.locator("main")).to_contain_text("This person has no API tokens")
    assert api.request("GET", "/jobs").status_code == 401
    admin.get_by_role("button", name="Deactivate").click()
    expect(admin.get_by_role("button", name="Reactivate")).to_be_visible()
    # The page's next poll takes it there. A reload would race with that, and be aborted.
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
