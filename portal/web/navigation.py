"""The menu, arranged by what people come to do. Each sees only the pages that their roles open."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from flask import Flask, request

from portal.accounts.models import Role
from portal.web.access import VIEWERS, actor, is_offered


@dataclass(frozen=True)
class Entry:
    label: str
    endpoint: str
    also: tuple[str, ...] = ()  # other blueprints whose pages belong under it
    keywords: str = ""  # other words that the search box finds it by

    @property
    def current(self) -> bool:
        return request.blueprint in (self.endpoint.partition(".")[0], *self.also)


@dataclass(frozen=True)
class Section:
    label: str
    icon: str
    roles: Collection[Role]
    entries: Sequence[Entry]

    @property
    def current(self) -> bool:
        return any(entry.current for entry in self.entries)


_OF_A_JOB = (
    *("job_editor", "job_versions", "run_requests", "backfills", "operator_actions"),
    *("workflows", "sharing", "hooks", "silences"),
)
# Each of these is in two sections, and a person sees it in the first of those that they have.
_ALERTS = Entry("Alerts", "alerts.index", ("incidents",), "rules notifications incidents webhooks")
_CALENDARS = Entry("Calendars", "calendars.index", (), "holidays business days")
_ROTAS = Entry("Rotas", "rotas.index", (), "shifts time off")

SECTIONS = [
    Section(
        "Operate",
        "activity",
        VIEWERS,
        [
            Entry("Tonight", "tonight.show", (), "home overview failed late today"),
            Entry("Jobs", "jobs.index", _OF_A_JOB, "boxes workflows schedules"),
            Entry("Runs", "runs.index", ("run_selections",), "history logs output"),
            _ALERTS,
            Entry("Dead letters", "dead_letters.index", (), "failures replay"),
            Entry("Resources", "resources.index", (), "locks units"),
        ],
    ),
    Section(
        "Build",
        "tool",
        VIEWERS,
        [
            Entry("Approvals", "approvals.index"),
            _CALENDARS,
            Entry("Secrets", "secrets.index", (), "passwords credentials"),
            Entry("Globals", "variables.index", (), "variables"),
            Entry("Import", "import_form.start", ("imports",), "crontab jil autosys"),
            Entry("Jobs as code", "applies.index", ("exports",), "yaml git export apply"),
            Entry("Service accounts", "service_accounts.index", (), "tokens"),
        ],
    ),
    Section(
        "Request a run", "player-play", list(Role), [Entry("Shared jobs", "shared_jobs.index")]
    ),
    Section(
        "Run the desk",
        "calendar-user",
        [Role.MANAGER],
        [
            Entry("Board", "board.show", (), "line advisors"),
            _ROTAS,
            Entry(
                "Planning",
                "coverage.show",
                ("drafts", "what_if", "backtests"),
                "coverage drafts what if backtests",
            ),
            _ALERTS,
            _CALENDARS,
            Entry(
                "Desk settings",
                "desk_settings.show",
                ("public_page", "service_levels"),
                "topics opening hours targets service levels logo",
            ),
        ],
    ),
    Section(
        "Answer queries",
        "message-circle",
        [Role.ADVISOR, Role.MANAGER],
        [
            Entry("My work", "work.show", (), "assignments offers"),
            Entry("Queries", "queries.index", ("merging",), "tickets"),
            Entry("Inbox", "inbox.index", (), "email"),
            Entry("Walk-in", "walk_in.post"),
            Entry("Saved replies", "saved_replies.index"),
            _ROTAS,
        ],
    ),
    Section(
        "Review",
        "chart-bar",
        list(Role),
        [
            Entry("Job figures", "job_figures.show", (), "dashboard charts"),
            Entry("Desk figures", "desk_figures.show", (), "dashboard charts"),
            Entry("Forecast", "forecast.show", (), "load capacity"),
            Entry("Timings", "timing_figures.show", ("related_events",), "events"),
            Entry("Reports", "reports.index", (), "csv excel"),
            Entry("Audit", "audit.index", (), "who changed"),
        ],
    ),
    Section(
        "Administer",
        "settings",
        [Role.ADMIN],
        [
            Entry("People", "people.index", ("ownership_transfer",), "users roles invite"),
            Entry("Teams", "teams.index", (), "grants sandbox"),
            Entry("Machines", "machines.index", (), "agents"),
            Entry("Sign-on", "sso_groups.index", (), "sso openid groups"),
            Entry("Mail", "mail.show", (), "smtp email"),
            Entry("System", "system.show", (), "health workers pools maintenance retention"),
        ],
    ),
]
_OUTSIDE_THE_MENU = [
    Entry("New job", "job_editor.new", (), "create add schedule"),
    Entry("Your account", "me.show", (), "password tokens"),
    Entry("API", "api_docs.show", (), "openapi reference"),
]


def menu() -> list[Section]:
    sections, seen = [], set[Entry]()
    for section in SECTIONS:
        if actor().roles.isdisjoint(section.roles):
            continue
        new = [each for each in section.entries if each not in seen and is_offered(each.endpoint)]
        seen.update(new)
        if new:
            sections.append(replace(section, entries=new))
    return sections


def pages_matching(text: str) -> list[Entry]:
    """Each typed word must begin a word of the entry. Those that match by their labels come first."""

    def matches(words: str) -> bool:
        known = words.casefold().replace("-", " ").split()
        typed = text.casefold().replace("-", " ").split()
        return bool(typed) and all(any(word.startswith(each) for word in known) for each in typed)

    entries = [entry for section in menu() for entry in section.entries]
    entries += [entry for entry in _OUTSIDE_THE_MENU if is_offered(entry.endpoint)]
    found = [entry for entry in entries if matches(f"{entry.label} {entry.keywords}")]
    return sorted(found, key=lambda entry: not matches(entry.label))


def init_app(app: Flask) -> None:
    app.jinja_env.globals["menu"] = menu
