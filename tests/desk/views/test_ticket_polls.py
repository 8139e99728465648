"""A ticket's poll may skip rendering, but must never miss a change."""

import re

import pytest

from portal.db import db, transaction
from portal.desk import transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.forecast import estimates
from portal.desk.models import MessageKind
from portal.desk.queries import tickets
from portal.desk.views import ticket_polls
from portal.desk.views import tickets as views
from portal.outbox.models import DeliveryState, OutgoingMessage
from tests.support import make
from tests.support.make import at


class Page:
    def __init__(self, client, query, monkeypatch):
        self.client, self.key, self.stamp, self.renderings = client, query.key, "", 0
        self.now, render = at(0), views._page

        def counted(*args):
            self.renderings += 1
            return render(*args)

        monkeypatch.setattr(views, "_page", counted)
        for module in (views, ticket_polls):
            monkeypatch.setattr(module, "utcnow", lambda: self.now)

    def poll(self):
        headers = {"HX-Request": "true", "HX-Target": "live_ticket", "X-Stamp": self.stamp}
        text = self.client.get(f"/ticket/{self.key}", headers=headers).text
        if found := re.search(r'X-Stamp": "(\w+)', text):
            self.stamp = found[1]
        return text

    def news(self):
        """Returns what a poll brings, having checked that the next costs no rendering."""
        text, renderings = self.poll(), self.renderings
        assert (self.poll(), self.renderings) == ("", renderings)
        return text


@pytest.fixture
def line(admin, with_smtp):
    return [make.query(at(0)), make.query(at(0), not_before=at(600)), make.query(at(0))]


def test_each_change_shows_at_the_next_poll(client, line, monkeypatch):
    first, _, own = line
    page = Page(client, own, monkeypatch)
    assert "number 2 in line" in page.news()
    page.now = at(601)
    assert "number 3 in line" in page.news()
    tickets.cancel(first, page.now)
    assert "number 2 in line" in page.news()
    with transaction():
        transitions.add_message(own, MessageKind.EVENT, "Something new.", page.now)
    assert "Something new." in page.news()
    with transaction():
        db.session.execute(db.update(OutgoingMessage).values(state=DeliveryState.FAILED))
    assert "We could not email you" in page.news()
    for name in "ab":
        make.advisor(name, page.now)
    estimates.refresh(page.now)
    assert "Nobody is on duty" not in (text := page.news()) and "We expect to start" in text
    dispatch(page.now)
    assert "An advisor is about to start" in page.news()


def test_a_later_start_that_has_come_and_another_zone_show(client, line, monkeypatch):
    page = Page(client, line[1], monkeypatch)
    assert "set for later" in page.news()
    client.set_cookie("zone", "Asia/Tokyo")
    assert page.news()
    page.now = at(601)
    assert "number 2 in line" in page.news()


def test_a_second_browser_that_is_behind_gets_the_news_too(client, line, monkeypatch):
    page = Page(client, line[2], monkeypatch)
    page.news()
    old = page.stamp
    tickets.cancel(line[0], at(1))
    assert "next in line" in page.news()
    page.stamp = old
    assert "next in line" in page.news()
