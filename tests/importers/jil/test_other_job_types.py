import pytest


def test_a_plain_wait_has_no_setup(job):
    found = job("job_type: FW\nwatch_file: /in/a\nwatch_file_min_size: 3000000000")
    file = {"path": "/in/a", "steady_for": 60, "min_size": 3_000_000_000}
    assert found.body == {"name": "j", "file": file, "timeout": None}


def test_a_watched_path_takes_variables_from_the_profile_envvars_and_globals(job):
    keys = "job_type: FW\nprofile: /etc/p\nenvvars: KIND=csv\nwatch_file: $INBOX/$$(DAY).${KIND}"
    found = job(keys)
    assert found.body["file"]["path"] == "{{env.INBOX}}/{{env.DAY}}.{{env.KIND}}"
    assert found.body["file"]["setup"] == '. "/etc/p"'
    assert (found.body["globals"], found.body["env"]["KIND"]) == (["DAY"], "csv")
    assert found.reading.findings == []


@pytest.mark.parametrize("written", ["`date +%Y%m%d`", "$(/bin/date '+%Y%m%d')"])
def test_todays_date_in_a_watched_path_is_the_business_date(job, written):
    found = job(f"job_type: FW\nwatch_file: /in/{written}.csv")
    assert found.body["file"]["path"] == "/in/{{date:%Y%m%d}}.csv"
    assert "business date" in found.notes


@pytest.mark.parametrize("written", ["`date +%H`", "$(basename $(pwd))", "${A:-in}"])
def test_any_other_part_for_the_shell_is_worked_out_in_the_setup(job, written):
    file = job(f"job_type: FW\nwatch_file: /in/{written}.csv").body["file"]
    assert file["path"] == "/in/{{env.WATCH_PART_1}}.csv"
    assert file["setup"] == f"WATCH_PART_1={written}"


@pytest.mark.parametrize("written", ["$$(A", "${A", "`date"])
def test_a_watched_path_with_an_open_bracket_is_refused(job, written):
    assert "not closed" in job(f"job_type: FW\nwatch_file: /in/{written}").refusals


def test_a_wildcard_in_a_variable_has_a_finding(job):
    assert "matches only itself" in job("job_type: FW\nwatch_file: /$A\nenvvars: A=*.csv").notes


def test_a_file_trigger_waits_for_an_arrival_or_a_change(job):
    trigger = "job_type: FT\nwatch_file: /a\nwatch_no_change: 2\nwatch_file_type: "
    assert job(trigger + "generate").body["file"] == {"path": "/a", "steady_for": 120}
    assert job(trigger + "UPDATE").body["file"]["only_new"]
    assert "'DELETE'" in job(trigger + "DELETE").refusals


def test_an_http_get_has_its_parameters_in_the_address(job):
    keys = 'job_type: HTTP\ninvocation_type: GET\nprovider_url: "http://a.test/find"\n'
    keys += 'j2ee_parameter: q="a b&c", n=1'
    assert job(keys).body["http"] == {"url": "http://a.test/find?q=a+b%26c&n=1"}


def test_an_http_job_posts_a_form_unless_it_says_otherwise(job):
    keys = 'job_type: HTTP\nprovider_url: "http://a.test"\nmethod_name: /run\nj2ee_parameter: n=1'
    call = job(keys).body["http"]
    assert (call["method"], call["url"], call["body"]) == ("POST", "http://a.test/run", "n=1")


def test_a_call_is_not_made_with_a_global_left_in_its_address(job):
    assert "$$DAY" in job('job_type: HTTP\nprovider_url: "http://a.test/$$DAY"').refusals


def test_any_other_type_is_refused_by_name(job):
    assert "no jobs of the type SAP" in job("job_type: SAP\ncommand: x").refusals
