"""/metrics, for Prometheus and Datadog. It reads the database, so any web process can serve it."""

import hmac
from collections.abc import Iterator, Mapping
from datetime import timedelta

import sqlalchemy as sa
from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from portal.alerts.models import DeadLetter, DeadLetterState, Incident
from portal.clock import utcnow
from portal.db import count, db, settings
from portal.desk.queries import tickets
from portal.errors import Forbidden
from portal.insight import timings
from portal.ops import system_health
from portal.outbox.models import OutgoingMessage
from portal.runtime.heartbeats import ProcessKind
from portal.scheduler.runs.models import OPEN, Run, RunState
from portal.web.access import actor, public

blueprint = Blueprint("metrics", __name__)


def _gauge(
    name: str, description: str, values: Mapping[str, float] | float, label: str | None = None
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"rota_{name}", description, labels=[label] if label else [])
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        gauge.add_metric([key] if label else [], value)
    return gauge


class _Collector:
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = utcnow()
        health, hour_ago = system_health.health(now), now - timedelta(hours=1)
        for name, field, description in (
            (
                "runs_waiting",
                "waiting",
                "Runs that are ready, and wait only for capacity on a worker or under a limit.",
            ),
            (
                "runs_oldest_wait_seconds",
                "oldest_wait_seconds",
                "How long the oldest ready run has waited.",
            ),
            ("runs_running", "running", "Runs under way."),
            ("pool_workers", "workers", "Workers that take runs."),
            ("pool_capacity", "capacity", "Runs that the pool's workers can run at once."),
        ):
            yield _gauge(
                name,
                description,
                {pool.name: getattr(pool, field) for pool in health.pools},
                "pool",
            )
        recent = sa.select(Run.state, sa.func.count()).where(
            Run.state.in_(set(RunState) - OPEN), Run.due_at >= hour_ago
        )
        ended = dict.fromkeys(sorted(set(RunState) - OPEN), 0) | dict(
            db.session.execute(recent.group_by(Run.state)).all()
        )
        yield _gauge(
            "runs_last_hour",
            "Runs due in the last hour that are over.",
            {str(k): v for k, v in ended.items()},
            "state",
        )
        alive = {
            str(kind): sum(each.kind is kind for each in health.processes) for kind in ProcessKind
        }
        yield _gauge("processes", "Processes that are alive.", alive, "kind")
        yield _gauge("redis_up", "Whether Redis answers.", health.queues is not None)
        yield _gauge("queue_depth", "Messages in each RQ queue.", health.queues or {}, "queue")
        yield _gauge("breakers_open", "Hosts whose calls are held back.", len(health.breakers))
        yield _gauge(
            "dead_letters",
            "Dead letters that are open.",
            count(DeadLetter.state == DeadLetterState.OPEN),
        )
        yield _gauge(
            "alerts_open", "Alerts that have not recovered.", count(Incident.closed_at.is_(None))
        )
        yield _gauge(
            "outbox_pending",
            "Messages still to be sent.",
            count(OutgoingMessage.next_try_at.is_not(None)),
        )
        yield _gauge("desk_waiting", "Queries in line.", tickets.line_length())
        waited = now - (tickets.longest_wait_since(now) or now)
        yield _gauge(
            "desk_longest_wait_seconds", "The longest wait in line.", waited.total_seconds()
        )
        yield _gauge(
            "timing_events_lost_last_hour",
            "Timing events that were dropped.",
            timings.lost_since(hour_ago),
        )


@blueprint.get("/metrics")
@public
def show() -> Response:
    """Accepts ROTA_METRICS_TOKEN, so that a scraper does not need an admin's token."""
    token, authorization = settings().metrics_token, request.headers.get("Authorization", "")
    if (
        not (token and hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode()))
        and not actor().is_admin
    ):
        raise Forbidden("This needs the role admin.")
    return Response(generate_latest(_Collector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
