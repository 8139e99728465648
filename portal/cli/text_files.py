"""Reads the files that a command is given, and prints what was in them safely."""

from collections.abc import Mapping
from pathlib import Path

from portal.errors import Invalid
from portal.fields import decode

# Enough to tell that files are over the importers' limit, even in UTF-16.
MOST_BYTES = 21 * 2**20


def read_texts(paths: Mapping[str, Path]) -> list[dict[str, str]]:
    """Returns each file's name, as given here, and its text."""
    files, room = [], MOST_BYTES
    for name, path in paths.items():
        try:
            with path.open("rb") as opened:
                data = opened.read(room + 1)
            if (room := room - len(data)) < 0:
                raise Invalid("With this one, the files are too large. Split them.")
            files.append({"name": name, "text": decode(data)})
        except OSError as error:
            raise Invalid(f"{name}: {error.strerror}.") from None
        except Invalid as refusal:
            raise Invalid(f"{name}: {refusal.message}") from None
    return files


def printable(text: str) -> str:
    """Shows control characters by their escapes, so that a file cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
