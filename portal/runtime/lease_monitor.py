"""Decides which workers and agents have fallen silent, and so have lost their leases."""

import time
from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.runtime.heartbeats import BEAT, LEASE, WEB_BEAT, Heartbeat, Process, ProcessKind

_WEB = sa.select(Process.id, Process.seen_at).filter_by(kind=ProcessKind.WEB, stopped=False)


class LeaseMonitor:
    """No lease ends while the database is down, nor an agent's while the portal is.

    Leases are timed on this process's monotonic clock, so a wall clock which jumps cannot end a
    lease. Call `expired` about once a second.
    """

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._watched: dict[str, tuple[datetime | None, float]] = {}
        # For each web process: its last beat, when that was noticed, and since when it has beaten.
        self._web: dict[str, tuple[datetime, float, float]] = {}

    def expired(self, ids: Collection[str]) -> set[str]:
        """Returns those of these processes that have not renewed for a whole lease."""
        query = sa.select(Process.id, Process.seen_at, Process.kind).where(Process.id.in_(ids))
        rows, now = db.session.execute(query).all() if ids else (), time.monotonic()
        seen = {row.id: row.seen_at for row in rows}
        before, self._watched = self._watched, {}
        for each in ids:
            unchanged = each in before and before[each][0] == seen.get(each)
            self._watched[each] = before[each] if unchanged else (seen.get(each), now)
        edge = now - LEASE.total_seconds()
        agents = {row.id for row in rows if row.kind is ProcessKind.AGENT}
        excused = agents if agents and self._portal_up_since(now) >= edge else set()
        if self._heartbeat.steady_since() >= edge:
            return set()
        return {each for each in ids if self._watched[each][1] < edge} - excused

    def _portal_up_since(self, now: float) -> float:
        """Since when one and the same web process has been beating without a gap."""
        before, self._web = self._web, {}
        for key, beat in db.session.execute(_WEB):
            last_beat, noticed_at, since = before.get(key, (beat, now, now))
            if now - noticed_at > WEB_BEAT + BEAT:
                since = now
            self._web[key] = beat, (noticed_at if beat == last_beat else now), since
        return min((since for _, _, since in self._web.values()), default=now)
