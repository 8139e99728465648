"""The web application, for Flask's tools and any WSGI server."""

from portal.factory import create_app

app = create_app()
