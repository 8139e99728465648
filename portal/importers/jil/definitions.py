"""Works out what several files' statements leave defined, after their updates and deletes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from portal.importers.drafts import Reading
from portal.importers.jil.syntax import Statement, Value

_KINDS = {
    "insert_job": "job",
    "update_job": "job",
    "delete_job": "job",
    "delete_box": "job",
    "insert_global": "global",
    "update_global": "global",
    "delete_global": "global",
    "insert_resource": "resource",
    "update_resource": "resource",
    "delete_resource": "resource",
    "calendar": "calendar",
    "extended_calendar": "calendar",
    "cycle": "cycle",
}
_INSTEAD = {
    "insert_machine": "Map the machine to a pool.",
    "update_machine": "Map the machine to a pool.",
    "insert_xinst": "A condition on another instance's job waits for a placeholder.",
    "override_job": "Run the job with options, or edit it.",
    "rename_job": "Rename the job in Rota.",
    "insert_calendar": "Import the calendar as autocal_asc exports it.",
}


def _by_kind() -> defaultdict[str, dict[str, Statement]]:
    return defaultdict(dict)


@dataclass
class _Store:
    reading: Reading
    defined: defaultdict[str, dict[str, Statement]] = field(default_factory=_by_kind)
    # The updates and deletes of things that are not defined yet, by kind and name.
    waiting: dict[tuple[str, str], list[Statement]] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)  # every job ever put in each box

    def insert(self, kind: str, new: Statement) -> None:
        if earlier := self.defined[kind].get(new.name):
            # Exports often overlap, and the same definition twice loses nothing.
            if not _is_same(earlier, new):
                self.reading.refuse(
                    new.place, f"{new.name[:100]} is already defined, on {earlier.place}."
                )
            return
        self.defined[kind][new.name] = new
        self._note_box(new)
        # A delete before an insert is the usual way to replace a job, so it needs no finding.
        for early in self.waiting.pop((kind, new.name), []):
            if not early.verb.startswith("update"):
                continue
            if early.place.file == new.place.file:
                message = f"This update comes before {new.name[:100]} is defined, on {new.place}."
                self.reading.refuse(early.place, f"{message} Move it after that.")
            else:
                self.update(new, early)

    def update(self, defined: Statement, change: Statement) -> None:
        defined.keys |= change.keys
        defined.too_long_at = defined.too_long_at or change.too_long_at
        self._note_box(defined)

    def delete(self, kind: str, order: Statement) -> None:
        defined, names = self.defined[kind], [order.name]
        while names:
            if not (gone := defined.pop(names.pop(), None)):
                continue
            self.reading.refuse(gone.place, f"{gone.name[:100]} is deleted on {order.place}.")
            if order.verb == "delete_box":
                names += [
                    name
                    for name in self.members.pop(gone.name, [])
                    if name in defined and defined[name].text_of("box_name") == gone.name
                ]

    def _note_box(self, job: Statement) -> None:
        if box := job.text_of("box_name"):
            self.members.setdefault(box, []).append(job.name)

    def settle(self, kind: str, late: Statement) -> None:
        """Deals with an update or a delete of something that no file inserts."""
        name, earlier = late.name[:100], self.defined[kind].get(late.name)
        if late.verb.startswith("delete"):
            if earlier:
                self.delete(kind, late)
            else:
                self.reading.refuse(
                    late.place, f"An import deletes nothing. If Rota has {name}, delete it there."
                )
        elif earlier:
            self.update(earlier, late)
        elif _is_whole(kind, late):
            self.defined[kind][late.name] = late
            self.reading.approximate(
                late.place,
                f"No file inserts {name}, so this {late.verb} is read as its whole definition. "
                "Check that it leaves nothing out.",
            )
        else:
            self.reading.refuse(
                late.place,
                f"This changes only a part of {name}, which no file defines. Import it together "
                "with the whole definition, or make the change in Rota.",
            )


def _is_same(one: Statement, other: Statement) -> bool:
    def same(these: list[Value], those: list[Value]) -> bool:
        pairs = zip(these, those, strict=True)
        return len(these) == len(those) and all(a.text == b.text for a, b in pairs)

    return (
        (one.verb, one.keys.keys()) == (other.verb, other.keys.keys())
        and same(one.dates, other.dates)
        and all(same(values, other.keys[key]) for key, values in one.keys.items())
    )


def _is_whole(kind: str, update: Statement) -> bool:
    """Whether it has all that an insert must have."""
    if kind != "job":
        return bool(update.keys.keys() & {"value", "amount"})
    is_box = update.text_of("job_type").lower() in ("b", "box")
    has_work = any(map(update.text_of, ("command", "watch_file", "provider_url")))
    return is_box or (has_work and "machine" in update.keys)


def gather(statements: Iterable[Statement], reading: Reading) -> dict[str, dict[str, Statement]]:
    """Returns the definitions of each kind, by their names in AutoSys, where case counts."""
    store = _Store(reading)
    for each in statements:
        if not (kind := _KINDS.get(each.verb)):
            message = f"Rota has nothing like {each.verb}, so this and its keys are left out."
            reading.refuse(each.place, f"{message} {_INSTEAD.get(each.verb, '')}".strip())
        elif not each.name:
            reading.refuse(each.place, f"Write the {kind}'s name after {each.verb}:.")
        elif not each.verb.startswith(("update", "delete")):
            store.insert(kind, each)
        elif not (defined := store.defined[kind].get(each.name)):
            store.waiting.setdefault((kind, each.name), []).append(each)
        elif each.verb.startswith("update"):
            store.update(defined, each)
        else:
            store.delete(kind, each)
    for (kind, _), waiting in store.waiting.items():
        # A whole definition goes first, so that changes to it may come in any file.
        waiting.sort(key=lambda each: not _is_whole(kind, each))
        for each in waiting:
            store.settle(kind, each)
    return store.defined
