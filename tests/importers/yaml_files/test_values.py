"""How a value is read, and what a person is told where YAML would surprise them."""

import pytest

from portal.errors import Invalid
from portal.importers.yaml_files import nodes
from tests.importers.yaml_files.helpers import body_of, job_file, only_refusal, read, read_exactly

LOOKALIKES = ["06:00", "NO", "010", "1.10", "true", "2027-01-01", "0x1F", "1e3", "1_000", ".inf"]


@pytest.mark.parametrize("text", LOOKALIKES)
def test_text_stays_as_it_is_written(text):
    body = body_of(
        f"command: {text}", f"description: {text}", f"env: {{A: {text}}}", f"for_each: [{text}]"
    )
    assert [body["command"], body["description"], body["env"]["A"], *body["for_each"]] == [text] * 4
    assert read(f"jobs: [{{name: {text}, command: x}}]").jobs[0].name == text


def test_keys_and_tags_are_text():
    body = body_of(
        "http: {url: 'https://example.com', headers: {010: 1.10, true: ~}}",
        "env: {NO: null, ON: }",
        "tags: [010, 1.10]",
        "window: {start: 06:00, end: 18:30}",
    )
    assert body["http"]["headers"] == {"010": "1.10", "true": "~"}
    assert body["env"] == {"NO": "null", "ON": ""}
    assert body["tags"] == ["010", "1.10"]
    assert (body["window"]["start"], body["window"]["end"]) == ("06:00", "18:30")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("retries: 010", 10),
        ("retries: '3'", 3),
        ("retries: 3.0", 3),
        ("date_offset: -1", -1),
        ("timeout: 1.5e2", 150),
        ("safe_to_repeat: Yes", True),
        ("retry_timeouts: off", False),
        ("timeout: null", None),
        ("max_late: ~", None),
        ("schedule:", None),
        ("stdin: null", None),
        ("stdin: 'null'", "null"),
        ("stdin: !!str null", "null"),
        ("stdin: ''", ""),
        ("description: null", ""),
        ("pool:", "default"),
        ("env:", {}),
        ("box:", None),
        ("for_each: extract.regions", "extract.regions"),
        (
            "for_each: [{n: 1.10, at: 06:00, on: [true, '1']}]",
            ['{"n": 1.10, "at": "06:00", "on": [true, "1"]}'],
        ),
    ],
)
def test_a_value_is_read_by_the_type_of_its_field(line, value):
    assert body_of("command: x", line)[line.partition(":")[0]] == value


@pytest.mark.parametrize("line", ["box: {}", "box:"])
def test_a_box_needs_no_keys(line):
    assert body_of(line)["box"] == {"success": None, "failure": None}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("retries: 0x10", "decimal"),
        ("retries: 1.5", "whole number"),
        ("retries: true", "whole number"),
        (f"retries: {'9' * 5000}", "whole number"),
        ("timeout: 1:30", "decimal"),
        ("timeout: .nan", "decimal"),
        ("timeout: 1e999", "finite"),
        ("safe_to_repeat: 2", "true or false"),
        ("schedule: {cron: */5 * * * *}", "in quotes"),
        ("schedule: {cron: 0 6 * * 1,3}", "in quotes"),
        ("env: {A: x,y}", "in quotes"),
        ("description: */5 * * * *", "in quotes"),
        ("description: * * * * *", "in quotes"),
        ("description: *important", "in quotes"),
        ("description: @daily", "in quotes"),
        ("description: Note: this", "in quotes"),
        ("cwd: {{date}}", "in quotes"),
        ("cwd: {{date}}/in", "in quotes"),
        ("stdin: [ -f x ]", "in quotes"),
        ("stdin: [ -f x ] && y", "in quotes"),
        ('stdin: "$HOME/run" --all', "in quotes"),
        ("stdin: > out.txt", "in quotes"),
        ("stdin: ! grep x", "in quotes"),
        ('stdin: echo "issue #12"', "in quotes"),
        ("stdin: sed 's/ #.*//' file", "in quotes"),
        ("stdin: !!python/name:os.getcwd ''", "is a tag"),
        ("env: !!python/object:argparse.Namespace {A: b}", "is a tag"),
        ('stdin: "C:\\data"', "single quotes"),
        ('stdin: "C:\\Users"', "single quotes"),
        ('stdin: "open', "never closed"),
        ("stdin: a\x1bb", "U+001B"),
        ("# a\u2028stdin: b", "U+2028"),
        ('env: {"\\0": x}', "NUL"),
        ("stdin: \ud800", "U+D800"),
        ("\tstdin: x", "not tabs"),
        ("stdin:\xa0x", "no-break space"),
        ("stdin:x", "colon and a space"),
        ("<<: text", "aliases of mappings"),
        ("env: &own {A: *own}", "no anchor"),
        (f"for_each: {'[' * 100}", "nested more than"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_a_value_that_would_be_misread_is_refused_with_advice(line, message):
    finding = only_refusal(job_file("command: 'x'", line, "overlap: skip"))
    assert finding.line == 4
    assert message in finding.message


@pytest.mark.parametrize("value", ["ls # lists", "Bob's # don't", "'a #b' #c"])
def test_a_comment_after_a_value_is_only_a_comment(value):
    assert body_of(f"command: {value}")["command"] in ("ls", "Bob's", "a #b")


def test_a_comment_that_may_be_part_of_the_value_gets_a_warning():
    reading = read(job_file("command: notify #ops", "env:", "  COLOUR: #fff"))
    assert [(each.line, each.level) for each in reading.findings] == [
        (3, "approximated"),
        (5, "approximated"),
    ]
    assert reading.jobs[0].body["command"] == "notify"


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_script_is_the_same_however_the_file_is_saved(line_end, ending):
    text = job_file("command: |", "  a #1", "  \tb").removesuffix("\n") + ending
    [job] = read_exactly(text.replace("\n", line_end)).jobs
    assert job.parsed.command == "a #1\n\tb\n"


def test_own_keys_win_over_merged_ones_and_an_earlier_merge_over_a_later():
    reading = read(
        """
        x-patient: &patient {retries: 3, timeout: 60}
        x-base: &base
          retries: 1
          env: &env {PORT: 010}
        jobs:
          - name: a
            timeout: 5
            <<: [*patient, *base]
            command: &run ./run
          - {name: b, command: *run, env: {<<: *env, MORE: x}}
        """
    )
    first, second = reading.jobs
    assert first.body == {
        "name": "a",
        "command": "./run",
        "timeout": 5,
        "retries": 3,
        "env": {"PORT": "010"},
    }
    assert first.place_of("env.PORT").line == 4
    assert second.body == {"name": "b", "command": "./run", "env": {"PORT": "010", "MORE": "x"}}


def test_aliases_that_multiply_are_refused():
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 20)]
    with pytest.raises(Invalid, match=r"1\.yaml goes past the limit"):
        read("\n".join(["x-0: &a0 text", *lines]))


def test_a_long_text_counts_for_each_of_its_aliases(monkeypatch):
    monkeypatch.setattr(nodes, "MAX_CHARACTERS", 1000)
    with pytest.raises(Invalid, match="goes past the limit"):
        read(f"x-a: &a {'x' * 400}\nx-b: [*a, *a]")


def test_aliases_cannot_nest_an_item_without_limit():
    lines = [f"x-{n}: &a{n} [*a{n - 1}]" for n in range(1, 1100)]
    text = "\n".join(["x-0: &a0 text", *lines, job_file("command: x", "for_each: [*a1099]")])
    assert "nested more than" in only_refusal(text).message
