import sqlalchemy as sa

from portal import migrations
from portal.db import db, transaction
from portal.desk.models import Assignment, Query
from portal.desk.queries import addresses
from portal.factory import create_app
from portal.settings import Settings
from tests.support.make import T0

THEN = T0.replace(tzinfo=None)


def store_as_released(answers):
    """One rated query for each number in `answers`, which says how often it was answered."""
    with transaction():
        connection, schema = db.session.connection(), sa.MetaData()
        schema.reflect(connection)

        def insert(name, **values):
            table = schema.tables[name]
            blank = {sa.Text: "x", sa.Boolean: False, sa.DateTime: THEN, sa.JSON: {}}
            required = {
                column.name: value
                for column in table.columns
                for kind, value in blank.items()
                if not column.nullable and isinstance(column.type, kind)
            }
            connection.execute(table.insert().values(required | values))

        insert("users", id=1)
        for number, count in enumerate(answers, 1):
            about = {"key": str(number), "email": "a@example.com", "state": "resolved"}
            insert("queries", number=number, rating=number, **about)
            for state in ("handed_back", *["resolved"] * count):
                insert("assignments", query_number=number, advisor_id=1, state=state, ended_at=THEN)
        connection.execute(
            sa.text("UPDATE assignments SET started_at = ended_at WHERE query_number = 1")
        )
        connection.execute(sa.text("UPDATE queries SET state = 'waiting' WHERE number = 2"))
        insert("query_messages", query_number=1, voice="answer")


def test_stored_ratings_stay_and_no_stored_address_is_trusted(
    request, backend, redis_server, tmp_path
):
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade("0001")
        store_as_released(answers=[1, 2])
        migrations.upgrade()
        queries = db.session.scalars(sa.select(Query).order_by(Query.number)).all()
        assert [(each.email, each.rating) for each in queries] == [
            ("a@example.com", 1),
            ("a@example.com", 2),
        ]
        assert addresses.linked_queries(queries[0]) == []
        ratings = db.session.scalars(sa.select(Assignment.rating).order_by(Assignment.id)).all()
        assert ratings == [None, 1, None, None, None]
        # Only the query that has had no reply can be measured from its start.
        assert [(each.advisor_id, each.clock_from) for each in queries] == [(1, None), (None, T0)]
        assert (queries[0].first_replied_at, queries[0].link_trusted) == (T0, False)
        db.session.remove()
        db.engine.dispose()
