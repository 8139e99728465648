"""Starts a command as its grant says, in a clean environment, with nothing secret in argv."""

import getpass
import os
import pwd
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

from portal import clock
from portal.errors import Refusal
from portal.executor import templates
from portal.executor.attempt import AttemptContext, as_text
from portal.executor.guardian import REGISTER
from portal.executor.private_folders import PrivateFolders
from portal.executor.sandbox.sandbox import HOME, USER, Sandbox, give_to_sandbox_user
from portal.text import iso

_OF_A_SANDBOX = {"HOME": HOME, "USER": USER, "LOGNAME": USER}
# If the machine runs out of memory between two checks, the kernel ends this command first.
_FIRST_TO_GO = "echo 1000 2>/dev/null >/proc/self/oom_score_adj; "
WAIT = ". /dev/stdin"
_LONGEST_FOR_A_PIPE = 60_000  # bytes


class Inherited:
    # If the executor has raised its limit for waiting shells, commands get the earlier one back.
    open_files: int | None = None


class FilePattern(NamedTuple):
    shown: str
    word: str  # for sh to expand

    @classmethod
    def of(cls, path: str, attempt: AttemptContext) -> Self:
        shown = templates.as_text(path, templates.PATH, attempt)
        return cls(shown, templates.as_shell_pattern(path, attempt))


@dataclass(frozen=True, kw_only=True)
class Program:
    """What a payload that runs as a process asks for."""

    script: str
    cwd: str | None
    env: dict[str, str]
    interpreter: str | None = None  # a command that reads the script from a file; None for /bin/sh
    stop_on_error: bool = False  # only for /bin/sh
    stdin: str | None = None
    success_codes: Collection[int] = (0,)
    artifacts: Sequence[FilePattern] = ()
    memory_limit: int | None = None  # bytes


class _Identity(TypedDict, total=False):
    """The arguments that make Popen change account. They are empty for the worker's own."""

    user: int
    group: int
    extra_groups: list[int]


class Account(NamedTuple):
    variables: dict[str, str]
    identity: _Identity


@cache
def _own_account() -> Account:
    name = getpass.getuser()
    return Account({"HOME": str(Path.home()), "USER": name, "LOGNAME": name}, {})


def account(attempt: AttemptContext) -> Account:
    """Returns the account that the team's grant names."""
    return account_named(attempt.require_grant().account)


def account_named(name: str | None) -> Account:
    if name is None:
        return _own_account()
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
    identity = _Identity(user=entry.pw_uid, group=entry.pw_gid, extra_groups=groups)
    return Account({"HOME": entry.pw_dir, "USER": name, "LOGNAME": name}, identity)


def _account_variables(attempt: AttemptContext) -> dict[str, str]:
    return _OF_A_SANDBOX if attempt.require_grant().is_sandbox else account(attempt).variables


def _write_script(folder: Path, attempt: AttemptContext, program: Program) -> Path:
    path = folder / f"run-{attempt.run_id}"
    path.touch(0o600)
    path.write_text(f"{program.script}\n", encoding="utf-8")
    return path


@contextmanager
def script_file(
    attempt: AttemptContext, program: Program, folders: PrivateFolders, sandbox: Sandbox | None
) -> Iterator[Path | None]:
    """Writes the script to a file if it has an interpreter, as some cannot read a pipe."""
    if not program.interpreter:
        yield None
        return
    if sandbox:
        give_to_sandbox_user(path := _write_script(sandbox.files, attempt, program))
        yield sandbox.inside(path)
        return
    identity = account(attempt).identity
    folder = folders.get(bool(identity))
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        path = _write_script(Path(own), attempt, program)
        if identity:
            os.chown(path, identity["user"], identity["group"])
            os.chmod(own, 0o711)
        yield path


def working_folder(attempt: AttemptContext, program: Program) -> str | None:
    if not program.cwd:
        return None
    cwd = templates.as_text(program.cwd, templates.FOLDER, attempt)
    return _account_variables(attempt)["HOME"] + cwd[1:] if cwd.partition("/")[0] == "~" else cwd


def _own_variables(attempt: AttemptContext, program: Program) -> dict[str, str]:
    def filled(env: dict[str, str]) -> dict[str, str]:
        return {name: templates.as_text(env[name], templates.ENV, attempt) for name in env}

    parameters = {name: as_text(value) for name, value in attempt.parameters.items()}
    of_the_job = parameters | attempt.globals | filled(program.env) | attempt.inputs
    return of_the_job | filled(attempt.one_off_env) | attempt.secrets


def _wrapper(program: Program, script: Path | None, names: list[str], has_outputs: bool) -> str:
    steps = [f'export {name}="$ROTA_SET_{name}"; unset ROTA_SET_{name}; ' for name in names]
    if Inherited.open_files:
        steps.append(f"ulimit -Sn {Inherited.open_files} 2>/dev/null; ")
    if program.memory_limit:
        steps.append(_FIRST_TO_GO)
    if has_outputs:
        steps.append('true 2>/dev/null >"$ROTA_OUTPUT"; ')
    if program.cwd:
        steps.append('cd -- "$ROTA_CWD" || exit 126; unset ROTA_CWD; ')
    if script:
        command = [*shlex.split(program.interpreter or ""), str(script)]
        steps.append(f"unset ROTA_SCRIPT; exec {shlex.join(command)}")
    else:
        stop = "set -e; " if program.stop_on_error else ""
        steps.append(f'eval "unset ROTA_SCRIPT; {stop}$ROTA_SCRIPT"')
    return "cd 2>/dev/null; " + "".join(steps)


def _locale() -> dict[str, str]:
    return {"LANG": os.environ.get("LANG", "C.UTF-8")}


class Launch(NamedTuple):
    """All that a shell needs to run one attempt."""

    variables: dict[str, str]
    wrapper: str  # Rota's own script, which runs the job's
    stdin: str | None


def launch_of(
    attempt: AttemptContext, program: Program, script: Path | None, output_file: Path | None
) -> Launch:
    """`script` and `output_file` are the paths at which the command finds those."""
    own = _own_variables(attempt, program)
    env = {
        **_locale(),
        "PATH": os.environ.get("PATH", os.defpath),
        "ROTA_RUN_ID": str(attempt.run_id),
        "ROTA_DUE_AT": iso(attempt.due_at),
        "ROTA_DATE": attempt.business_date.isoformat(),
        "ROTA_ATTEMPT": str(attempt.number),
        "ROTA_CORRELATION_ID": attempt.correlation,
        "ROTA_PROGRESS_URL": attempt.progress_url,
        "ROTA_SCRIPT": program.script,
        **{f"ROTA_SET_{name}": value for name, value in own.items()},
    }
    if cwd := working_folder(attempt, program):
        env["ROTA_CWD"] = cwd
    if attempt.item is not None:
        env["ROTA_ITEM"] = attempt.item
    if attempt.first_started_at:
        env["ROTA_FIRST_STARTED_AT"] = iso(clock.on_this_machine(attempt.first_started_at))
    if output_file:
        env["ROTA_OUTPUT"] = str(output_file)
    return Launch(env, _wrapper(program, script, list(own), bool(output_file)), program.stdin)


def spawn(
    attempt: AttemptContext, launch: Launch, output: int, guardian: int, sandbox: Sandbox | None
) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        stdin = subprocess.DEVNULL
        if launch.stdin:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(launch.stdin.encode())
            file.seek(0)
            stdin = file.fileno()
        if sandbox:
            env = _OF_A_SANDBOX | launch.variables
            return sandbox.start(["/bin/sh", "-c", launch.wrapper], env, stdin, output, guardian)
        arguments = ["-c", REGISTER + launch.wrapper]
        return _sh(arguments, account(attempt), launch.variables, stdin, output, guardian)


def spawn_waiting_shell(account: Account, stdin: int, output: int) -> subprocess.Popen[bytes]:
    """Starts a shell that waits to read the result of `for_a_waiting_shell` from `stdin`."""
    # Not `sh -s`, which after some errors would read commands from whatever the job made its input.
    return _sh(["-c", WAIT], account, _locale(), stdin, output, output)


def for_a_waiting_shell(launch: Launch) -> bytes | None:
    """Returns None if the launch needs a shell of its own.

    It is one group in braces, so a shell that gets only a part of it runs none of it.
    """
    if launch.stdin:
        return None
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in launch.variables.items())
    text = os.fsencode(f"{{ exec </dev/null; export {exports}; {launch.wrapper}; }}\n")
    return text if len(text) <= _LONGEST_FOR_A_PIPE and b"\0" not in text else None


def _sh(
    arguments: list[str],
    account: Account,
    variables: dict[str, str],
    stdin: int,
    stdout: int,
    stderr: int,
) -> subprocess.Popen[bytes]:
    if (identity := account.identity) and sys.platform == "linux":
        # Otherwise /dev/stdout and /dev/stdin would be root's, and closed to the script.
        for descriptor in {stdout, stdin} - {subprocess.DEVNULL}:
            os.fchown(descriptor, identity["user"], identity["group"])
    return subprocess.Popen(
        ["/bin/sh", *arguments],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd="/",
        env=account.variables | variables,
        start_new_session=True,
        **identity,
    )
