"""Whatever is written reads back as it was, by Rota and by another reader of YAML."""

import random
from datetime import date

import pytest
import yaml

from portal.errors import Invalid
from portal.fields import parse
from portal.importers.drafts import AlertDraft, Place
from portal.importers.yaml_files import shapes
from portal.importers.yaml_files.layout import JobOptions
from portal.importers.yaml_files.writer import TeamDefinitions, write
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.scheduler.jobs.parameters import Parameter
from portal.timetable.days import Days
from tests.importers.yaml_files.helpers import read_exactly, written_again

PIECES = [
    *"\n\n\n\n   \t\r\x01\x1b\x7f\x85\xa0\u2028\u2029\u202e\ufeff\uffff😀é\\'\"#:,-?[]{}&*!|>%@`~=.+_",
    *("word", "a b", ": ", " #", "---", "...", "<<", "null", "NO", "y", "true", "06:00", "010"),
    *("1.10", "0x1F", "0o7", "1e3", ".5", ".inf", "2027-01-01", "1_000", "- ", "./a", "../a"),
]
WORDS = ["a", "no", "010", "1.10", "null", "2027-01-01", "1e3", "y", "x-1"]
VARIABLES = ["NO", "ON", "NULL", "Y", "n", "true", "_1", "REGION"]
MOMENTS = ["2035-01-01T00:00:00Z", "2035-06-01T12:30:00.250+02:00"]


class Generator(random.Random):
    def text(self):
        return "".join(self.choices(PIECES, k=self.choice([0, 1, 1, 2, 3, 8])))

    def several(self, make):
        return [make() for _ in range(self.choice([0, 1, 2, 15]))]

    def word(self):
        return self.choice(WORDS)

    def variable(self):
        return self.choice(VARIABLES)

    def flag(self):
        return self.random() < 0.5

    def some(self, fields):
        return {name: value for name, value in fields.items() if self.flag()}

    def schedule(self):
        kinds = {
            "cron": self.choice(["*/5 * * * *", "@daily", ["0 6 * * 1,3"], ["0 6 ? * *"] * 9]),
            "every": 300,
            "delay": 60,
            "at": self.choice(MOMENTS),
        }
        kind = self.choice(list(kinds))
        more = {
            "timezone": "Asia/Tokyo",
            "starts_at": MOMENTS[0],
            "ends_at": MOMENTS[1],
            "jitter": 5,
        }
        if kind == "cron":
            more |= {"only_on": self.word(), "except_on": self.word()}
            more |= {"move": "before", "business_day": -1}
        return {kind: kinds[kind], **self.some(more)}

    def payload(self):
        http = {
            "method": "POST",
            "headers": {self.choice([*WORDS, "*a", "#", "~", "!"]): self.text()},
            "body": self.text(),
            "success_statuses": [200, 404],
            "asynchronous": True,
            "outputs": self.choice([[], {}, ["NO"], {"NO": "010", "A": "a.b"}]),
        }
        file = {"min_size": 2**62, "steady_for": 1, "only_new": True, "setup": ". /etc/profile\n"}
        kinds = {
            "command": self.text(),
            "http": {"url": "https://example.com/{{date}}?a=b#c", **self.some(http)},
            "file": {"path": self.text(), **self.some(file)},
            "box": self.some({"success": "s(a) | s(b)", "failure": 'v(A) = "x: #"'}),
            "placeholder": True,
        }
        assert kinds.keys() == KINDS.keys()
        return dict([self.choice(list(kinds.items()))])

    def parameter(self):
        types = {
            "text": {"default": self.choice([self.word(), self.text()]), "pattern": ".*"},
            "integer": {"default": 10, "min": -1, "max": 2**60},
            "number": {"default": self.choice([1.125, 1e-7, 20.0]), "min": 0, "max": 1250.5},
            "boolean": {"default": self.flag()},
            "date": {"default": "2027-01-01", "min": "2026-01-01", "max": "2030-01-01"},
            "choice": {"default": self.word()},
        }
        kind = self.choice(list(types))
        said = {"label": self.text(), "help": self.text(), "required": True, **types[kind]}
        choices = {"choices": WORDS} if kind == "choice" else {}
        return {"name": self.variable(), "type": kind, **choices, **self.some(said)}

    def options(self):
        hours = {"days": ["mon"], "timezone": "Asia/Tokyo", "except_on": self.word()}
        return {
            "description": self.text(),
            "tags": self.several(self.word),
            "shell": self.text(),
            "stop_on_error": self.flag(),
            "stdin": self.text(),
            "success_codes": [0, 3],
            "memory_limit": self.choice(["512 MB", "1.5 GiB", 123_456_789]),
            "cwd": self.text(),
            "env": dict(self.several(lambda: (self.variable(), self.text()))),
            "secrets": self.several(self.variable),
            "globals": self.several(self.variable),
            "artifacts": [self.text()],
            "pool": self.word(),
            "machine": self.word(),
            "on_every_machine": True,
            "schedule": self.schedule(),
            "overlap": "queue",
            "missed": "all",
            "max_late": self.choice([None, 0]),
            "timeout": self.choice([None, 0.1, 60, self.uniform(1, 1e6)]),
            "retries": 3,
            "retry_delay": self.choice([0, 1e-7, 30.0]),
            "retry_timeouts": False,
            "safe_to_repeat": True,
            "repair_job": self.text(),
            "condition": 's("a, b") & f(other/c, 01.30)',
            "window": {"start": "06:00", "end": "18:30", **self.some(hours)},
            "in_box": self.text(),
            "box_terminator": True,
            "job_terminator": True,
            "parameters": [self.parameter() for _ in range(self.choice([1, 2]))],
            "date_offset": -1,
            "inputs": {"ROWS": f"{self.word()}.rows"},
            "for_each": self.choice(["a.rows", self.several(self.text), [{"a": 1}]]),
            "max_parallel": 1,
            "resources": dict(self.several(lambda: (self.word(), 2))),
            "deadline": self.schedule(),
        }

    def job(self, name):
        """Adds random fields one by one, and keeps those that leave the job valid."""
        body = {"name": name, "command": "true"}
        body = _if_valid({"name": self.text() + name, **self.payload()}) or body
        for field, value in self.some(self.options()).items():
            body = _if_valid(body | {field: value}) or body
        return JobBody.stored(parse(JobBody, body).model_dump(mode="json"))


def _typed(body):
    """Rota reads a parameter's default as text, and only then gives it the parameter's type."""
    return body | {"parameters": [parse(Parameter, each) for each in body.get("parameters", ())]}


def _if_valid(body):
    try:
        parse(JobBody, body).spec().check_values()
    except Invalid:
        return None
    return body


def paths_in(fields, prefix=""):
    for name, shape in fields.items():
        yield prefix + name
        yield from paths_in(shape.fields, f"{prefix}{name}.")


def test_any_job_reads_back_exactly_and_is_written_the_same_again():
    generator, seen = Generator(1), set()
    for number in range(100):
        jobs = [generator.job(f"job-{number}-{n}") for n in range(4)]
        text = write(TeamDefinitions("main", jobs))
        reading = read_exactly(text)
        assert reading.findings == [], text
        expected = {job.name: job.model_dump(mode="json") for job in jobs}
        assert {job.name: job.parsed.model_dump(mode="json") for job in reading.jobs} == expected
        assert list(map(_typed, yaml.safe_load(text)["jobs"])) == [
            _typed(job.body) for job in reading.jobs
        ]
        assert written_again(reading) == text
        seen.update(*(job.key_lines for job in reading.jobs))
    every_field = set(paths_in(shapes.of_a_file().fields["jobs"].items.fields))
    never_stored = {*JobOptions.model_fields, "schedule.after", "deadline.after"}
    assert every_field - seen - never_stored == {"deadline.delay", "deadline.jitter"}


def test_any_text_reads_back_exactly():
    generator = Generator(2)
    for _ in range(1000):
        texts = [generator.text() for _ in range(3)]
        body = {"name": "a", "command": "x", "stdin": texts[0], "for_each": texts[1:]}
        jobs = [JobBody(**body), JobBody(name="b", command="x", env={"A": texts[0]})]
        text = write(TeamDefinitions("main", jobs))
        assert [job.parsed for job in read_exactly(text).jobs] == jobs, text


@pytest.mark.parametrize("name", WORDS)
def test_the_other_sections_read_back_exactly(name):
    limits = {"late": 1.5, "too_long": 3600}
    definitions = TeamDefinitions(
        team=name,
        calendars={name: Days(frozenset(date(2035, 1, day) for day in range(1, 20))), "z": Days()},
        globals={"NO": name, "EMPTY": ""},
        resources={name: 1},
        alerts=[
            AlertDraft(Place(), None, "desk", name, ["failed"], {}),
            AlertDraft(Place(), name, "webhook", name, ["late", "too_long"], limits),
        ],
    )
    text = write(definitions)
    reading = read_exactly(text)
    assert {name: draft.days for name, draft in reading.calendars.items()} == definitions.calendars
    assert [alert._replace(place=Place()) for alert in reading.alerts] == definitions.alerts
    assert yaml.safe_load(text)["globals"] == definitions.globals
    assert written_again(reading) == text
