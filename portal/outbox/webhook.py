"""Posting one letter's JSON to a URL."""

import threading

from portal.engine import egress
from portal.engine.sealing import unseal
from portal.errors import Refusal
from portal.outbox.models import Deferred, Letter, Undeliverable

TIMEOUT = 15


def send(letter: Letter) -> None:
    headers = {"Content-Type": "application/json", "Idempotency-Key": f"rota-letter-{letter.id}"}
    line = egress.Line(letter.may_use_loopback)
    timer = threading.Timer(TIMEOUT, line.cut)
    timer.start()
    try:
        url = unseal(letter.sealed or b"")
        with line, line.request("POST", url, headers, letter.body.encode(), follow=False) as answer:
            status = answer.status
    except Refusal as refusal:
        raise Undeliverable(refusal.message) from None
    except Exception as error:
        raise Deferred(egress.cause(error)) from None
    finally:
        timer.cancel()
    if not 200 <= status < 300:
        passing = status >= 500 or status in (408, 429)
        raise (Deferred if passing else Undeliverable)(f"It answered {status}.")
