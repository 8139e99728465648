"""The paths that no sandbox may see, whatever its grant adds.

Files of other accounts are kept private by their modes. Those of the worker's own account are not,
and it may also run an agent, or write backups. So each of those records its paths in the account's
state folder, as links, and every sandbox hides all that are recorded there.
"""

import glob
import hashlib
import logging
import os
import pwd
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

import portal
from portal.executor.sandbox.folder_rules import TEMPORARY, contains

log = logging.getLogger(__name__)

# Rota reads its settings from the environment. These are where people keep the files that set it.
_USUAL_PLACES = (
    *("/etc/rota*", "/etc/*/rota*", "/etc/environment*", "/etc/systemd", "/etc/supervisor*"),
    *("/usr/lib/systemd", "/usr/local/lib/systemd", "/usr/local/etc/rota*"),
    *(f"{top}/*/rota{end}" for top in ("/usr", "/usr/local") for end in ("", "[-._]*")),
    *("/opt/rota", "/srv/rota"),
)
# This takes in the copies that people and editors make, such as rota.env.old and rota.env~.
_SETTINGS_FILE = re.compile(r"\.env($|[.~#_-])")
_RECORDS, _SPARE_RECORDS = "private", "/var/tmp/rota-private"
_KEPT_WHILE_MISSING = 3600  # seconds; a path is recorded before it is made


def _record_folders() -> tuple[Path, Path]:
    """Returns the usual folder, and a spare for when the home is missing, read-only or full."""
    spare = Path(f"{_SPARE_RECORDS}-{os.geteuid()}")
    return platformdirs.user_state_path("rota") / _RECORDS, spare


def _is_own(folder: Path) -> bool:
    """Anyone could have made the spare folder first, and would then decide what is hidden."""
    return os.lstat(folder).st_uid == os.geteuid()


def _record_in(folder: Path, paths: Iterable[str]) -> bool:
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_own(folder):
            return False
        for link in folder.iterdir():
            with suppress(OSError):
                if not link.exists() and link.lstat().st_mtime < time.time() - _KEPT_WHILE_MISSING:
                    link.unlink()
        for path in paths:
            with suppress(FileExistsError):
                (folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]).symlink_to(path)
        return True
    return False


def record(paths: Iterable[Path]) -> None:
    """Hides these from the sandboxes of every worker and agent of this account."""
    _record_for_the_account([os.path.realpath(path) for path in paths])


def _record_for_the_account(paths: Sequence[str]) -> None:
    if not any(_record_in(folder, paths) for folder in _record_folders()):
        log.warning(
            "This account can write neither %s nor %s. If it runs another worker or agent, name "
            "these in ROTA_SANDBOX_HIDE there: %s",
            *_record_folders(),
            ":".join(paths),
        )


def record_installation(paths: Sequence[Path], working_folder: Path = Path()) -> None:
    """Records a process's data, with its code and the settings files that lie beside those."""
    installed = [*paths, *_code()]
    folders = [working_folder, *(path.parent for path in installed)]
    record([*installed, *_settings_files(folders)])


def record_backup(files: Sequence[Path], data: Path) -> None:
    """The data folder gets a record too, as `sudo` or cron may give a command another home."""
    # A new backup takes the place of a link, and leaves the older one that the link led to.
    paths = [os.path.join(os.path.realpath(file.parent), file.name) for file in files]
    paths += filter(os.path.isfile, map(os.path.realpath, files))
    _record_for_the_account(paths)
    if os.path.isdir(data):
        _record_in(data / _RECORDS, paths)


def _recorded(folders: Iterable[Path]) -> Iterator[str]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as links:
            for link in links if _is_own(folder) else ():
                with suppress(OSError):
                    yield os.readlink(link)


def with_its_folder(file: Path) -> Path:
    """What to hide for a socket or a database, which may be made again, or have files beside it."""
    return file if _is_shared(os.path.realpath(file.parent)) else file.parent


def _is_shared(folder: str) -> bool:
    """Some accounts have / or /usr/sbin as their home. Hiding that would leave nothing to run."""
    needed = ("/usr/bin", "/usr/sbin", "/usr/lib", "/bin", "/etc", "/dev", *TEMPORARY)
    return any(contains(folder, each) for each in needed)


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
    yield from _record_folders()


def _settings_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(folders):
        with suppress(OSError):
            names = filter(_SETTINGS_FILE.search, os.listdir(folder))
            yield from (folder.absolute() / name for name in names)


def _in_usual_places() -> Iterator[Path]:
    return (Path(path) for pattern in _USUAL_PLACES for path in glob.glob(pattern))


def _in_both_forms(paths: Iterable[Path]) -> Iterator[str]:
    """A path is hidden as it is written too, so that no command can replace a link on the way."""
    return (form(path) for path in paths for form in (os.path.realpath, os.path.abspath))


def lone_files(hidden: Sequence[str]) -> list[str]:
    """Returns those of these paths that are files, and lie in none of the others."""
    return [each for each in _outermost(hidden) if os.path.exists(each) and not os.path.isdir(each)]


def _outermost(paths: Iterable[str]) -> list[str]:
    unique = dict.fromkeys(paths)
    return [
        path for path in unique if not any(str(above) in unique for above in Path(path).parents)
    ]


class PrivatePaths:
    def __init__(
        self,
        data: Path,
        others: Iterable[Path],
        from_settings: Iterable[Path],
        working_folder: Path = Path(),
    ) -> None:
        given = [data, *others]
        record_installation(given, working_folder)
        installed = [*given, *_code()]
        self._record_folders = [*_record_folders(), data / _RECORDS]
        self._settings_folders = [path.parent for path in installed]
        # Otherwise the working folder may be one that a team writes, with settings of its own.
        if any(_settings_files([working_folder])):
            self._settings_folders.append(working_folder.absolute())
        paths = [*installed, *from_settings, *_of_the_account(), *_in_usual_places()]
        self._fixed = _outermost(_in_both_forms(paths))
        self.own = _outermost([*self._fixed, *self._settings_files_now()])

    def _settings_files_now(self) -> Iterator[str]:
        return _in_both_forms(_settings_files(self._settings_folders))

    def all(self) -> list[str]:
        recorded = filter(os.path.lexists, _recorded(self._record_folders))
        return [*self._fixed, *self._settings_files_now(), *recorded]
