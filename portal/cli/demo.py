"""Sample data for `rota up --demo`. Its jobs really run, and its advisors are on shift."""

import secrets
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from portal.accounts import credentials, people, teams
from portal.accounts.audit import COMMAND_LINE
from portal.accounts.models import User
from portal.alerts import rules
from portal.calendars import editing as calendars
from portal.cli import demo_close, demo_history
from portal.db import db, settings, transaction
from portal.desk import saved_replies
from portal.desk import settings as desk
from portal.desk.models import Topic
from portal.desk.queries import tickets
from portal.desk.staffing import rotas
from portal.errors import Refusal
from portal.fields import parse
from portal.insight import reports
from portal.scheduler.actions import editing, manual_runs, set_values
from portal.scheduler.jobs import shares
from portal.scheduler.jobs.body import JobBody
from portal.tasks.models import Task
from portal.timetable.windows import WEEKDAYS

PEOPLE = {
    "admin": ("admin", ["platform"]),
    "developer": ("developer", ["finance"]),
    "operator": ("operator", ["finance", "platform"]),
    "requester": ("requester", []),
    "manager": ("manager", []),
    "advisor": ("advisor", []),
    "advisor2": ("advisor", []),
    "advisor3": ("advisor", []),
}
JOBS: dict[str, list[dict[str, Any]]] = {
    "finance": [
        {
            "name": "sample-exchange-rates",
            "command": 'for code in EUR GBP JPY; do echo "fetched $code"; sleep 1; done',
            "schedule": {"every": 15},
            "secrets": ["SAMPLE_API_KEY"],
            "globals": ["REGION"],
            "tags": ["rates"],
        },
        {
            "name": "sample-nightly-ledger",
            "command": 'echo "Closing for $ROTA_DUE_AT"\nprintf "\\033[32mbalanced\\033[0m\\n"',
            "schedule": {"cron": "30 2 * * *", "timezone": "Europe/London"},
            "tags": ["nightly"],
        },
        {
            "name": "sample-flaky-export",
            "description": "Fails on its first attempt, to show a retry.",
            "command": '[ "$ROTA_ATTEMPT" -gt 1 ] || { echo "no answer"; exit 1; }\necho done',
            "schedule": {"cron": "* * * * *"},
            "retries": 1,
            "retry_delay": 5,
        },
        {"name": "sample-broken-upload", "command": "ls /no/such/folder", "tags": ["nightly"]},
        {"name": "sample-day-end", "box": {}, "schedule": {"cron": "*/2 * * * *"}},
        *(
            {"name": f"sample-{name}", "command": "sleep 2", "in_box": "sample-day-end", **more}
            for name, more in (
                ("extract", {}),
                ("price", {"condition": "s(sample-extract)"}),
                ("check", {"condition": "s(sample-extract)"}),
                ("publish", {"condition": "s(sample-price) & s(sample-check)"}),
            )
        ),
    ],
    "platform": [
        {
            "name": "sample-resend-invoice",
            "description": "Sends one sample invoice again. It is shared with the requester.",
            "command": 'echo "Sent invoice $INVOICE by $CHANNEL"',
            "parameters": [
                {"name": "INVOICE", "type": "integer", "label": "Invoice number", "default": 1001},
                {
                    "name": "CHANNEL",
                    "label": "Send it by",
                    "type": "choice",
                    "choices": ["email", "post"],
                    "default": "email",
                },
            ],
        },
        {"name": "sample-disk-check", "command": "df -h /", "schedule": {"cron": "*/5 * * * *"}},
        {
            "name": "sample-workday-report",
            "command": "echo sent",
            "schedule": {"cron": "0 8 * * MON-FRI", "except_on": "sample-holidays"},
        },
    ],
}
# The first is always on shift, whenever the demo is started.
ROTAS = {
    "advisor": (WEEKDAYS, ("00:00", "24:00"), None),
    "advisor2": (WEEKDAYS[:5], ("09:00", "17:00"), ("12:30", "13:15")),
    "advisor3": (WEEKDAYS[1:6:2], ("13:00", "21:00"), ("17:00", "17:30")),
}


def load(now: datetime) -> list[str]:
    """Returns the sign-ins. The password is new at each start, so none is ever a default."""
    password = secrets.token_urlsafe(9)
    password_hash = credentials.hash_password(password)
    with transaction():
        known = set(db.session.scalars(sa.select(User.email)))
        if not known:
            _fill(now)
        elif _email("admin") not in known:
            raise Refusal(f"{settings().data} holds real data. Give the demo a folder of its own.")
        # A demo that an earlier release made has fewer people.
        names = [name for name in PEOPLE if not known or _email(name) in known]
        for name in names:
            credentials.set_password_hash(people.by_email(_email(name)), password_hash)
    demo_close.write_files(_close_folder(), now.date())
    lines = [f"  {PEOPLE[name][0]:10} {_email(name):30} {password}" for name in names]
    address = settings().address()
    return [
        f"This is sample data. Sign in at {address}/sign-in:",
        *lines,
        f"The nightly close reads its files from {_close_folder() / 'in'}",
        f"Customers ask at {address}/ask",
    ]


def _close_folder() -> Path:
    return settings().data.resolve() / "sample-close"


def _email(name: str) -> str:
    return f"sample-{name}@example.com"


def _fill(now: datetime) -> None:
    users = {}
    for name, (role, own) in PEOPLE.items():
        fields = {"email": _email(name), "name": f"Sample {name}", "roles": [role], "teams": own}
        users[name] = people.add(COMMAND_LINE, parse(people.NewPerson, fields), now)
    admin = users["admin"]

    holidays = {"name": "sample-holidays", "holidays": "DE"}
    calendars.create(admin, parse(calendars.NewCalendar, holidays), now)
    jobs = []
    for name, bodies in JOBS.items():
        team = teams.find_or_create(admin, name, now)
        # The demo has to run where there can be no sandbox too, as on macOS.
        teams.grant(
            admin, team, teams.NewGrant(kind=teams.GrantKind.WORKER_ACCOUNT, trust=True), now
        )
        db.session.refresh(team)
        secret = set_values.NewSecret(name="SAMPLE_API_KEY", value="not a real key")
        set_values.put(admin, team, secret, now)
        set_values.put(admin, team, set_values.NewGlobal(name="REGION", value="sample"), now)
        for body in bodies:
            job = editing.create(admin, team, parse(JobBody, body), now, confirm=True)
            if job.spec.parameters:
                shares.add(admin, job, shares.NewShare(email=users["requester"].email), now)
            if not job.box_id:
                jobs.append(job)
    demo_history.add_runs([job for job in jobs if not job.is_box], now)
    demo_history.add_queries([users["advisor"], users["advisor2"]], now)
    for job in jobs:
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    developer = users["developer"]
    demo_close.add(developer, jobs[0].team, _close_folder(), now)
    editing.edit(developer, jobs[1], {"timeout": None}, now, confirm=True)  # waits for approval
    rules.add(developer, parse(rules.NewRule, {"target": developer.email}), now)
    reports.request_report(developer, parse(reports.ReportRequest, {"kind": "runs"}), now)
    db.session.execute(sa.update(Task).values(seen=True))  # or it would head every page
    _fill_the_desk(users, now)


def _fill_the_desk(users: dict[str, User], now: datetime) -> None:
    manager = users["manager"]
    # Long enough that the sample offers are still there when someone signs in to look.
    desk.change(manager, {"name": "Sample desk", "offer_minutes": 60}, now)
    desk.change(manager, demo_history.TARGETS, now)
    greeting = (
        "Dear {{first_name}},\n\nThank you for writing. This is a sample reply.\n\n{{advisor}}"
    )
    reply = saved_replies.ReplyFields(title="Greeting", text=greeting, shared=True)
    saved_replies.save(manager, None, reply, now)
    for name, minutes in (("Billing", 15), ("Accounts", 10)):
        desk.save_topic(manager, Topic(), desk.TopicFields(name=name, minutes=minutes), now)
    for name, (days, shift, pause) in ROTAS.items():
        terms = {
            kind: [{"day": day, "start": hours[0], "end": hours[1]} for day in days if hours]
            for kind, hours in (("shifts", shift), ("breaks", pause))
        }
        rotas.save_rota(manager, users[name], parse(rotas.RotaSettings, terms), now)
    for number, (subject, topic, body) in enumerate(demo_history.QUERIES, 1):
        query = tickets.WalkIn(
            name=f"Sample customer {number}", subject=subject, body=body, topic=topic
        )
        tickets.post(query, now)
