"""A task's progress, as a page and in the API."""

from collections.abc import Sequence

import sqlalchemy as sa
from flask import Blueprint, Response, jsonify, make_response
from sqlalchemy.exc import SQLAlchemyError

from portal.db import db, get
from portal.errors import Forbidden
from portal.tasks.models import FINISHED, Task, TaskState, mark_seen
from portal.web.access import actor, signed_in
from portal.web.api import Output, api_blueprint
from portal.web.pages import htmx, page, redirect_to

blueprint = Blueprint("tasks", __name__, url_prefix="/tasks")
api = api_blueprint("tasks")


class TaskInfo(Output):
    id: int
    title: str
    state: TaskState
    done: int
    total: int | None
    outcome: str | None


def accepted(task: Task) -> Response:
    """The API's answer to a request that has become a task."""
    info = TaskInfo.model_validate(task).model_dump()
    headers = {"Location": f"/api/v1/tasks/{task.id}"}
    return make_response(jsonify(message="Being processed.", task=info), 202, headers)


def _own_task(task_id: int) -> Task:
    task = get(Task, task_id, "task")
    if not db.session.scalar(sa.select(Task.is_own(actor())).where(Task.id == task.id)):
        raise Forbidden("Only whoever started this task can see it.")
    mark_seen(actor(), [task])
    return task


@blueprint.app_template_global()
def finished_tasks() -> Sequence[Task]:
    """The signed-in person's finished tasks that they have not seen.

    Every page announces these, because there may be no mail server to do so.
    """
    unseen = (
        sa.select(Task).filter_by(owner_id=actor().id, seen=False).where(Task.state.in_(FINISHED))
    )
    try:
        return db.session.scalars(unseen.order_by(Task.id.desc()).limit(3)).all()
    except SQLAlchemyError:  # the error page for a database outage calls this too
        return []


@blueprint.get("/<int:task_id>")
@signed_in
def show(task_id: int) -> Response:
    return page("tasks/show.html", task=_own_task(task_id))


@blueprint.post("/<int:task_id>/seen")
@signed_in
def close_notice(task_id: int) -> Response:
    _own_task(task_id)
    return make_response("") if htmx else redirect_to("tasks.show", task_id=task_id)


@api.get("/tasks/<int:task_id>")
@signed_in
@api.output(TaskInfo)
def read_task(task_id: int) -> Task:
    return _own_task(task_id)
