"""Decides which method, headers and body a request keeps when a server redirects it."""

from typing import NamedTuple
from urllib.parse import quote, urljoin

from urllib3 import HTTPHeaderDict
from urllib3.connection import port_by_scheme
from urllib3.util import Url, parse_url

from portal.errors import Forbidden

LIMIT = 5


class Request(NamedTuple):
    method: str
    url: str
    headers: HTTPHeaderDict
    body: bytes | None


class Redirect(NamedTuple):
    before: Request
    status: int
    after: Request
    is_upgrade: bool  # the same address, but with https in place of http

    @property
    def changes_method(self) -> bool:
        return self.before.method != self.after.method


def follow(request: Request, status: int, location: str) -> Redirect:
    """Makes the next request. Headers and a body may hold secrets, so no other server gets them."""
    # The header was decoded as Latin-1, so this escapes the bytes that the server sent.
    url = urljoin(request.url, quote(location.strip(), "%/:?#[]@!$&'()*+,;=", "latin-1"))
    old, new = parse_url(request.url), parse_url(url)
    if new.scheme not in port_by_scheme:
        raise Forbidden("It redirects to an address that is not http or https.")
    made_secure = old.host == new.host and (old.scheme, new.scheme) == ("http", "https")
    is_upgrade = made_secure and old.request_uri == new.request_uri
    method, headers, body = request.method, request.headers.copy(), request.body
    # The server may have acted on the request before it redirected, and must not act twice.
    if status in (302, 303) and not is_upgrade:
        method, body = "HEAD" if method == "HEAD" else "GET", None
        for name in [each for each in headers if each.lower().startswith("content-")]:
            del headers[name]
    if not (made_secure or _server(old) == _server(new)):
        if body:
            raise Forbidden("It redirects to another server, to which a body is not sent.")
        headers.clear()
    return Redirect(request, status, Request(method, url, headers, body), is_upgrade)


def _server(url: Url) -> tuple[str | None, str | None, int | None]:
    return url.scheme, url.host, url.port or port_by_scheme.get(url.scheme or "")
