import contextvars
import html
import re

from flask import has_app_context
from flask.testing import FlaskClient

from portal.accounts import sessions
from portal.clock import utcnow
from portal.db import db


class Client(FlaskClient):
    """Each request runs apart from the test's own application context, as a real one would."""

    def open(self, *args, **kwargs):
        kwargs.setdefault("buffered", True)
        response = contextvars.Context().run(super().open, *args, **kwargs)
        if has_app_context():  # not while a redirect is followed
            db.session.expire_all()
        return response

    def sign_in_as(self, user):
        cookie = sessions.start(user, utcnow())
        with self.session_transaction() as session:
            session["_user_id"] = cookie
        return self

    def submit(self, path, data=None, **options):
        """Posts a form, with a CSRF token as a browser would have it."""
        if not hasattr(self, "csrf"):
            self.csrf = re.search(r'name="csrf_token" value="(.+?)"', self.get("/sign-in").text)[1]
        return self.post(path, data={"csrf_token": self.csrf, **(data or {})}, **options)


class Api:
    def __init__(self, client, token=None):
        self.client = client
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __call__(self, method, path, body=None, status=None, headers=None, **options):
        """Asserts the status (by default, any success) and returns the answer."""
        if body is not None:
            options["json"] = body
        headers = self.headers | (headers or {})
        response = self.client.open(f"/api/v1{path}", method=method, headers=headers, **options)
        expected = response.status_code == status if status else response.status_code < 300
        assert expected, (response.status_code, response.text)
        return response.json if response.is_json and response.data else response.text


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())
