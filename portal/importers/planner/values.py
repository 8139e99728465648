"""Plans a team's calendars, resources and globals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count

from portal.calendars.editing import require_region
from portal.errors import Invalid
from portal.importers.drafts import Format, Place
from portal.importers.planner import merging
from portal.importers.planner.matching import JIL
from portal.importers.planner.plan import Action, Plan, Step
from portal.importers.planner.state import Fields, Kind, Origin
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import DependencyKind
from portal.scheduler.jobs.spec import JobSpec

_USED_AS = {
    DependencyKind.CALENDAR: Kind.CALENDAR,
    DependencyKind.RESOURCE: Kind.RESOURCE,
    DependencyKind.VARIABLE: Kind.GLOBAL,
    DependencyKind.ENVIRONMENT: Kind.GLOBAL,
}


def plan_values(plan: Plan) -> dict[str, str]:
    """Returns the name in Rota of each calendar that has another in AutoSys."""
    aliases = {
        origin.name: origin.key
        for origin in plan.team.origins.values()
        if origin.kind is Kind.CALENDAR and origin.key in plan.team.calendars
        if plan.request.is_import and origin.format is Format.JIL and origin.name != origin.key
    }
    for name, calendar in plan.reading.calendars.items():
        before, own = aliases.get(name, name), plan.team.calendars.get(name)
        replaces_own = plan.request.overwrite and own and own.team_id == plan.team.id
        if replaces_own and before != name:
            plan.forgotten.append(plan.team.origins[Kind.CALENDAR, before])
        aliases[name] = _calendar(plan, name, name if replaces_own else before, calendar.place)
        if aliases[name] != before:
            _note_earlier_users(plan, before, calendar.place)
    for name, resource in plan.reading.resources.items():
        _resource(plan, name, resource.place, resource.units)
    for name, value in plan.reading.globals.items():
        _global(plan, name, value.place, value.value)
    return {name: own for name, own in aliases.items() if name != own}


def _note_earlier_users(plan: Plan, calendar: str, place: Place) -> None:
    in_the_files = {draft.name.casefold() for draft in plan.reading.jobs}
    names = [
        job.name
        for job, origin in plan.team.jobs_from(Format.JIL)
        if not job.is_deleted and origin.name.casefold() not in in_the_files
        if calendar in str(job.body) and calendar in job.current_spec.calendars
    ]
    if names:
        listed = ", ".join(names[:10]) + (" and more" if names[10:] else "")
        plan.approximate(
            place, f"Until you import them again, these jobs use {calendar}: {listed}."
        )


def _origin(plan: Plan, kind: Kind, name: str, place: Place, definition: Fields) -> Origin:
    if (source := plan.request.source) is None:
        return Origin(kind, name, Format.JIL, JIL, name, definition, place.file)
    source = merging.source_for(plan.team.origins.get((kind, name)), source)
    return Origin(kind, name, Format.YAML, source, name, definition, place.file)


def _is_imported(plan: Plan, kind: Kind, name: str) -> bool:
    origin = plan.team.origins.get((kind, name))
    return bool(origin and origin.format is Format.JIL)


def _step(
    plan: Plan, kind: Kind, name: str, place: Place, stored: Fields | None, given: Fields
) -> Step:
    """Adds the step for something that the files may change."""
    earlier = plan.team.origins.get((kind, name))
    origin = _origin(plan, kind, name, place, given)
    step = Step(kind=kind, name=name, place=place, after=given, origin=origin)
    plan.value_steps.append(step)
    if stored is None:
        step.action, step.changes = Action.CREATE, merging.differences({}, given)
        return step
    step.after = stored
    if merging.stays_with_its_source(plan, step, earlier, stored != given):
        return step
    before = earlier.definition if earlier and earlier.format is origin.format else None
    merged = merging.merge(plan, step, before, stored, given)
    if merged is None:
        step.origin = None
    elif merged != stored:
        step.action, step.after = Action.UPDATE, merged
        step.changes = merging.differences(stored, merged)
    return step


def _calendar(plan: Plan, name: str, own_name: str, place: Place) -> str:
    """Returns the name that it has in Rota."""
    request, days = plan.request, plan.reading.calendars[name].days
    stored = plan.team.calendars.get(own_name)
    if not stored or stored.days.holidays != days.holidays:
        try:
            require_region(days.holidays)
        except Invalid as refusal:
            plan.refuse(place, f"calendar/{name}: {refusal.message}")
    is_ours = stored is None or stored.team_id == plan.team.id
    may_change = not request.is_import or request.overwrite
    if stored and not (is_ours and (may_change or _is_imported(plan, Kind.CALENDAR, own_name))):
        if stored.days == days:
            plan.value_steps.append(Step(kind=Kind.CALENDAR, name=own_name, place=place))
            return own_name
        if not request.is_import:
            plan.refuse(
                place,
                f"The calendar {name} is not this team's, and has other days. "
                "To use it as it is, take it out of the file. Otherwise give yours another name.",
            )
            return own_name
        own_name, stored = _free_calendar_name(plan, name), None
        plan.overwritable |= is_ours
        instead = f" To replace that one, {merging.how_to_overwrite(request)}." if is_ours else ""
        plan.approximate(
            place,
            f"Rota has a calendar {name} with other days, which stays as it is. This one becomes "
            f"{own_name}, and the JIL jobs that you import from now on use that.{instead}",
        )
    step = _step(plan, Kind.CALENDAR, own_name, place, stored and stored.days.json(), days.json())
    step.origin = step.origin and replace(step.origin, name=name)
    return own_name


def _free_calendar_name(plan: Plan, name: str) -> str:
    taken = {
        *plan.team.calendars,
        *plan.reading.calendars,
        *(step.name for step in plan.value_steps),
    }
    choices = (f"{name[:38]}-autosys{f'-{number}' * (number > 1)}" for number in count(1))
    return next(choice for choice in choices if choice not in taken)


def _resource(plan: Plan, name: str, place: Place, units: int) -> None:
    request, stored = plan.request, plan.team.resources.get(name)
    may_change = not request.is_import or request.overwrite
    if stored is None or may_change or _is_imported(plan, Kind.RESOURCE, name):
        before = None if stored is None else {"units": stored}
        _step(plan, Kind.RESOURCE, name, place, before, {"units": units})
    elif stored != units:
        plan.overwritable = True
        plan.approximate(place, f"The resource {name} has {stored:,} in Rota, which is kept.")


def _global(plan: Plan, name: str, place: Place, value: str) -> None:
    """A file gives only its first value. From then on it is the team's to set."""
    request, stored = plan.request, plan.team.globals.get(name)
    earlier = plan.team.origins.get((Kind.GLOBAL, name))
    step = Step(kind=Kind.GLOBAL, name=name, place=place, after={"value": value})
    if stored is None or (earlier and earlier.stand_in and not stored and value):
        step.action = Action.CREATE if stored is None else Action.UPDATE
        step.changes = {"value": (stored, value)}
    elif stored != value and request.is_import:
        plan.approximate(place, f"The global {name} has another value in Rota, which is kept.")
    is_adopted = not (request.is_import or merging.is_from_elsewhere(earlier, request))
    if step.action is not Action.KEEP or is_adopted:
        step.origin = _origin(plan, Kind.GLOBAL, name, place, {})
    plan.value_steps.append(step)


def stand_in(plan: Plan, kind: Kind, name: str, place: Place, fields: Fields) -> Step:
    """Returns the step for something that a job names, and that no file defines."""
    origin = replace(_origin(plan, kind, name, place, fields), stand_in=plan.request.is_import)
    return Step(
        kind=kind,
        name=name,
        action=Action.CREATE,
        place=place,
        after=fields,
        changes=merging.differences({}, fields),
        origin=origin,
    )


def plan_leftovers(plan: Plan, specs: Callable[[], Iterator[JobSpec]]) -> None:
    """Plans what came from this source and has left its files. `specs` are the remaining jobs'."""

    @cache
    def in_use() -> set[tuple[Kind, str]]:
        named = (each for spec in specs() for each in references.named_by(spec))
        return {(_USED_AS[each.use], each.name) for each in named if each.use in _USED_AS}

    team, defined = plan.team, {(step.kind, step.name) for step in plan.value_steps}
    own_calendars = {name for name, each in team.calendars.items() if each.team_id == team.id}
    stored = {
        Kind.CALENDAR: own_calendars,
        Kind.RESOURCE: team.resources,
        Kind.GLOBAL: team.globals,
    }
    for (kind, name), origin in team.origins.items():
        if (
            kind not in stored
            or (kind, name) in defined
            or not merging.is_own(origin, plan.request)
        ):
            continue
        if name not in stored[kind]:
            plan.forgotten.append(origin)
            continue
        step = Step(kind=kind, name=name, note=merging.LEFTOVER)
        is_busy = kind is Kind.RESOURCE and name in team.busy_resources
        is_shared = kind is Kind.CALENDAR and team.calendars[name].used_elsewhere
        if is_busy or is_shared or (kind, name) in in_use():
            step.note = "It is no longer in the files, and stays because it is in use."
        elif plan.request.prune:
            step.action, step.note = Action.DELETE, ""
            plan.forgotten.append(origin)
        plan.value_steps.append(step)
