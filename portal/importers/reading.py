"""Reads a file of either kind."""

import re

from portal.errors import Invalid
from portal.importers import crontab, jil
from portal.importers.drafts import Reading

MAX_SIZE = 10 * 2**20
MAX_LINES = 400_000
MAX_JOBS = 20_000

_JIL = re.compile(
    r"^[ \t]*((insert|update|delete)_\w+|(extended_)?calendar)[ \t]*:", re.IGNORECASE | re.MULTILINE
)


def read(text: str, zone: str | None = None, system: bool | None = None) -> Reading:
    """`system` says whether a crontab has a user column. If that cannot be told, this refuses."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")) if len(text) <= MAX_SIZE else []
    if not 0 < len(lines) <= MAX_LINES:
        raise Invalid(
            f"A file holds at most {MAX_SIZE // 2**20} MB and {MAX_LINES:,} lines. Split it.",
            "text",
        )
    is_jil = _JIL.search("\n".join(lines))
    starts = (
        len(re.findall("insert_job", text, re.IGNORECASE))
        if is_jil
        else sum(map(crontab.is_entry, lines))
    )
    if starts > MAX_JOBS:
        raise Invalid(f"A file holds at most {MAX_JOBS:,} jobs. Split it.", "text")
    reading = jil.read(lines, zone) if is_jil else crontab.read(lines, zone, system)
    reading.findings.sort(key=lambda finding: finding.line)
    return reading
