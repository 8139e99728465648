"""How a job names another job's output, as in `extract.rows`, and the list that it fans out over."""

import re
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field

from portal.executor import exact_json
from portal.fields import Line
from portal.text import storable

MAX_ITEMS, MAX_ITEM_LENGTH = 1000, 4000


class OutputReference(NamedTuple):
    job: str  # its name or, in a stored version, "@" and its id
    output: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """A job's name may hold dots, and an output's cannot."""
        job, _, output = text.rpartition(".")
        if not job.strip() or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", output.strip()):
            raise ValueError(
                f"{text[:60]!r} does not name a job and its output. Write it like extract.rows."
            )
        return cls(job.strip(), output.strip())

    def __str__(self) -> str:
        return f"{self.job}.{self.output}"


def _tidy(text: str) -> str:
    return str(OutputReference.parse(text))


def as_items(values: list[object]) -> list[str]:
    """Returns each value as ROTA_ITEM has it: text as it is, and anything else as JSON."""
    if len(values) > MAX_ITEMS:
        raise ValueError(f"The list has {len(values):,} items, and the limit is {MAX_ITEMS:,}.")
    try:
        items = [storable(it if isinstance(it, str) else exact_json.dumps(it)) for it in values]
    except RecursionError:
        raise ValueError("An item is nested too deeply.") from None
    for number, item in enumerate(items, 1):
        if len(item) > MAX_ITEM_LENGTH:
            raise ValueError(f"Item {number} is over the limit of {MAX_ITEM_LENGTH:,} characters.")
    return items


def _list_or_reference(given: object) -> list[str] | str | None:
    if isinstance(given, list):
        return as_items(given)
    if isinstance(given, str) and len(given) <= 300:
        return _tidy(storable(given))
    if given is not None:
        raise ValueError("Give a list, or a job and its output, such as extract.regions.")
    return None


OutputName = Annotated[Line, Field(max_length=300), AfterValidator(_tidy)]
ForEach = Annotated[list[str] | str | None, BeforeValidator(_list_or_reference)]
