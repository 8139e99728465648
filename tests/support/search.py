"""Helpers for tests of the search."""

from urllib.parse import urlencode

from portal import derived_data
from portal.clock import utcnow
from portal.search import indexing


def index_all(now=None):
    """Does what a scheduler would, until nothing is left to do."""
    for source in derived_data.SEARCHED:
        while indexing.step(source, now or utcnow()):
            pass


def every_page(api, path, **arguments):
    """Follows `next` to the end, and returns each page."""
    pages = [api("GET", f"{path}?{urlencode(arguments)}")]
    while pages[-1]["next"]:
        pages.append(api("GET", pages[-1]["next"].partition("/api/v1")[2]))
    return pages


def found(api, path, key, **arguments):
    return [each[key] for page in every_page(api, path, **arguments) for each in page["items"]]
