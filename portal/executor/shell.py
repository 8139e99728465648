"""Starts a command: as the right account, in a clean environment, with nothing secret in argv."""

import getpass
import os
import pwd
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from portal.db import settings
from portal.errors import Refusal
from portal.fields import iso
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.attempts.preparation import ClaimedAttempt

# Standard error starts as the guardian's pipe, because a plain sh can name no descriptor
# above 9. The shell registers itself there before anything of the job's has any say in it.
_REGISTER = "echo $$ >&2; exec 2>&1; "
# Other accounts cannot enter the data folder. Only a worker that is root runs their commands.
_SCRIPTS_OF_OTHER_ACCOUNTS = Path("/var/run/rota-scripts")


@cache
def _own_account() -> dict[str, str]:
    return {"HOME": str(Path.home()), "USER": getpass.getuser(), "LOGNAME": getpass.getuser()}


def _account(work: ClaimedAttempt) -> tuple[dict[str, str], dict[str, Any]]:
    """The variables of the account that the team is granted, and the arguments that make Popen
    become it. No process is started without this, so this is where the grant is checked.
    """
    if not work.granted:
        raise Refusal(f"The team may not run commands in the pool {work.pool}.")
    name = work.account
    if name is None:
        return _own_account(), {}
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        raise Refusal(f"This worker's machine has no account {name}.") from None
    if entry.pw_uid in (0, os.geteuid()):
        raise Refusal(
            f"The account {name} can read Rota's data. An admin must grant it as the "
            "worker's own account, or name another."
        )
    if os.geteuid() != 0:
        raise Refusal(f"Only a worker that was started as root can run commands as {name}.")
    groups = os.getgrouplist(name, entry.pw_gid)
    identity = {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": groups}
    return {"HOME": entry.pw_dir, "USER": name, "LOGNAME": name}, identity


def _interpreter(spec: JobSpec) -> str | None:
    """None for the default shell."""
    script = spec.script or ""
    first_line = script[2:].partition("\n")[0] if script.startswith("#!") else None
    return None if spec.file else spec.shell or first_line


def _scripts_folder(for_another_account: bool) -> Path | None:
    """None, which means the shared temporary folder, only on a machine that is otherwise read-only.

    Interpreters look for modules beside and above a script, and there others could plant them.
    """
    with suppress(Refusal, OSError):
        folder = _SCRIPTS_OF_OTHER_ACCOUNTS if for_another_account else settings().file("scripts")
        folder.mkdir(exist_ok=True)
        folder.chmod(0o711)
        return folder
    return None


@contextmanager
def script_file(work: ClaimedAttempt) -> Iterator[Path | None]:
    """A file that holds the script, if an interpreter is to read it. Some cannot read a pipe."""
    if not _interpreter(work.spec):
        yield None
        return
    _, identity = _account(work)
    folder = _scripts_folder(bool(identity))
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        path = Path(own, f"run-{work.run_id}")
        path.touch(0o600)
        path.write_text(f"{work.spec.script}\n", encoding="utf-8")
        if identity:
            os.chown(path, identity["user"], identity["group"])
            os.chmod(own, 0o711)
        yield path


def _wrapper(spec: JobSpec, script: Path | None, names: list[str]) -> str:
    steps = [f'export {name}="$ROTA_SET_{name}"; unset ROTA_SET_{name}; ' for name in names]
    if spec.cwd:
        steps.append('cd -- "$ROTA_CWD" || exit 126; unset ROTA_CWD; ')
    if script:
        command = [*shlex.split(_interpreter(spec) or ""), str(script)]
        steps.append(f"unset ROTA_SCRIPT; exec {shlex.join(command)}")
    else:
        stop = "set -e; " if spec.command and spec.stop_on_error else ""
        steps.append(f'eval "unset ROTA_SCRIPT; {stop}$ROTA_SCRIPT"')
    return _REGISTER + "cd 2>/dev/null; " + "".join(steps)


def spawn(
    work: ClaimedAttempt, script: Path | None, output: int, guardian: int
) -> subprocess.Popen[bytes]:
    base, identity = _account(work)
    if work.spec.script is None:
        raise Refusal("This kind of job has no command.")
    own = work.env | work.secrets
    env = {
        **base,
        "LANG": os.environ.get("LANG", "C.UTF-8"),
        "PATH": os.environ.get("PATH", os.defpath),
        "ROTA_RUN_ID": str(work.run_id),
        "ROTA_DUE_AT": iso(work.due_at),
        "ROTA_ATTEMPT": str(work.number),
        "ROTA_CORRELATION_ID": work.correlation,
        "ROTA_PROGRESS_URL": work.progress_url,
        "ROTA_SCRIPT": work.spec.script,
        **{f"ROTA_SET_{name}": value for name, value in own.items()},
    }
    if cwd := work.spec.cwd:
        env["ROTA_CWD"] = base["HOME"] + cwd[1:] if cwd.partition("/")[0] == "~" else cwd
    with ExitStack() as stack:
        stdin = subprocess.DEVNULL
        if work.spec.stdin:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(work.spec.stdin.encode())
            file.seek(0)
            stdin = file.fileno()
        if identity and sys.platform == "linux":
            # Or /dev/stdout and /dev/stdin would be root's, and closed to the script.
            for descriptor in {output, stdin} - {subprocess.DEVNULL}:
                os.fchown(descriptor, identity["user"], identity["group"])
        return subprocess.Popen(
            ["/bin/sh", "-c", _wrapper(work.spec, script, list(own))],
            stdin=stdin,
            stdout=output,
            stderr=guardian,
            cwd="/",
            env=env,
            start_new_session=True,
            **identity,
        )
