"""Makes an API call that is sent twice with one Idempotency-Key take effect once."""

import base64
import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, cast

import sqlalchemy as sa
from cryptography.fernet import Fernet
from flask import Response, make_response, request
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Mapped, mapped_column

from portal.clock import utcnow
from portal.db import Model, db, lock, transaction
from portal.errors import Conflict
from portal.web.access import View, visitor

KEPT = timedelta(hours=24)


class Reply(Model):
    __tablename__ = "replies"

    key: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[str]
    status: Mapped[int]
    headers: Mapped[dict[str, Any]]
    body: Mapped[bytes]
    created_at: Mapped[datetime] = mapped_column(index=True)


def delete_old_replies(now: datetime) -> None:
    db.session.execute(sa.delete(Reply).where(Reply.created_at < now - KEPT))


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def key_and_cipher(*known_to_the_caller: object) -> tuple[str, Fernet]:
    """Returns a key to store a reply under, and a cipher that cannot be worked out from that key."""
    digest = hashlib.sha512(repr(known_to_the_caller).encode()).digest()
    return digest[:32].hex(), Fernet(base64.urlsafe_b64encode(digest[32:]))


def _keys() -> tuple[str, str] | None:
    """Returns the key under which this call's reply is kept, and a hash of the call."""
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    request_hash = _hash(request.path, request.get_data())
    user = visitor()
    # Callers with no token may share a network address, so the body helps to tell them apart.
    caller: object = user.id if user else (request.remote_addr, request_hash)
    if user and user.token_team_id:  # it must not get the reply to a call about another team
        caller = (user.id, user.token_team_id)
    return _hash(caller, key), request_hash


def _stored(key: str, request_hash: str) -> Response | None:
    reply = db.session.get(Reply, key)
    if reply is None or reply.created_at < utcnow() - KEPT:
        return None
    if reply.request != request_hash:
        raise Conflict("This Idempotency-Key was already used for a different request.")
    return Response(reply.body, reply.status, reply.headers)


@transaction()
def _once(key: str, request_hash: str, handle: Callable[[], ResponseReturnValue]) -> Response:
    """The reply is stored in the transaction of the change, so neither exists alone."""
    lock(key)
    now = utcnow()
    if reply := _stored(key, request_hash):
        return reply
    delete_old_replies(utcnow())
    response = make_response(handle())
    db.session.add(
        Reply(
            key=key,
            request=request_hash,
            status=response.status_code,
            headers=dict(response.headers),
            body=response.get_data(),
            created_at=now,
        )
    )
    return response


def once_per_key(handle: Callable[[], Response]) -> Response:
    """Honours an API call's Idempotency-Key."""
    keys = _keys()
    return _once(*keys, handle) if keys else handle()


def once_per_key_encrypted(handle: Callable[[], Response]) -> Response:
    """For a reply that holds a private link. Only the same token with the same key can read it."""
    if (keys := _keys()) is None:
        return handle()
    token = request.authorization and request.authorization.token
    key, cipher = key_and_cipher(token, keys[0])

    def encrypted() -> Response:
        response = handle()
        response.set_data(cipher.encrypt(response.get_data()))
        return response

    reply = _once(key, keys[1], encrypted)
    reply.set_data(cipher.decrypt(reply.get_data()))
    return reply


def earlier_reply() -> Response | None:
    """Returns the stored reply to a repeated call, for a view whose checks would refuse a repeat."""
    keys = _keys()
    return _stored(*keys) if keys else None


def takes_a_key(view: View) -> View:
    """Documents the Idempotency-Key header for a view that calls `once_per_key` itself."""
    view.__dict__["idempotent"] = True
    return view


def idempotent(view: View) -> View:
    """Makes a view honour an Idempotency-Key. A call that has one runs in a single transaction.

    Put this below `api.input`, so that the body is parsed before the transaction begins.
    """

    @wraps(view)
    def wrapper(**kwargs: Any) -> Any:
        return once_per_key(lambda: view(**kwargs))

    return takes_a_key(cast(View, wrapper))
