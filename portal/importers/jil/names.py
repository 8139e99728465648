"""AutoSys's names as Rota's. Rota allows fewer, so two names may become one."""

import re
from collections.abc import Callable, Mapping

from portal.importers.drafts import Place, Reading
from portal.importers.jil.syntax import Statement


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", name.lower()).strip("-._")[:50] or "unnamed"


def variable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9]|ROTA_|$)", "_", name)[:100]


def job_name(name: str) -> str:
    return name.replace("/", "-").lstrip("@")


_IN_ROTA: dict[str, Callable[[str], str]] = {
    "job": job_name,
    "global": variable_name,
    "calendar": slug,
    "resource": slug,
}


def _identity(kind: str, name: str) -> tuple[str, str]:
    in_rota = _IN_ROTA[kind](name)
    return kind, in_rota.casefold() if kind == "job" else in_rota


class Names:
    """Knows which of AutoSys's names each name in Rota stands for."""

    def __init__(self, defined: Mapping[str, Mapping[str, Statement]], reading: Reading) -> None:
        self._defined, self._reading = defined, reading
        self._owners: dict[tuple[str, str], str] = {}
        self._reported: set[tuple[str, str]] = set()
        for kind, in_rota in _IN_ROTA.items():
            # The order of the files must not decide. A name that needs no change goes first.
            for _, name in sorted((in_rota(name) != name, name) for name in defined[kind]):
                self._owners.setdefault(_identity(kind, name), name)

    def in_rota(self, kind: str, name: str, place: Place) -> str:
        """Raises ValueError if the files define this name, and another one has taken its place."""
        owner = self._owners.setdefault(_identity(kind, name), name)
        if owner != name:
            clash = (
                f"The {kind}s {name[:100]} and {owner[:100]} would both be "
                f"{_IN_ROTA[kind](owner)[:100]} in Rota."
            )
            if name in self._defined[kind]:
                raise ValueError(f"{clash} Rename one of them.")
            if (kind, name) not in self._reported:
                self._reported.add((kind, name))
                self._reading.approximate(
                    place, f"{clash} They are read as one. If they are two, rename one of them."
                )
        return _IN_ROTA[kind](name)
