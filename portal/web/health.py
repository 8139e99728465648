"""Liveness and readiness checks, for a load balancer or a hosting platform."""

from flask import Blueprint, Response, jsonify, make_response
from sqlalchemy.exc import SQLAlchemyError

from portal.runtime import broker, heartbeats
from portal.runtime.heartbeats import ProcessKind
from portal.web.access import public

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
@public
def alive() -> Response:
    return jsonify(alive=True)


@blueprint.get("/readyz")
@public
def ready() -> Response:
    """Requests need only the database: without Redis, work starts from the sweep."""
    try:
        kinds, database = [process.kind for process in heartbeats.alive()], True
    except SQLAlchemyError:
        kinds, database = [], False
    report = jsonify(
        database=database,
        redis=broker.is_up(),
        schedulers=kinds.count(ProcessKind.SCHEDULER),
        workers=kinds.count(ProcessKind.WORKER),
    )
    return make_response(report, 200 if database else 503)
