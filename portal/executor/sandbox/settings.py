"""The sandbox's settings. Each worker or agent reads its own from the environment."""

import os
from dataclasses import dataclass
from pathlib import Path

from portal.environment import FromEnvironment, absolute_path, checked


def _paths(text: str) -> tuple[Path, ...]:
    paths = [os.path.expanduser(each) for each in text.split(":") if each]
    if not all(map(os.path.isabs, paths)):
        raise ValueError("must be absolute paths with colons between, such as /srv/a:/srv/b")
    return tuple(map(Path, paths))


def _ports(text: str) -> tuple[int, ...]:
    words = [] if text.strip().lower() == "none" else text.replace(",", " ").split()
    if not all(word.isdecimal() and 1 <= int(word) <= 65535 for word in words):
        raise ValueError("must be ports with commas between, such as 5432,6379, or none")
    return tuple(map(int, words))


@dataclass(kw_only=True)
class SandboxSettings(FromEnvironment):
    sandbox_homes: Path | None = checked(absolute_path)
    sandbox_hide: tuple[Path, ...] = checked(_paths, ())
    sandbox_closed_ports: tuple[int, ...] | None = checked(_ports)
