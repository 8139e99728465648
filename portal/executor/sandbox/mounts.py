"""The files that a sandbox has, as bubblewrap's arguments."""

import fnmatch
import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from portal.errors import Refusal
from portal.executor.grants import Folder
from portal.executor.sandbox import folder_rules, private_paths
from portal.executor.sandbox.folder_rules import OWN, TEMPORARY, contains

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
# Only these parts of /etc are listed, as a settings file or a password could be anywhere else in it.
_OF_ETC = """
    alternatives ld.so.cache os-release debian_version redhat-release localtime timezone
    hosts host.conf resolv.conf nsswitch.conf gai.conf protocols services
    ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ca-certificates crypto-policies
    pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf ssh/ssh_known_hosts
    fonts mime.types java java-* perl python3* R php.ini php.d php/*/cli php/*/mods-available
"""
SYSTEM = (
    *(f"{top}/{name}" for top in ("", "/usr", "/usr/local") for name in _PROGRAMS),
    *(f"/etc/{name}" for name in _OF_ETC.split()),
    "/var/lib/ca-certificates",  # on SUSE, /etc/ssl has only links to it
)
# Patterns for the places in which a sandbox finds files that its own command did not write.
IN_EVERY_SANDBOX = (OWN, *SYSTEM, "/dev", "/proc", "/etc/passwd", "/etc/group")


def may_have(path: str, granted: Sequence[Folder]) -> bool:
    """Whether a sandbox could find this file of the machine's. It looks only at the path."""
    if any(contains(each.path, path) for each in granted):
        return True
    is_temporary = any(contains(each, path) for each in TEMPORARY)
    return not is_temporary and bool(_in_every_sandbox().match(f"{path}/"))


@cache
def _in_every_sandbox() -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(f"{each}/*") for each in IN_EVERY_SANDBOX))


class Mount(NamedTuple):
    place: str  # in the sandbox
    arguments: tuple[str, ...]  # those that come before the place
    source: str | None = None  # the machine's real path, if something in it might be hidden


_EMPTY = ("--tmpfs",)


@cache
def _system_places() -> list[str]:
    return [path for pattern in SYSTEM for path in sorted(glob.glob(pattern))]


def _system(hidden: Sequence[str], granted: Sequence[Folder]) -> Iterator[Mount]:
    places = _system_places()
    for place in places:
        source = os.path.realpath(place)
        if any(contains(each, source) for each in hidden):
            continue
        if any(contains(each.path, place) for each in granted):
            continue
        # A link stays one where it can, since programs read the zone's name from /etc/localtime.
        if source != place and any(contains(each, source) for each in places):
            yield Mount(place, ("--symlink", source))
        else:
            yield Mount(place, ("--ro-bind-try", source), source)


def _real(folders: Sequence[str]) -> list[str]:
    return [os.path.realpath(each) for each in folders if os.path.isabs(each)]


def _code_of_the_worker_in(path: str) -> str | None:
    """Returns a folder that overlaps the path, and from which the worker runs or imports code."""
    programs = _real([sys.base_prefix, *os.get_exec_path()])
    around = [each for each in programs if contains(each, path)]
    inside = [each for each in (*programs, *_real(sys.path)) if contains(path, each)]
    return next(iter(around + inside), None)


def _open(folder: Folder, among: Sequence[Folder], hidden: Sequence[str], stack: ExitStack) -> int:
    """bubblewrap is given the open folder, so that nobody can swap it after these checks."""
    path = folder.path
    files = private_paths.lone_files([each for each in hidden if contains(path, each)])
    why = folder_rules.why_refused(folder, among) or folder_rules.why_private(folder, hidden, files)
    if why:
        raise Refusal(why)
    if folder.writable and (programs := _code_of_the_worker_in(path)):
        raise Refusal(f"{path} cannot be writable, as the worker runs programs in {programs}.")
    try:
        descriptor = os.open(path, os.O_PATH)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise Refusal(
            f"The team's grant adds {path}, but on this machine: {error.strerror}."
        ) from None
    stack.callback(os.close, descriptor)
    if os.readlink(f"/proc/self/fd/{descriptor}") != path:
        raise Refusal(
            f"The team's grant adds {path}, but on this machine that path has a link in it. "
            "A command could have made the link, so an admin must grant the real path."
        )
    return descriptor


def _anchors(path: str) -> Iterator[Mount]:
    """Makes a granted path's top folder a mount point, which no command can replace with a link."""
    for temporary in TEMPORARY:
        first, is_deeper, _ = path.removeprefix(f"{temporary}/").partition("/")
        if contains(temporary, path) and is_deeper:
            yield Mount(f"{temporary}/{first}", _EMPTY)


def _parents(place: str) -> Iterator[Mount]:
    """Left to itself, bubblewrap would make these for their owner alone, who may be root."""
    while (place := os.path.dirname(place)) != "/":
        yield Mount(place, ("--dir",))


def _covers(mount: Mount, hidden: Sequence[str]) -> Iterator[Mount]:
    inside = {path for path in hidden if mount.source and contains(mount.source, path)}
    for path in inside:
        is_covered = any(other != path and contains(other, path) for other in inside)
        # Where a path is a link, what it leads to is in the list too.
        if not is_covered and os.path.realpath(path) == path and os.path.exists(path):
            place = mount.place + path.removeprefix(mount.source or "")
            yield Mount(place, _EMPTY if os.path.isdir(path) else ("--ro-bind", os.devnull))


def arguments(
    own: Sequence[Mount], granted: Sequence[Folder], hidden: Sequence[str], stack: ExitStack
) -> tuple[list[str], list[int]]:
    """Returns the arguments, and the descriptors that they name, which `stack` will close."""
    mounts = [*_system(hidden, granted), Mount("/proc", ("--proc",)), Mount("/dev", ("--dev",))]
    descriptors = [_open(folder, granted, hidden, stack) for folder in granted]
    for folder, descriptor in zip(granted, descriptors, strict=True):
        option = "--bind-fd" if folder.writable else "--ro-bind-fd"
        mounts.append(Mount(folder.path, (option, str(descriptor)), folder.path))
    covers = [cover for mount in mounts for cover in _covers(mount, hidden)]
    anchors = [anchor for folder in granted for anchor in _anchors(folder.path)]
    parents = [parent for mount in (*mounts, *own) for parent in _parents(mount.place)]
    by_place = {mount.place: mount for mount in (*parents, *anchors, *mounts, *covers, *own)}
    ordered = [by_place[place] for place in sorted(by_place)]  # each comes before those inside it
    # These are in memory, where a command's files would count against no limit.
    in_memory = [mount.place for mount in ordered if mount.arguments == _EMPTY] + ["/dev", "/"]
    words = [word for mount in ordered for word in (*mount.arguments, mount.place)]
    return words + [word for place in in_memory for word in ("--remount-ro", place)], descriptors
