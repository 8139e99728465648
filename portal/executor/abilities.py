"""How this machine can run commands. A worker or an agent reports it to the portal."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from portal.executor.grants import Grant
from portal.executor.sandbox import folder_rules

# An agent's report is input like any other, so each part has a limit.
MAX_TEXT, MAX_ACCOUNTS, MAX_PATHS = 300, 300, 40
_Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_Paths = Annotated[tuple[_Text, ...], Meta(max_length=MAX_PATHS)]


@dataclass(frozen=True)
class Abilities:
    """The defaults are those of a machine that can run commands only as the worker's own account."""

    why_no_sandbox: _Text | None = "It has not tried to make one."
    leaves_ports_open: bool = False  # whether its kernel cannot close Rota's ports to a sandbox
    hidden: _Paths = ()  # from every sandbox
    hidden_files: _Paths = ()  # those of them that are not folders
    is_root: bool = False
    # Those that it can run commands as, or None if they are too many to list.
    accounts: Annotated[tuple[_Text, ...], Meta(max_length=MAX_ACCOUNTS)] | None = ()

    def why_not(self, grant: Grant) -> str | None:
        """Returns why this machine cannot run commands under the grant, as far as it is known."""
        if grant.is_sandbox:
            if self.why_no_sandbox:
                return f"It cannot make a sandbox. {self.why_no_sandbox}"
            reasons = (
                folder_rules.why_private(each, self.hidden, self.hidden_files)
                for each in grant.folders
            )
            return next(filter(None, reasons), None)
        if grant.account is None:
            return None
        if not self.is_root:
            return f"It was not started as root, so it cannot run commands as {grant.account}."
        if self.accounts is not None and grant.account not in self.accounts:
            return f"It lists no account {grant.account}."
        return None
