"""How an agent gets its credential, and keeps it in its data folder."""

import hashlib
import os
import re
import secrets
import socket
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from portal.agent import protocol
from portal.agent.connection import CallFailed, Connection
from portal.agent.protocol import Enrol, Identity
from portal.errors import Invalid
from portal.settings import Network

FILE = "agent-credential"
TRIES = 3


@dataclass(frozen=True)
class Enrolment:
    url: str
    credential: str = field(repr=False)
    token_digest: str  # so that a service which is always given the token does not enrol again
    name: str = ""


def stored(folder: Path) -> Enrolment | None:
    try:
        return _read(folder / FILE)
    except ValueError:
        raise Invalid(
            f"{folder / FILE} is damaged. Remove it, revoke the machine, and add it again."
        ) from None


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
    pending = _read(pending_file)
    if pending is None or is_new(token, pending):
        pending = Enrolment(url, f"rota_agent_{secrets.token_urlsafe(32)}", _digest(token))
        _write(pending_file, pending)
    replaced = earlier.credential if earlier and earlier.url == url else None
    # Jobs know a machine by its name, so it keeps that through a revocation or a change of pool.
    usual_name = earlier.name if earlier and replaced else host_name()
    request = Enrol(token, name or usual_name, bool(name), replaced)
    identity = _ask(Connection(url, pending.credential, network), request)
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
