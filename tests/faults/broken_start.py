"""`rota`, whose worker is killed the first time that it reaches one step of a run's start.

BREAK_AT names the step. The worker first lists its waiting shells in its log.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil

from portal.cli.commands import main
from portal.executor.processes import Processes
from portal.executor.shell import WAIT
from portal.executor.waiting_shells import WaitingShell
from portal.scheduler.runs.attempts import claims

STEPS = ("claim written", "claim committed", "shell chosen", "script half sent", "script sent")
PROGRAM = [sys.executable, __file__]


def waiting_shells(pid):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [child] if child.cmdline() == ["/bin/sh", "-c", WAIT] else []
    return found


def die():
    print("Shells:", *(each.pid for each in waiting_shells(os.getpid())), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def break_at(step):
    claim, start, release = claims._claim, Processes.start, WaitingShell.release

    def breaking_claim(*args):
        claimed = claim(*args)
        if step == "claim written" and claimed.attempts and waiting_shells(os.getpid()):
            die()
        return claimed

    def breaking_start(processes, *args):
        if step == "claim committed" and len(processes.shells):
            die()
        return start(processes, *args)

    def breaking_release(shell, script):
        if step == "script half sent":
            release(shell, script[: script.rindex(b"}")])
        elif step == "script sent":
            release(shell, script)
        elif step != "shell chosen":
            return release(shell, script)
        die()

    claims._claim, Processes.start = breaking_claim, breaking_start
    WaitingShell.release = breaking_release


if __name__ == "__main__":
    break_at(os.environ["BREAK_AT"])
    main()
