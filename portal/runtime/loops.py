"""The background threads of a process that has the database."""

import logging

from flask import Flask
from redis import RedisError

from portal.db import OUTAGES, cause_of
from portal.loops import RetryingLoops, Step

log = logging.getLogger(__name__)


class Loops(RetryingLoops):
    def __init__(self, app: Flask) -> None:
        super().__init__()
        self.app = app

    def call(self, step: Step) -> float | None:
        with self.app.app_context():
            return step()

    def log_failure(self, name: str, error: Exception) -> None:
        outage = isinstance(error, (RedisError, *OUTAGES))
        log.error("%s failed and will keep trying: %s", name, cause_of(error), exc_info=not outage)
