"""Alert rules as they were stored before their URLs had names."""

import pytest
import sqlalchemy as sa

from portal import migrations
from portal.alerts import addresses
from portal.alerts.models import Rule
from portal.db import db, transaction
from portal.factory import create_app
from portal.runtime.encryption import decrypt, encrypt
from portal.settings import Settings


@pytest.fixture
def store_rule(request, backend, redis_server, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade("0011")
        teams = sa.Table("teams", sa.MetaData(), autoload_with=db.engine)
        rules = sa.Table("alert_rules", sa.MetaData(), autoload_with=db.engine)
        with transaction():
            for team_id in (1, 2):
                team = {"id": team_id, "name": f"team{team_id}", "second_approval": False}
                db.session.execute(teams.insert(), team)

        def store(team_id, channel, target, sealed):
            row = {"team_id": team_id, "channel": channel, "target": target, "sealed": sealed}
            row |= {"events": ["failed"], "limits": {}}
            row |= dict.fromkeys(("for_desk", "timed", "imported"), False)
            with transaction():
                db.session.execute(rules.insert(), row)

        yield store
        db.session.remove()
        db.engine.dispose()


def test_each_url_of_a_team_gets_one_name(store_rule):
    for team_id, path in [(1, "a"), (1, "b"), (1, "a"), (2, "b"), (None, "a")]:
        sealed = encrypt(f"https://example.com/{path}")
        store_rule(team_id, "webhook", "https://example.com…", sealed)
    store_rule(1, "apprise", "slack://…", encrypt("slack://a/b/c"))
    store_rule(1, "apprise", "slack://…", b"stored with a lost key")
    store_rule(1, "email", "ops@example.com", None)
    migrations.upgrade()
    names = db.session.scalars(sa.select(Rule.address).order_by(Rule.id)).all()
    assert names == ["webhook", "webhook-2", "webhook", "webhook", None, "slack", "slack-2", None]
    assert decrypt(addresses.named(1, "webhook-2").sealed) == "https://example.com/b"
