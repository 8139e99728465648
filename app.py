"""The web application, for Flask's tools and any WSGI server."""

from portal import migrations
from portal.cli.context import application
from portal.factory import create_app

with application(migrate=None, checked=False):
    is_migrated = migrations.is_current()  # Flask's tools also work on a database that is not
with application(migrate=None, checked=is_migrated):
    app = create_app()
