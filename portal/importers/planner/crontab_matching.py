"""Decides which of the team's jobs each line of a crontab is.

A line has no name, so it is compared with the lines that the same crontab had before, and never
with those of another.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple, Self

from portal.importers.crontab.programs import program
from portal.importers.drafts import Format, JobDraft, Place
from portal.importers.planner.mapping import UNMAPPED
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Fields, Origin, StoredJob


class Crontab(NamedTuple):
    name: str  # for one that was pasted, it is made up
    pool: str
    is_pasted: bool


Earlier = list[tuple[StoredJob, Origin]]


class Line(NamedTuple):
    """What a line is compared by."""

    times: str
    command: str
    setting: Hashable  # its folder, and the variables that its command reads
    stdin: str | None
    owner: str | None

    @classmethod
    def of(cls, body: Fields, owner: str | None) -> Self:
        command, env = body.get("command") or "", body.get("env", {})
        read = tuple(
            (name, env[name]) for name in re.findall(r"\$\{?(\w+)", command) if name in env
        )
        times = str((body.get("schedule") or {}).get("cron"))
        return cls(times, command, (body.get("cwd"), read), body.get("stdin"), owner)


Likeness = Callable[[Line], Hashable]

# The closest comes first. An earlier line has no owner if release 0.1.0 imported it.
_LIKENESSES: list[Likeness] = [
    lambda line: line,
    lambda line: (line.command, line.setting, line.owner),
    lambda line: (line.times, line.command, line.setting),
    lambda line: (line.command, line.setting),
    lambda line: (program(line.command), line.times, line.setting),
]


def _lines(drafts: list[JobDraft]) -> dict[int, Line]:
    return {id(draft): Line.of(draft.body, draft.owner) for draft in drafts}


def match_crontabs(plan: Plan, drafts: Sequence[JobDraft], taken: set[str]) -> list[Match]:
    """`taken` has the names, with their case folded, that a new job cannot have."""
    known = _known_crontabs(plan)
    files: dict[str, list[JobDraft]] = defaultdict(list)
    for draft in drafts:
        files[draft.place.file].append(draft)
    names = Counter(map(_name_of, files))
    numbers: dict[str, int] = defaultdict(lambda: 1)
    matches = []
    for file, lines in files.items():
        # Two files with one name, from two folders, are told apart by their lines.
        name = _name_of(file) if names[_name_of(file)] == 1 else ""
        crontab, earlier = _identify(name, lines, known, plan.request.pool)
        pairs, gone = _pair(lines, earlier, is_named=bool(name))
        for draft in lines:
            job, origin = pairs.get(id(draft), (None, None))
            its_name = origin.name if origin else _free_name(draft, taken, numbers)
            match = Match(draft, crontab.name, its_name, job, origin)
            match.pool, match.is_pasted = crontab.pool, crontab.is_pasted
            matches.append(match)
        for leftover, _ in gone:
            plan.approximate(
                Place(file),
                f"{leftover.name} came from this crontab, which no longer has its line. "
                "It stays as it is: delete it if it should not run.",
            )
    return matches


def _known_crontabs(plan: Plan) -> dict[Crontab, Earlier]:
    known = defaultdict(list)
    for job, origin in plan.team.jobs_from(Format.CRONTAB):
        if not job.is_deleted:
            crontab = Crontab(origin.source, origin.pool or UNMAPPED, origin.is_pasted)
            known[crontab].append((job, origin))
    return known


def _name_of(file: str) -> str:
    name = PureWindowsPath(file).name  # which knows both kinds of slash
    return "" if name == "crontab" else name


def _identify(
    name: str, lines: list[JobDraft], known: dict[Crontab, Earlier], pool: str | None
) -> tuple[Crontab, Earlier]:
    """Returns which crontab this is, and its jobs so far, which it takes out of `known`."""
    if name:
        named = Crontab(name, pool or UNMAPPED, is_pasted=False)
        its = [*known.pop(named, ()), *known.pop(named._replace(pool=UNMAPPED), ())]
        if its or pool:
            return named, its
    shares = {
        each: _share(lines, earlier)
        for each, earlier in known.items()
        if (each.name == name if name else each.is_pasted)
        if not pool or each.pool in (pool, UNMAPPED)
    }
    best = max(shares, key=shares.__getitem__, default=None)
    # With no pool chosen nothing can be changed, so a name that only one crontab has is enough.
    if best and (shares[best] or (name and len(shares) == 1)):
        return best._replace(pool=pool or best.pool), known.pop(best)
    digest = hashlib.sha256(repr(list(_lines(lines).values())).encode()).hexdigest()
    return Crontab(name or digest[:12], pool or UNMAPPED, is_pasted=not name), []


def _share(drafts: list[JobDraft], earlier: Earlier) -> float:
    """Returns how alike two crontabs are, or 0 if they have too little in common to be one."""
    before = {Line.of(origin.definition, None) for _, origin in earlier}
    whole = sum(line._replace(owner=None) in before for line in _lines(drafts).values())
    common = len(_pair(drafts, earlier, is_named=False)[0]) if whole else 0
    shorter, longer = sorted((len(drafts), len(earlier)))
    return (whole + common) / longer if common == shorter or 2 * common > longer else 0


def _pair(
    drafts: list[JobDraft], earlier: Earlier, is_named: bool
) -> tuple[dict[int, tuple[StoredJob, Origin]], Earlier]:
    """Returns each line's job, by the `id` of its draft, and the jobs whose lines have gone."""
    pairs: dict[int, tuple[StoredJob, Origin]] = {}
    new = _lines(drafts) if earlier else {}
    old = [(Line.of(origin.definition, origin.owner), job, origin) for job, origin in earlier]

    def pair_by(likeness: Likeness) -> None:
        candidates = defaultdict(list)
        for line, job, origin in reversed(old) if new else ():
            candidates[likeness(line)].append((job, origin))
        for key, line in list(new.items()) if old else ():
            if alike := candidates[likeness(line)]:
                pairs[key] = alike.pop()
                del new[key]
        paired = {job.id for job, _ in pairs.values()}
        old[:] = [each for each in old if each[1].id not in paired]

    for likeness in _LIKENESSES:
        pair_by(likeness)
    if is_named:
        pair_by(lambda line: line.command)
        if pairs:  # the same program says little, unless this is surely the same crontab
            pair_by(lambda line: (program(line.command), line.setting))
    return pairs, [(job, origin) for _, job, origin in old]


def _free_name(draft: JobDraft, taken: set[str], numbers: dict[str, int]) -> str:
    base = draft.parsed.name
    name = next((it for it in (base, *draft.other_names) if it.casefold() not in taken), base)
    while name.casefold() in taken:
        numbers[base] += 1
        name = f"{base[:90]} ({numbers[base]})"
    taken.add(name.casefold())
    return name
