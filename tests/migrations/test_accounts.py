import sqlalchemy as sa

from portal import migrations
from portal.accounts import people, tokens
from portal.clock import utcnow
from portal.db import db, transaction
from portal.factory import create_app
from portal.runtime.encryption import digest
from portal.settings import Settings

ADD_USER = sa.text(
    "INSERT INTO users (id, email, name, session_key, sso_subject, active, created_at)"
    " VALUES (:id, :email, 'Name', 'key', :subject, :active, '2026-01-01 00:00:00')"
)
ADD_TOKEN = sa.text(
    "INSERT INTO tokens (id, user_id, label, digest, created_at)"
    " VALUES (:id, :id, 'CI', :digest, '2026-01-01 00:00:00')"
)


def test_only_deactivated_peoples_stored_tokens_go(request, backend, redis_server, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    stored = [("stays", None, True), ("left", None, False), ("linked", "issuer 1", True)]
    with app.app_context():
        migrations.upgrade("0001")
        with transaction():
            for number, (name, subject, active) in enumerate(stored, 1):
                user = {"email": f"{name}@example.com", "subject": subject, "active": active}
                db.session.execute(ADD_USER, user | {"id": number})
                db.session.execute(ADD_TOKEN, {"id": number, "digest": digest(name)})
            db.session.execute(sa.text("INSERT INTO user_roles VALUES (1, 'admin')"))
        migrations.upgrade()
        stays, left, linked = (people.by_email(f"{name}@example.com") for name, *_ in stored)
        assert people.set_active(stays, left, True, utcnow()) == people.Outcome(True, 0)
        assert tokens.of(left) == []
        user, kept = tokens.authenticate("stays", utcnow())
        assert (user, kept.scope, kept.team, kept.expires_at) == (stays, "full", None, None)
        assert len(tokens.of(linked)) == 1
        assert (stays.follows_groups, linked.follows_groups) == (False, True)
        db.session.remove()
        db.engine.dispose()
