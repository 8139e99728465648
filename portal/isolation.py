"""Keeps one bad row from stopping the others.

A database outage is not the fault of any row, so its error is raised, and the caller tries again.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from portal.db import OUTAGES, db, transaction
from portal.errors import Refusal

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

OnFailure = Callable[[str], object]


@contextmanager
def catch_failure(on_failure: OnFailure = lambda _: None) -> Iterator[None]:
    """Catches the block's error, and gives `on_failure` a message that any user may be shown."""
    try:
        yield
    except OUTAGES:
        raise
    except Refusal as refusal:
        on_failure(refusal.message)
    except Exception as error:
        # The error's text may hold another team's data, so only the log gets it.
        log.exception("A step failed for one row. The other rows are not affected")
        on_failure(f"An internal error ({type(error).__name__}), which Rota's log describes.")


@contextmanager
def isolated(on_failure: OnFailure = lambda _: None) -> Iterator[None]:
    """As `catch_failure`, in a transaction. A failure undoes only the block's own writes."""
    with transaction(), catch_failure(on_failure), db.session.begin_nested():
        yield


def in_one_batch(
    items: Sequence[T], act: Callable[[Sequence[T]], R], on_failure: Callable[[T, str], object]
) -> list[R]:
    """Calls `act` with all the items in one transaction or, if that fails, with each item alone.

    Returns the result of each call that succeeded.
    """
    try:
        with transaction():
            return [act(items)]
    except OUTAGES:
        raise
    except Exception:
        results = []
        for item in items:
            with isolated(partial(on_failure, item)):
                results.append(act([item]))
        return results
