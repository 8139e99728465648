"""The rules for saving a job's parameters, which also concern its boxes and its members."""

from collections.abc import Mapping

from portal.errors import Invalid
from portal.executor import input_names
from portal.scheduler.jobs import parameters
from portal.scheduler.jobs.catalogue import Catalogue, KnownJob
from portal.scheduler.jobs.parameters import Parameter
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import Secret

Declared = Mapping[str, Parameter]


def from_boxes(catalogue: Catalogue, spec: JobSpec) -> dict[str, Parameter]:
    boxes: dict[str, JobSpec] = {}
    while spec.in_box and spec.in_box not in boxes:  # a cycle of boxes is refused by another rule
        reference = spec.in_box
        boxes[reference] = spec = catalogue.job(id_of(reference)).current_spec
    return parameters.inherited([box.declared for box in boxes.values()])


def check(catalogue: Catalogue, job: KnownJob, spec: JobSpec, before: JobSpec | None) -> None:
    _check_names(catalogue, spec, before)
    if spec.repair_job and spec.repair_job != (before and before.repair_job):
        _check_repair_job(catalogue.job(id_of(spec.repair_job)).current_spec)
    inherited = from_boxes(catalogue, spec)
    _check_with(spec, inherited)
    if job.is_box and (
        before is None or (spec.parameters, spec.in_box) != (before.parameters, before.in_box)
    ):
        given = inherited | spec.declared
        if given or (before and (before.parameters or from_boxes(catalogue, before))):
            _check_members(catalogue, job, given, {job.id})


def _check_repair_job(fixer: JobSpec) -> None:
    if needed := [each.name for each in fixer.parameters if each.must_be_given]:
        message = f"A repair job runs with its defaults, and that one has none for {needed[0]}."
        raise Invalid(message, "repair_job")


def _check_names(catalogue: Catalogue, spec: JobSpec, before: JobSpec | None) -> None:
    # A secret that is made later reaches the job only if it names it, which is refused below.
    new = spec.declared.keys() - (before.declared if before else ())
    secrets = new.difference(catalogue.missing(Secret, new)) if new else set()
    seen = set()
    for index, name in enumerate(each.name for each in spec.parameters):
        why = input_names.why_refused(name, spec.own_names)
        why = why or (f"The team has a secret {name}." if name in secrets else None)
        why = why or (f"{name} is given twice." if name.upper() in seen else None)
        if why:
            raise Invalid(
                f"{why} Give the parameter another name, such as TARGET_{name}.",
                f"parameters.{index}.name",
            )
        seen.add(name.upper())


def _check_with(spec: JobSpec, inherited: Declared) -> None:
    spec.check_values(inherited)
    for name in inherited:
        if why := input_names.why_refused(name, spec.own_names):
            raise Invalid(f"{why} Its box gives it a parameter of that name.", "in_box")
    starts_unasked = spec.schedule or spec.condition or spec.in_box
    for index, parameter in enumerate(spec.parameters):
        if starts_unasked and parameter.must_be_given and parameter.name not in inherited:
            by = "box" if spec.in_box else "schedule" if spec.schedule else "condition"
            also = ", or declare it in the box too" if spec.in_box else ""
            raise Invalid(
                f"{parameter.name} is required, and a run that its {by} starts would have no "
                f"value for it. Give it a default{also}.",
                f"parameters.{index}.default",
            )


def _check_members(
    catalogue: Catalogue, box: KnownJob, inherited: Declared, seen: set[object]
) -> None:
    for member in catalogue.members(box.id):
        try:
            _check_with(member.current_spec, inherited)
        except Invalid as refusal:
            message = f"Its member {member.name} could not run. {refusal.message}"
            raise Invalid(message, "parameters") from None
        if member.is_box and member.id not in seen:
            given = {**inherited, **member.current_spec.declared}
            _check_members(catalogue, member, given, seen | {member.id})
