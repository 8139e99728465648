"""`make upgrade`: the last release, with work of every kind under way, is upgraded to this one.

The release is installed from git's history, with its own pinned libraries. The steps are those of
docs/guides/upgrade.md and the changelog.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.faults.upgrade_desk import Desk
from tests.faults.upgrade_jobs import Jobs
from tests.faults.upgrade_pages import Pages
from tests.support.email import SmtpServer
from tests.support.http import WebServer
from tests.support.servers import Postgres, RedisServer
from tests.support.site import PASSWORD, ROTA, Client, Site
from tests.support.waiting import until

RELEASE = "37e4a82"  # 0.1.0
ROOT = Path(__file__).parents[2]
# Each release must load its own code.
WITHOUT_PYTHONPATH = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
# An old worker logs these for a signal or a wake-up of a new kind. It leaves the signal for a new
# worker, and a sweep finds the wake-up's runs.
UNKNOWN_TO_IT = re.compile(
    "Possible values: result, idle, value, look|KeyError: 'runs.take_members'"
)


def install(commit, folder):
    """Returns the release's `rota` command. A folder that already has one is used as it is."""
    source, programs = folder / "source", folder / "venv" / "bin"
    if not (programs / "rota").exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        pip = [programs / "pip", "install", "--quiet", "-r", "requirements.txt", "."]
        subprocess.run(pip, cwd=source, env=WITHOUT_PYTHONPATH, check=True)
    return str(programs / "rota")


class Installation(Site):
    """A site that runs the old release until `install_new`."""

    def __init__(self, folder, old, **options):
        super().__init__(folder, program=old, XDG_STATE_HOME=folder / "state", **options)
        self.env.pop("PYTHONPATH", None)

    def install_new(self):
        self.program = ROTA
        self.env["PYTHONPATH"] = str(ROOT)

    def person(self, name, *roles, teams=()):
        """By the command line, as this release's code cannot write the old one's tables."""
        email = f"{name}@example.com"
        options = [f"--role={role}" for role in roles] + [f"--team={team}" for team in teams]
        self.command("user", "add", email, *options, "--password-stdin", stdin=PASSWORD)
        return Client(self.url, self.command("token", "create", email).stdout.strip())

    def errors_logged(self):
        found = []
        for process in self.processes:
            lines = re.findall(r'(?m)^Traceback.*|^.*"level": "error".*', process.log.read_text())
            if process.args[0] != ROTA:
                lines = [line for line in lines if not UNKNOWN_TO_IT.search(line)]
            if lines:
                found.append(f"{process.log.name} has {len(lines)} errors, from {lines[0][:300]}")
        return found


def stop(*processes):
    for process in processes:
        process.send_signal(signal.SIGTERM)
    for process in processes:
        assert process.wait(90) == 0, f"{process.log.name} did not end cleanly"


def drain(process):
    process.send_signal(signal.SIGTERM)
    until(lambda: "Waiting for these runs" in process.log.read_text())


class OneMachine:
    """`rota up` on SQLite. A second worker serves the pool that is under maintenance."""

    def __init__(self, stack, folder, old, **settings):
        self.site = Installation(folder, old, **settings)
        stack.callback(self.site.discard)
        self.start()

    def start(self):
        self.up = self.site.up()
        self.worker = self.site.start("worker", "--pool", "night")
        self.site.wait_for(workers=2)

    def upgrade(self, jobs, desk):
        stop(self.worker)
        drain(self.up)
        jobs.let_commands_end()
        assert self.up.wait(90) == 0
        self.site.install_new()
        self.start()


class SeveralMachines:
    """A process of each kind on PostgreSQL, and one Redis throughout."""

    WORKER = ("worker", "--pool", "default", "--pool", "night")
    drains_before_migrating = True

    def __init__(self, stack, folder, old, **settings):
        postgres, redis = Postgres(), RedisServer()
        stack.callback(postgres.remove)
        stack.callback(redis.stop)
        settings |= {"database_url": postgres.new_database(), "redis_url": redis.url}
        site = self.site = Installation(folder, old, ROTA_SECRET_KEY="upgrade " * 6, **settings)
        stack.callback(site.discard)
        site.env["ROTA_PUBLIC_URL"] = site.url
        site.command("migrate")
        self.web, self.scheduler = site.start("web"), site.start("scheduler")
        self.worker = site.start(*self.WORKER)
        site.wait_for(schedulers=1, workers=1)

    def upgrade(self, jobs, desk):
        site = self.site
        site.command("backup", "before.zip")
        site.install_new()
        stop(self.scheduler)
        if self.drains_before_migrating:
            drain(self.worker)
        site.command("migrate")
        site.start("scheduler")
        site.wait_for(schedulers=1)
        if not self.drains_before_migrating:
            jobs.go_on()
        site.start(*self.WORKER)
        jobs.go_on()
        if not self.drains_before_migrating:
            site.wait_for(workers=2)
            drain(self.worker)
        # The old worker records these results, in the new schema.
        jobs.let_commands_end()
        assert self.worker.wait(90) == 0
        jobs.use_the_old_web_process()
        desk.use_the_old_web_process()
        stop(self.web)
        site.start("web")
        site.wait_for(schedulers=1, workers=1)


class WithNoPause(SeveralMachines):
    """The old worker goes on starting runs after the migration, until a new one has started.

    The changelog allows that where no asynchronous call falls due meanwhile.
    """

    drains_before_migrating = False


WAYS = {"sqlite": OneMachine, "postgresql": SeveralMachines, "postgresql-no-pause": WithNoPause}


def check(way, folder, old):
    """Returns the faults that it found. Work that never goes on raises an error instead."""
    with ExitStack() as stack:
        smtp, server = SmtpServer(), stack.enter_context(WebServer())
        stack.callback(smtp.stop)
        machines = way(stack, folder, old, ROTA_SMTP_URL=smtp.url)
        site = machines.site
        admin = site.person("admin", "admin")
        jobs, desk = Jobs(site, admin, server), Desk(site, admin, smtp)
        pages = Pages(site, admin)
        jobs.get_ready()
        desk.get_ready()

        began = time.monotonic()
        machines.upgrade(jobs, desk)
        print(f"  upgraded in {time.monotonic() - began:.0f} s", flush=True)
        jobs.bring_the_webhook_back()

        found = jobs.changes_found() + desk.changes_found() + pages.old_links_broken()
        found += pages.faults_found()
        jobs.finish()
        desk.finish()
        found += jobs.faults_found() + desk.faults_found() + pages.faults_found()
        print(f"  {jobs.summary()}; {desk.summary()}; {pages.summary()}")
        return found + site.errors_logged()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--release", default=RELEASE, help="The commit to upgrade from.")
    parser.add_argument("--keep-in", type=Path, help="Keeps that release here, for the next time.")
    parser.add_argument("--only", choices=WAYS)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="rota-upgrade-"))
    print(f"Logs: {folder}", flush=True)
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        old = install(
            options.release, (options.keep_in or Path(scratch)).resolve() / options.release
        )
        for name in [options.only] if options.only else WAYS:
            print(name, flush=True)
            found += [f"{name}: {fault}" for fault in check(WAYS[name], folder / name, old)]
    print("\n".join(found) or "The checker found nothing wrong.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
