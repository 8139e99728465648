"""Decides which of the team's jobs each line of a crontab is.

A line has no name, so it is compared with the lines that the same crontab had before, and never
with those of another. A crontab's source is its name, a space and its pool.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath

from portal.importers.crontab.programs import program
from portal.importers.drafts import Format, JobDraft, Place
from portal.importers.planner.mapping import UNMAPPED
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Fields, Origin, StoredJob

# It begins the name that Rota makes up for a crontab that has none of its own.
PASTED = "pasted:"

Earlier = list[tuple[StoredJob, Origin]]


def _times(body: Fields) -> Hashable:
    return str((body.get("schedule") or {}).get("cron"))


def _command(body: Fields) -> Hashable:
    return body.get("command")


def _whole_line(body: Fields) -> Hashable:
    return _times(body), _command(body), body.get("stdin")


def _program(body: Fields) -> Hashable:
    return program(body.get("command") or "")


def _program_and_times(body: Fields) -> Hashable:
    return _program(body), _times(body)


def match_crontabs(plan: Plan, drafts: Sequence[JobDraft], taken: set[str]) -> list[Match]:
    """`taken` has the names, with their case folded, that a new job cannot have."""
    sources: dict[str, Earlier] = defaultdict(list)
    for job, origin in plan.team.jobs_from(Format.CRONTAB):
        if not job.is_deleted:
            sources[origin.source].append((job, origin))
    files: dict[str, list[JobDraft]] = defaultdict(list)
    for draft in drafts:
        files[draft.place.file].append(draft)
    names = Counter(map(_name_of, files))
    numbers: dict[str, int] = defaultdict(lambda: 1)
    matches = []
    for file, lines in files.items():
        # Two files with one name, from two folders, are told apart by their lines.
        name = _name_of(file) if names[_name_of(file)] == 1 else ""
        source, earlier = _identify(name, lines, sources, plan.request.pool)
        pairs, gone = _pair(lines, earlier, is_named=bool(name))
        for draft in lines:
            if pair := pairs.get(id(draft)):
                matches.append(Match(draft, source, pair[1].name, *pair))
            else:
                matches.append(Match(draft, source, _free_name(draft, taken, numbers)))
        for job, _ in gone:
            plan.approximate(
                Place(file),
                f"{job.name} came from this crontab, which no longer has its line. "
                "It stays as it is: delete it if it should not run.",
            )
    return matches


def _name_of(file: str) -> str:
    name = PureWindowsPath(file).name  # which knows both kinds of slash
    return "" if name == "crontab" else name


def _identify(
    name: str, lines: list[JobDraft], sources: dict[str, Earlier], pool: str | None
) -> tuple[str, Earlier]:
    """Returns this crontab's source and its jobs so far, which it takes out of `sources`."""
    own_pool = pool or UNMAPPED
    if name:
        its = [*sources.pop(f"{name} {own_pool}", ()), *sources.pop(f"{name} {UNMAPPED}", ())]
        if its or pool:
            return f"{name} {own_pool}", its
    shares = {}
    for source, earlier in sources.items():
        its_name, _, its_pool = source.rpartition(" ")
        has_the_name = its_name == name if name else its_name.startswith(PASTED)
        if has_the_name and (not pool or its_pool in (pool, UNMAPPED)):
            shares[source] = _share(lines, earlier)
    if shares and shares[best := max(shares, key=shares.__getitem__)]:
        its_name, _, its_pool = best.rpartition(" ")
        return f"{its_name} {pool or its_pool}", sources.pop(best)
    digest = hashlib.sha256(repr([_whole_line(line.body) for line in lines]).encode()).hexdigest()
    return f"{name or PASTED + digest[:12]} {own_pool}", []


def _share(lines: list[JobDraft], earlier: Earlier) -> float:
    """Returns how alike two crontabs are, or 0 if they have too little in common to be one."""

    def common(key: Callable[[Fields], Hashable]) -> int:
        before = Counter(key(origin.said) for _, origin in earlier)
        return (before & Counter(key(line.body) for line in lines)).total()

    whole, commands = common(_whole_line), common(_command)
    is_enough = whole and 2 * commands >= min(len(lines), len(earlier))
    return (whole + commands) / max(len(lines), len(earlier)) if is_enough else 0


def _pair(
    lines: list[JobDraft], earlier: Earlier, is_named: bool
) -> tuple[dict[int, tuple[StoredJob, Origin]], Earlier]:
    """Returns each line's job, by the `id` of its draft, and the jobs whose lines have gone."""
    pairs: dict[int, tuple[StoredJob, Origin]] = {}
    for likeness in (_whole_line, _command, _program_and_times, _program):
        # That a line runs the same program says little, unless this is surely the same crontab.
        if not earlier or (likeness is _program and not (is_named and pairs)):
            break
        candidates = defaultdict(list)
        for job, origin in reversed(earlier):
            candidates[likeness(origin.said)].append((job, origin))
        for line in lines:
            if id(line) not in pairs and (alike := candidates[likeness(line.body)]):
                pairs[id(line)] = alike.pop()
        paired = {job.id for job, _ in pairs.values()}
        earlier = [each for each in earlier if each[0].id not in paired]
    return pairs, earlier


def _free_name(draft: JobDraft, taken: set[str], numbers: dict[str, int]) -> str:
    base = draft.parsed.name
    name = next((it for it in (base, *draft.other_names) if it.casefold() not in taken), base)
    while name.casefold() in taken:
        numbers[base] += 1
        name = f"{base[:90]} ({numbers[base]})"
    taken.add(name.casefold())
    return name
