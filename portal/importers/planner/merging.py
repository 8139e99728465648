"""Merges a file's definition with Rota's, given what the file said the time before."""

from typing import NamedTuple

from portal.importers.drafts import Format
from portal.importers.planner.plan import Differences
from portal.importers.planner.state import Fields, Origin, Request


class Merged(NamedTuple):
    fields: Fields
    edited: list[str]  # the fields that were edited in Rota, and are not as in the file
    conflicts: list[str]  # those of them that the file has changed too, unless it overwrites


def merge(earlier: Fields | None, stored: Fields, given: Fields, overwrite: bool) -> Merged:
    """A field that was edited in Rota keeps that value. Every other takes the file's."""
    if earlier is None or earlier == stored:
        return Merged(given, [], [])
    edited = [name for name in given if stored[name] not in (earlier[name], given[name])]
    if overwrite:
        return Merged(given, edited, [])
    conflicts = [name for name in edited if given[name] != earlier[name]]
    return Merged(given | {name: stored[name] for name in edited}, edited, conflicts)


def differences(old: Fields, new: Fields, only: list[str] | None = None) -> Differences:
    names = new if only is None else only
    return {name: (old.get(name), new[name]) for name in names if old.get(name) != new[name]}


def how_to_overwrite(request: Request) -> str:
    return "import it with “overwrite”" if request.is_import else "apply with --overwrite"


def describe_conflict(label: str, fields: list[str], request: Request) -> str:
    return (
        f"{label}: {', '.join(fields)} changed both in Rota and in the file. "
        f"Make the two agree, or {how_to_overwrite(request)}."
    )


def describe_drift(request: Request) -> str:
    if request.overwrite:
        return "It was edited in Rota, and that edit is overwritten."
    return f"It was edited in Rota, and that stays. Put it in the file, or {how_to_overwrite(request)}."


def describe_deleted(request: Request) -> str:
    return (
        "It was deleted in Rota, and stays so. "
        f"Take it out of the file, or {how_to_overwrite(request)}."
    )


def is_within(source: str, folder: str) -> bool:
    return source == folder or source.startswith(f"{folder.rstrip('/')}/")


def is_related(origin: Origin, source: str) -> bool:
    """A folder and a file in it are two sources, but they define the same things."""
    related = is_within(source, origin.source) or is_within(origin.source, source)
    return origin.format is Format.YAML and related


def is_foreign(origin: Origin | None, source: str) -> bool:
    """Whether other YAML files define it. What came by hand or by an import may be taken over."""
    return bool(origin and origin.format is Format.YAML and not is_related(origin, source))


def source_for(origin: Origin | None, source: str) -> str:
    """What a folder defines stays the folder's when one of its files is applied alone."""
    stays = origin and origin.format is Format.YAML and is_within(source, origin.source)
    return origin.source if origin and stays else source


def describe_foreign(label: str, origin: Origin) -> str:
    return (
        f"{label} comes from another source, {origin.source}. "
        "Change it there, or take it over with --overwrite."
    )


def describe_leftover() -> str:
    return "It is no longer in the files. --prune deletes it."


def is_own(origin: Origin, request: Request) -> bool:
    """Whether it came from this very source, so that a prune may delete it."""
    return origin.format is Format.YAML and origin.source == request.source
