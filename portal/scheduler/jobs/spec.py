"""A job's definition as Rota uses it: its settings, and one payload of a known kind.

`body.py` has the flat form in which the API, the job form and the database hold the same thing.
"""

from collections.abc import Collection
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Field, ValidationInfo, field_validator

from portal.accounts.models import DEFAULT_POOL
from portal.calendars.editing import days_of
from portal.executor.field_types import Unit, VariableName
from portal.executor.payloads import ExecutablePayload
from portal.executor.payloads.base import BasePayload
from portal.executor.template_checks import Known
from portal.fields import AnyCase, Input, Line, Name, Required, Slug, Text
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.output_references import ForEach, OutputName, OutputReference
from portal.scheduler.jobs.parameters import MAX_PARAMETERS, Parameter
from portal.timetable.schedule import STORED, Schedule
from portal.timetable.windows import Window

DAY = 86400
MAX_TIME = 366 * DAY
ITEMS = "ROTA_ITEMS"  # no input can have this name


def _job_name(name: str) -> str:
    if name.startswith("@"):
        raise ValueError("A name cannot begin with '@'.")
    if "/" in name:
        raise ValueError("A name cannot hold '/', which separates a team's name from a job's.")
    return name


def _condition(text: str, info: ValidationInfo) -> str:
    return text if info.context is STORED else str(conditions.parse(text))


# Another job, by name or as team/name. A version stores "@" and its id, which survives a rename.
Reference = Annotated[Line, Field(max_length=200), Required]
ConditionText = Annotated[Text, AfterValidator(_condition)]
JobName = Annotated[Name, AfterValidator(_job_name)]
TimeLimit = Annotated[float, Field(ge=0.1, le=MAX_TIME)]
Units = Annotated[int, Field(ge=1, le=1_000_000)]


class Overlap(StrEnum):
    SKIP = "skip"
    QUEUE = "queue"
    ALLOW = "allow"
    REPLACE = "replace"


class Missed(StrEnum):
    LATEST = "latest"
    ALL = "all"
    SKIP = "skip"


class Box(Input):
    """A box holds jobs and runs nothing itself. These conditions replace the rules for its end."""

    success: ConditionText | None = None
    failure: ConditionText | None = None


class BoxPayload(BasePayload):
    kind: Literal["box"] = "box"
    box: Box

    @property
    def output_names(self) -> set[str]:
        return set()


class PlaceholderPayload(BasePayload):
    kind: Literal["placeholder"] = "placeholder"
    placeholder: bool = Field(False, description="It runs elsewhere; the API sets its status.")


class UnreadablePayload(BasePayload):
    """Stands in for a stored version that is not valid, so that it can be shown and saved again."""

    kind: Literal["unreadable"] = "unreadable"


UNREADABLE = "Rota cannot read this job. Save it again."

# The kinds that a person can choose. The executor never sees a box or a placeholder.
ValidPayload = ExecutablePayload | BoxPayload | PlaceholderPayload
Payload = ValidPayload | UnreadablePayload


class Labels(Input):
    name: JobName
    description: Annotated[Text, Field(max_length=2000)] = ""
    tags: list[Slug] = Field([], max_length=20)


class RunSettings(Input):
    """Where and when a job runs, and what happens if it fails, whatever its payload."""

    pool: Slug = DEFAULT_POOL
    machine: Slug | None = Field(None, description="The one machine of its pool that runs it.")
    on_every_machine: bool = Field(False, description="Fan out over the machines of its pool.")

    schedule: Schedule | None = None
    overlap: Annotated[Overlap, AnyCase] = Overlap.SKIP
    missed: Annotated[Missed, AnyCase] = Missed.LATEST
    max_late: Annotated[Annotated[int, Field(ge=0, le=MAX_TIME)] | None, Unit.SECONDS] = 3600
    timeout: Annotated[TimeLimit | None, Unit.SECONDS] = DAY
    retries: int = Field(0, ge=0, le=20)
    retry_delay: Annotated[float, Unit.SECONDS] = Field(30, ge=0, le=DAY)
    retry_timeouts: bool = True
    safe_to_repeat: bool = False
    repair_job: Reference | None = None

    condition: ConditionText | None = None
    window: Window | None = None
    in_box: Reference | None = None
    box_terminator: bool = Field(False, description="Its failure ends its box.")
    job_terminator: bool = Field(False, description="Its box's failure ends it.")

    parameters: list[Parameter] = Field(
        [], max_length=MAX_PARAMETERS, description="The values that a run can be given."
    )
    date_offset: int = Field(
        0, ge=-31, le=31, description="Business days from the day of a run to its business date."
    )
    inputs: dict[VariableName, OutputName] = Field(
        {}, max_length=50, description="Each variable, and the output that it gets: extract.rows."
    )
    for_each: ForEach = Field(None, description="A list, or an output that holds a JSON list.")
    max_parallel: int = Field(10, ge=1, le=1000, description="How many items run at once.")
    resources: dict[Slug, Units] = Field(
        {}, max_length=20, description="The units that a run takes of each of these resources."
    )
    deadline: Schedule | None = Field(None, description="The times by which it must succeed.")

    @field_validator("schedule", "deadline")
    @classmethod
    def _with_calendars(cls, schedule: Schedule | None) -> Schedule | None:
        if schedule:
            schedule.use_calendars(days_of)
        return schedule


class JobSpec(RunSettings, Labels):
    payload: Annotated[Payload, Discriminator("kind")]

    @property
    def is_executable(self) -> bool:
        return isinstance(self.payload, ExecutablePayload)

    @property
    def is_placeholder(self) -> bool:
        return isinstance(self.payload, PlaceholderPayload)

    @property
    def box(self) -> Box | None:
        return self.payload.box if isinstance(self.payload, BoxPayload) else None

    @property
    def lacks_time_limit(self) -> bool:
        """A box needs no limit, since each of its members has its own."""
        return self.is_executable and self.timeout is None

    @property
    def terms(self) -> list[Term]:
        """The terms of the condition for its start, without those of a box's end."""
        if not self.condition:
            return []
        return list(conditions.terms(conditions.parse_accepted(self.condition)))

    @property
    def conditions(self) -> list[str]:
        ends = (self.box.success, self.box.failure) if self.box else ()
        return [text for text in (self.condition, *ends) if text]

    @property
    def calendars(self) -> dict[str, str]:
        """The calendars that it names, each with the first field that does."""
        found: dict[str, str] = {}
        for field, schedule in (("schedule", self.schedule), ("deadline", self.deadline)):
            for name in schedule.calendars if schedule else ():
                found.setdefault(name, field)
        if self.window and self.window.except_on:
            found.setdefault(self.window.except_on, "window")
        return found

    @property
    def fans_out(self) -> bool:
        return self.for_each is not None or self.on_every_machine

    @property
    def output_references(self) -> dict[str, OutputReference]:
        """The outputs that it reads, by the variable that gets each. The list is under ITEMS."""
        listed = {ITEMS: self.for_each} if isinstance(self.for_each, str) else {}
        return {name: OutputReference.parse(text) for name, text in (self.inputs | listed).items()}

    @property
    def declared(self) -> dict[str, Parameter]:
        """Its own parameters, by name. Its boxes may give it more."""
        return {parameter.name: parameter for parameter in self.parameters}

    @property
    def own_names(self) -> dict[str, Collection[str]]:
        """The names that no parameter may have, by the field that gives them."""
        return self.payload.own_names | {"inputs": self.inputs}

    def check_values(self, from_boxes: Collection[str] | None = None) -> None:
        """Refuses a template that would not be filled in, and an input whose name is not safe.

        `from_boxes` has the parameters that its boxes give it, if those are known yet.
        """
        is_known = from_boxes is not None or not self.in_box
        names = {*self.declared, *(from_boxes or ())} if is_known else None
        self.payload.check(Known(self.inputs, self.fans_out, names))

    @property
    def when_words(self) -> str:
        if self.schedule:
            and_condition = ", when its condition holds" if self.condition else ""
            return self.schedule.describe() + and_condition
        if self.in_box:
            return "With its box"
        if self.is_placeholder:
            return "Runs elsewhere"
        return "When its condition holds" if self.condition else "On demand only"
