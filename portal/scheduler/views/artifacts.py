"""Lists a run's artifacts, and serves each as a download, in the pages and in the API."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote

from flask import Blueprint, Response, request, stream_with_context
from pydantic import BaseModel, Field

from portal.db import settings
from portal.scheduler.runs import history
from portal.scheduler.runs.attempts import artifacts
from portal.scheduler.runs.attempts.artifacts import Listed
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.models import Run, is_parent_run
from portal.web.access import API_PREFIX, actor, viewers
from portal.web.api import Output, api_blueprint, list_of

blueprint = Blueprint("artifacts", __name__, url_prefix="/runs")
api = api_blueprint("artifacts")

SHOWN = 100


class Shown(NamedTuple):
    rows: list[Listed]
    has_more: bool


@blueprint.app_template_global()
def artifacts_of(run: Run) -> Shown:
    """Returns the artifacts of the attempt that is shown, or of a parent run's members."""
    if is_parent_run(run):
        found = artifacts.within(run.id, SHOWN + 1)
    else:
        found = _own(run, request.args.get("attempt", type=int))
    return Shown(found[:SHOWN], len(found) > SHOWN)


def _own(run: Run, attempt_number: int | None) -> list[Listed]:
    attempt = history.attempt_of(run, attempt_number)
    return artifacts.of_attempt(attempt.id) if attempt and attempt.finished_at else []


def _download(run_id: int, number: int, attempt_number: int | None) -> Response:
    """Sends the artifact as an attachment of no known type, so that a browser never displays it."""
    attempt = history.attempt_of(own_run(actor(), run_id), attempt_number)
    artifact, data = artifacts.read(attempt, number)
    name = artifact.name.rpartition("/")[2]
    names = {"filename": (plain := re.sub(r"[^A-Za-z0-9 ._()+,=-]", "_", name))}
    if plain != name:
        names["filename*"] = f"UTF-8''{quote(name, safe='')}"
    response = Response(stream_with_context(data), mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", **names)
    response.content_length = artifact.size
    return response


@blueprint.get("/<int:run_id>/artifacts/<int:number>")
@viewers
def download(run_id: int, number: int) -> Response:
    return _download(run_id, number, request.args.get("attempt", type=int))


class WhichAttempt(BaseModel):
    attempt: int | None = Field(None, description="By default, the last.")


class ArtifactInfo(Output):
    number: int
    name: str = Field(description="The path that its pattern matched.")
    size: int
    is_masked: bool = Field(description="Whether a secret in it was replaced by ***.")
    run_id: int
    attempt: int
    url: str


@api.get("/runs/<int:run_id>/artifacts")
@viewers
@api.input(WhichAttempt, location="query", arg_name="asked")
@api.output(list_of(ArtifactInfo))
def list_artifacts(run_id: int, asked: WhichAttempt) -> dict[str, Any]:
    """For a box or a fan-out, this lists the first 1,000 of its members' artifacts."""
    run, base = own_run(actor(), run_id), settings().address() + API_PREFIX
    found = artifacts.within(run.id, 1000) if is_parent_run(run) else _own(run, asked.attempt)
    return {"items": [each._asdict() | {"url": base + each.path} for each in found]}


@api.get("/runs/<int:run_id>/artifacts/<int:number>")
@viewers
@api.input(WhichAttempt, location="query", arg_name="asked")
@api.file("application/octet-stream")
def download_artifact(run_id: int, number: int, asked: WhichAttempt) -> Response:
    return _download(run_id, number, asked.attempt)
