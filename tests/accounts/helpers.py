import re

import sqlalchemy as sa

from portal.accounts.audit import Entry
from portal.db import db

PASSWORD = "a long password"


def link_in(text):
    return re.search(r"/(welcome|setup)/[\w-]+", text)[0]


def signs_in(client, email, password=PASSWORD):
    return client.submit("/sign-in", {"email": email, "password": password}).status_code == 303


def is_in(client):
    return client.get("/account").status_code == 200


def audited(action):
    """The subject and detail of each entry for this action, oldest first."""
    query = sa.select(Entry.subject, Entry.detail).filter_by(action=action).order_by(Entry.id)
    return [tuple(row) for row in db.session.execute(query)]


def after(client, path, form=None):
    """The page on which a form's sender lands."""
    answer = client.submit(path, form)
    return (client.get(answer.location) if answer.location else answer).text
