import re
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from portal.importers.yaml_files.schema import schema
from tests.importers.yaml_files.helpers import job_file, read_exactly

HERE = Path(__file__).parent
VALIDATOR = jsonschema_rs.validator_for(schema())
EXAMPLES = re.findall(
    r"```yaml\n(.*?)```", (HERE.parents[2] / "docs/reference/yaml.md").read_text(), re.S
)


@pytest.mark.parametrize(
    "text",
    [
        (HERE / "finance.yaml").read_text(),
        *EXAMPLES,
        "",
        "jobs:\ncalendars: {empty: }",
        "globals: [{name: A, value: 1}]\nresources: [{name: a, units: 1}]\ncalendars: [{name: a}]",
        job_file("command: true", "env: {PORT: 8080, DEBUG: no, EMPTY: }", "tags: [2027]"),
        job_file("command: x", "window: {start: 06:00, end: 18:30}", "for_each: [1, {a: b}]"),
        job_file("box:", "renamed_from: old", "confirm: true", "team: main", "timeout: null"),
    ],
    ids=lambda text: text[:20],
)
def test_the_schema_and_the_reader_accept_the_same_files(text):
    assert list(VALIDATOR.iter_errors(yaml.safe_load(text))) == []
    assert read_exactly(text).findings == []


@pytest.mark.parametrize(
    "text",
    [
        "job: []",
        "calendars: {a: {date: []}}",
        "alerts: [{target: a@example.com, job_id: a}]",
        "alerts: [{target: a@example.com, events: [fail]}]",
        "jobs: [{command: x}]",
        job_file("comand: x"),
        job_file("command: x", "schedule: {crons: x}"),
        job_file("command: x", "schedule: {after: 60}"),
        job_file("command: x", "retries: many"),
    ],
)
def test_the_schema_and_the_reader_refuse_the_same_mistakes(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
    assert read_exactly(text).findings != []


def test_the_schema_is_served_with_no_token(api_as):
    assert api_as()("GET", "/definitions.schema.json") == schema()
