"""How an agent gets its credential, and keeps it in its data folder."""

import hashlib
import os
import re
import secrets
import socket
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from portal import failures
from portal.agent import protocol
from portal.agent.connection import CallFailed, Connection, checked_url
from portal.agent.protocol import CREDENTIAL_PATTERN, Enrol, ErrorCode, Identity
from portal.errors import Invalid
from portal.settings import Network

FILE = "agent-credential"
TRIES = 3


@dataclass(frozen=True)
class Enrolment:
    url: str
    credential: Annotated[str, Meta(pattern=CREDENTIAL_PATTERN)] = field(repr=False)
    token_digest: str  # so that a service which is always given the token does not enrol again
    name: str = ""


def stored(folder: Path) -> Enrolment | None:
    """People edit the address when the portal moves, so it is checked as --url is."""
    file = folder / FILE
    try:
        known = _read(file)
    except ValueError as error:
        raise Invalid(
            f"{file} is damaged. {failures.describe_json(error)} Correct it, or else remove it, "
            "revoke the machine, and add it again."
        ) from None
    return known and replace(known, url=checked_url(known.url, f"The url in {file}"))


def _read(file: Path) -> Enrolment | None:
    try:
        return protocol.read(Enrolment, file.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from None


def _write(file: Path, enrolment: Enrolment) -> None:
    draft = file.with_name(f"{file.name}.draft")
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(protocol.write(enrolment))
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def is_new(token: str, earlier: Enrolment | None) -> bool:
    return earlier is None or earlier.token_digest != _digest(token)


def host_name() -> str:
    name = re.sub(r"[^a-z0-9_-]+", "-", socket.gethostname().lower().partition(".")[0])
    return name.strip("-_")[:40] or "machine"


def enrol(folder: Path, url: str, token: str, name: str | None, network: Network) -> Enrolment:
    """The agent makes the credential, and stores it before it asks.

    So if the answer is lost, the same request can be made again, though the token has been used.
    An earlier credential is kept until the new one works, and its machine is then revoked.
    """
    if not re.fullmatch(r"rota_join_[\w-]{1,100}", token, re.ASCII):
        raise Invalid(
            "--token is not valid. It must be a machine's token, which begins rota_join_."
        )
    earlier, pending_file = stored(folder), folder / f"{FILE}.pending"
    try:
        pending = _read(pending_file)
    except ValueError:
        pending = None
    if pending is None or is_new(token, pending):
        pending = Enrolment(url, f"rota_agent_{secrets.token_urlsafe(32)}", _digest(token))
        _write(pending_file, pending)
    replaced = earlier.credential if earlier and earlier.url == url else None
    # Jobs know a machine by its name, so it keeps that through a revocation or a change of pool.
    usual_name = earlier.name if earlier and replaced else host_name()
    # An argument may hold bytes that are not text, which JSON cannot carry.
    wanted = (name or usual_name).encode(errors="replace").decode()
    request = Enrol(token, wanted, bool(name), replaced)
    try:
        identity = _ask(Connection(url, pending.credential, network), request)
    except CallFailed as failure:
        if earlier and failure.code is ErrorCode.TOKEN:  # as when a service has its first token
            advice = f"To go on as {earlier.name}, give no token."
            raise CallFailed(f"{failure.message} {advice}", failure.code) from None
        raise
    enrolment = replace(pending, url=url, name=identity.name)
    _write(folder / FILE, enrolment)
    pending_file.unlink()
    return enrolment


def _ask(connection: Connection, request: Enrol) -> Identity:
    for _ in range(TRIES - 1):
        try:
            return connection.call("enrol", request, Identity)
        except CallFailed as failure:
            if failure.code:
                raise
        time.sleep(1)
    return connection.call("enrol", request, Identity)
