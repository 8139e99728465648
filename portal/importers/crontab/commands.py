"""Reads what follows a line's time fields: a user, cron's flags, the command and its input."""

import re
from dataclasses import dataclass, field

from portal.importers.crontab import user_column
from portal.importers.crontab.times import Entry

_FLAGS = re.compile(r"(?:-[nqs]++(?:\s++|$))++")
_UNLOGGED = "kept this job out of cron's log. It is dropped, as Rota records every run."
_FLAG_NOTES = {
    "n": "The flag -n made cron mail the output only after a failure. It is dropped, as Rota "
    "keeps all output and alerts only when something goes wrong.",
    "q": f"The flag -q {_UNLOGGED}",
    "s": "The flag -s becomes “overlap: skip”, so a slot is skipped while the last run is going.",
}
# A backslash protects the next character, so in \\% it is the second backslash that is protected.
_UP_TO_PERCENT = re.compile(r"((?:[^\\%]++|\\.?)*+)%")


@dataclass
class Command:
    text: str
    user: str = ""
    stdin: str = ""
    may_overlap: bool = True
    notes: list[str] = field(default_factory=list)  # for findings


def read(entry: Entry, system: bool) -> Command:
    """Returns an entry's command, or raises ValueError."""
    command = Command(entry.rest, may_overlap=not entry.is_extended)
    if entry.unlogged:
        command.notes.append(f"The leading - {_UNLOGGED}")
    if system:
        _take_user(command)
    _take_flags(command)
    if not entry.is_extended:
        _take_input(command)
    if (len(command.text) - len(command.text.rstrip("\\"))) % 2:
        command.notes.append(
            "This command ends in a backslash, but a crontab does not join lines. "
            "Put the whole command on one line."
        )
    return command


def _take_user(command: Command) -> None:
    if not (column := user_column.COLUMN.fullmatch(command.text)):
        raise ValueError(
            "In a system crontab, a user comes before the command. Add one, or import this as a "
            "user's crontab (--user)."
        )
    if user_column.likelihood(command.text) is user_column.Likelihood.NONE:
        command.notes.append(
            f"“{column['user'][:40]}” is taken as the user, but it looks like a program. If this "
            "line has no user, add one, or import this as a user's crontab (--user)."
        )
    if column["group"]:
        command.notes.append(
            f"The group “{column['group'][1:40]}” is not applied. A job has the groups of its account."
        )
    command.user, command.text = column["user"], column["rest"]


def _take_flags(command: Command) -> None:
    if flags := _FLAGS.match(command.text):
        command.text = command.text[flags.end() :]
        command.notes += [note for letter, note in _FLAG_NOTES.items() if letter in flags[0]]
        command.may_overlap &= "s" not in flags[0]
    if not command.text:
        raise ValueError("This line has no command after its flags.")
    if command.text.startswith("-"):
        hint = (
            f" If “{command.user[:40]}” is the program, this line has no user."
            if command.user
            else ""
        )
        raise ValueError(
            f"A command cannot begin with {command.text.split()[0][:20]}. "
            f"Cron's flags are -n, -q and -s.{hint}"
        )


def _take_input(command: Command) -> None:
    parts, start = [], 0
    while found := _UP_TO_PERCENT.match(command.text, start):
        parts.append(found[1])
        start = found.end()
    parts.append(command.text[start:])
    command.text, *lines = (part.replace("\\%", "%") for part in parts)
    if not command.text.strip():
        raise ValueError("This line has no command before its %.")
    if lines:
        command.stdin = "\n".join(lines).removesuffix("\n") + "\n"
        command.notes.append(
            f"As in cron, the % after “{command.text[-20:].strip()}” ends the command, and the "
            "rest of the line is its input. "
            "If you mean a per cent sign, as in a date format or a URL, write each as \\%."
        )
    if "\\\\" in command.text:
        command.notes.append(
            "Rota gives \\\\ to the shell as it is, but Debian's and FreeBSD's cron make it one "
            "backslash. If the file is from one of those, remove a backslash from each pair."
        )
