import sqlalchemy as sa

from portal import migrations
from portal.accounts.models import Grant
from portal.db import db
from tests.migrations.test_insight import store as store


def test_stored_grants_keep_their_accounts(store):
    store("grants", team_id=7, pool="own")
    store("grants", team_id=7, pool="named", account="sandbox")
    migrations.upgrade()
    terms = {grant.pool: str(grant.terms) for grant in db.session.scalars(sa.select(Grant))}
    assert terms == {"own": "as the worker’s own account", "named": "as sandbox"}
