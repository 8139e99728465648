"""Which folders a grant may add. These rules look only at paths, so the portal can ask them too."""

from collections.abc import Iterable, Sequence

from portal.executor.grants import Folder

OWN = "/sandbox"  # in a sandbox, this holds the team's home and the attempt's files
TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
# A sandbox has its own of these, or none. /run has sockets that trust the worker's account.
_NEVER = ("/dev", "/proc", "/sys", "/run", "/var/run", "/etc/passwd", "/etc/group", OWN)
_ONLY_IN_PART = ("/", "/etc", "/var", *TEMPORARY)
# The worker runs programs from these, outside any sandbox.
_NEVER_WRITABLE = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr")


def contains(outer: str, inner: str) -> bool:
    """A folder contains itself too."""
    return inner == outer or inner.startswith(f"{outer.rstrip('/')}/")


def why_refused(folder: Folder, among: Sequence[Folder]) -> str | None:
    """Returns why no machine would add this folder to a sandbox that has those."""
    path = folder.path
    if not path.startswith("/") or (path != "/" and {"", ".", ".."} & set(path.split("/")[1:])):
        return f"Give {path} as an absolute path with no . or .. in it, such as /srv/reports."
    if path in _ONLY_IN_PART:
        return f"A sandbox cannot have all of {path}. Name a folder in it."
    if closed := next((each for each in _NEVER if contains(each, path)), None):
        return f"A sandbox cannot have the machine's {closed}, or anything in it."
    if folder.writable and any(contains(each, path) for each in _NEVER_WRITABLE):
        return f"{path} cannot be writable, as it belongs to the system."
    if sum(each.path == path for each in among) > 1:
        return f"{path} is given twice."
    # A command could put a link in the place where the inner one is to be mounted.
    for other in among:
        if other.writable and other.path != path and contains(other.path, path):
            return f"Leave out {path}, as it is in the writable folder {other.path}."
    return None


def why_private(folder: Folder, hidden: Iterable[str], hidden_files: Iterable[str]) -> str | None:
    """A read-only folder may hold a hidden folder, which is then covered.

    In a writable one, a command could move that out from under the cover by renaming its parent.
    A single file loses its cover when it is replaced, as by an editor, while a command runs.
    """
    for path in hidden:
        if contains(path, folder.path):
            it = "it" if path == folder.path else path
            return f"{folder.path} cannot be added, as {it} is hidden from every sandbox."
        if folder.writable and contains(folder.path, path):
            return f"{folder.path} cannot be writable, as it holds {path}, which must stay hidden."
    if file := next((each for each in hidden_files if contains(folder.path, each)), None):
        return (
            f"{folder.path} cannot be added, as it holds Rota's file {file}. "
            "Move that file, or grant only the folders beside it."
        )
    return None
