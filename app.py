"""The web application, for Flask's tools and any WSGI server."""

from portal import migrations
from portal.cli import context
from portal.factory import create_app
from portal.migrations import scripts

with context.connected():
    if migrations.is_current():  # Flask's tools must also work on a database that is behind
        context.check_installation()
    app = create_app()
scripts.add_commands(app)
