"""The paths that no sandbox may see, whatever its grant adds.

Files of other accounts are kept private by their modes. Those of the worker's own account are not,
and it may also run an agent, or write backups. So each of those records its paths in the account's
state folder, as links, and every sandbox hides all that are recorded there.
"""

import glob
import hashlib
import os
import pwd
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

import portal
from portal.executor.sandbox.folder_rules import TEMPORARY, holds

# Rota reads its settings from the environment. These are where people keep the files that set it.
_USUAL_PLACES = (
    *("/etc/rota*", "/etc/*/rota*", "/etc/environment*", "/etc/systemd", "/etc/supervisor*"),
    *("/usr/lib/systemd", "/usr/local/lib/systemd", "/usr/local/etc/rota*"),
    *(f"{top}/*/rota{end}" for top in ("/usr", "/usr/local") for end in ("", "[-._]*")),
    *("/opt/rota", "/srv/rota"),
)
_KEPT_WHILE_MISSING = 3600  # seconds; a path is recorded before it is made


def _records() -> Path:
    return platformdirs.user_state_path("rota") / "private"


def record(paths: Iterable[Path]) -> None:
    """Hides these from the sandboxes of every worker and agent of this account, if it has a home."""
    with suppress(OSError):
        folder = _records()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for link in folder.iterdir():
            with suppress(OSError):
                if not link.exists() and link.lstat().st_mtime < time.time() - _KEPT_WHILE_MISSING:
                    link.unlink()
        for path in map(os.path.realpath, paths):
            with suppress(FileExistsError):
                (folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]).symlink_to(path)


def _recorded() -> Iterator[str]:
    with suppress(OSError), os.scandir(_records()) as links:
        for link in links:
            with suppress(OSError):
                yield os.readlink(link)


def with_its_folder(file: Path) -> Path:
    """What to hide for a socket or a database, which may be made again, or have files beside it."""
    return file if _is_shared(os.path.realpath(file.parent)) else file.parent


def _is_shared(folder: str) -> bool:
    """Some accounts have / or /usr/sbin as their home. Hiding that would leave nothing to run."""
    needed = ("/usr/bin", "/usr/sbin", "/usr/lib", "/bin", "/etc", "/dev", *TEMPORARY)
    return any(holds(folder, each) for each in needed)


def _code() -> Iterator[Path]:
    package = Path(portal.__file__).parent
    yield package.parent if (package.parent / "pyproject.toml").exists() else package
    if sys.prefix != sys.base_prefix:
        yield Path(sys.prefix)


def _of_the_account() -> Iterator[Path]:
    homes = [os.path.expanduser("~")]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.geteuid()).pw_dir)
    yield from (Path(home) for home in homes if not _is_shared(os.path.realpath(home)))
    yield from (platformdirs.user_data_path("rota"), platformdirs.user_cache_path("rota"))
    yield _records()


def _settings_files(beside: Iterable[Path]) -> Iterator[Path]:
    for folder in (Path(), *(path.parent for path in beside)):
        with suppress(OSError):
            yield from (file.absolute() for file in folder.glob("*.env"))
    yield from (Path(path) for pattern in _USUAL_PLACES for path in glob.glob(pattern))


def _outermost(paths: Iterable[str]) -> list[str]:
    unique = dict.fromkeys(paths)
    return [
        path for path in unique if not any(str(above) in unique for above in Path(path).parents)
    ]


class PrivatePaths:
    def __init__(self, of_this_process: Iterable[Path], from_settings: Iterable[Path]) -> None:
        given = list(of_this_process)
        record(given)
        installed = [*given, *_code()]
        paths = [*installed, *from_settings, *_of_the_account(), *_settings_files(installed)]
        # A path is hidden as it is written too, so that no command can replace a link on the way.
        forms = (os.path.realpath, os.path.abspath)
        self.own = _outermost(form(path) for path in paths for form in forms)

    def all(self) -> list[str]:
        return [*self.own, *filter(os.path.lexists, _recorded())]
