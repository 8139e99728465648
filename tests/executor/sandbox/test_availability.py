import os

import pytest

from portal import conda_forge
from portal.agent import protocol
from portal.errors import Invalid, Refusal
from portal.executor.abilities import Abilities
from portal.executor.host import Host
from portal.executor.sandbox import sandboxes

FORBIDDEN = "bwrap: setting up uid map: Permission denied"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a script first on PATH, as bwrap."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def install(script):
        (program := folder / "bwrap").write_text(f"#!/bin/sh\n{script}")
        program.chmod(0o755)
        return program

    return install


def test_a_run_fails_closed_until_the_machine_is_mended(sandboxed, host, install, monkeypatch):
    broken = install(f'[ "$1" = --help ] && echo --bind-fd || {{ echo {FORBIDDEN} >&2; exit 1; }}')
    run = sandboxed(command="echo ran").ended()
    assert (run.state, run.could_not_start, run.log) == ("failed", True, b"")
    assert FORBIDDEN in run.reason and FORBIDDEN in host.abilities().why_no_sandbox
    broken.unlink()
    monkeypatch.setattr(sandboxes, "TRY_AGAIN_AFTER", 0)
    assert host.abilities().why_no_sandbox is None
    assert sandboxed(command="echo ran").ended().log == b"ran\n"


def test_bubblewraps_advice_is_not_cut_short(host, install):
    advice = (
        "bwrap: No permissions to create a new namespace, likely because the kernel does not allow "
        "non-privileged user namespaces. On e.g. debian this can be enabled with "
        "'sysctl kernel.unprivileged_userns_clone=1'."
    )
    install(f'[ "$1" = --help ] && echo --bind-fd || {{ echo "{advice}" >&2; exit 1; }}')
    assert advice in host.abilities().why_no_sandbox


def test_an_old_bubblewrap_is_passed_over_for_conda_forges(sandboxed, install):
    conda_forge.from_conda_forge("bubblewrap")  # with no time limit
    install("echo usage: bwrap")
    assert b"rota/bubblewrap/bin/bwrap" in sandboxed(command="cat /proc/1/cmdline").ended().log


def test_a_fetch_that_fails_is_the_reason(host, install, monkeypatch):
    def fail(*_, **__):
        raise Refusal(f"Could not fetch bubblewrap ({'very ' * 99}long).")

    install("echo usage: bwrap")
    monkeypatch.setattr(conda_forge, "from_conda_forge", fail)
    abilities = host.abilities()
    assert abilities.why_no_sandbox.startswith("Could not fetch bubblewrap")
    assert protocol.read(Abilities, protocol.write(abilities)) == abilities


@pytest.mark.parametrize(("text", "ports"), [("", {5432}), ("none", set()), ("1, 2", {1, 2})])
def test_the_setting_replaces_the_closed_ports(host, tmp_path, monkeypatch, text, ports):
    monkeypatch.setenv("ROTA_SANDBOX_CLOSED_PORTS", text)
    assert Host(tmp_path, closed_ports=[5432]).closed_ports == ports


@pytest.mark.parametrize(("name", "text"), [("CLOSED_PORTS", "redis"), ("HIDE", "/a:relative")])
def test_a_bad_setting_is_named(tmp_path, monkeypatch, name, text):
    monkeypatch.setenv(f"ROTA_SANDBOX_{name}", text)
    with pytest.raises(Invalid, match=f"ROTA_SANDBOX_{name}: must be"):
        Host(tmp_path)


def test_the_reason_follows_the_admins_repairs(host, install, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))  # as a home that is read-only
    monkeypatch.setattr(sandboxes, "TRY_AGAIN_AFTER", 0)
    install("echo usage: bwrap")
    for _ in range(2):
        assert host.abilities().why_no_sandbox.endswith("Install it so that it is on PATH.")
    install(f'[ "$1" = --help ] && echo --bind-fd || {{ echo {FORBIDDEN} >&2; exit 1; }}')
    assert FORBIDDEN in host.abilities().why_no_sandbox


def test_what_was_fetched_is_used_with_no_write_to_the_cache(tmp_path):
    (tmp_path / "bubblewrap").mkdir()
    (tmp_path / "bubblewrap/.complete").touch()
    assert conda_forge.from_conda_forge("bubblewrap", tmp_path) == tmp_path / "bubblewrap/bin"
    assert os.listdir(tmp_path) == ["bubblewrap"]
