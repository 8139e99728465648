"""Virtual resources: their definitions, and the units that a job takes."""

import re

from portal.importers.drafts import Place, ResourceDraft
from portal.importers.jil.keys import BadValue, Keys, whole_number
from portal.importers.jil.syntax import unquoted

_MAX_UNITS = 1_000_000
_OTHER_KINDS = {
    "D": "runs use this resource's units up",
    "T": "runs only check that this resource has enough units",
}
_NEED = re.compile(r"\(([^()]*+)\)")
_FORM = "Write resources like (ledger, QUANTITY=1, FREE=A) AND (cpu, QUANTITY=2, FREE=A)."


def define(keys: Keys) -> None:
    name = keys.own_name("resource")
    if (kind := keys.text("res_type").upper()) in _OTHER_KINDS:
        keys.approximate(
            "res_type",
            f"In AutoSys, {_OTHER_KINDS[kind]}. In Rota each run takes them, and gives them back "
            "when it ends. Check that the amount suits that.",
        )
    elif kind not in ("", "R"):
        raise keys.bad("res_type", "Write R, D or T.")
    units = keys.number("amount")
    if not units or units > _MAX_UNITS:
        raise keys.bad("amount", f"Give it from 1 to {_MAX_UNITS:,} units.")
    if keys.text("machine"):
        keys.approximate("machine", "Its units are now shared by the team's jobs on all machines.")
    keys.note_the_rest()
    keys.reading.resources[name] = ResourceDraft(keys.statement.place, units)
    keys.report()


def needs(keys: Keys) -> dict[str, int]:
    units: dict[str, int] = {}
    for place, written in keys.all("resources"):
        text = unquoted(written)
        if set(_NEED.sub(" ", text).upper().split()) - {"AND", "&", ","}:
            raise BadValue(place, f"Rota cannot use resources: {text[:60]!r}. {_FORM}")
        for inside in _NEED.findall(text):
            if need := _need(keys, place, inside):
                units[need[0]] = units.get(need[0], 0) + need[1]
    return units


def _need(keys: Keys, place: Place, text: str) -> tuple[str, int] | None:
    name, *settings = (part.strip() for part in text.split(","))
    parts = (setting.upper().partition("=") for setting in settings)
    options = {key.strip(): value.strip() for key, _, value in parts}
    if "VALUEOP" in options or "VALUE" in options:
        keys.note(
            place,
            f"{name[:60]} is measured on a machine, which Rota does not do. The job does not wait "
            "for it, so check it at the top of the command.",
        )
        return None
    free = options.pop("FREE", "Y")
    try:
        units = whole_number(options.pop("QUANTITY", "1"))
    except ValueError:
        raise BadValue(place, f"The QUANTITY of {name[:60]} must be a number.") from None
    if options or not name or free not in ("A", "Y", "N"):
        raise BadValue(place, f"Rota cannot use the resource {text[:60]!r}. {_FORM}")
    if free != "A":
        kept = "after a failure" if free == "Y" else "until someone frees them"
        keys.note(
            place,
            f"A run now gives {name[:60]} back however it ends. AutoSys may keep the units {kept}; "
            "to hold other jobs back, give them a condition.",
        )
    return keys.name_in_rota("resource", unquoted(name), place), units
