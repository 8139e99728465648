import re
from datetime import date
from textwrap import dedent

from portal.importers.drafts import Lines, Reading
from portal.importers.yaml_files import reader
from portal.importers.yaml_files.writer import TeamDefinitions, write


def read_exactly(*texts):
    """The files are named 1.yaml, 2.yaml and so on."""
    files = [Lines(f"{n}.yaml", re.split("\r\n|\r|\n", text)) for n, text in enumerate(texts, 1)]
    reading = Reading(date(2035, 1, 1))
    reader.read(files, reading)
    return reading


def read(*texts):
    return read_exactly(*(dedent(text).removeprefix("\n") for text in texts))


def job_file(*lines):
    """The job's name is on line 2, so the first of `lines` is line 3."""
    return "jobs:\n  - name: job\n" + "".join(f"    {line}\n" for line in lines)


def body_of(*lines):
    reading = read(job_file(*lines))
    assert reading.findings == []
    return reading.jobs[0].parsed.model_dump(mode="json")


def only_refusal(*texts):
    [finding] = read(*texts).findings
    assert finding.level == "refused"
    return finding


def written_again(reading):
    return write(
        TeamDefinitions(
            team=reading.team,
            jobs=[job.parsed for job in reading.jobs],
            calendars={name: draft.days for name, draft in reading.calendars.items()},
            globals={name: draft.value for name, draft in reading.globals.items()},
            resources={name: draft.units for name, draft in reading.resources.items()},
            alerts=reading.alerts,
        )
    )
