"""`rota`, in which a request for /healthz?stick never ends its write, and the watchdog acts in 6 s."""

import threading

from flask import request, request_started

from portal.cli import watchdog
from portal.cli.commands import main
from portal.db import transaction


@request_started.connect
def stick(_app):
    if "stick" in request.args:
        with transaction():
            threading.Event().wait()


if __name__ == "__main__":
    watchdog.STUCK_AFTER = 6
    main()
