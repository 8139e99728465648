from portal import migrations


def test_the_migrations_make_what_the_models_describe(app):
    assert migrations.is_current()
    with app.app_context():
        assert migrations.alembic.compare_metadata() == []
