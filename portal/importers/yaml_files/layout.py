"""What a file may hold. The reader and the JSON Schema take their keys and types from here."""

from copy import copy
from typing import TYPE_CHECKING

from pydantic import Field, create_model

from portal.alerts.new_rules import NewRule
from portal.calendars.editing import Contents
from portal.executor.field_types import VariableName
from portal.fields import Input, Slug
from portal.scheduler.actions.set_resources import NewResource
from portal.scheduler.actions.set_values import GlobalText
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.spec import JobName, Units

# A key at the top of a file that begins with this is not read, so it can hold anchors.
EXTENSION_PREFIX = "x-"


class JobOptions(Input):
    """What a job in a file may have beside its body."""

    team: Slug | None = Field(None, description="It must be the team that the files name.")
    renamed_from: JobName | None = Field(
        None, description="Its earlier name, so that it keeps its history."
    )
    confirm: bool = Field(False, description="Accepts a warning that would refuse this job.")


class JobEntry(JobOptions, JobBody):
    pass


class CalendarEntry(Contents):
    name: Slug


class GlobalEntry(Input):
    name: VariableName
    value: GlobalText


if TYPE_CHECKING:

    class _RuleFields(Input): ...
else:
    # A file names its team once and a rule's job by name, so those fields are left out.
    _RuleFields = create_model(
        "RuleFields",
        __base__=Input,
        **{
            name: (field.annotation, copy(field))
            for name, field in NewRule.model_fields.items()
            if name not in ("team", "job_id", "company")
        },
    )


class AlertEntry(_RuleFields):
    job: JobName | None = Field(None, description="By default, all of the team's jobs.")
    target: str = Field("", description="An email address, or a topic of the desk.")
    address: Slug | None = Field(None, description="The name of one of the team's private URLs.")


class TeamEntry(Input):
    team: Slug | None = None


class Definitions(TeamEntry):
    """A team's jobs, calendars, globals, resources and alert rules."""

    calendars: dict[Slug, Contents | None] | list[CalendarEntry] = Field({})
    globals: dict[VariableName, GlobalText] | list[GlobalEntry] = Field(
        {}, description="A value here is used only when the global is first made."
    )
    resources: dict[Slug, Units] | list[NewResource] = Field({})
    jobs: list[JobEntry] = Field([])
    alerts: list[AlertEntry] = Field([])
