"""Reads a webhook's request: its signature, its id and its fields. These are pure rules."""

import base64
import hashlib
import hmac
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from portal import failures
from portal.errors import Forbidden, Invalid, TooLarge
from portal.executor import exact_json

MAX_VALUES = 1_000_000

_START_OF_JSON = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s]*[{\[]")  # after any byte order mark
_HEADER = "header:"
# These hold credentials, which must not become a run's values, or be guessed at with a filter.
_PRIVATE_HEADERS = ("authorization", "cookie", "x-gitlab-token", "x-rota-token")
_TOKEN_HEADERS = ("x-gitlab-token", "x-rota-token")
_EVENT_HEADERS = ("x-github-event", "x-gitlab-event", "x-event-key")
# Each of these stays the same when its sender tries a delivery again.
_ID_HEADERS = ("idempotency-key", "x-github-delivery", "webhook-id")
# Seconds by which the time in a Standard Webhooks signature may differ from Rota's.
_TOLERANCE = 300

Headers = Mapping[str, str]  # by their names in lower case


def event_of(headers: Headers) -> str:
    return next(filter(None, map(headers.get, _EVENT_HEADERS)), "")


def verify(secret: str, headers: Headers, body: bytes, now: datetime) -> None:
    """Raises Forbidden unless the request is signed with the secret, or carries it."""
    proofs = {name: secret for name in _TOKEN_HEADERS if name in headers}
    if "x-hub-signature-256" in headers:
        signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
        proofs["x-hub-signature-256"] = f"sha256={signature}"
    # A header's bytes arrive as Latin-1.
    sent = {name: headers[name].strip().encode("latin-1", "replace") for name in proofs}
    if any(hmac.compare_digest(sent[name], proofs[name].encode()) for name in proofs):
        return
    if "webhook-signature" in headers and _has_standard_signature(secret, headers, body, now):
        return
    if wrong := next(iter(proofs), "webhook-signature" if "webhook-signature" in headers else ""):
        raise Forbidden(f"The header {wrong} does not match this URL's secret.")
    raise Forbidden(
        "This URL has a secret. Sign the body in X-Hub-Signature-256, or send the secret in "
        "X-Gitlab-Token or X-Rota-Token."
    )


def _has_standard_signature(secret: str, headers: Headers, body: bytes, now: datetime) -> bool:
    """This is the scheme of the Standard Webhooks specification."""
    at = headers.get("webhook-timestamp", "")
    if not re.fullmatch("[0-9]{1,12}", at) or abs(int(at) - now.timestamp()) > _TOLERANCE:
        return False
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        signed = f"{headers.get('webhook-id', '')}.{at}.".encode("latin-1") + body
        wanted = b"v1," + base64.b64encode(hmac.new(key, signed, "sha256").digest())
        sent = headers["webhook-signature"].encode("latin-1").split()
        return any(hmac.compare_digest(each, wanted) for each in sent)
    return False


def key_of(headers: Headers, body: bytes) -> str | None:
    """Returns what a repeat of this delivery has too. With no id, two requests are two deliveries."""
    if its_id := next(filter(None, map(headers.get, _ID_HEADERS)), None):
        return hashlib.sha256(its_id.encode()).hexdigest()
    # An older GitLab has only this id, which events that follow from one another share.
    if shared_id := headers.get("x-gitlab-event-uuid"):
        return hashlib.sha256(f"{shared_id}\n".encode() + body).hexdigest()
    return None


def _require_few_values(body: bytes) -> None:
    """Refuses a body with too many JSON or form values, as each takes about 100 bytes once read."""
    if sum(map(body.count, b",[{&")) > MAX_VALUES:
        raise TooLarge(f"The body has more than {MAX_VALUES:,} values.")


def document_of(body: bytes, read_form: Callable[[], dict[str, str]], is_json: bool) -> object:
    """`curl -d` calls any body a form, and GitHub's form has its JSON in the field `payload`."""
    _require_few_values(body)
    text: str | bytes = body
    if not (is_json or _START_OF_JSON.match(body)):
        form = read_form()
        if not re.match(r"\s*\{", text := form.get("payload", "")):
            return form
        _require_few_values(text.encode())
    try:
        return exact_json.loads(text) if text.strip() else {}
    except RecursionError:
        raise Invalid("The body is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON. {failures.describe_json(error)}") from None


@dataclass(frozen=True)
class Fields:
    headers: Headers
    document: object

    def text(self, path: str) -> str | None:
        """Returns None if the field is missing or null. A list or an object is given as JSON."""
        found: object
        if path.lower().startswith(_HEADER):
            name = path[len(_HEADER) :].strip().lower()
            found = None if name in _PRIVATE_HEADERS else self.headers.get(name)
        else:
            found = _at(self.document, path)
        try:
            return found if found is None or isinstance(found, str) else exact_json.dumps(found)
        except RecursionError:
            raise Invalid(f"The field {path} is nested too deeply.") from None

    def why_filtered_out(self, wanted: Mapping[str, Sequence[str]]) -> str | None:
        for path, patterns in wanted.items():
            if (text := self.text(path)) is None:
                return f"It has no field {path}."
            if not any(fnmatchcase(text, re.sub(r"([\[?])", r"[\1]", it)) for it in patterns):
                return f"Its {path} is “{text[:100]}”."
        return None


def _at(document: object, path: str) -> object:
    if isinstance(document, dict) and path in document:  # a form's field may have a dot in its name
        return document[path]
    first, _, rest = path.partition(".")
    inner = document.get(first) if isinstance(document, dict) else None
    if isinstance(document, list) and re.fullmatch("-?[0-9]{1,9}", first):
        with suppress(IndexError):
            inner = document[int(first)]
    return _at(inner, rest) if rest and inner is not None else inner
