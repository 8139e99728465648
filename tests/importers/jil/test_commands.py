import pytest


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("echo $$BIN/x $${BIN}y $$(BIN)z", "/opt/x /opty /optz"),
        ("echo '$$BIN $HOME'", "/opt $HOME"),
        ("""echo "it's $$BIN" 'a "$$BIN"'""", 'it\'s /opt a "/opt"'),
        ("""echo "$(echo '$$BIN')" """, "/opt"),
        (r"echo it\'s $$BIN", "it's /opt"),
        ("sh -c 'echo $$(BIN)'", "/opt"),
    ],
)
def test_a_global_is_filled_in_however_it_is_written(job, tmp_path, command, output):
    assert job(f"command: {command}").run(tmp_path, BIN="/opt").stdout == f"{output}\n"


def test_a_globals_value_is_never_run(job, tmp_path):
    found = job("command: echo $$A '$$A'")
    assert found.run(tmp_path, A="$(id);'").stdout == "$(id);' $(id);'\n"


@pytest.mark.parametrize(
    "command",
    ["touch ran$$A", "touch ran; echo $$A", "echo $$A | touch ran", "touch ran`echo $$A`"],
)
def test_nothing_runs_while_a_global_is_empty(job, tmp_path, command):
    assert job(f"command: {command}").run(tmp_path).returncode != 0
    assert list(tmp_path.iterdir()) == []


def test_two_dollars_alone_stay_the_process_id(job):
    assert job("command: x > log.$$.txt").body["command"] == "x > log.$$.txt"


def test_a_global_whose_bracket_is_not_closed_is_refused(job):
    assert "not closed" in job("command: $$(BIN/x").refusals


def test_a_global_and_an_envvar_of_one_name_are_not_mixed_up(job, tmp_path):
    assert "both a global" in job("command: echo $$A\nenvvars: A=1").refusals
    assert job("command: echo $A\nenvvars: A=$$A").run(tmp_path, A="2").stdout == "2\n"


@pytest.mark.parametrize("command", ["echo $$DIR $DIR", "echo $$PATH"])
def test_a_global_that_hides_a_shell_variable_has_a_finding(job, command):
    assert "rename the global" in job(f"command: {command}").notes


def test_a_script_file_can_read_the_jobs_name(job, tmp_path):
    (tmp_path / "s.sh").write_text("echo $AUTO_JOB_NAME")
    assert job("command: sh s.sh").run(tmp_path).stdout == "j\n"


def test_autorun_is_set_for_a_job_that_names_it(job, tmp_path):
    job("command: printenv AUTORUN\nstd_out_file: $AUTO_JOB_NAME.${AUTORUN}").run(tmp_path)
    assert (tmp_path / "j.7").read_text() == "7\n"


def test_what_needs_autosys_is_named(job):
    found = job("command: $AUTOSYS/bin/sendevent -E STARTJOB -J next")
    assert "calls AutoSys's sendevent" in found.notes
    assert "$AUTOSYS" in found.notes


def test_envvars_may_repeat_and_hold_commas_and_variables(job, tmp_path):
    envvars = 'envvars: A="1,2", B=`id`\nenvvars: C=$A/$$G/`id`/$(id)'
    found = job(f"command: printenv B C\n{envvars}")
    assert found.run(tmp_path, G="g").stdout == "`id`\n1,2/g/`id`/$(id)\n"


def test_a_profile_may_be_at_home_and_name_the_log_folder(job, tmp_path):
    (tmp_path / "my profile").write_text("LOGS=$HOME")
    job("command: echo hi\nprofile: ~/my profile\nstd_out_file: $LOGS/out").run(tmp_path)
    assert (tmp_path / "out").read_text() == "hi\n"


@pytest.mark.parametrize(("mark", "kept"), [("", "old\n"), (">>", "old\n"), (">", "")])
def test_both_streams_may_go_to_one_file(job, tmp_path, mark, kept):
    (tmp_path / "log").write_text("old\n")
    files = f"std_out_file: {mark}log\nstd_err_file: {mark}log"
    job(f"command: echo out; echo err >&2\n{files}").run(tmp_path)
    assert (tmp_path / "log").read_text() == f"{kept}out\nerr\n"


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ("fail_codes: 1-254\nsuccess_codes: 3", [0, 255]),
        ("success_codes: -5-1, 4\nmax_exit_success: 9", [0, 1, 4]),
        ("max_exit_success: 2", [0, 1, 2]),
    ],
)
def test_the_first_key_for_exit_codes_decides(job, keys, codes):
    assert job(f"command: x\n{keys}").body["success_codes"] == codes


@pytest.mark.parametrize("keys", ["fail_codes: 5-3", "fail_codes: 0-255", "success_codes: 1-2-3"])
def test_exit_codes_that_make_no_sense_are_refused(job, keys):
    assert job(f"command: x\n{keys}").body is None


@pytest.mark.parametrize(
    ("keys", "sign"),
    [
        (r'command: "C:\tools\load.cmd" "a"', r"C:\tools\load.cmd"),
        ("command: C:\\tools\\load.cmd\nstd_out_file: C:\\logs\\out", r"C:\tools\load.cmd"),
        (r"command: python D\:\jobs\a.py", r"D:\jobs\a.py"),
        (r"command: \\files\share\run", r"\\files\share\run"),
        ("command: load.BAT now", "load.BAT"),
        ("command: cmd /c dir", "cmd /c"),
        ("command: %APP_HOME%/run", "%APP_HOME%"),
        ("command: run\nstd_out_file: >$$(LOGS)\\out.log", r"$$(LOGS)\out.log"),
        ("job_type: FW\nwatch_file: E:/in/feed.csv", "E:/in/feed.csv"),
    ],
)
def test_a_windows_job_is_told_by_what_shows_it(job, keys, sign):
    notes = job(keys).notes
    assert "written for Windows" in notes
    assert f"has {sign}." in notes


@pytest.mark.parametrize(
    "command",
    [
        "date +%Y%m%d_run_%H",
        "psql -c \"select 1 where a like '%ERROR%'\"",
        "scp a h:/tmp && curl http://a/b%20cd%20e",
        "cp /dist/setup.exe /srv",
        r"printf 'a:\n'",
    ],
)
def test_a_unix_command_is_not_taken_for_a_windows_one(job, command):
    assert job(f"command: {command}").notes == ""
