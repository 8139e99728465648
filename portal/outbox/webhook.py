"""Posts one message's JSON to a webhook's URL."""

import threading

from portal.db import settings
from portal.errors import Refusal
from portal.network import egress, failures
from portal.outbox.models import Deferred, OutgoingMessage, Undeliverable
from portal.runtime.encryption import decrypt

TIMEOUT = 15


def loopback_advice(message: OutgoingMessage) -> str:
    """What to do about an alert that was refused because its address is the worker itself."""
    if message.team_id is None:
        return "The desk's alerts are never sent there. Use the address of another machine."
    return (
        "A team's alerts are sent there only if its commands run as the worker's own account. "
        "Use the address of another machine, or ask an admin for a grant of that account, "
        "which applies to alerts raised after it."
    )


def send(message: OutgoingMessage) -> None:
    headers = {"Content-Type": "application/json", "Idempotency-Key": f"rota-letter-{message.id}"}
    session = egress.Session(message.may_use_loopback, settings())
    timer = threading.Timer(TIMEOUT, session.abort)
    timer.start()
    try:
        url = decrypt(message.sealed or b"")
        with (
            session,
            session.request("POST", url, headers, message.body.encode(), follow=False) as response,
        ):
            status = response.status
    except egress.Loopback as refusal:
        raise Undeliverable(f"{refusal.message} {loopback_advice(message)}") from None
    except Refusal as refusal:
        raise Undeliverable(refusal.message) from None
    except Exception as error:
        raise Deferred(failures.describe(error)) from error
    finally:
        timer.cancel()
    if 300 <= status < 400:
        raise Undeliverable(
            f"The service answered {status}, a redirect, which a webhook does not follow. "
            "Make a rule with the address to which it redirects."
        )
    if not 200 <= status < 300:
        is_temporary = status >= 500 or status in (408, 429)
        raise (Deferred if is_temporary else Undeliverable)(f"The service answered {status}.")
