"""How this machine can run commands. A worker or an agent reports it to the portal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Abilities:
    pass
