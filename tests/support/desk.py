import re

import sqlalchemy as sa

from portal.db import db
from portal.desk import settings, transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.models import Assignment, Topic
from portal.desk.queries import advisor_actions
from portal.outbox.models import OutgoingMessage
from tests.support.client import text_of


def holders(now):
    """Dispatches, and returns who holds each query, by its subject."""
    dispatch(now)
    db.session.expire_all()
    held = db.session.scalars(sa.select(Assignment).filter_by(ended_at=None))
    return {each.query.subject: each.advisor.name for each in held}


def start(query, now):
    held = transitions.open_assignment_of(query)
    advisor_actions.start(held.advisor, held, now)
    return held.advisor, held


def answer(query, now):
    advisor_actions.resolve(*start(query, now), advisor_actions.Answer(answer="Done"), now)


def topic(manager, name, *advisors, minutes=30):
    fields = settings.TopicFields(
        name=name, minutes=minutes, advisors=[user.id for user in advisors]
    )
    return settings.save_topic(manager, Topic(), fields, manager.created_at)


def weekdays(start, end, days=("mon", "tue", "wed", "thu", "fri")):
    return [{"day": day, "start": start, "end": end} for day in days]


def text_after(client, path, form=None):
    """Sends a form that is accepted, and returns the text of the page that follows."""
    response = client.submit(path, form)
    assert response.status_code == 303, text_of(response)
    return text_of(client.get(response.location))


def outgoing_messages():
    db.session.expire_all()
    return db.session.scalars(sa.select(OutgoingMessage).order_by(OutgoingMessage.id)).all()


def mailed_links(message):
    """The path and query string of each ticket's link in a letter."""
    return re.findall(r"/ticket/\S+", message.body)


def confirm(client, query, verb="confirm"):
    """Opens the link in the ticket's first letter, and presses one of its two buttons."""
    link = next(
        link for each in outgoing_messages() for link in mailed_links(each) if query.key in link
    )
    token = re.search(r'name="token" value="(.+?)"', client.get(link).text)[1]
    return text_after(client, f"/ticket/{query.key}/{verb}", {"token": token})
