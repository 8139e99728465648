import json
import subprocess
from datetime import date
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.errors import Invalid, Refusal
from portal.executor import template_checks, templates
from portal.executor.payloads.command import CommandPayload
from portal.executor.templates import ENV, MESSAGE, PATH, URL
from tests.executor.memory_backend import MemoryBackend

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=30)


def attempt(**fields):
    return MemoryBackend().add(command="true", business_date=date(2027, 3, 2), **fields).attempt


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{{date}}", "2027-03-02"),
        ("{{ date : %Y%m%d }}/{{date:%-d %b %y}}", "20270302/2 Mar 27"),
        ("{{date:100%% %Y}}", "100% 2027"),
        ("{{{date}}}", "{2027-03-02}"),
        ("{{raw:date}}", "{{date}}"),
        (
            "{{.Name}} {{date:%H}} {{item}} {{inputs.X}}",
            "{{.Name}} {{date:%H}} {{item}} {{inputs.X}}",
        ),
    ],
)
def test_what_is_known_is_filled_in_and_the_rest_stays(text, filled):
    assert templates.as_text(text, MESSAGE, attempt()) == filled


def test_a_value_that_looks_like_a_template_stays_text():
    its = attempt(item="{{secrets.KEY}}", secrets={"KEY": "{{date}}"})
    assert templates.as_body("{{item}} {{secrets.KEY}}", "", its) == "{{secrets.KEY}} {{date}}"


def test_a_variable_takes_only_the_date():
    its = attempt(item="eu", secrets={"KEY": "hunter2"})
    text = "{{item}} {{secrets.KEY}} {{secrets.OTHER}}"
    assert templates.as_text(text, ENV, its) == text


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        ("{{secret.KEY}}", MESSAGE, "Write {{secrets.KEY}}."),
        ("{{ Secerts['KEY'] }}", ENV, "Write {{secrets.KEY}}."),
        ("{{input.ROWS}}", MESSAGE, "Write {{inputs.ROWS}}."),
        ("{{Date}}", ENV, "Write {{date}}."),
        ("{{business_date}}", MESSAGE, "Write {{date}}."),
        ("{{date:YYYYMMDD}}", MESSAGE, "like {{date:%Y%m%d}}"),
        ("{{date:%Y%M%d}}", ENV, "%m the month"),
        ("{{date:}}", ENV, "like {{date:%Y%m%d}}"),
        ("{{date %Y}}", ENV, "like {{date:%Y%m%d}}"),
        ("{{date-1}}", MESSAGE, "date_offset"),
        ("{{callbackUrl}}", MESSAGE, "Write {{callback_url}}."),
        ("{{date}.csv", MESSAGE, "lacks a brace. Write {{date}}."),
        ("{{day}}", PATH, "{{item}}, {{inputs.NAME}} or {{parameters.NAME}}."),
        ("http://a.test/{{day", URL, "is not closed"),
        ("{{item}}", PATH, "needs for_each"),
        ("{{inputs.COUNT}}", URL, "It has only ROWS."),
        ("{{secrets.KEY}}", PATH, "not filled in within a path"),
        ("{{inputs.ROWS}}", ENV, "gets each input as a variable"),
    ],
)
def test_a_mistake_is_refused_with_what_to_write(text, place, says):
    with pytest.raises(Invalid) as refusal:
        template_checks.check(text, place, "field", template_checks.Known(["ROWS"]))
    assert says in refusal.value.fields["field"]


@pytest.mark.parametrize(
    "inside",
    ["name", ".Date", "data", "time", "items", "item.name", "date_of_birth", "#if date", ""],
)
def test_another_programs_template_may_stand_in_a_body(inside):
    text = f"{{{{{inside}}}}}"
    template_checks.check(text, MESSAGE, "body")
    assert templates.as_body(text, "", attempt()) == text


@pytest.mark.parametrize(
    ("url", "is_in_host"),
    [
        ("{{item}}", True),
        ("{{item}}://a.test/", True),
        ("https://{{item}}.a.test/", True),
        ("https://a.test{{inputs.X}}", True),
        ("https://a.test:{{item}}/", True),
        ("https://{{item}}@a.test/", True),
        ("{{secrets.BASE}}{{item}}", True),
        ("{{secrets.SCHEME}}://{{item}}/", True),
        ("{{secrets.BASE}}/{{item}}", False),
        ("https://a.test?to=http://{{item}}", False),
        ("https://a.test/{{item}}", False),
    ],
)
def test_data_in_a_urls_scheme_or_host_is_found(url, is_in_host):
    assert templates.has_data_in_host(url) == is_in_host


def test_a_value_is_one_part_of_a_url():
    url = "http://a.test/{{date:%Y/%m}}/{{item}}?q={{item}}"
    escaped = "a%2Fb%3F%26%20%23"
    filled = templates.as_url(url, attempt(item="a/b?& #"))
    assert filled == f"http://a.test/2027/03/{escaped}?q={escaped}"


def test_a_value_cannot_step_up_a_urls_path():
    with pytest.raises(Refusal, match="another path"):
        templates.as_url("http://a.test/regions/{{item}}/close", attempt(item=".."))


def test_a_value_cannot_add_a_header():
    with pytest.raises(Refusal, match="header X-Region"):
        templates.as_header("X-Region", "{{item}}", attempt(item="eu\r\nAdmin: yes"))


@given(TEXT)
def test_a_value_in_json_quotes_is_that_text(item):
    body = templates.as_body('{"a \\"": "<{{item}}>"}', "application/json", attempt(item=item))
    assert json.loads(body) == {'a "': f"<{item}>"}


@pytest.mark.parametrize(
    ("item", "value"),
    [("12", 12), ('["eu"]', ["eu"]), ("eu", "eu"), ("1, 2", "1, 2"), ("NaN", "NaN"), ("", "")],
)
def test_a_value_outside_json_quotes_is_one_json_value(item, value):
    body = templates.as_body('["{{date}}", {{item}}]', "application/json", attempt(item=item))
    assert json.loads(body) == ["2027-03-02", value]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/x-www-form-urlencoded", "%3Ca%26+b"),
        ("text/xml", "&lt;a&amp; b"),
        ("", "<a& b"),
    ],
)
def test_a_value_is_escaped_for_the_bodys_type(content_type, body):
    assert templates.as_body("{{item}}", content_type, attempt(item="<a& b")) == body


@given(TEXT, st.sampled_from(["", " ", "$(id)", "`id`", "'", '"', "\\", ";#", "{a,b}", "é"]))
def test_a_path_is_one_word_of_text_to_the_shell(item, own):
    word = templates.as_shell_pattern("{{item}}x" + own, attempt(item=item))
    shown = subprocess.run(["/bin/sh", "-c", f"printf '<%s>' {word}"], capture_output=True)
    assert shown.stdout.decode() == f"<{item}x{own}>"


def test_a_template_cannot_grow_without_limit():
    with pytest.raises(Refusal, match="limit is 5,000,000"):
        templates.as_body("{{inputs.X}}" * 1000, "", attempt(inputs={"X": "x" * 100_000}))


@pytest.mark.parametrize(
    "fields", [{"command": "login {{secret.PW}}"}, {"command": "x", "env": {"A": "{{secret.PW}}"}}]
)
def test_a_command_is_told_how_it_really_gets_a_secret(fields):
    with pytest.raises(Invalid, match="gets the secrets that its job lists"):
        CommandPayload(**fields).check(template_checks.NOTHING)


@pytest.mark.parametrize("text", ["{{.ID}} {{ item }} {{Date}}", "{{secrets.A}}", "{''{secret.A}}"])
def test_a_command_may_hold_other_programs_templates(text):
    CommandPayload(command=f"echo '{text}'").check(template_checks.NOTHING)


@given(TEXT)
def test_a_text_parameter_stays_text_wherever_it_stands(text):
    its = attempt(parameters={"P": text})
    body = templates.as_body('{"a": {{parameters.P}}, "b": "<{{parameters.P}}>"}', "json", its)
    assert json.loads(body) == {"a": text, "b": f"<{text}>"}
    url = urlsplit(templates.as_url("https://h/x?a={{parameters.P}}&b=1", its))
    assert (url.netloc, url.fragment) == ("h", "")
    assert parse_qsl(url.query, keep_blank_values=True) == [("a", text), ("b", "1")]


@pytest.mark.parametrize("value", ["true", '{"admin": true}', "42", 42, 1e-7, True, None])
def test_outside_quotes_a_parameter_keeps_its_type(value):
    body = templates.as_body('{"a": {{parameters.P}}}', "json", attempt(parameters={"P": value}))
    assert repr(json.loads(body)) == repr({"a": value})


@pytest.mark.parametrize("value", ["..", "", None])
def test_a_parameter_cannot_lead_a_call_to_another_path(value):
    with pytest.raises(Refusal, match="another path"):
        templates.as_url("https://h/customers/{{parameters.P}}", attempt(parameters={"P": value}))


def test_a_parameter_cannot_climb_out_of_a_folder():
    with pytest.raises(Refusal, match="another folder"):
        templates.as_shell_pattern("out/{{parameters.P}}.csv", attempt(parameters={"P": "../key"}))


@pytest.mark.parametrize("value", ["./key", "."])
def test_nor_can_it_with_the_text_beside_it(value):
    with pytest.raises(Refusal, match="another folder"):
        templates.as_shell_pattern("out/.{{parameters.P}}", attempt(parameters={"P": value}))
    assert templates.as_shell_pattern("../{{parameters.P}}", attempt(parameters={"P": "a..b"}))
