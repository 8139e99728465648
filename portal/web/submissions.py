"""Makes a form that is sent twice, by a double click or a reload, take effect once.

Each rendering of a page gives its forms a random `submission` field. The first transaction that a
form's request commits also inserts a row for that submission. A duplicate request can then commit
nothing, and gets the first request's reply. No view needs to know of this, and no view is kept in
one long transaction. A form that was refused leaves no row, so it can be sent again.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from cryptography.fernet import Fernet
from flask import Flask, Response, flash, g, has_request_context, make_response, request, session
from flask.json.tag import TaggedJSONSerializer
from flask_wtf.csrf import CSRFError
from sqlalchemy.orm import Session

from portal.clock import utcnow
from portal.db import OUTAGES, db, insert, transaction
from portal.errors import Conflict
from portal.web.access import in_api
from portal.web.idempotency import Reply, delete_old_replies, key_and_cipher
from portal.web.security import csrf

# A duplicate that comes this soon is a double click, whose sender has not seen the first reply.
DOUBLE_CLICK = timedelta(seconds=10)
_NO_REPLY_YET = 0
_ALREADY_SENT = "This form had been sent already, so it was not acted on a second time."


@dataclass
class _Submission:
    key: str
    # A reply may hold a new token or a private link, so it is encrypted. The key is made from
    # the form itself, which Rota does not keep, so only its sender can read the reply again.
    cipher: Fernet
    claimed: bool = False  # this request has committed the row


def _identify() -> None:
    if request.method != "POST" or in_api() or not request.form.get("submission"):
        return
    uploads = [each for _, each in request.files.items(multi=True)]
    files = [hashlib.sha256(each.read()).hexdigest() for each in uploads]
    for each in uploads:
        each.stream.seek(0)
    # The user is not part of the key, as a duplicate may come after a sign-in or a sign-out.
    # The form's CSRF token ties the key to one browser.
    key, cipher = key_and_cipher(request.full_path, list(request.form.lists()), files)
    g.submission = _Submission(key, cipher)
    if _stored(g.submission):
        raise Conflict(_ALREADY_SENT)  # `_store_or_replay` sends the first reply instead


def _claim(db_session: Session) -> None:
    submission = g.get("submission") if has_request_context() else None
    if submission is None or submission.claimed or db_session.in_nested_transaction():
        return
    row = {"request": "", "status": _NO_REPLY_YET, "headers": {}, "body": b""}
    new = insert(Reply).values(key=submission.key, created_at=utcnow(), **row)
    if db_session.scalar(new.on_conflict_do_nothing().returning(Reply.key)) is None:
        raise Conflict(_ALREADY_SENT)
    submission.claimed = True


def _stored(submission: _Submission) -> Reply | None:
    return db.session.get(Reply, submission.key, populate_existing=True)


def _store_or_replay(response: Response) -> Response:
    if response.status_code == 401 and request.method == "POST" and not in_api():
        # The first of two requests may have ended the session, as a change of password does.
        with suppress(CSRFError, Conflict, *OUTAGES):
            csrf.protect()
            _identify()
    submission: _Submission | None = g.pop("submission", None)
    if submission is None or response.status_code >= 500:
        return response
    try:
        if submission.claimed:
            _store_reply(submission, response)
            return response
        return _first_reply(submission, signed_out=response.status_code == 401) or response
    except OUTAGES:
        return response


@transaction()
def _store_reply(submission: _Submission, response: Response) -> None:
    delete_old_replies(utcnow())
    if response.status_code >= 400 or response.is_streamed:
        db.session.execute(sa.delete(Reply).filter_by(key=submission.key))
        return
    saved = {"location": response.location, "page": response.get_data(), "session": dict(session)}
    sealed = submission.cipher.encrypt(TaggedJSONSerializer().dumps(saved).encode())
    db.session.execute(
        sa.update(Reply)
        .filter_by(key=submission.key)
        .values(status=response.status_code, body=sealed)
    )


def _first_reply(submission: _Submission, signed_out: bool) -> Response | None:
    """Waits for the first request with this submission to finish, and returns its reply."""
    while (first := _stored(submission)) and first.status == _NO_REPLY_YET:
        if utcnow() - first.created_at > DOUBLE_CLICK:
            return None  # the first request's process has died
        time.sleep(0.05)
    if first is None:
        return None
    saved = TaggedJSONSerializer().loads(submission.cipher.decrypt(first.body).decode())
    if utcnow() - first.created_at < DOUBLE_CLICK:
        session.clear()
        session.update(saved["session"])  # the first reply's notices and sign-in
    elif signed_out:
        return None  # a reply is not shown again to someone whose session has ended since
    elif saved["location"]:
        flash(_ALREADY_SENT, "warning")
    return make_response(
        saved["page"], first.status, {"Location": saved["location"]} if saved["location"] else {}
    )


def init_app(app: Flask) -> None:
    """Call this after the checks of access and of the CSRF token are in place."""
    app.before_request(_identify)
    app.after_request(_store_or_replay)


sa.event.listen(db.session, "before_commit", _claim)
