"""Machines in a pool of their own. Each has an agent, which reaches the portal by its own relay."""

import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from tests.faults.relay import Relay
from tests.support.site import Site
from tests.support.waiting import until

POOL = "fleet"
# A command inherits its agent's PATH, whose last folder is named for the machine. So the evidence
# says where a command ran without taking the portal's word for it.
MACHINE = "${PATH##*/}"


def grant(site, pool=POOL):
    """The commands write their evidence to the site's folder, so they need the agent's account."""
    site.command("team", "grant", "main", "--pool", pool, "--worker-account")


class Machine:
    """Its `Site` is only a folder and an environment, with no database, Redis or key."""

    def __init__(self, folder, name, port, ca_file):
        self.name, self.relay, self.killed = name, Relay(port), set()
        self.url = f"{'https' if ca_file else 'http'}://127.0.0.1:{self.relay.port}"
        path = f"{os.environ['PATH']}:{folder / name}"
        self.site = Site(folder / name, ROTA_CA_FILE=ca_file, PATH=path)

    def enrol(self, token):
        options = ("--url", self.url, "--token", token, "--name", self.name)
        self.site.command("agent", *options, "--enrol-only")
        self.agent = self.site.start("agent")

    def kill(self, seconds):
        self.agent.kill()
        self.agent.wait()
        self.killed.add(self.agent.pid)
        time.sleep(seconds)
        self.agent = self.site.start("agent")

    def faults_found(self):
        for each in self.site.processes:
            if each.returncode != (-signal.SIGKILL if each is not self.agent else 0):
                yield f"an agent on {self.name} has the exit status {each.returncode}: {each.log}"
            if "Traceback" in each.log.read_text():
                yield f"an agent on {self.name} logged a traceback: {each.log}"


class Fleet:
    """Use it in a `with` block. Given `ca_file`, the agents speak TLS to the port."""

    def __init__(self, site, count, port, ca_file=None):
        self.site = site
        self.machines = [Machine(site.folder, f"m{n}", port, ca_file) for n in range(count)]
        self.names = [each.name for each in self.machines]

    def __enter__(self):
        return self

    def start(self, api):
        grant(self.site)
        for machine in self.machines:
            machine.enrol(api.post("/machines/tokens", {"pool": POOL})["token"])
        until(lambda: {each["state"] for each in api.items("/machines")} == {"up"}, 60, 0.2)

    def stop(self, seconds=90):
        """An agent exits only once the portal has all of its results, late ones included."""
        for machine in self.machines:
            machine.agent.terminate()
        for machine in self.machines:
            with suppress(subprocess.TimeoutExpired):  # which `faults_found` reports
                machine.agent.wait(seconds)

    def faults_found(self):
        return [fault for machine in self.machines for fault in machine.faults_found()]

    @property
    def killed(self):
        return {pid for machine in self.machines for pid in machine.killed}

    @property
    def harm(self):
        return sum((machine.relay.harm for machine in self.machines), Counter())

    def __exit__(self, *_):
        for machine in self.machines:
            machine.site.close()
            machine.relay.close()
