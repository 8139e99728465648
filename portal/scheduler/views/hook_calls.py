"""The trigger and ping URLs themselves. They need no token, as the URL is the credential."""

from collections.abc import Iterator
from typing import Annotated, Any

from flask import Response, request
from pydantic import BaseModel, Field
from werkzeug.exceptions import RequestEntityTooLarge

from portal.clock import utcnow
from portal.errors import Forbidden, TooLarge, TooMany
from portal.executor.spool import CHUNK
from portal.fields import Line, parse
from portal.runtime.encryption import decrypt
from portal.scheduler.hooks import deliveries, ping_requests, pings, triggers, webhooks
from portal.scheduler.hooks.managing import PATHS
from portal.scheduler.hooks.models import Hook, HookKind, Outcome
from portal.scheduler.hooks.ping_requests import Ping, PingKind
from portal.scheduler.runs.business_dates import BusinessDate
from portal.web.access import public
from portal.web.api import Output, api_blueprint
from portal.web.security import accepts, is_within

api = api_blueprint("triggers and pings")

MAX_RATE = 120  # requests a minute, to one URL
MAX_DELIVERY = 25 * 2**20  # as much as GitHub sends
MAX_PING = 100 * 2**20

_TRIGGER, _PING = (f"{PATHS[kind]}/<key>" for kind in (HookKind.TRIGGER, HookKind.PING))


class Delivered(Output):
    outcome: Outcome
    detail: str
    run_id: int | None


def _limit_rate(hook: Hook, event: str, scope: str = "deliveries") -> None:
    if not is_within(f"{MAX_RATE} per minute", scope, hook.digest):
        why = f"This URL takes {MAX_RATE} requests a minute."
        deliveries.note_rate_limit(hook, event, why, utcnow())
        raise TooMany(why)


def _verified_body(hook: Hook, headers: webhooks.Headers) -> bytes:
    too_large = TooLarge(f"The body is over {MAX_DELIVERY // 2**20} MB.")
    try:
        body = request.get_data()
    except RequestEntityTooLarge:
        raise too_large from None
    if len(body) > MAX_DELIVERY:  # a body with no stated length is cut off without an error
        raise too_large
    if hook.sealed:
        webhooks.verify(decrypt(hook.sealed), headers, body, utcnow())
    return body


def _form() -> dict[str, str]:
    try:
        return request.form.to_dict()
    except RequestEntityTooLarge:
        raise TooLarge("The form has too many parts.") from None


@api.post(_TRIGGER, strict_slashes=False)
@public
@accepts(MAX_DELIVERY + 1)
@api.output(Delivered, 202)
@api.also(200, "It was ignored, or it repeats an earlier delivery", Delivered)
def trigger(key: str) -> tuple[Delivered, int]:
    """Starts the URL's job. The body may be any JSON or form."""
    hook = deliveries.hook_for(HookKind.TRIGGER, key)
    headers = {name.lower(): value for name, value in request.headers}
    event = webhooks.event_of(headers)
    try:
        body = _verified_body(hook, headers)
    except (Forbidden, TooLarge) as refusal:
        # These have their own limit, so that someone without the secret cannot block the sender.
        _limit_rate(hook, event, "unverified deliveries")
        deliveries.record_refusal(hook.id, event, Outcome.REFUSED, refusal.message, utcnow())
        raise
    _limit_rate(hook, event)
    with deliveries.recording_refusals(hook, event, utcnow()):
        fields = webhooks.Fields(headers, webhooks.document_of(body, _form, request.is_json))
        done = triggers.deliver(hook, key, fields, webhooks.key_of(headers, body), utcnow())
    return Delivered.model_validate(done), 202 if done.outcome is Outcome.STARTED else 200


class PingQuery(BaseModel):
    rid: Annotated[Line, Field(max_length=200)] = ""
    business_date: BusinessDate | None = None


def _ping_body() -> Iterator[bytes]:
    try:
        while data := request.stream.read(CHUNK):
            yield data
    except RequestEntityTooLarge:  # the ping still counts, as its result matters more
        yield f"\n[... The body is over {MAX_PING // 2**20} MB, so it is cut off here ...]\n".encode()


# A doubled slash must not be answered with a redirect, which curl would take for a success.
_AS_A_PING: dict[str, Any] = {
    "methods": ["GET", "POST"],
    "strict_slashes": False,
    "merge_slashes": False,
}


@api.route(_PING, **_AS_A_PING)
@api.route(f"{_PING}/<suffix>", **_AS_A_PING)
@public
@accepts(MAX_PING)
@api.file("text/plain")
def ping(key: str, suffix: str = PingKind.SUCCESS) -> Response:
    """Reports on a placeholder. The suffix is start, fail, log or an exit code."""
    hook = deliveries.hook_for(HookKind.PING, key)
    _limit_rate(hook, "")
    with deliveries.recording_refusals(hook, "", utcnow()):
        asked = parse(PingQuery, request.args.to_dict())
        kind, exit_code = ping_requests.read_suffix(suffix)
        body = ping_requests.ends_of(_ping_body(), key)
        pings.receive(key, Ping(kind, exit_code, asked.rid, asked.business_date, body), utcnow())
    return Response("OK", mimetype="text/plain", headers={"Cache-Control": "no-store"})
