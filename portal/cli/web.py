"""`rota web`: gunicorn, with threads, as pages poll and hold none for long."""

import gc

from flask import Flask
from gunicorn.app.base import BaseApplication

from portal.cli.context import prepare_database, start_logging
from portal.cli.sockets import listen
from portal.db import db
from portal.engine import heartbeats
from portal.factory import create_app
from portal.settings import load


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, object]) -> None:
        self.app, self.options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self.app


def run(host: str, fd: int | None) -> None:
    start_logging("web")
    config = load()
    fd = listen(host, config.port).detach() if fd is None else fd
    app = create_app(config)
    with app.app_context():
        prepare_database()
        heartbeats.check_key()
        db.session.remove()
        db.engine.dispose()  # no connection may cross the fork
    gc.freeze()  # so that the processes go on sharing what is loaded
    options = {
        "bind": f"fd://{fd}",
        "workers": config.web_processes,
        "worker_class": "gthread",
        "threads": 8,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
        # gunicorn believes loopback's forwarded headers. Only ROTA_TRUSTED_PROXIES may say so.
        "forwarded_allow_ips": "",
    }
    _Server(app, options).run()
