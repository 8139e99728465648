"""The sandbox's settings. Each worker or agent reads its own from the environment."""

import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict, field_validator


class SandboxSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    sandbox_homes: Path | None = None
    sandbox_hide: tuple[Path, ...] = ()
    sandbox_closed_ports: tuple[int, ...] | None = None

    @field_validator("sandbox_homes")
    @classmethod
    def _absolute(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().absolute()

    @field_validator("sandbox_hide", mode="before")
    @classmethod
    def _paths(cls, text: str) -> list[str]:
        paths = [os.path.expanduser(each) for each in text.split(":") if each]
        if not all(map(os.path.isabs, paths)):
            raise ValueError("must be whole paths with colons between, such as /srv/a:/srv/b")
        return paths

    @field_validator("sandbox_closed_ports", mode="before")
    @classmethod
    def _ports(cls, text: str) -> list[int]:
        words = [] if text.strip().lower() == "none" else text.replace(",", " ").split()
        if not all(word.isdecimal() and 1 <= int(word) <= 65535 for word in words):
            raise ValueError("must be ports with commas between, such as 5432,6379, or none")
        return [int(word) for word in words]
