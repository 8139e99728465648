"""Enforces a table of allowed moves on a model's state column."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute

from portal.errors import Conflict

State = TypeVar("State", bound=StrEnum)


def enforce_moves(
    column: InstrumentedAttribute[State], moves: Mapping[State, Collection[State]], noun: str
) -> None:
    """Makes an assignment to `column` raise Conflict unless `moves` allows the change.

    A new row may start in any state. A bulk UPDATE is not checked.
    """

    @sa.event.listens_for(column, "set", active_history=True)
    def check(_row: object, new: State, old: State, _event: object) -> None:
        if old in moves and new != old and new not in moves[old]:
            raise Conflict(f"This {noun} cannot change from {old} to {new}.")
