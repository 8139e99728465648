"""Runs Rota as a user who is not root, whoever runs the tests."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import portal
from portal.executor.removal import remove_tree
from portal.runtime import programs
from tests.support.site import ROTA, Site

USER_ID = 54321  # it needs no account


class Unprivileged:
    """A user with a `folder` of their own, which holds their `home`. Close it after its sites.

    If the tests run as root, each process drops to USER_ID. Python may lie in a folder that only
    root can enter, so the process first gets a mount namespace in which the way to it is open.
    Nothing is changed for the rest of the machine. Otherwise the user is whoever runs the tests.
    """

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="rota-user-", dir="/tmp"))
        self.home, self._redis = self.folder / "home", Path(programs.redis_server())
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "USER": "tester", "LOGNAME": "tester"}
        self.env["PATH"] = f"{os.environ['PATH']}:{self._redis.parent}"
        for kind in ("STATE", "CACHE", "DATA"):
            self.env[f"XDG_{kind}_HOME"] = str(self.home / kind.lower())
        self.rota = self.folder / "rota"
        self.rota.write_text(f'#!/bin/sh\nexec {shlex.join(self.command(ROTA))} "$@"\n')
        self.rota.chmod(0o755)
        self.give(self.folder)

    def command(self, *words):
        """Returns a command line that runs this one as the user, with no process in between."""
        if os.geteuid():
            return list(map(str, words))
        ids = f"--reuid={USER_ID} --regid={USER_ID} --clear-groups"
        script = "\n".join([*self._opening_the_way(), f'exec setpriv {ids} "$@"'])
        return ["unshare", "--mount", "sh", "-ec", script, "sh", *map(str, words)]

    def _opening_the_way(self):
        """Covers each closed folder with an open one that holds only what Rota needs of it."""
        code = Path(portal.__file__).parents[1]
        closed = {}
        for needed in (sys.base_prefix, sys.prefix, code, self._redis.parents[1]):
            path = Path(needed).resolve()
            above = [each for each in path.parents if not each.stat().st_mode & 0o001]
            if above:
                closed.setdefault(above[-1], []).append(path)
        for folder, paths in closed.items():
            yield f"exec 3<{shlex.quote(str(folder))}"
            yield shlex.join(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(folder)])
            for path in sorted(paths):
                source = f"/proc/self/fd/3/{path.relative_to(folder)}"
                yield shlex.join(["mkdir", "-p", "-m", "755", str(path)])
                yield shlex.join(["mount", "--no-canonicalize", "--bind", source, str(path)])
            yield "exec 3<&-"

    def give(self, path):
        """Makes the user the owner of a file, or of a folder and all that is in it."""
        for each in [path, *path.rglob("*")] if os.geteuid() == 0 else ():
            os.lchown(each, USER_ID, USER_ID)
        return path

    def site(self, name="site", **options):
        """Use its commands and its API. `Site.inside` would leave files that only root can write."""
        site = Site(self.folder / name, program=str(self.rota), **self.env | options)
        self.give(site.folder)
        return site

    def copy_of_the_code(self, folder):
        """Returns a folder for PYTHONPATH, with a copy of Rota that the user could change."""
        code = Path(portal.__file__).parents[1]
        for name in ("portal", "templates", "static"):
            shutil.copytree(code / name, folder / name)
        shutil.copy(code / "pyproject.toml", folder)
        return self.give(folder)

    def close(self):
        remove_tree(self.folder)
