import os
import subprocess

import pytest

from tests.support.imports import read


class OneJob:
    """What reading one job's keys gives. `more` is the rest of the file."""

    def __init__(self, keys, more="", **options):
        self.reading = read(f"insert_job: j\n{keys}\n{more}", "UTC", **options)
        self.draft = next((each for each in self.reading.jobs if each.name == "j"), None)
        self.body = self.draft and self.draft.body
        self.notes = self._messages("approximated")
        self.refusals = self._messages("refused")

    def _messages(self, level):
        return " ".join(each.message for each in self.reading.findings if each.level == level)

    def run(self, folder, **global_values):
        """Runs its command in sh, with the variables that a worker would give it."""
        env = {"PATH": os.defpath, "HOME": str(folder), "ROTA_RUN_ID": "7"}
        env |= {name: global_values.get(name, "") for name in self.body.get("globals", [])}
        command = ["/bin/sh", "-c", self.body["command"]]
        env |= self.body["env"]
        return subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def job():
    return OneJob
