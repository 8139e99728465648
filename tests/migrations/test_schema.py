from flask import Flask

from portal import migrations
from portal.db import connect, db, settings
from portal.migrations import scripts


def test_the_migrations_make_what_the_models_describe_and_are_named_in_order(app):
    assert migrations.is_current()
    scripts.add_commands(with_commands := connect(Flask("portal"), settings()))
    with with_commands.app_context():
        assert scripts.alembic.compare_metadata() == []
        newest_first = [each.revision for each in scripts.alembic.log()]
        db.engine.dispose()
    assert newest_first[::-1] == migrations.revisions()
