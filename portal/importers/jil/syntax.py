"""Cuts JIL into statements, each with its keys and the lines that they are on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from portal.importers.drafts import Lines, Place, Reading

# Only these are taken for keys in the middle of a line, where "word:" may be part of a command.
KEYS = frozenset(
    """job_type command machine owner permission description box_name condition profile std_out_file
    std_err_file std_in_file alarm_if_fail alarm_if_terminated date_conditions days_of_week start_times
    start_mins run_window run_calendar exclude_calendar timezone n_retrys term_run_time max_run_alarm
    min_run_alarm must_start_times must_complete_times fail_codes success_codes max_exit_success envvars
    box_success box_failure box_terminator job_terminator watch_file watch_interval watch_file_min_size
    group application status value notification_emailaddress send_notification insert_job update_job
    delete_job insert_global priority job_load""".split()  # noqa: SIM905
)
_OPENS = re.compile(r"(insert|update|delete|override|rename)_\w+|(extended_)?calendar|cycle")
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
}
# A quoted text, a comment's start, or a word and a colon.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|(?<!\S)/\*|(?<!\S)([A-Za-z_]\w{1,40})[ \t]{0,20}:""")


class Value(NamedTuple):
    line: Place
    text: str


@dataclass
class Statement:
    verb: str
    line: Place
    name: str
    keys: dict[str, Value] = field(default_factory=dict)
    lists: list[Value] = field(default_factory=list)  # its envvars, or a calendar's dates


def unquoted(text: str) -> str:
    text = text.strip().replace("\\:", ":")
    whole = re.fullmatch(r'"((?:\\.|[^"\\])*)"', text)
    return whole[1].replace('\\"', '"') if whole else text


def _pieces(file: Lines, reading: Reading) -> Iterator[tuple[Place, str | None, str]]:
    """Yields each key with its text. A line that has no key is yielded with None."""
    comment_from: Place | None = None
    for index, line in enumerate(file.lines, 1):
        number = Place(file.name, index)
        line, key, text, position = line.replace("\xa0", " "), None, "", 0
        if not comment_from and line.lstrip().startswith("#"):
            continue
        if len(line) > 100_000:
            reading.refuse(number, "This line is too long.")
            continue
        while position < len(line):
            if comment_from:
                end = line.find("*/", position)
                position, comment_from = (end + 2, None) if end >= 0 else (len(line), comment_from)
                continue
            if not (token := _TOKEN.search(line, position)):
                text += line[position:]
                break
            text, position = text + line[position : token.start()], token.end()
            first, word = key is None and not text.strip(), (token[1] or "").lower()
            # `rm /*.tmp` and `ls /*` hold no comment.
            if token[0] == "/*" and (
                first or re.match(r"[\s*-]\s*\S|\w[^/]*\*/", line[position : position + 200])
            ):
                comment_from = number
            elif word and (
                word in KEYS or (first and line[position : position + 1] not in ("/", "\\"))
            ):
                if key == "command":
                    reading.approximate(
                        number,
                        f"'{word}:' is read as a key, which ends the command. If it is part of it, write \\:.",
                    )
                if not first:
                    yield number, key, text
                key, text = word, ""
            else:
                text += token[0]
        if key or text.strip():
            yield number, key, text
    if comment_from:
        reading.refuse(comment_from, "This comment is never closed, so nothing after it is read.")


def statements(file: Lines, reading: Reading) -> Iterator[Statement]:
    current: Statement | None = None
    last_key = ""
    for number, key, text in _pieces(file, reading):
        if key and _OPENS.fullmatch(key):
            if current:
                yield current
            current = Statement(key, number, unquoted(text))
        elif current is None:
            reading.refuse(number, "This comes before any job.")
        elif key == "envvars" or (key is None and current.verb == "calendar"):
            current.lists.append(Value(number, text.strip()))
        elif key:
            if key in current.keys:
                reading.approximate(
                    current.keys[key].line,
                    f"{key} is given again on line {number.line}, which is used.",
                )
            current.keys[key] = Value(number, text.strip())
        elif (
            last_key in _RUNS_ON
            and last_key in current.keys
            and len(current.keys[last_key].text) < 100_000
        ):
            line, before = current.keys[last_key]
            current.keys[last_key] = Value(
                line, f"{before.removesuffix(chr(92)).rstrip()} {text.strip()}".strip()
            )
            if last_key == "command":
                reading.approximate(number, "This line is read as more of the command above it.")
        else:
            reading.refuse(number, "This is not a key and its value.")
        last_key = key or last_key
    if current:
        yield current
