"""Rules for plain text that the executor needs too, and so cannot be beside pydantic in `fields.py`."""

import re
from datetime import UTC, datetime

TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\(?.?)")


def storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("Remove the NUL character: it cannot be stored.")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("Remove the broken character: it cannot be stored.")
    return text


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def one_line(value: object, limit: int) -> str:
    """Someone else's text as one line that is safe to store and to log."""
    return "".join(filter(str.isprintable, " ".join(str(value).split())))[:limit]
