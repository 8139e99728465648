"""What every API call shares."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from apiflask import APIBlueprint
from flask import Request, current_app, request
from pydantic import BaseModel, ConfigDict, create_model

from portal import failures
from portal.errors import Invalid
from portal.executor import exact_json
from portal.timetable.words import listed
from portal.web.access import API_PREFIX, View


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True, json_schema_mode_override="serialization")


class JsonRequest(Request):
    def get_json(self, force: bool = False, silent: bool = False, cache: bool = True) -> Any:
        """Reads a missing body as an empty object, because many calls' bodies are optional."""
        try:
            return exact_json.loads(self.get_data() or b"{}")
        except RecursionError:
            raise Invalid("The body is nested too deeply.") from None
        except ValueError as error:
            raise Invalid(f"The body is not valid JSON. {failures.describe_json(error)}") from None


def _refuse_unknown_filters() -> None:
    """A misspelt filter would otherwise select everything. Public URLs take any query."""
    view = current_app.view_functions[request.endpoint or ""]
    if request.method not in ("GET", "HEAD") or not getattr(view, "roles", None):
        return
    known = getattr(view, "filters", ())
    for name, values in request.args.lists():
        if name not in (*known, "limit"):  # which every list takes, even one that has no pages
            choices = f"It has {listed(sorted(known))}." if known else "It has none."
            raise Invalid(f"This call has no filter {name[:50]!r}. {choices}", name[:50])
        if len(values) > 1:
            raise Invalid(f"Give the filter {name} only once.", name)


class Api(APIBlueprint):
    def input(self, model: Any, location: str = "json", **options: Any) -> Callable[[Any], Any]:  # type: ignore[override]
        """A model of the query string also says which filters the call accepts."""
        read = super().input(model, location=location, **options)

        def mark(view: Any) -> Any:
            if location == "query":
                fields = model.model_fields.items()
                view.__dict__["filters"] = {field.alias or name for name, field in fields}
            return read(view)

        return mark

    def file(self, *kinds: str) -> Callable[[View], View]:
        """Documents a call that answers with something other than JSON."""
        content = {kind: {"schema": {"type": "string"}} for kind in kinds}
        responses: Any = {200: {"description": "The file", "content": content}}
        return self.doc(responses=responses)

    def also(self, status: int, description: str, model: type[BaseModel]) -> Callable[[View], View]:
        """Documents a second good answer. Its model must be some call's `output`."""
        schema = {"$ref": f"#/components/schemas/{model.__name__}"}
        content = {"application/json": {"schema": schema}}
        responses: Any = {status: {"description": description, "content": content}}
        return self.doc(responses=responses)

    if TYPE_CHECKING:
        # APIFlask's types overlook that `output` turns a row into a response.
        def output(self, *args: Any, **kwargs: Any) -> Callable[[Any], Callable[..., Any]]: ...  # type: ignore[override]


def api_blueprint(name: str) -> Api:
    api = Api(f"{name}_api", __name__, url_prefix=API_PREFIX, tag=name)
    api.before_request(_refuse_unknown_filters)
    return api


@cache
def list_of(item: type[BaseModel]) -> type[BaseModel]:
    items = list[item]  # type: ignore[valid-type]
    return create_model(f"{item.__name__}List", items=(items, ...), next=(str | None, None))


def may_be_a_task(view: View) -> View:
    """Documents a call that answers 202 when there is much to do."""
    view.__dict__["may_be_a_task"] = True
    return view
