"""Reads files of any format, within the limits on their size."""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from portal.errors import Invalid
from portal.fields import Input, Line
from portal.importers.crontab import lines as crontab
from portal.importers.drafts import Lines, Reading
from portal.importers.jil import jobs as jil
from portal.importers.limits import limit_jobs
from portal.importers.yaml_files import reader as yaml

# These are for all the files of one request together.
MAX_SIZE = 10 * 2**20
MAX_LINES = 400_000
MAX_FILES = 20_000


class File(Input):
    name: Annotated[Line, Field(max_length=500)] = ""
    text: Annotated[str, Field(max_length=MAX_SIZE)]


def _split(files: Sequence[File]) -> list[Lines]:
    if sum(len(file.text) for file in files) <= MAX_SIZE:
        texts = (file.text.removeprefix("\ufeff") for file in files)
        split = [re.split(r"\r\n|\r|\n", text, maxsplit=MAX_LINES) for text in texts]
        if sum(map(len, split)) <= MAX_LINES:
            return [Lines(file.name, lines) for file, lines in zip(files, split, strict=True)]
    raise Invalid(
        f"Rota reads at most {MAX_SIZE // 2**20} MB and {MAX_LINES:,} lines at once. "
        "Split the files.",
        "text",
    )


def read_import(files: Sequence[File], reading: Reading, system: bool | None = None) -> Reading:
    """Reads crontabs and JIL into `reading`.

    `system` says whether a crontab has a user column. If that cannot be told, this refuses.
    """
    jils: list[Lines] = []
    crontabs: list[Lines] = []
    for file in _split(files):
        (jils if jil.is_jil(file) else crontabs).append(file)
    limit_jobs(sum(map(jil.count_jobs, jils)) + sum(map(crontab.count_jobs, crontabs)))
    jil.read(jils, reading)
    for file in crontabs:
        crontab.read(file, reading, system)
    reading.findings.sort(key=lambda finding: finding.place)
    # Of the lines and not the text, since a browser changes the line ends of a form's fields.
    reading.digest = hashlib.sha256(repr([system, jils, crontabs]).encode()).hexdigest()
    return reading


def read_yaml(files: Sequence[File], reading: Reading) -> Reading:
    yaml.read(_split(files), reading)
    reading.findings.sort(key=lambda finding: finding.place)
    return reading
