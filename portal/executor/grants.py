"""A team's permission to start processes: in a sandbox, as an OS account, or as the worker's own."""

from dataclasses import dataclass

# This stands in the place of an account's name. No account's name can hold a colon, so a worker
# that knows nothing of sandboxes finds no such account, and runs nothing.
SANDBOX = ":sandbox"


@dataclass(frozen=True)
class Folder:
    """A folder of the machine's that a grant adds to the sandbox, at the same path."""

    path: str
    writable: bool = False

    def __str__(self) -> str:
        return f"{self.path} ({'writable' if self.writable else 'read-only'})"


@dataclass(frozen=True)
class Grant:
    account: str | None  # an OS account, SANDBOX, or None for the worker's own account
    folders: tuple[Folder, ...] = ()  # only for a sandbox

    @property
    def is_sandbox(self) -> bool:
        return self.account == SANDBOX

    @property
    def os_account(self) -> str | None:
        return None if self.is_sandbox else self.account

    @property
    def runs(self) -> str:
        """Completes the sentence "Its commands run ..."."""
        if self.is_sandbox:
            return "in a sandbox"
        return f"as {self.account or 'the worker’s own account'}"

    def __str__(self) -> str:
        folders = ", ".join(map(str, self.folders))
        return f"{self.runs}, with {folders}" if folders else self.runs
