"""Keeps one bad row from stopping the others.

An outage of the database is no fault of any row, so it is passed on, and the caller tries again.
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
def contained(on_failure: OnFailure = lambda _: None) -> Iterator[None]:
    """If the block fails, `on_failure` gets the cause in words that any user may be shown."""
    try:
        yield
    except OUTAGES:
        raise
    except Refusal as refusal:
        on_failure(refusal.message)
    except Exception as error:
        # Its text may hold another team's data, so that stays in the log.
        log.exception("A step failed for one row. The others go on")
        on_failure(f"An internal error ({type(error).__name__}), which Rota's log describes.")


@contextmanager
def isolated(on_failure: OnFailure = lambda _: None) -> Iterator[None]:
    """As `contained`, in a transaction. Only the block's own writes are undone."""
    with transaction(), contained(on_failure), db.session.begin_nested():
        yield


def in_one_batch(
    items: Sequence[T], act: Callable[[Sequence[T]], R], on_failure: Callable[[T, str], object]
) -> list[R]:
    """Act on all in one transaction. If that fails, act on each alone. Returns each call's result."""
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
