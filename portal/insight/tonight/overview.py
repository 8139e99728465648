"""How some teams' jobs stand just now, and whether that is all right."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from portal.accounts.models import User
from portal.alerts import acknowledging, dead_letters
from portal.alerts.models import DeadLetter, DeadLetterState, Incident
from portal.db import count
from portal.insight import predictions
from portal.insight.tonight import attention
from portal.insight.tonight.attention import Failure, Late, Truncated
from portal.scheduler.actions.available import Fix, RunActions, fixes
from portal.scheduler.runs.attempts import output
from portal.scheduler.runs.models import Run, RunState

CHECKED_FOR_OVERRUNS = 100  # of the runs that have gone on longest


@dataclass(frozen=True)
class Overview:
    failures: Truncated[Failure]
    late: Truncated[Late]
    overruns: Truncated[Run]
    at_risk: Truncated[Incident]
    alerts: Truncated[Incident]
    running: Truncated[Run]
    waiting: int
    dead_letters: int

    last_lines: dict[int, str]  # by the run's id
    fixes: dict[int, Fix]
    usual: dict[uuid.UUID, predictions.Expectation]
    actions: RunActions

    @property
    def problems(self) -> int:
        """Dead letters are not counted, as most are those of the failures that are."""
        kinds = (self.failures, self.late, self.overruns, self.at_risk, self.alerts)
        return sum(each.total for each in kinds)

    @property
    def is_urgent(self) -> bool:
        return bool(self.failures.total or self.at_risk.total)


def read(user: User, teams: Collection[int], is_of_one_team: bool, now: datetime) -> Overview:
    failures, late = attention.failures(teams), attention.late(teams, now)
    failed = [run for failure in failures.shown for run in failure.shown_runs]
    running = attention.running(teams, CHECKED_FOR_OVERRUNS)
    usual = predictions.expectations(list({run.job_id for run in running.shown}))
    long = [run for run in running.shown if (its := usual.get(run.job_id)) and its.is_overrun(run)]
    alerts, letters = acknowledging.open_for(user), dead_letters.visible_to(user)
    if is_of_one_team:
        alerts = alerts.where(sa.or_(Incident.team_id.is_(None), Incident.team_id.in_(teams)))
        letters = DeadLetter.team_id.in_(teams)
    to_fix = [each.run for each in failures.shown] + [each.run for each in late.shown]
    return Overview(
        failures,
        late,
        Truncated(long[: attention.SHOWN], len(long)),
        attention.deadline_alerts(alerts),
        attention.other_alerts(alerts),
        Truncated(running.shown[: attention.SHOWN], running.total),
        count(Run.state == RunState.WAITING, Run.team_id.in_(teams)),
        count(letters, DeadLetter.state == DeadLetterState.OPEN),
        output.last_lines([run.id for run in failed]),
        fixes(to_fix),
        usual,
        RunActions(user, failed),
    )
