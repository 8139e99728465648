"""Asks whether a pool's workers and agents can honour a grant, before any run finds out."""

import os
import pwd
import socket
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import msgspec
import sqlalchemy as sa

from portal.accounts import models
from portal.db import db
from portal.errors import Conflict
from portal.executor.abilities import Abilities
from portal.executor.grants import Grant
from portal.executor.sandbox import folder_rules, mounts
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Process, ProcessKind

_MOST_NAMED = 5
_OLDER = Abilities(why_no_sandbox="It runs an older release of Rota.", is_root=True, accounts=None)
_ADVICE = (
    "You can install bubblewrap there and allow user namespaces, as docs/reference/sandbox.md describes. "
    "Or start the pool's workers as root, and grant an OS account (--account). "
    "Or, for a team that you trust as you do an admin, grant the worker's own (--worker-account)."
)


def check(pool: str, grant: Grant, this_machine: Callable[[], Abilities] | None) -> list[str]:
    """Returns warnings. It refuses a sandbox that nothing in the pool can make.

    `this_machine` stands in for a pool in which nothing is running, if its worker would run here.
    """
    if grant.account is None:
        return []
    live = [each for each in heartbeats.executors() if pool in each.pools]
    machines = [(each.host, _abilities(each, grant)) for each in live]
    is_here = any(map(_is_here, live)) if live else bool(this_machine)
    if not machines and this_machine:
        machines = [("This machine", this_machine())]
    if not machines:
        return [
            f"No worker or agent of the pool {pool} is running, so Rota cannot tell whether "
            f"commands can run {grant.runs} there. If they cannot, each run will fail and say why."
        ]
    unable = [(name, why) for name, abilities in machines if (why := abilities.why_not(grant))]
    warnings = []
    if len(unable) == len(machines):
        problem = f"No worker or agent of the pool {pool} can honour this grant. {_listed(unable)}"
        if not grant.is_sandbox:  # the account can still be made
            return [f"{problem} The team's runs will fail until that is put right."]
        if any(not abilities.why_no_sandbox for _, abilities in machines):
            raise Conflict(problem)
        raise Conflict(f"{problem} {_ADVICE}")
    if unable:
        warnings.append(
            f"Some of the pool {pool} cannot honour this grant, and the team's runs will fail "
            f"there. {_listed(unable)}"
        )
    if grant.is_sandbox and (names := [name for name, its in machines if its.leaves_ports_open]):
        warnings.append(
            f"{_named(names)}: The kernel cannot close Rota's database and Redis to a sandbox, "
            "which takes Linux 6.7 with Landlock. Make sure that both ask for a password."
        )
    return warnings + (_folders_unusable_here(grant) if is_here else [])


def teams_that_see(folder: str) -> list[str]:
    """Names the teams whose sandboxes would see a new file in this folder of this machine.

    Every agent counts, since the portal does not know which host an agent is on.
    """
    names = set()
    for worker in heartbeats.executors():
        if not (_is_here(worker) or worker.kind is ProcessKind.AGENT):
            continue
        of_its_pools = sa.select(models.Grant, models.Team.name).join(models.Team)
        of_its_pools = of_its_pools.where(models.Grant.pool.in_(worker.pools))
        for grant, name in db.session.execute(of_its_pools):
            terms = grant.terms
            hidden = _abilities(worker, terms).hidden
            is_hidden = any(folder_rules.contains(each, folder) for each in hidden)
            if terms.is_sandbox and not is_hidden and mounts.may_have(folder, terms.folders):
                names.add(name)
    return sorted(names)


def _is_here(process: Process) -> bool:
    return process.kind is ProcessKind.WORKER and process.host == socket.gethostname()


def _folders_unusable_here(grant: Grant) -> list[str]:
    """These are only warnings, as a folder can still be made, and the worker may see other mounts."""
    problems = []
    for folder in grant.folders:
        try:
            if (real := os.path.realpath(folder.path, strict=True)) != folder.path:
                problems.append(f"{folder.path} has a link in it, so grant {real} instead.")
        except (FileNotFoundError, NotADirectoryError):
            problems.append(f"{folder.path} does not exist.")
        except OSError:  # the worker may be root, though this process is not
            continue
    if not problems:
        return []
    return [f"The team's runs will fail on this machine. {' '.join(problems[:3])}"]


def _abilities(process: Process, grant: Grant) -> Abilities:
    if process.abilities is None:  # a worker that is still to be restarted in an upgrade
        return _OLDER
    abilities = msgspec.convert(process.abilities, Abilities)
    # An account that was made here a moment ago is not in the last heartbeat yet.
    if _is_here(process) and grant.account and _exists_here(grant.account):
        return replace(abilities, accounts=None)
    return abilities


def _exists_here(account: str) -> bool:
    try:
        return pwd.getpwnam(account).pw_uid != 0
    except KeyError:
        return False


def _listed(unable: list[tuple[str, str]]) -> str:
    """It is kept short, as a page's notice has to fit in a cookie."""
    by_reason = defaultdict(list)
    for name, why in unable:
        by_reason[why].append(name)
    shown, others = list(by_reason.items())[:3], list(by_reason.values())[3:]
    sentences = [f"{_named(names)}: {why}" for why, names in shown]
    if others:
        rest = [name for names in others for name in names]
        sentences.append(f"{_named(rest)}: There are other reasons.")
    return " ".join(sentences)


def _named(names: list[str]) -> str:
    unique = sorted(set(names))
    more = len(unique) - _MOST_NAMED
    return ", ".join(unique[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
