"""Tells what a command runs, by looking through `cd`, locks, containers and interpreters."""

import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile

from portal.importers.crontab import known_programs as known
from portal.importers.crontab import shell

_MAX_NESTING = 4
_URL = re.compile(r"(?:https?|ftp)://|localhost\b|[\w-]++(?:\.[\w-]++)++(?::[0-9]++)?/|\$\S*/")
_ADDRESS = re.compile(r"(?:\w++://)?(?:[^/?#]*@)?([^/?#]*+)([^?#]*+)\??([^#]*+)")
# Other parameters of a URL are like options, and are often tokens.
_ACTION = re.compile(r"(?:^|&)(?:action|task|job|cmd|command|do|route|r|q)=([^&]*+)")


@dataclass(frozen=True)
class Call:
    """One program that a command runs."""

    path: str = ""
    arguments: tuple[str, ...] = ()
    folder: str = ""  # from `cd`
    host: str = ""  # or container
    variables: tuple[str, ...] = ()  # each as NAME=value
    is_module: bool = False  # as for python -m

    @property
    def name(self) -> str:
        if self.is_module:
            return self.path.removesuffix(".__main__").rpartition(".")[2]
        return known.short_name(self.path)

    @cached_property
    def known_as(self) -> str:
        return "" if self.is_module else known.identify(self.path)

    @property
    def subcommand(self) -> list[str]:
        """The arguments that say what it does, rather than how."""
        if self.known_as in known.FETCHERS:
            return self._address()
        arguments = list(self.arguments)
        if tool := known.TOOLS.get(self.known_as):
            return _operands(arguments, tool)
        return _before_options(arguments)

    def _address(self) -> list[str]:
        """Returns the host, the path and any action of the URL that it fetches."""
        urls = [each for each in self.arguments if _URL.match(each)]
        urls.sort(key=lambda url: "://" not in url)
        if not urls or not (parts := _ADDRESS.match(urls[0])):
            return []
        return [parts[1], parts[2], *_ACTION.findall(parts[3])]


def program(command: str) -> str:
    """Returns what a command runs, as text that stays the same when only its options change."""
    return "; ".join(map(_identity, calls(command))) or command


def _identity(call: Call) -> str:
    host = f"{call.host}: " if call.host else ""
    folder = f"cd {shlex.quote(call.folder)} && " if call.folder else ""
    return host + folder + shlex.join([call.path, *call.subcommand])


def calls(command: str) -> list[Call]:
    """Returns the calls that do a command's work, in order."""
    found = _calls_in(command, Call(), _MAX_NESTING)
    useful = [each for each in found if not _is_prelude(each)]
    work = [each for each in useful if each.known_as not in known.REPORTERS]
    fetches = [each for each in useful if each.known_as in known.FETCHERS]
    return work or fetches or useful or found[-1:]


def _is_prelude(call: Call) -> bool:
    if known.INTERPRETER.fullmatch(call.known_as):
        return "sleep" in " ".join(call.arguments)  # as in python -c 'time.sleep(...)'
    return call.known_as in known.PRELUDES


def _calls_in(command: str, around: Call, nesting: int) -> list[Call]:
    found: list[Call] = []
    for words, is_piped in shell.steps(command):
        if words[0] in ("cd", "pushd") and len(words) > 1:
            around = replace(around, folder=_inside(around.folder, words[-1]))
        elif words[:2] in (["command", "-v"], ["command", "-V"]):
            continue
        # A filter such as gzip or logger only deals with the output, but `echo ... | psql` works.
        elif not is_piped or not found or found[-1].known_as in ("echo", "printf", "cat"):
            found += _unwrap(words, around, nesting)
    return found


def _inside(folder: str, path: str) -> str:
    return posixpath.normpath(path if path.startswith(("~", "$")) else posixpath.join(folder, path))


def _unwrap(words: list[str], around: Call, nesting: int) -> list[Call]:
    """Returns what one step runs. That can be several calls, as in sh -c 'one; two'."""
    while words:
        first, *rest = words
        name = known.identify(first)
        if shell.ASSIGNMENT.match(first):
            around, words = replace(around, variables=(*around.variables, first)), rest
        elif first.startswith("-"):  # cron's own flags, or what is left of a wrapper's
            words = rest
        elif name == "docker" and rest[:1] == ["compose"]:
            words = ["docker-compose", *rest[1:]]
        elif wrapped := _wrapped(name, rest):
            host, words = wrapped
            around = (
                replace(_in_its_folder(around, name, rest[: -len(words)]), host=host)
                if host
                else around
            )
            if len(words) == 1 and " " in words[0] and nesting:
                return _calls_in(words[0], around, nesting - 1)
        elif known.SHELL.fullmatch(name) or known.INTERPRETER.fullmatch(name):
            return _interpreted(first, rest, around, nesting)
        else:
            return [_call(around, first, rest)]
    return []


def _call(around: Call, path: str, arguments: list[str], is_module: bool = False) -> Call:
    around = _in_its_folder(around, known.identify(path), arguments)
    path = posixpath.normpath(path)
    return replace(around, path=path, arguments=tuple(arguments), is_module=is_module)


def _in_its_folder(around: Call, name: str, arguments: list[str]) -> Call:
    """Follows an option such as git's -C as it would a `cd`."""
    if not (tool := known.TOOLS.get(name)) or not tool.folder_options:
        return around
    words = [part for argument in arguments for part in argument.split("=", 1)]
    for option, value in pairwise(words):
        if option in tool.folder_options:
            return replace(around, folder=_inside(around.folder, value))
    return around


def _wrapped(name: str, arguments: list[str]) -> tuple[str, list[str]] | None:
    """If this is a wrapper with a command, returns the host or container, and that command."""
    if not (wrapper := known.WRAPPERS.get(name)):
        tool = known.TOOLS.get(name, known.Tool())
        subcommand, *arguments = _after_options(arguments, tool.takes_value) or [""]
        if not (wrapper := known.WRAPPERS.get(f"{name} {subcommand}")):
            return None
    if name in ("su", "runuser") and "-c" in arguments[:-1]:
        return "", [arguments[arguments.index("-c") + 1]]
    host = ""
    for _ in range(wrapper.operands):
        host, *arguments = _after_options(arguments, wrapper.takes_value) or [""]
    command = _after_options(arguments, wrapper.takes_value)
    if wrapper.is_image and host and not (arguments and _is_a_program(arguments[0])):
        return host.partition(":")[0], [host.partition(":")[0], *arguments]
    return (host if wrapper.is_remote else "", command) if command else None


def _is_a_program(word: str) -> bool:
    return "/" in word or bool(known.SCRIPT_ENDING.search(word)) or known.is_well_known(word)


def _interpreted(interpreter: str, arguments: list[str], around: Call, nesting: int) -> list[Call]:
    name = known.identify(interpreter)
    rest = _after_options(arguments, known.INTERPRETER_TAKES_VALUE)
    option = "".join(arguments[: len(arguments) - len(rest)][-1:])
    if name.startswith("php") and option == "-c":  # which names its php.ini
        rest, option = _after_options(rest[1:], known.INTERPRETER_TAKES_VALUE), ""
    if rest and known.SHELL.fullmatch(name) and re.fullmatch("-[a-z]*c[a-z]*", option[:10]):
        return _calls_in(rest[0], around, nesting - 1) if nesting else []
    is_inline = option in ("-c", "-e", "-E", "-r") and not known.SHELL.fullmatch(name)
    if not rest or is_inline or rest[0] == "<":
        return [_call(around, interpreter, rest)]
    return [_call(around, rest[0], rest[1:], is_module=option == "-m")]


def _after_options(arguments: list[str], takes_value: Collection[str]) -> list[str]:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in takes_value else 1
    return arguments[index:]


def _before_options(arguments: list[str]) -> list[str]:
    leading = takewhile(lambda word: not word.startswith("-"), arguments)
    return [word for word in leading if word != "<" and not shell.ASSIGNMENT.match(word)]


def _operands(arguments: list[str], tool: known.Tool) -> list[str]:
    rest = _after_options(arguments, tool.takes_value)
    # In `rails runner -e production Job.run`, the subcommand goes on after an option.
    if len(rest) > 1 and tool.depth > 1 and rest[1] in tool.takes_value:
        rest = [rest[0], *_after_options(rest[1:], tool.takes_value)]
    return _before_options(rest)
