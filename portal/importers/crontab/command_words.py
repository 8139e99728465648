"""Finds the words of a command from which a job's name is made.

Every team can see a job's name, but not its command. So only plain words go into a name, and never
an argument that looks like a password or a token.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from portal.importers.crontab import known_programs as known
from portal.importers.crontab import shell
from portal.importers.crontab.programs import Call, calls

_MAX_DETAIL = 40
_MAX_DETAILS = 12

_SECRET = re.compile("pass|pw|secret|token|key|auth|cred|user|header", re.IGNORECASE)
_SECRET_OPTIONS = {"-p", "-P", "-w", "-u", "-k", "-t", "-H"}
_PLAIN = re.compile(r"[^\W\d_]{1,24}|[^\W\d_]{1,5}[0-9]{1,3}|[0-9]{1,4}[a-z]{0,5}")
_HEXADECIMAL = re.compile("[0-9a-f]{8,}|(?=.*[0-9])[0-9a-f]{5,}", re.IGNORECASE)
_CAMEL_CASE = re.compile(r"[a-z]*+(?:[A-Z]{1,4}[a-z]{2,}+|[A-Z]{2,4}$)++[0-9]*+")
_NOISE = {"quiet", "silent", "verbose", "noinput", "no-input", "no-interaction"}
# These words say nothing without the folder or the word before them.
_VAGUE = known.word_set("run main __main__ index cron cronjob job script start trigger app cli")
_USUAL_FOLDERS = _VAGUE | known.word_set(
    "bin sbin usr local opt srv var etc home users root lib libexec share www html htdocs httpdocs "
    "public public_html scripts src current venv jobs cronjobs api v1 v2 dist"
)


def command_words(command: str, env: Mapping[str, str], user: str) -> tuple[str, list[str]]:
    """Returns a name for a command, and details that could lengthen it, the most telling first."""
    call, *later = calls(_with_paths_filled_in(command, env)) or [Call()]
    details = [
        *_argument_words(call),
        _container_word(call),
        *_folder_words(call),
        *map(_value_word, call.variables),
        *map(_base_name, later[:3]),
        _plain(user) if user != "root" else "",
    ]
    unique = list(dict.fromkeys(filter(None, details)))
    return _base_name(call), unique[:_MAX_DETAILS]


def _with_paths_filled_in(command: str, env: Mapping[str, str]) -> str:
    """Fills in the variables that hold a path, as these often stand for the program."""

    def value(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2]
        text = env.get(name, "")
        is_path = text.startswith("/") and len(text) < 200 and not _SECRET.search(name)
        return text if is_path else variable[0]

    return re.sub(r"\$(?:(\w++)|\{(\w++)\})", value, command, count=10)


def _base_name(call: Call) -> str:
    name = re.sub(r"[^\w.+-]+", "-", call.name).strip("-.")
    if call.known_as in known.FETCHERS:
        parts = [name, *_address_words(call.subcommand)]
    elif tool := known.TOOLS.get(call.known_as):
        subcommand = [word for word in call.subcommand if not word.startswith("@")][: tool.depth]
        # Rake takes a task's arguments in square brackets.
        words = (_plain_argument(word.partition("[")[0]) for word in subcommand)
        parts = list(dict.fromkeys([name, *words]))
    else:
        parts = [name, _subcommand_word(call)]
        if name.lower() in _VAGUE:
            parts.insert(0, next(_folder_words(call), _container_word(call)))
    return "-".join(filter(None, parts)) or "job"


def _subcommand_word(call: Call) -> str:
    """Returns the first argument of a program that is not a known tool, if it says what is done."""
    first = "".join(call.subcommand[:1])
    is_script = known.SCRIPT_ENDING.search(first) or re.search("/(?:s?bin|scripts)/", first)
    is_word = re.fullmatch(r"[^\W\d][\w:-]*+", first) and not re.search("[0-9]", first)
    if known.is_well_known(call.known_as) or not (is_script or is_word):
        return ""
    return _plain_argument(first)


def _address_words(address: list[str]) -> list[str]:
    """Names a URL by its action, or else by the end of its path, or else by its host."""
    if not address:
        return []
    host, path, *actions = address
    if action := _plain("".join(actions[:1])):
        return [action]
    segments = [word for word in map(_plain_argument, path.split("/")) if word]
    telling = [word for word in segments if word.lower() not in _USUAL_FOLDERS]
    if telling and telling[-1] == segments[-1]:
        return telling[-1:]
    return [*(telling[-1:] or [_host_word(host)]), *segments[-1:]]


def _host_word(host: str) -> str:
    return _plain(host.partition(":")[0].removeprefix("www."))


def _argument_words(call: Call) -> Iterator[str]:
    if call.known_as in known.FETCHERS:
        # Their options hold headers and form data.
        if address := call.subcommand:
            yield from _telling_folders(address[1])
            yield _host_word(address[0])
        return
    if call.known_as in known.REPORTERS:
        return
    arguments = ["", *call.arguments[: 2 * _MAX_DETAILS], ""]
    for (before, word), after in zip(pairwise(arguments), arguments[2:], strict=False):
        is_path = word.startswith(("/", "./", "~/"))
        is_password = before in _SECRET_OPTIONS or (call.name, before) == ("redis-cli", "-a")
        if (is_password and not is_path) or _is_secret_option(before):
            continue
        if "=" in word:
            yield _value_word(word)
        elif word.isdigit() and before.startswith("--"):
            yield _plain(f"{before}-{word}")
        elif word.startswith("--"):
            has_value = after and not after.startswith(("-", "<"))
            yield "" if has_value or word[2:] in _NOISE else _plain(word)
        elif not word.startswith("-"):
            yield _plain_argument(word)
    for word in call.arguments[:_MAX_DETAILS]:
        if word.startswith("/"):
            yield from _telling_folders(word.rpartition("/")[0])


def _is_secret_option(word: str) -> bool:
    return word.startswith("-") and "=" not in word and bool(_SECRET.search(word))


def _value_word(setting: str) -> str:
    """Returns a word for --region=eu or REGION=eu."""
    key, _, value = setting.partition("=")
    if _SECRET.search(key) or not (key.startswith("--") or shell.ASSIGNMENT.match(setting)):
        return ""
    return _plain(f"{key}-{value}") if value.isdigit() else _plain_argument(value)


def _container_word(call: Call) -> str:
    return _plain(call.host.rpartition("@")[2].rpartition("/")[2])


def _folder_words(call: Call) -> Iterator[str]:
    path = call.path.replace(".", "/") if call.is_module else call.path
    yield from _telling_folders(f"{call.folder}/{path.rpartition('/')[0]}")


def _telling_folders(path: str) -> Iterable[str]:
    """Returns the folders of a path that are not the usual ones, from the innermost outwards."""
    words = map(_plain_argument, reversed(path.split("/")[-_MAX_DETAILS:]))
    return (word for word in words if word and word.lower() not in _USUAL_FOLDERS)


def _plain_argument(word: str) -> str:
    """Like `_plain`, but takes a path by its last part, without the ending of a script."""
    if "@" in word or "?" in word:
        return ""
    parts = [part for part in word.split("/") if part and "*" not in part]
    last = known.SCRIPT_ENDING.sub("", "".join(parts[-1:]))
    return _plain(re.sub(r"\.(?:conf|cfg|ini|ya?ml|json|toml|sql|txt)$", "", last))


def _plain(text: str) -> str:
    """Returns the text with dashes between its words, or nothing unless all are plain words."""
    if len(text) > _MAX_DETAIL or not re.fullmatch(r"[\w:.-]+", text):
        return ""
    if not all(map(_is_plain, filter(None, re.split("[_:.-]", text)))):
        return ""
    return re.sub("[:.-]+", "-", text).strip("-_")


def _is_plain(word: str) -> bool:
    if not _PLAIN.fullmatch(word) or _HEXADECIMAL.fullmatch(word):
        return False
    is_short_capitals = word.isupper() and len(word) <= 8
    return word[1:] == word[1:].lower() or is_short_capitals or bool(_CAMEL_CASE.fullmatch(word))
