"""Starts a command: as the right account, in a clean environment, with nothing secret in argv."""

import getpass
import os
import pwd
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from portal.errors import Refusal
from portal.fields import iso
from portal.runs.work import Work

# Standard error starts as the guardian's pipe, because a plain sh can name no descriptor
# above 9. The shell registers itself there before anything of the job's has any say in it.
_REGISTER = "echo $$ >&2; exec 2>&1; "


@cache
def _own_account() -> dict[str, str]:
    return {"HOME": str(Path.home()), "USER": getpass.getuser(), "LOGNAME": getpass.getuser()}


def _account(name: str | None) -> tuple[dict[str, str], dict[str, Any]]:
    """Its variables, and the arguments that make Popen become it."""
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


def _wrapper(work: Work, names: list[str]) -> str:
    spec, script = work.spec, work.spec.script or ""
    steps = [f'export {name}="$ROTA_SET_{name}"; unset ROTA_SET_{name}; ' for name in names]
    if spec.cwd:
        steps.append('cd -- "$ROTA_CWD" || exit 126; unset ROTA_CWD; ')
    shell = spec.shell or (script[2:].partition("\n")[0] if script.startswith("#!") else None)
    if shell:
        steps.append("ROTA_TEXT=$ROTA_SCRIPT; unset ROTA_SCRIPT; ")
        steps.append(f"exec {shlex.join(shlex.split(shell))} /dev/fd/3 3<<END\n$ROTA_TEXT\nEND\n")
    else:
        steps.append('eval "unset ROTA_SCRIPT; $ROTA_SCRIPT"')
    return _REGISTER + "cd 2>/dev/null; " + "".join(steps)


def spawn(work: Work, output: int, guardian: int) -> subprocess.Popen[bytes]:
    base, identity = _account(work.account)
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
        "ROTA_SCRIPT": work.spec.script or "",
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
            ["/bin/sh", "-c", _wrapper(work, list(own))],
            stdin=stdin,
            stdout=output,
            stderr=guardian,
            cwd="/",
            env=env,
            start_new_session=True,
            **identity,
        )
