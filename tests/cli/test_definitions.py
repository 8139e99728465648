"""`rota export`, `rota plan` and `rota apply`, against a real portal and a real git repository."""

import json
import subprocess

import pytest

from portal.cli.definitions import repository_name

JOBS = "jobs:\n  - name: hello\n    command: echo hello\n"


@pytest.fixture
def site(new_site):
    site = new_site()
    site.up()
    site.api = site.person("admin", "admin")
    site.env |= {"ROTA_URL": site.url, "ROTA_TOKEN": site.api.token}
    return site


def git(folder, *args):
    person = ["-c", "user.name=Sample", "-c", "user.email=sample@example.com"]
    done = subprocess.run(["git", "-C", folder, *person, *args], capture_output=True, check=True)
    return done.stdout.decode().strip()


def test_a_folder_goes_from_git_to_a_run_and_back_out(site):
    repo = site.folder / "repo"
    (repo / "jobs" / ".hidden").mkdir(parents=True)
    (repo / "jobs" / ".hidden" / "ci.yml").write_text("on: push")
    (repo / "jobs" / "a.yaml").write_text(JOBS.replace("\n", "\r\n"), "utf-16")
    (repo / "jobs" / "b.YML").write_text(JOBS.replace("hello", "other"))
    git(repo, "init")
    git(repo, "remote", "add", "origin", "https://ci:hush@git.example.com/ops/rota.git")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Add jobs")

    shown = json.loads(site.command("plan", "repo/jobs", "--json").stdout)
    assert (shown["create"], shown["update"], shown["delete"]) == (["hello", "other"], [], [])
    assert shown["source"] == "git.example.com/ops/rota/jobs"
    assert "Applied: 2 created." in site.command("apply", "repo/jobs").stdout
    assert git(repo, "rev-parse", "HEAD") in site.api.items("/audit?what=applied")[0]["detail"]
    assert site.command("jobs", "run", "hello", "--wait").stdout == "hello\n"

    (repo / "jobs" / "b.YML").unlink()
    (repo / "jobs" / "a.yaml").write_text(JOBS.replace("echo hello", '"echo \\e[2J"'))
    printed = site.command("apply", "repo/jobs", "--prune").stdout
    assert "command: echo hello -> echo \\x1b[2J" in printed and "- delete job other" in printed
    assert "with changes" in site.api.items("/audit?what=definitions.applied")[0]["detail"]

    (repo / "jobs" / "a.yaml").write_text(site.command("export").stdout)
    assert "nothing to change" in site.command("plan", "repo/jobs", "--prune").stdout


def test_a_bad_file_exits_2_and_an_obstacle_exits_1_only_when_checked(site):
    file = site.folder / "jobs.yaml"
    file.write_text(JOBS + "    retrys: 2\n")
    for verb in ("plan", "apply"):
        done = site.command(verb, "jobs.yaml", check=False)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith("rota: jobs.yaml, line 4: ")
    file.write_text(JOBS + "    secrets: [KEY]\n")
    assert "secrets are missing: KEY" in site.command("plan", file).stdout
    assert site.command("plan", file, "--check", check=False).returncode == 1
    assert site.command("apply", file, check=False).returncode == 2
    (site.folder / ".git").write_text("broken")
    assert "Give --source" in site.command("plan", file, check=False).stderr
    site.command("plan", file, "--source", "mine")
    (site.folder / ".git").unlink()
    (site.folder / "empty").mkdir()
    assert "has no file" in site.command("apply", "empty", "--prune", check=False).stderr


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:ops/jobs.git",
        "ssh://git@example.com:2222/ops/jobs.git",
        "https://example.com/ops/jobs",
        "https://gitlab-ci-token:hush@EXAMPLE.com/ops/jobs.git/",
    ],
)
def test_a_repository_has_one_name_however_it_is_cloned(url):
    assert repository_name(url) == "example.com/ops/jobs"
