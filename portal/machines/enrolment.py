"""One-time tokens, and the enrolment of a machine with one."""

import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import User
from portal.agent.protocol import CREDENTIAL_PATTERN, Enrol, ErrorCode
from portal.db import db, lock, settings, transaction
from portal.errors import Conflict, Invalid, NotFound, Unauthorized
from portal.fields import Input, Slug, parse
from portal.machines import status
from portal.machines.models import IS_ENROLLED, EnrolmentToken, Machine, pools_by_machine
from portal.runtime.encryption import digest

TOKEN_LIFE = timedelta(hours=24)


class NewToken(Input):
    pool: Slug


class _Named(Input):
    name: Slug


@dataclass(frozen=True)
class IssuedToken:
    token: str
    pool: str
    expires_at: datetime

    @property
    def command(self) -> str:
        return shlex.join(["rota", "agent", "--url", settings().address(), "--token", self.token])


@transaction()
def create_token(actor: User | str, wanted: NewToken, now: datetime) -> IssuedToken:
    db.session.execute(sa.delete(EnrolmentToken).where(EnrolmentToken.expires_at <= now))
    issued = IssuedToken(f"rota_join_{secrets.token_urlsafe(32)}", wanted.pool, now + TOKEN_LIFE)
    db.session.add(
        EnrolmentToken(
            digest=digest(issued.token),
            pool=issued.pool,
            created_by=actor if isinstance(actor, str) else actor.email,
            expires_at=issued.expires_at,
        )
    )
    audit.record(actor, "machine.token_created", f"pool {wanted.pool}", now)
    return issued


def unused_tokens(now: datetime) -> Sequence[EnrolmentToken]:
    valid = sa.select(EnrolmentToken).where(EnrolmentToken.expires_at > now)
    return db.session.scalars(valid.order_by(EnrolmentToken.id.desc())).all()


@transaction()
def cancel_token(actor: User, token_id: int, now: datetime) -> None:
    lock("machines")
    if not (token := db.session.get(EnrolmentToken, token_id)):
        raise NotFound("There is no such token. It has been used or cancelled.")
    db.session.delete(token)
    audit.record(actor, "machine.token_cancelled", f"pool {token.pool}", now)


def by_credential(credential: str) -> Machine | None:
    return db.session.scalar(sa.select(Machine).filter_by(digest=digest(credential)))


def enrol(credential: str, request: Enrol, origin: str, now: datetime) -> Machine:
    """This is safe to repeat, and a refusal leaves the token unused."""
    if not re.match(CREDENTIAL_PATTERN, credential):
        raise Unauthorized("This is not an agent's credential.", ErrorCode.CREDENTIAL)
    if not (by_credential(credential) or _token(request, now)):
        raise _bad_token()  # before the write lock, as anyone can ask
    with transaction():
        lock("machines")
        if machine := by_credential(credential):
            return machine
        if not (token := _token(request, now)):
            raise _bad_token()
        if earlier := request.earlier_credential:
            _supersede(earlier, token, now)
        machine = Machine(
            name=_free_name(request), pool=token.pool, digest=digest(credential), enrolled_at=now
        )
        db.session.add(machine)
        db.session.delete(token)
        detail = f"pool {machine.pool}, from {origin}"
        audit.record(token.created_by, "machine.enrolled", machine.name, now, detail)
        return machine


def _token(request: Enrol, now: datetime) -> EnrolmentToken | None:
    found = sa.select(EnrolmentToken).filter_by(digest=digest(request.token))
    return db.session.scalar(found.where(EnrolmentToken.expires_at > now))


def _bad_token() -> Unauthorized:
    return Unauthorized(
        "This token is not valid. Each works once, within 24 hours. "
        "An admin can make another, under Machines.",
        ErrorCode.TOKEN,
    )


def _supersede(credential: str, token: EnrolmentToken, now: datetime) -> None:
    """Revokes the machine that this agent was enrolled as, which would otherwise stay down.

    A data folder has one agent at a time. If that machine's agent is alive, the folder is a copy.
    """
    its = sa.select(Machine).filter_by(digest=digest(credential)).where(IS_ENROLLED)
    if earlier := db.session.scalar(its.with_for_update()):
        if status.of(earlier).is_alive:
            raise Conflict(
                f"This data folder has the credential of {earlier.name}, whose agent is running. If "
                "the folder is a copy, remove agent-credential from it. If that agent has only "
                "just died, try again in 15 seconds. The token can still be used.",
                ErrorCode.NAME,
            )
        earlier.revoked_at = now
        audit.record(token.created_by, "machine.revoked", earlier.name, now, "it enrolled again")
        db.session.flush()


def _free_name(request: Enrol) -> str:
    """A token does not let its holder take another machine's name, and with it that machine's jobs."""
    try:
        name = parse(_Named, {"name": request.name}).name
    except Invalid as refusal:
        raise Invalid(f"--name: {refusal.fields['name']}", ErrorCode.NAME) from None
    if name not in (taken := pools_by_machine()):
        return name
    if request.name_is_chosen:
        raise Conflict(
            f"There is already a machine {name}. Give another --name or, if this machine "
            "replaces that one, have an admin revoke it first. The token can still be used.",
            ErrorCode.NAME,
        )
    return next(free for n in count(2) if (free := f"{name[:40]}-{n}") not in taken)
