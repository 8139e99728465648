"""Puts the failure of any outgoing connection into words."""

import errno
import http.client
import re
import socket
import ssl
import traceback
import zlib

from urllib3 import exceptions as urllib3_errors

from portal import failures
from portal.errors import Refusal
from portal.text import one_line

TIMED_OUT = "The server did not answer in time."
CLOSED = "The server closed the connection before it had answered."
_UNREACHABLE = "There is no route to the server. Check its address, and this machine's network."
_FORBIDDEN = "This machine does not allow the connection. Check its firewall."
_BY_ERRNO = {
    errno.ENETUNREACH: _UNREACHABLE,
    errno.ENETDOWN: _UNREACHABLE,
    errno.EHOSTUNREACH: _UNREACHABLE,
    errno.EHOSTDOWN: _UNREACHABLE,
    errno.EADDRNOTAVAIL: _UNREACHABLE,
    errno.EAFNOSUPPORT: _UNREACHABLE,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
}

_UNKNOWN_AUTHORITY = (
    "Rota does not know who issued it. To trust it, add it or the authority that issued it to "
    "ROTA_CA_FILE."
)
_ANOTHER_HOST = "it is for another host. Use a name that the certificate has."
# By OpenSSL's verification code.
_CERTIFICATE_FAULTS = {
    **dict.fromkeys((2, 18, 19, 20, 21), _UNKNOWN_AUTHORITY),
    9: "it is not valid yet. Check this machine's clock.",
    10: "it has expired. Ask the server's owner to renew it.",
    23: "it has been revoked.",
    62: _ANOTHER_HOST,
    64: _ANOTHER_HOST,
}
_NOT_TLS = ("WRONG_VERSION_NUMBER", "UNKNOWN_PROTOCOL", "RECORD_LAYER_FAILURE")
# The text of these repeats a URL or a header, either of which may hold a secret.
_BAD_ADDRESS = (urllib3_errors.LocationValueError, http.client.InvalidURL, UnicodeError)


class CannotConnect(OSError):
    """A connection failed, and the message is already a sentence for a person."""


def describe(error: BaseException) -> str:
    """Says why a connection failed, and what to check. It never repeats the address."""
    if isinstance(error, Refusal | CannotConnect):
        return str(error)
    if isinstance(error, _BAD_ADDRESS):
        return "Its address is not valid."
    if isinstance(error, urllib3_errors.ProxyError):
        return f"The proxy in ROTA_PROXY did not connect. {describe(error.original_error)}"
    if inner := _wrapped_by(error):
        return describe(inner)
    return _describe_innermost(error)


def raw(error: BaseException) -> str:
    """The innermost error's own text, for the log. Those around it repeat a URL's secrets."""
    while not isinstance(error, _BAD_ADDRESS) and (inner := _wrapped_by(error)):
        error = inner
    is_safe = isinstance(error, ssl.SSLError) or (
        isinstance(error, OSError | http.client.HTTPException | Refusal)
        and not isinstance(error, (ValueError, *_BAD_ADDRESS))
    )
    name = type(error).__name__
    return f"{name}: {one_line(error, 500)}" if is_safe else name + _place_of(error)


def _place_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def _wrapped_by(error: BaseException) -> BaseException | None:
    inner = [getattr(error, "reason", None), *error.args, error.__cause__]
    return next((each for each in inner if isinstance(each, BaseException)), None)


def _describe_innermost(error: BaseException) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            fault = _CERTIFICATE_FAULTS.get(error.verify_code)
            reason = fault or f"it did not pass a check ({error.verify_message.rstrip('.')})."
            return f"Its certificate was refused: {reason}"
        case ConnectionRefusedError():
            return "The server refused the connection. Check its port, and that it is running."
        case ConnectionError() | ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return CLOSED
        case ssl.SSLError() if getattr(error, "reason", None) in _NOT_TLS:
            return "The server does not use TLS on that port. Check the scheme and the port."
        case ssl.SSLError():
            return (
                "Rota and the server could not agree on a secure connection. It may ask for a "
                "client certificate, or for a version of TLS that is too old."
            )
        case socket.gaierror(errno=socket.EAI_AGAIN):
            return "The server's name could not be looked up just now. Check this machine's DNS."
        case socket.gaierror():
            return "The server's name was not found. Check its spelling."
        case TimeoutError() | urllib3_errors.TimeoutError():
            return TIMED_OUT
        case http.client.IncompleteRead():
            return "The server closed the connection in the middle of its answer."
        case http.client.BadStatusLine():
            return f"The server did not answer in HTTP. It said “{one_line(error, 100)}”."
        case http.client.HTTPException() | urllib3_errors.HTTPError() | zlib.error():
            return "The server's answer is malformed, so Rota could not read it."
        case ValueError():
            return "Its address or one of its headers is not valid."
        case OSError(errno=int(number)):
            return _BY_ERRNO.get(number) or failures.describe(error)
        case OSError() if tunnel := re.match("Tunnel connection failed: (.+)", str(error)):
            return f"The proxy answered {one_line(tunnel[1], 100)}."
    return failures.internal(error)
