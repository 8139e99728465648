import sqlalchemy as sa

from portal.db import db
from portal.desk import changes, settings, work
from portal.desk.dispatch import dispatch
from portal.desk.models import Assignment, Topic


def holders(now):
    """Dispatches, and returns who holds each query, by its subject."""
    dispatch(now)
    db.session.expire_all()
    held = db.session.scalars(sa.select(Assignment).filter_by(ended_at=None))
    return {each.query.subject: each.advisor.name for each in held}


def start(query, now):
    held = changes.holder_of(query)
    work.start(held.advisor, held, now)
    return held.advisor, held


def answer(query, now):
    work.resolve(*start(query, now), work.Answer(answer="Done"), now)


def topic(manager, name, *advisors, minutes=30):
    fields = settings.TopicFields(
        name=name, minutes=minutes, advisors=[user.id for user in advisors]
    )
    return settings.save_topic(manager, Topic(), fields, manager.created_at)


def weekdays(start, end, days=("mon", "tue", "wed", "thu", "fri")):
    return [{"day": day, "start": start, "end": end} for day in days]
