"""The definitions of globals."""

import re

from portal.errors import Invalid
from portal.fields import parse
from portal.importers.drafts import GlobalDraft
from portal.importers.jil.keys import Keys
from portal.scheduler.actions.set_values import NewGlobal


def define(keys: Keys) -> None:
    name = keys.own_name("global")
    try:
        value = parse(NewGlobal, {"name": name, "value": keys.text("value")}).value
    except Invalid as refusal:
        raise keys.bad("value", next(iter(refusal.fields.values()))) from None
    if not value:
        keys.approximate("value", f"{name} is empty, so a job that uses it fails until it is set.")
    elif re.search(r"""[$`"'|;&<>]|^~""", value):
        keys.approximate(
            "value",
            f"A command now gets {name} as text, so the shell does not act on its variables, quotes "
            "or operators. Write those in the command.",
        )
    keys.note_the_rest()
    keys.reading.globals[name] = GlobalDraft(keys.statement.place, value)
    keys.report()
