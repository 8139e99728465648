"""`rota web`: gunicorn with threads. Live pages poll, so no page holds a thread for long."""

from contextlib import suppress

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from portal.cli import logs, startup, watchdog
from portal.cli.context import application
from portal.cli.sockets import listen
from portal.db import OUTAGES, db
from portal.factory import create_app
from portal.runtime import heartbeats, timing
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.runtime.loops import Loops
from portal.settings import Settings, load


class _Logger(Logger):  # type: ignore[misc]
    """Rota logs requests itself. gunicorn would make a line for each, only for it to be dropped."""

    def access(self, *_: object) -> None:
        pass


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: Settings, fd: int) -> None:
        self.config, self.fd = config, fd
        self.heartbeat: Heartbeat | None = None
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.fd}",
            "workers": self.config.web_processes,
            "worker_class": "gthread",
            "limit_request_line": 8190,  # its most, as the longest search may take 6,000 bytes
            "threads": 8,
            "proc_name": "rota web",
            # Preloading lets several processes share memory. For one, it would take more.
            "preload_app": self.config.web_processes > 1,
            "post_worker_init": lambda _worker: self._begin(),
            "graceful_timeout": 5,
            # A load balancer must be the one to close an idle connection, or a request that it
            # sends at that moment fails. Google Cloud's keeps one for 600 s, and most others less.
            "keepalive": 620,
            "logger_class": _Logger,
            "logconfig_dict": logs.FOR_GUNICORN,
            "control_socket_disable": True,
            # gunicorn trusts forwarded headers from loopback. Only ROTA_TRUSTED_PROXIES may do so.
            "forwarded_allow_ips": "",
            "worker_exit": lambda _server, _worker: self._retire(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        self.app = create_app(self.config)
        with self.app.app_context():
            db.engine.dispose()  # no connection may cross the fork
        startup.finish()
        return self.app

    def _begin(self) -> None:
        with self.app.app_context():
            self.heartbeat = Heartbeat(ProcessKind.WEB)
        self.loops = Loops(self.app)
        watchdog.send_pulses(self.loops)
        self.loops.start("heartbeat", self.heartbeat.beat, every=heartbeats.WEB_BEAT)
        self.loops.start("timings", lambda: timing.flush("web"))

    def _retire(self) -> None:
        if self.heartbeat:
            self.loops.stop()
            with self.loops.app.app_context(), suppress(*OUTAGES):
                timing.flush("web")
                self.heartbeat.retire()


def run(host: str, fd: int | None) -> None:
    logs.start("web")
    config = load()
    if fd is None:  # otherwise `rota up` has made these checks
        fd = listen(host, config.port).detach()
        with application():
            pass  # this refuses a database, a key or a Redis that cannot be used
    _Server(config, fd).run()
