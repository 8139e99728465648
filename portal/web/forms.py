"""What was typed into a form, and what was wrong with it. The rules are Pydantic models."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar, get_origin
from zoneinfo import ZoneInfo

from flask import Response, request
from werkzeug.datastructures import MultiDict

from portal import failures
from portal.errors import Invalid, NotFound, Refusal
from portal.fields import M, parse
from portal.timetable import parsing, range_ends
from portal.web.pages import page, polled_part, reader_zone

T = TypeVar("T")


class Form:
    def __init__(self, initial: Mapping[str, Any] | None = None, posted: bool = True) -> None:
        """`posted` is False for a form that shares its page with the one that was sent."""
        self.posted = posted and request.method == "POST"
        self.values: MultiDict[str, Any] = MultiDict(request.form if self.posted else initial)
        self.errors: dict[str, str] = {}
        self.status: int | None = None
        self._gathering = False
        self._shown: set[str] = set()

    def text(self, name: str) -> str:
        value = self.values.get(name)
        return "" if value is None else str(value)

    def parse(self, model: type[M], **more: object) -> M:
        """Validates the form with a model that has the same field names. Omits empty fields."""
        data: dict[str, object] = {}
        for name, field in model.model_fields.items():
            if get_origin(field.annotation) is list:
                data[name] = self.values.getlist(name)
            elif self.text(name):
                data[name] = self.text(name)
        data |= more
        return parse(model, {name: value for name, value in data.items() if value is not None})

    def read(self, name: str, convert: Callable[[str], T]) -> T | None:
        """Converts a field's text for a model to check. Returns None if the field is empty."""
        text = self.text(name)
        try:
            return convert(text) if text.strip() else None
        except ValueError as error:
            self.fail(name, failures.describe_value(error))
            return None

    def fail(self, name: str, message: str) -> None:
        if not self._gathering:
            raise Invalid(message, name)
        self.errors[name] = message

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Collects all of the block's errors, instead of stopping at the first."""
        self._gathering = True
        try:
            yield
        finally:
            self._gathering = False
        if self.errors:
            raise Invalid(*reversed(next(iter(self.errors.items()))))

    def moment(self, name: str, zone: ZoneInfo | None = None) -> datetime | None:
        return self.read(name, lambda text: parsing.moment(text, zone or reader_zone()))

    def last_moment(self, name: str, zone: ZoneInfo | None = None) -> datetime | None:
        """For the end of a range: "14:26" is read as 14:26:59.999999."""
        return self.read(name, lambda text: range_ends.last_moment(text, zone or reader_zone()))

    def seconds(self, name: str) -> float | None:
        return self.read(name, parsing.seconds)

    @classmethod
    def blank(cls) -> "Form":
        return cls(posted=False)

    @classmethod
    def from_query(cls) -> "Form":
        """A form whose values are in the query string, such as a list's filters."""
        return cls(request.args, posted=False)

    @contextmanager
    def attempt(self, kind: type[Refusal] = Refusal) -> Iterator[None]:
        """Catches a refusal in the block, and keeps its messages to show beside their fields."""
        try:
            yield
        except NotFound:
            raise
        except kind as refusal:
            self.status = refusal.status
            for path, message in (refusal.fields or {"": refusal.message}).items():
                self.errors.setdefault(self._field_for(path), message)

    def _field_for(self, path: str) -> str:
        """The error at "env.HOME" belongs beside the field "env"."""
        while path not in self.values and "." in path:
            path = path.rpartition(".")[0]
        return path

    def error_beside(self, name: str) -> str | None:
        self._shown.add(name)
        return self.errors.get(name)

    @property
    def loose_errors(self) -> list[str]:
        """The errors that belong to no field, which are shown above the form.

        A browser sends nothing for a box that is not ticked, so drawn fields count as sent ones do.
        """
        fields = {*self.values, *self._shown}
        return [message for name, message in self.errors.items() if name not in fields]

    def page(self, template: str, **context: object) -> Response:
        response = page(template, **{"form": self, **context})
        if self.status and not polled_part():  # htmx would drop the part
            response.status_code = self.status
        return response
