"""Judges whether a crontab names a user before each command, as /etc/crontab does.

Nothing in a line's syntax says so, and the accounts are on another machine. So this only weighs
the evidence, and the person who imports the file decides.
"""

import re
from collections.abc import Mapping
from enum import IntEnum

from portal.importers.crontab import known_programs as known
from portal.importers.crontab import shell
from portal.importers.drafts import Lines

# FreeBSD allows user:group/login-class.
COLUMN = re.compile(r"(?P<user>[A-Za-z_][\w.-]*+)(?P<group>:[\w./-]++)?(?P<gap>\s++)(?P<rest>.+)")

_ACCOUNTS = known.word_set(
    "root nobody daemon operator admin www-data www wwwrun apache postgres oracle ubuntu debian "
    "centos ec2-user pi vagrant jenkins"
)
# Each of these is as often a program as a user.
_ACCOUNTS_OR_PROGRAMS = {"mysql", "git", "mail", "node"}
# After an unknown word, each of these may be its subcommand rather than a program.
_VERBS = known.word_set(
    "test export set unset fetch mail find rm ls cp mv kill service command exec time date source "
    "touch sleep zip console type true for ."
)
# So may each of these, unless it has arguments of its own.
_NOUNS = known.word_set("make mysql git docker node aws env ssh")
_SHELL_OPENING = re.compile(
    r"[({]|if |test +[-!]|command +-v|(?:\.|source|find|rm|touch) +[-/~$]|sleep +[0-9$]"
)
_EXECUTABLE = re.compile(r"(?:^|/)(?:s?bin|libexec|scripts?)/[^/]|^/etc/(?:init\.d|cron)")
_DATA = re.compile(r"^/(?:tmp|dev|etc|mnt|media|var/(?:log|tmp))\b|/$|\*|\.\w+$")
_FLAGS = re.compile(r"^(?:-[nqs]++\s++)++")

_SYSTEM_PATH = re.compile(r"(?:\betc/crontab|\bcron\.d)(?![\w.-])")
_HEADER = re.compile(r"\b(?:user(?:[- ]?name)?|who)>?\s++<?(?:\[flags\]\s++)?(?:command|cmd)\b")
_SWITCHED_OFF = re.compile(r"#++\s*+(?:@\w++|[0-9*]\S*+(?:\s++\S++){4})\s++root\s")


class Likelihood(IntEnum):
    """How much a line looks as if it begins with a user."""

    NONE = 0
    POSSIBLE = 1  # tool update
    PLAUSIBLE = 2  # alice /opt/shop/tidy
    LIKELY = 3  # alice cd /opt/shop && ./tidy
    SURE = 4  # root tidy


def suspects(file: Lines, commands: Mapping[int, str]) -> tuple[list[int], bool]:
    """Returns the lines that seem to name a user, and whether the file seems a system crontab.

    `commands` has what follows the time fields, by line.
    """
    judged = {line: likelihood(text) for line, text in commands.items()}
    against = sum(each is Likelihood.NONE for each in judged.values())
    is_sure = Likelihood.SURE in judged.values()
    if is_sure:
        least = Likelihood.PLAUSIBLE if against else Likelihood.POSSIBLE
    elif 2 * against <= len(judged) and _says_it_has_users(file):
        least = Likelihood.POSSIBLE
    elif against:
        # Some lines cannot have a user, so the others more likely begin with an unknown wrapper.
        return [line for line, each in judged.items() if each >= Likelihood.LIKELY], False
    else:
        least = Likelihood.PLAUSIBLE
    lines = [line for line, each in judged.items() if each >= least]
    return lines, bool(lines)


def _says_it_has_users(file: Lines) -> bool:
    if _SYSTEM_PATH.search(file.name.replace("\\", "/")):
        return True
    comments = (line[:500].strip().lower() for line in file.lines if line.lstrip().startswith("#"))
    return any(
        _HEADER.search(each) or _SYSTEM_PATH.search(each) or _SWITCHED_OFF.match(each)
        for each in comments
    )


def likelihood(text: str) -> Likelihood:
    if not (column := COLUMN.fullmatch(text[:1000])):
        return Likelihood.NONE
    word, rest = column["user"], _FLAGS.sub("", column["rest"])
    if word in _ACCOUNTS:
        return Likelihood.SURE
    is_program = known.is_well_known(word) or word in ("if", "while", "until")
    if (is_program and word not in _ACCOUNTS_OR_PROGRAMS) or known.SCRIPT_ENDING.search(word):
        return Likelihood.NONE
    if not rest or re.match(r"[-|&;#<>]|[0-9]>", rest):
        return Likelihood.NONE
    first = rest.split()[0].strip("\"'")
    if word == "node" and not known.is_well_known(known.identify(first)):
        return Likelihood.NONE  # as a program, it is followed by a script too
    if _opens_a_command(first, rest) or (first == word and rest != word):
        return Likelihood.LIKELY
    if is_program and not first.startswith(("/", "$")):
        return Likelihood.NONE
    is_aligned = column["gap"] != " "
    is_path = re.match(r"/|~/|\./|\$\S*/", first) and not _DATA.search(first)
    return Likelihood.PLAUSIBLE if is_aligned or is_path else Likelihood.POSSIBLE


def _opens_a_command(first: str, rest: str) -> bool:
    if shell.ASSIGNMENT.match(first):
        return first.partition("=")[0].isupper() and " " in rest
    if first in _NOUNS:
        return " " in rest
    if known.is_well_known(known.identify(first)) and first not in _VERBS:
        return True
    return bool(
        _SHELL_OPENING.match(rest) or known.SCRIPT_ENDING.search(first) or _EXECUTABLE.search(first)
    )
