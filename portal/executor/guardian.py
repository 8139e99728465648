"""A small process that kills its parent's children if the parent dies, even by SIGKILL.

It reads "PID" and "-PID" lines from a pipe, and acts when the pipe closes. A child that
writes its own line before it starts work leaves no moment at which it could be orphaned.
"""

import os
import subprocess
import sys
from collections.abc import Iterable

# For a child that is a shell. Its standard error starts as the guardian's pipe, because a plain sh
# can name no descriptor above 9. It writes its process id there before any of the job's code runs.
REGISTER = "echo $$ >&2; exec 2>&1; "

_LEADER = "rota_leader_"
# It waits as a shell, which takes a tenth of Python's memory, and keeps its list in its
# environment. A service manager signals every process at once, and this one must outlast its parent.
_WAIT = f"""
trap '' INT TERM HUP
while read -r line; do
  case ${{line#-}} in '' | *[!0-9]*) continue ;; esac
  case $line in -*) unset "{_LEADER}${{line#-}}" ;; *) export "{_LEADER}$line=" ;; esac
done
case $(export -p) in *{_LEADER}[0-9]*) exec "$@" ;; esac
"""


class Guardian:
    def __init__(self) -> None:
        # The reading end stays open here too, so that a writer never meets a broken pipe.
        self._reading, self.pipe = os.pipe()
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        command = ["/bin/sh", "-c", _WAIT, "guardian", sys.executable, "-P", "-m", __name__]
        return subprocess.Popen(command, stdin=self._reading, start_new_session=True)

    def watch(self, pid: int) -> None:
        os.write(self.pipe, b"%d\n" % pid)

    def forget(self, pid: int) -> None:
        os.write(self.pipe, b"-%d\n" % pid)

    def revive(self, pids: Iterable[int]) -> None:
        if self._process.poll() is not None:
            self._process = self._start()
            for pid in pids:
                self.watch(pid)

    def close(self) -> None:
        os.close(self.pipe)
        self._process.wait()
        os.close(self._reading)


if __name__ == "__main__":
    from portal.executor.process_tree import kill_trees

    kill_trees({int(name.removeprefix(_LEADER)) for name in os.environ if name.startswith(_LEADER)})
