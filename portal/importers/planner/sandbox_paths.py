"""Notes the paths in imported jobs that their team's sandbox does not have.

cron and AutoSys ran these jobs with the whole machine in sight.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from portal.executor.sandbox import mounts
from portal.executor.sandbox.folder_rules import TEMPORARY, contains
from portal.importers.drafts import Place
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Fields

_MOST_NAMED = 8
# A word that begins with two folders' names or more. A URL and a pattern for sed or awk do not.
_PATH = re.compile(r"""(?<![^\s=<>"(;&|])(?:/[\w.-]{1,100}){2,20}""")
_MISSING = (
    "Jobs from here on name {paths}, which the team's sandbox in the pool {pool} does not have. "
    "An admin can add their folders to the team's grant."
)
_NOT_SHARED = (
    "Jobs from here on name {paths}. In the team's sandbox in the pool {pool}, each run has its own "
    "temporary folder, so no other run sees a file or a lock there. Use $HOME for those."
)


def note(plan: Plan) -> None:
    """One finding covers a whole pool, as thousands of jobs may name the same few folders."""
    found: dict[tuple[str, str], dict[str, Place]] = defaultdict(dict)
    for step in plan.jobs:
        pool = step.body.get("pool", "")
        grant = (plan.team.grants or {}).get(pool)
        if not (grant and grant.is_sandbox):
            continue
        for path in _paths(step.body):
            is_temporary = any(contains(each, path) for each in TEMPORARY)
            paths = found[pool, _NOT_SHARED if is_temporary else _MISSING]
            if len(paths) <= _MOST_NAMED and not mounts.may_have(path, grant.folders):
                paths.setdefault(path, step.place)
    for (pool, message), paths in found.items():
        if paths:
            named = ", ".join(path[:100] for path in list(paths)[:_MOST_NAMED])
            named += " and more" if len(paths) > _MOST_NAMED else ""
            plan.approximate(next(iter(paths.values())), message.format(paths=named, pool=pool))


def _paths(body: Fields) -> Iterator[str]:
    wait = body.get("file") or {}
    for text in (body.get("cwd"), wait.get("path")):
        if text and text.startswith("/"):
            yield text
    for text in (body.get("shell"), body.get("command"), wait.get("setup")):
        yield from _PATH.findall(text or "")
