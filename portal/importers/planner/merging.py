"""Merges a file's definition with Rota's, given what the file said the time before."""

from collections.abc import Callable

from portal.importers.drafts import Format
from portal.importers.planner.plan import Differences, Plan, Step
from portal.importers.planner.state import Fields, Origin, Request

LEFTOVER = "It is no longer in the files. --prune deletes it."


def differences(old: Fields, new: Fields) -> Differences:
    return {name: (old.get(name), value) for name, value in new.items() if old.get(name) != value}


def edited_fields(earlier: Fields, stored: Fields, given: Fields) -> list[str]:
    """Returns the fields that were edited in Rota, and are not as the file has them now."""
    return [name for name in given if stored[name] not in (earlier.get(name, ...), given[name])]


def merge(
    plan: Plan,
    step: Step,
    earlier: Fields | None,
    stored: Fields,
    given: Fields,
    is_valid: Callable[[Fields], bool] = lambda _: True,
) -> Fields | None:
    """Keeps each field that was edited in Rota, as the step's drift, and takes the rest as given.

    With no `earlier`, nothing counts as an edit. A field that `earlier` lacks counts as changed on
    both sides. After a conflict this returns None.
    """
    request = plan.request
    edited = [] if earlier is None or earlier == stored else edited_fields(earlier, stored, given)
    if earlier is None or not edited:
        return given
    kept = {name: stored[name] for name in edited}
    plan.overwritable, step.is_drift, step.drift = True, True, differences(given, kept)
    if request.overwrite:
        step.note = "It was edited in Rota, and that edit is overwritten."
        return given
    way_out = how_to_overwrite(request)
    step.note = f"It was edited in Rota, and that stays. Put it in the file, or {way_out}."
    merged = given | kept
    conflicts = [name for name in edited if given[name] != earlier.get(name, ...)]
    # Two changes may each be right, and be wrong together.
    if conflicts or (merged != stored and not is_valid(merged)):
        plan.obstruct(
            step.place,
            f"{step.label}: {', '.join(conflicts or edited)} changed both in Rota and in the file. "
            f"Make the two agree, or {way_out}.",
        )
        return None
    return merged


def stays_with_its_source(plan: Plan, step: Step, origin: Origin | None, differs: bool) -> bool:
    """What other YAML files define is left as it is, and an apply that would change it is refused."""
    if origin is None or not is_from_elsewhere(origin, plan.request):
        return False
    step.origin, step.note = None, f"It stays with its source, {origin.source}."
    if differs:
        plan.obstruct(
            step.place,
            f"{step.label} comes from another source, {origin.source}. "
            "Change it there, or take it over with --overwrite.",
        )
    return True


def how_to_overwrite(request: Request) -> str:
    return "import it with “overwrite”" if request.is_import else "apply with --overwrite"


def describe_deleted(request: Request) -> str:
    return (
        "It was deleted in Rota, and stays so. "
        f"Take it out of the file, or {how_to_overwrite(request)}."
    )


def _is_within(source: str, folder: str) -> bool:
    return source == folder or source.startswith(f"{folder.rstrip('/')}/")


def is_own(origin: Origin, request: Request) -> bool:
    """Whether it came from this very source, so that a prune may delete it."""
    return origin.format is Format.YAML and origin.source == request.source


def is_related(origin: Origin, request: Request) -> bool:
    """A folder and a file in it are two sources, but they define the same things."""
    if origin.format is not Format.YAML or request.source is None:
        return False
    return _is_within(request.source, origin.source) or _is_within(origin.source, request.source)


def is_from_elsewhere(origin: Origin | None, request: Request) -> bool:
    """Whether other YAML files define it. What was made in Rota or imported has no such source."""
    if origin is None or origin.format is not Format.YAML or request.overwrite:
        return False
    return not (request.is_import or is_related(origin, request))


def source_for(origin: Origin | None, source: str) -> str:
    """What a folder defines stays the folder's when one of its files is applied alone."""
    stays = origin and origin.format is Format.YAML and _is_within(source, origin.source)
    return origin.source if origin and stays else source
