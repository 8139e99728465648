"""The calls that agents make. They are no part of the API for people's programs."""

import re
from typing import TypeVar

from apiflask import APIBlueprint
from flask import Response, current_app, g, request

from portal import failures
from portal.agent import protocol
from portal.agent.protocol import Answer, Enrol, Identity, Poll, Report, Start
from portal.clock import utcnow
from portal.errors import Invalid
from portal.machines import enrolment
from portal.scheduler.agents import callers, reports
from portal.scheduler.agents.callers import Caller
from portal.scheduler.agents.polls import Polls
from portal.web.access import origin, public

blueprint = APIBlueprint("agent_calls", __name__, url_prefix=protocol.PREFIX, enable_openapi=False)
blueprint.record_once(lambda state: state.app.extensions.update(agent_polls=Polls()))

Message = TypeVar("Message")


def _header(name: str) -> str:
    """A header's text is stored and shown, so only a short, plain value is accepted."""
    text = request.headers.get(name, "")
    return text if re.fullmatch(r"[\w.+!-]{1,40}", text, re.ASCII) else "unknown"


def _credential() -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _caller() -> Caller:
    return callers.identify(_credential(), _header(protocol.INSTANCE_HEADER))


def _check_protocol(caller: Caller | None = None) -> None:
    release = _header(protocol.VERSION_HEADER)
    callers.check_protocol(_header(protocol.PROTOCOL_HEADER), release, caller)


def _body(kind: type[Message]) -> Message:
    try:
        return protocol.read(kind, request.get_data())
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The body is not valid. {failures.describe_json(error)}") from None


def _nonce() -> str:
    return _header(protocol.NONCE_HEADER)


def _polls() -> Polls:
    polls: Polls = current_app.extensions["agent_polls"]
    return polls


def _answer(answer: Answer) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(protocol.write(answer), mimetype="application/json", headers=headers)


@blueprint.post("/enrol")
@public
def enrol() -> Response:
    _check_protocol()
    machine = enrolment.enrol(_credential(), _body(Enrol), origin(), utcnow())
    return _answer(Identity(_nonce(), utcnow(), machine.name, machine.pool))


@blueprint.post("/start")
@public
def start() -> Response:
    _check_protocol(caller := _caller())
    callers.start(caller, _body(Start), _header(protocol.VERSION_HEADER))
    return _answer(Identity(_nonce(), utcnow(), caller.name, caller.pool))


@blueprint.post("/poll")
@public
def poll() -> Response:
    g.is_routine = True
    _check_protocol(caller := _caller())
    return _answer(_polls().answer(caller, _body(Poll), _nonce()))


@blueprint.post("/report")
@public
def report() -> Response:
    """Any version may report, so that an upgrade of the portal loses no running job's result."""
    g.is_routine = True
    caller, given = _caller(), _body(Report)
    reports.take(caller, given, utcnow())
    if given.outcomes:
        _polls().unblock(caller)
    return _answer(Answer(_nonce(), utcnow()))


@blueprint.post("/stop")
@public
def stop() -> Response:
    callers.stop(_caller())
    return _answer(Answer(_nonce(), utcnow()))
