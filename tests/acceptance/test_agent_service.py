"""The systemd unit in docs/guides/agent-service.md, as systemd itself reads it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.site import ROTA, Site

PAGE = Path(__file__).parents[2] / "docs" / "guides" / "agent-service.md"
INSTALLED = "/opt/rota-agent/bin/rota"


@pytest.fixture
def unit():
    """The page's unit, with this installation's command, as systemd checks that it exists."""
    [text] = re.findall(r"```ini\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return text.replace(INSTALLED, ROTA)


def setting(unit, name):
    [value] = re.findall(rf"^{name}=(.*)$", unit, re.MULTILINE)
    return value


def complaints_about(unit, folder):
    """systemd only warns of a setting that it ignores, and still exits with 0."""
    file = folder / "rota-agent.service"
    file.write_text(unit)
    done = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    lines = (done.stdout + done.stderr).splitlines()
    # It may also remark on the machine's own units.
    return [line for line in lines if done.returncode or file.name in line]


@pytest.mark.skipif(
    not (shutil.which("systemd-analyze") or os.environ.get("CI")), reason="needs systemd-analyze"
)
def test_systemd_accepts_every_setting(unit, tmp_path):
    assert complaints_about(unit, tmp_path) == []
    assert complaints_about(unit.replace("KillMode=", "KilMode="), tmp_path)
    assert complaints_about(unit.replace("OOMPolicy=", "OOMPolicy=dis"), tmp_path)


def test_a_refusal_ends_its_command_with_the_status_that_prevents_a_restart(unit, tmp_path):
    command = setting(unit, "ExecStart").replace("/var/lib/rota-agent", str(tmp_path))
    done = Site(tmp_path).command(*shlex.split(command)[1:], check=False)
    assert "No machine is enrolled" in done.stderr
    assert str(done.returncode) == setting(unit, "RestartPreventExitStatus")
