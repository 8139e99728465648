"""Cuts JIL into statements, each with its keys and the lines that they are on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from portal.importers.drafts import Lines, Place, Reading

MAX_VALUE = 100_000  # characters, of a line and of a value that runs on over lines

# These are taken for keys anywhere in a line. Any other "word:" there may be part of a command.
KEYS = frozenset(
    """job_type command machine owner permission description box_name condition profile std_out_file
    std_err_file std_in_file alarm_if_fail alarm_if_terminated date_conditions days_of_week start_times
    start_mins run_window run_calendar exclude_calendar timezone n_retrys term_run_time max_run_alarm
    min_run_alarm must_start_times must_complete_times fail_codes success_codes max_exit_success envvars
    box_success box_failure box_terminator job_terminator watch_file watch_interval watch_file_min_size
    watch_file_type watch_no_change group application status value notification_emailaddress
    send_notification insert_job update_job delete_job insert_global insert_resource priority job_load
    resources provider_url invocation_type j2ee_parameter""".split()  # noqa: SIM905
)
# The same, in statements that are not jobs, and so hold no command.
_OTHER_KEYS = frozenset(
    "res_type amount workday non_workday holiday holcal cyccal adjust start_date end_date".split()  # noqa: SIM905
)
# After one of these, "some_word:" can only be another key.
_NOT_FREE_TEXT = KEYS - {"command", "description", "envvars", "value", "j2ee_parameter"}
_RUNS_ON = {
    "command",
    "description",
    "condition",
    "box_success",
    "box_failure",
    "start_times",
    "start_mins",
    "days_of_week",
    "envvars",
    "must_start_times",
    "must_complete_times",
    "resources",
    "notification_emailaddress",
    "notification_msg",
}
_VERB = r"(?:insert|update|delete|override|rename)_\w+|(?:extended_|ext_)?calendar|cycle"
_OPENS = re.compile(_VERB)
_STATEMENT = re.compile(rf"\s*+(?:/\*.*?\*/\s*+)?(?:{_VERB})[ \t]*+:", re.I)
# AutoSys has no export of globals that is JIL, so teams keep them as a list of these commands.
_SET_GLOBAL = re.compile(
    r"""\s*+sendevent\s++-E\s++SET_GLOBAL\s++-G\s++"""
    r"""(?:"([^"=]++)=([^"]*+)"|'([^'=]++)=([^']*+)'|([^\s"'=]++)=("[^"]*+"|[^\s"']*+))\s*+""",
    re.I,
)
# A quoted text, a comment's start, or a word and a colon.
_TOKEN = re.compile(
    r"""(?<!\\)"(?:\\.|[^"\\])*+"|(?<!\S)/\*|(?:(?<!\S)|(?<=\*/))([A-Za-z_]\w{1,40})[ \t]{0,20}:"""
)
_QUOTED = re.compile(r'"((?:\\.|[^"\\])*+)"')
_LIKE_A_COMMENT = re.compile(r"[\s*-]\s*\S|\w[^/]*\*/")


class Value(NamedTuple):
    place: Place
    text: str


@dataclass
class Statement:
    verb: str
    place: Place
    name: str
    keys: dict[str, list[Value]] = field(default_factory=dict)  # a key may be given several times
    dates: list[Value] = field(default_factory=list)  # a standard calendar's lines
    too_long_at: Place | None = None  # a part of it was not read, so it must not be used

    def text_of(self, key: str) -> str:
        return unquoted(self.keys[key][-1].text) if key in self.keys else ""


class _Piece(NamedTuple):
    place: Place
    key: str | None  # None for text that has no key before it on its line
    text: str


def begins_a_statement(line: str) -> bool:
    return bool(_STATEMENT.match(line) or _SET_GLOBAL.fullmatch(line))


def unquoted(text: str) -> str:
    text = text.strip().replace("\\:", ":")
    whole = _QUOTED.fullmatch(text)
    return whole[1].replace('\\"', '"') if whole else text


class _Scanner:
    """Cuts one file's lines into keys and their text, and leaves the comments out."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._keys = KEYS
        self.comment_from: Place | None = None

    def pieces(self, place: Place, line: str) -> Iterator[_Piece]:
        if not self.comment_from and line.lstrip().startswith("#"):
            return
        key, text, position, last_close = None, "", 0, line.rfind("*/")
        while position < len(line):
            if self.comment_from:
                if position > last_close:
                    break
                position, self.comment_from = line.index("*/", position) + 2, None
                continue
            if not (token := _TOKEN.search(line, position)):
                text += line[position:]
                break
            text += line[position : token.start()]
            position = token.end()
            is_first, word = key is None and not text.strip(), (token[1] or "").lower()
            if token[0] == "/*":
                # `rm /*.tmp` holds no comment, and nor does `du /* | sort`.
                may_be_one = key != "command" or position <= last_close
                if is_first or (
                    may_be_one and _LIKE_A_COMMENT.match(line, position, position + 200)
                ):
                    self.comment_from = place
                    continue
            elif word and self._is_key(word, line[position : position + 1], key, is_first):
                self._note_key(place, word, key)
                if not is_first:
                    yield _Piece(place, key, text)
                key, text = word, ""
                continue
            text += token[0]
        if key or text.strip():
            yield _Piece(place, key, text)

    def _is_key(self, word: str, after: str, key_before: str | None, is_first: bool) -> bool:
        if word in self._keys:
            return True
        may_be_any = is_first or (key_before in _NOT_FREE_TEXT and "_" in word)
        return may_be_any and after not in ("/", "\\")

    def _note_key(self, place: Place, key: str, key_before: str | None) -> None:
        if key_before == "command":
            self._reading.approximate(
                place,
                f"'{key}:' is read as a key, which ends the command. If it is part of it, write \\:.",
            )
        if _OPENS.fullmatch(key):
            self._keys = KEYS if key.endswith("_job") else KEYS | _OTHER_KEYS


def statements(file: Lines, reading: Reading) -> list[Statement]:
    found: list[Statement] = []
    scanner, last_key = _Scanner(reading), ""
    for number, line in enumerate(file.lines, 1):
        if not line:
            continue
        place = Place(file.name, number)
        if len(line) > MAX_VALUE:
            _too_long(found[-1] if found else None, place, reading)
        elif not scanner.comment_from and last_key != "command" and (one := _global(place, line)):
            found.append(one)
            last_key = ""
        else:
            for piece in scanner.pieces(place, line.replace("\xa0", " ")):
                _add(found, piece, last_key, reading)
                last_key = piece.key or last_key
    if scanner.comment_from:
        reading.refuse(
            scanner.comment_from, "This comment is never closed, so nothing after it is read."
        )
    return found


def _global(place: Place, line: str) -> Statement | None:
    if not (command := _SET_GLOBAL.fullmatch(line)):
        return None
    name, value = (part for part in command.groups() if part is not None)
    return Statement("insert_global", place, name.strip(), {"value": [Value(place, value)]})


def _too_long(statement: Statement | None, place: Place, reading: Reading) -> None:
    if statement is None:
        reading.refuse(place, f"This line has more than {MAX_VALUE:,} characters.")
    else:
        statement.too_long_at = statement.too_long_at or place


def _add(found: list[Statement], piece: _Piece, last_key: str, reading: Reading) -> None:
    place, key, text = piece.place, piece.key, piece.text.strip()
    if key and _OPENS.fullmatch(key):
        found.append(Statement(key.replace("ext_", "extended_"), place, unquoted(text)))
    elif not found:
        reading.refuse(place, "This comes before any job. To keep it as a note, begin it with #.")
    elif key:
        found[-1].keys.setdefault(key, []).append(Value(place, text))
    elif found[-1].verb == "calendar":
        found[-1].dates.append(Value(place, text))
    elif last_key in _RUNS_ON:
        values = found[-1].keys[last_key]
        before = values[-1].text
        if len(before) + len(text) > MAX_VALUE:
            _too_long(found[-1], place, reading)
            return
        joined = before.removesuffix("\\").rstrip() + " " + text
        values[-1] = Value(values[-1].place, joined.strip())
        if last_key == "command":
            reading.approximate(place, "This line is read as more of the command above it.")
    else:
        reading.refuse(place, "This is not a key and its value. Write it like machine: ledger01.")
