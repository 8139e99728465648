"""The demo's nightly close, which docs/guides/nightly-close.md walks through."""

from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from portal.accounts.models import Team, User
from portal.alerts import rules
from portal.fields import parse
from portal.scheduler.actions import editing, manual_runs, set_values
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.runs import business_dates

REGIONS = ("americas", "asia", "europe")
DAYS_OF_FILES = 30  # each way from today, so that the close finds its file on the nights to come
NIGHTS_RUN = 3  # enough for Rota to know how long each step takes

_NIGHTLY = {"timezone": "Europe/London"}
BOX = {
    "name": "sample-close",
    "description": "A nightly close of sample prices.",
    "box": {},
    "schedule": {"cron": "0 2 * * TUE-SAT", **_NIGHTLY},
    "date_offset": -1,
    "deadline": {"cron": "0 6 * * TUE-SAT", **_NIGHTLY},
    "tags": ["nightly"],
}
MEMBERS: list[dict[str, Any]] = [
    {
        "name": "sample-prices",
        "file": {"path": "in/prices_{{date:%Y%m%d}}.csv", "steady_for": 1},
        "timeout": 3 * 3600,
    },
    {
        "name": "sample-validate",
        "condition": "s(sample-prices)",
        "inputs": {"FILE": "sample-prices.path"},
        "command": (
            'if grep -v "^$ROTA_DATE,[a-z]*,[0-9.]*$" "$FILE"; then echo "Bad rows"; exit 1; fi\n'
            'echo "rows=$(grep -c . "$FILE")" >> "$ROTA_OUTPUT"'
        ),
    },
    {
        "name": "sample-load",
        "condition": "s(sample-validate)",
        "inputs": {"FILE": "sample-prices.path"},
        "globals": ["LOAD_SECONDS"],
        "resources": {"sample-ledger": 1},
        "command": (
            'sleep "$LOAD_SECONDS"\n'
            'cp "$FILE" "ledger/$ROTA_DATE.csv"\n'
            'echo "path=ledger/$ROTA_DATE.csv" >> "$ROTA_OUTPUT"\n'
            """regions=$(cut -d, -f2 "$FILE" | sort -u | sed 's/.*/"&"/' | paste -sd, -)\n"""
            'echo "regions=[$regions]" >> "$ROTA_OUTPUT"'
        ),
    },
    {
        "name": "sample-region",
        "condition": "s(sample-load)",
        "for_each": "sample-load.regions",
        "inputs": {"LEDGER": "sample-load.path", "ROWS": "sample-validate.rows"},
        "command": (
            'sleep 1\necho "$ROTA_ITEM: $(grep -c ",$ROTA_ITEM," "$LEDGER") of $ROWS prices"'
            ' | tee "out/$ROTA_DATE.$ROTA_ITEM.part"'
        ),
    },
    {
        "name": "sample-report",
        "condition": "s(sample-region)",
        "inputs": {"FILE": "sample-prices.path"},
        "artifacts": ["out/close_{{date}}.txt"],
        "command": (
            '{ echo "Sample close of $ROTA_DATE, from $(basename "$FILE")"; cat out/$ROTA_DATE.*.part; }'
            ' | tee "out/close_$ROTA_DATE.txt"'
        ),
    },
]


def write_files(folder: Path, today: date) -> None:
    for name in ("in", "ledger", "out"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for days in range(-DAYS_OF_FILES, DAYS_OF_FILES + 1):
        day = today + timedelta(days)
        path, chance = folder / "in" / f"prices_{day:%Y%m%d}.csv", Random(day.toordinal())
        if not path.exists():
            count = chance.randint(60, 90)
            rows = (
                f"{day},{chance.choice(REGIONS)},{chance.uniform(1, 99):.2f}\n"
                for _ in range(count)
            )
            path.write_text("".join(rows))


def add(owner: User, team: Team, folder: Path, now: datetime) -> None:
    set_values.put(owner, team, set_values.NewGlobal(name="LOAD_SECONDS", value="1"), now)
    box = editing.create(owner, team, parse(JobBody, BOX), now)
    for member in MEMBERS:
        body = member | {"in_box": box.name, "cwd": str(folder), "tags": ["nightly"]}
        editing.create(owner, team, parse(JobBody, body), now, confirm=True)
    on_success = {"job_id": box.id, "events": ["succeeded"], "target": owner.email}
    rules.add(owner, parse(rules.NewRule, on_success), now)
    rule = business_dates.rule_of(box)
    for nights in range(NIGHTS_RUN, 0, -1):
        day = rule.closed.add_business_days(rule.date_at(now), -nights)
        earlier = manual_runs.AdHoc(business_date=day, release_dependants=True)
        manual_runs.run_ad_hoc(owner, box, earlier, now)
