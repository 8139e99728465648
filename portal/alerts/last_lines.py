"""The end of a failed run's output, for the emails of those who may read it in Rota."""

import re
from functools import cache

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.alerts.models import Incident, IncidentKind
from portal.db import db
from portal.scheduler.runs.attempts import output
from portal.scheduler.runs.models import Attempt
from portal.text import TERMINAL_ESCAPE

LINES, SIZE = 20, 4000


def _of_run(run_id: int) -> str:
    """Output is masked before it is stored, so this holds no secret."""
    last = sa.select(Attempt.id).filter_by(run_id=run_id).order_by(Attempt.number.desc())
    attempt_id = db.session.scalar(last.limit(1))
    data = output.ending(attempt_id, SIZE)[0] if attempt_id else b""
    text = TERMINAL_ESCAPE.sub("", data.decode(errors="replace")).rstrip()
    # Of a progress bar, a terminal shows only what follows the last carriage return.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")][-LINES:]
    shown = (re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]", "\ufffd", it) for it in lines)
    # The mark keeps a line of output from passing for one of Rota's own.
    return "\n".join(f"> {line}" for line in shown) if text else ""


class LastLines:
    """For one batch of emails, in which each run's output is read only once."""

    def __init__(self) -> None:
        self._of_run = cache(_of_run)
        self._reader = cache(
            lambda address: db.session.scalar(sa.select(User).filter_by(email=address, active=True))
        )

    def for_reader(self, address: str, incident: Incident) -> str:
        """An address with no account, such as a shared mailbox, gets none."""
        run_id = (incident.facts or {}).get("run_id")
        if incident.kind not in (IncidentKind.FAILED, IncidentKind.LOST) or not run_id:
            return ""
        reader = self._reader(address)
        may_read = (
            reader and incident.team_id and access.acts_for(reader, incident.team_id, Right.READ)
        )
        return self._of_run(run_id) if may_read else ""
