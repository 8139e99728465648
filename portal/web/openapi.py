"""Adds what all calls share to the OpenAPI document, and serves a page for browsing it."""

import re
from collections import defaultdict
from typing import Any, cast

from apiflask import APIFlask
from flask import Blueprint, Response, current_app

from portal.web.access import public, scope_for
from portal.web.pages import page

blueprint = Blueprint("api_docs", __name__)

_ERRORS = {
    "401": "The token is missing or not valid",
    "403": "The caller does not have access",
    "404": "Not found",
    "409": "The request conflicts with the current state",
    "413": "The body is too large",
    "422": "The input is not valid",
    "429": "Too many requests, or too much work is waiting; see Retry-After",
    "503": "The database is unavailable; see Retry-After",
}
_SCHEMAS = {
    "Error": {
        "type": "object",
        "required": ["message", "detail"],
        "properties": {
            "message": {"type": "string"},
            "detail": {"type": "object", "additionalProperties": {"type": "string"}},
        },
    },
    "BeingProcessed": {
        "type": "object",
        "required": ["message", "task"],
        "properties": {
            "message": {"type": "string"},
            "task": {"$ref": "#/components/schemas/TaskInfo"},
        },
    },
}


def _json_response(description: str, schema: str) -> dict[str, Any]:
    return {
        "description": description,
        "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}},
    }


def _complete(spec: dict[str, Any]) -> dict[str, Any]:
    spec["components"]["schemas"] |= _SCHEMAS
    spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for rule in current_app.url_map.iter_rules():
        view = current_app.view_functions[rule.endpoint]
        calls = spec["paths"].get(re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule), {})
        for method in calls.keys() & {each.lower() for each in rule.methods or ()}:
            call = calls[method]
            call["responses"] |= {
                status: _json_response(text, "Error") for status, text in _ERRORS.items()
            }
            if roles := getattr(view, "roles", None):
                call["security"], call["x-roles"] = [{"token": []}], sorted(roles)
                call["x-scope"] = scope_for(rule.endpoint, method.upper())
            if getattr(view, "may_be_a_task", False):
                call["responses"]["202"] = _json_response("Being processed", "BeingProcessed")
            if getattr(view, "idempotent", False):
                call["parameters"].append(
                    {"in": "header", "name": "Idempotency-Key", "schema": {"type": "string"}}
                )
            if body := call.get("requestBody"):
                name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                body["required"] = "required" in spec["components"]["schemas"][name]
    return spec


@blueprint.get("/api-docs")
@public
def show() -> Response:
    spec, by_tag = cast(dict[str, Any], cast(APIFlask, current_app).spec), defaultdict(list)
    for path, calls in spec["paths"].items():
        for method, call in calls.items():
            by_tag[call["tags"][0]].append((method.upper(), path, call))
    return page(
        "api.html", by_tag=dict(sorted(by_tag.items())), schemas=spec["components"]["schemas"]
    )


def init_app(app: APIFlask) -> None:
    app.openapi_version = "3.1.0"
    app.config.update(AUTO_SERVERS=False)
    app.spec_processor(_complete)  # type: ignore[arg-type]
    app.register_blueprint(blueprint)
