"""Ties a database to its secret key, so that no process uses it with another one unnoticed."""

import hashlib
from collections.abc import Iterator

import sqlalchemy as sa

from portal.db import db, lock, settings, transaction
from portal.errors import Invalid
from portal.runtime import heartbeats
from portal.runtime.encryption import Installation, decrypt_with_any, fingerprint

FINGERPRINT = sa.select(Installation.key_fingerprint)


def check_key(may_make_one: bool = True) -> None:
    """Refuses any secret key but the database's own.

    A database with no key on record adopts this process's. If the process has none either, one is
    made, unless `may_make_one` is False.
    """
    config = settings()
    if db.session.scalar(FINGERPRINT) is None:
        if not _key_is_plausible():
            raise _wrong_key_error()
        if not (config.has_key() or may_make_one):
            return
        _record(config.key(), replace=False)
    if not config.has_key() or db.session.scalar(FINGERPRINT) != fingerprint(config.key()):
        raise _wrong_key_error()


def adopt_key() -> bool:
    """Makes this process's key the database's own. Returns whether that changed anything."""
    return _record(settings().key(), replace=True)


def forget_key() -> None:
    db.session.execute(sa.delete(Installation))


def count_unreadable() -> int:
    return sum(not _can_decrypt(sealed) for sealed in _secrets())


@transaction()
def _record(key: str, replace: bool) -> bool:
    lock("installation")
    before = db.session.scalar(FINGERPRINT)
    if before == fingerprint(key) or (before and not replace):
        return False
    db.session.merge(Installation(id=1, key_fingerprint=fingerprint(key)))
    return True


def _key_is_plausible() -> bool:
    """Whether this process's key could be that of a database which has no key on record.

    The evidence is the database's secrets and its running processes. With neither, nothing
    depends on the earlier key, so any key will do.
    """
    secrets = list(_secrets())
    if not settings().has_key():
        return not secrets and db.session.get(Installation, 1) is None
    # A process of release 0.1.0 records this digest of its key, and may still store secrets.
    ours = hashlib.sha256(f"print:{settings().key()}".encode()).hexdigest()[:8]
    if any(process.key_print not in ("", ours) for process in heartbeats.alive()):
        return False
    return not secrets or any(map(_can_decrypt, secrets))


def _can_decrypt(sealed: bytes) -> bool:
    return decrypt_with_any(sealed, settings().key()) is not None


def _secrets() -> Iterator[bytes]:
    """Every encrypted value. This inspects the schema, as a command loads only some models."""
    sealed = sa.column("sealed", sa.LargeBinary)
    for (_, name), columns in sa.inspect(db.session.connection()).get_multi_columns().items():
        if any(column["name"] == "sealed" for column in columns):
            query = sa.select(sealed).select_from(sa.table(name)).where(sealed.is_not(None))
            yield from db.session.scalars(query).all()


def _wrong_key_error() -> Invalid:
    config = settings()
    if config.has_key():
        problem = "This database is used with a different secret key."
    else:
        problem = f"This database already has a secret key, which is not in {config.data}."
    return Invalid(
        f"{problem} Set ROTA_SECRET_KEY to that key: it is the same setting of the other Rota "
        "processes, or the file secret-key in their data folder. If it is lost, run "
        "`rota key reset`, and set each secret again."
    )
