"""Reads files of AutoSys's JIL, and its calendars, as one set of definitions."""

import re
from collections.abc import Callable, Iterable, Sequence

from portal.importers.drafts import Lines, Reading
from portal.importers.jil import calendars, definitions, global_values, resources, syntax
from portal.importers.jil.drafting import Drafter
from portal.importers.jil.keys import BadValue, Keys
from portal.importers.jil.names import Names
from portal.importers.jil.syntax import Statement

_JOB = re.compile(r"(?:insert|update)_job", re.I)


def is_jil(file: Lines) -> bool:
    return any(map(syntax.begins_a_statement, file.lines))


def count_jobs(file: Lines) -> int:
    """Counts the jobs without parsing the file. The count may be too high, but never too low."""
    return len(_JOB.findall("\n".join(file.lines)))


def read(files: Sequence[Lines], reading: Reading) -> None:
    statements = (each for file in files for each in syntax.statements(file, reading))
    defined = definitions.gather(statements, reading)
    names = Names(defined, reading)

    def define(noun: str, those: Iterable[Statement], how: Callable[[Keys], None]) -> None:
        for statement in those:
            keys = Keys(statement, reading, names)
            try:
                keys.check_length()
                how(keys)
            except BadValue as error:
                reading.refuse(error.place, f"{noun}{statement.name[:100]} is left out. {error}")

    cycles: dict[str, calendars.Periods] = {}

    def cycle(keys: Keys) -> None:
        cycles[keys.statement.name] = calendars.periods(keys)

    def extended_calendar(keys: Keys) -> None:
        calendars.define_extended(keys, defined["calendar"], cycles)

    standard = [each for each in defined["calendar"].values() if each.verb == "calendar"]
    extended = [each for each in defined["calendar"].values() if each.verb != "calendar"]
    define("The global ", defined["global"].values(), global_values.define)
    define("The resource ", defined["resource"].values(), resources.define)
    define("The cycle ", defined["cycle"].values(), cycle)
    define("The calendar ", standard, calendars.define_standard)
    define("The calendar ", extended[: calendars.MAX_EXTENDED], extended_calendar)
    define("The calendar ", extended[calendars.MAX_EXTENDED :], calendars.refuse_as_too_many)
    define("", defined["job"].values(), Drafter(defined["job"], names).add)
