"""Puts the exceptions of libraries and of the operating system into sentences for people.

`network/failures.py` does the same for connections, and `field_errors.py` for validation.
"""

import dis
import json
import logging
import re
import subprocess

from portal.errors import Refusal

log = logging.getLogger(__name__)

UNUSABLE = "This value cannot be used here."

# Python's JSON parser and msgspec give no codes, so their errors are known by how they begin.
_JSON_ADVICE = {
    "Expecting property name": "Put each name in double quotes, with no comma after the last value.",
    "Illegal trailing comma": "Remove the comma after the last value.",
    "Expecting value": "A value is missing there, or is text with no double quotes.",
    "Expecting ','": "A comma or a closing bracket is missing there.",
    "Expecting ':'": "A colon is missing after the name.",
    "Unterminated string": "The text that begins there has no closing quote.",
    "Invalid control": "Within quotes, write a line break as \\n and a tab as \\t.",
    "Invalid \\": "Within quotes, write a backslash as \\\\.",
    "Extra data": "Remove what follows the first value.",
}
# Fragments of the messages of SQLite and libpq, which give no code for a failure to connect.
_DATABASE_CAUSES = {
    "Connection refused": "Its server refused the connection. Check that it is running, and the "
    "host and port in DATABASE_URL.",
    "Is the server running": "Its server cannot be reached. Check that it is running, and the "
    "host and port in DATABASE_URL.",
    "resolve host|translate host": "Its host name was not found. Check DATABASE_URL.",
    "timeout expired": "Its server did not answer in time. Check DATABASE_URL, and any firewall.",
    "no password supplied": "Its server asks for a password. Add that to DATABASE_URL.",
    "unable to open database": "Its file cannot be opened. Check the folder and its permissions.",
    "not a database|image is malformed": "Its file is damaged, or is another kind of file. Check "
    "ROTA_DATA, or restore a backup.",
    "readonly database": "Its file cannot be written. Check its permissions.",
    "disk is full": "Its disk is full.",
    "database is locked": "Another program has kept it locked. Try again.",
}


def internal(error: BaseException) -> str:
    """For a fault of Rota's own. The caller logs the error, whose text may hold private data."""
    return f"An internal error ({type(error).__name__}), which Rota's log describes."


def describe(error: BaseException) -> str:
    """For work with files and processes. It logs an error that it cannot put into words."""
    match error:
        case Refusal():
            return error.message
        case OSError(strerror=str(reason), filename=None):
            return f"The operating system refused: {reason.lower()}."
        case OSError(strerror=str(reason)):
            return f"Cannot use {error.filename}: {reason.lower()}."
        case OSError() if _is_raised_by_rota(error):
            return str(error)
        case subprocess.TimeoutExpired():
            return f"A program did not finish within {error.timeout:.0f} seconds."
    log.error("An unexpected error", exc_info=error)
    return internal(error)


def describe_value(error: BaseException) -> str:
    """For a ValueError from code that checks a value, which may have escaped from a library."""
    return str(error) if _is_raised_by_rota(error) else UNUSABLE


def _is_raised_by_rota(error: BaseException) -> bool:
    """Whether it comes from a `raise` in this package, and not from a call such as `int(text)`."""
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    if step is None or not step.tb_frame.f_globals.get("__name__", "").startswith("portal."):
        return False
    return dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"


def describe_json(error: BaseException) -> str:
    """Says what is wrong with a JSON document, and where. It repeats none of its values."""
    text = str(error)
    if isinstance(error, json.JSONDecodeError):
        advice = next((it for start, it in _JSON_ADVICE.items() if text.startswith(start)), "")
        return f"Look at line {error.lineno}, column {error.colno}. {advice}".strip()
    if isinstance(error, UnicodeError):
        return "It must be text in UTF-8."
    if isinstance(error, RecursionError):
        return "It is nested too deeply."
    if text.startswith("Exceeds the limit"):
        return "One of its numbers has too many digits."
    if missing := re.match(r"Object missing required field `(\w+)`", text):
        return f"It lacks the field {missing[1]}."
    if wrong := re.search(r" - at `\$\.?(.+)`$", text):
        return f"The field {wrong[1]} has a value that it cannot take."
    return "It is cut short, or is not a JSON object."


def describe_database(message: str) -> str:
    """`message` is the driver's. A reply from the database itself is kept."""
    for pattern, cause in _DATABASE_CAUSES.items():
        if re.search(pattern, message):
            return cause
    return f"It answered: {message.rpartition('FATAL:')[2].strip().rstrip('.')}."
