"""A Rota of real processes, driven as a user would drive it: by its command and its API."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests
from flask import Flask

from portal.db import connect, db
from portal.executor.process_tree import lives
from portal.settings import Settings
from tests.support.waiting import free_port, until

ROTA = str(Path(sys.executable).with_name("rota"))
PASSWORD = "correct horse battery"

# For a site with stored data, whose webhooks name real hosts. Its calls go to a closed local port.
NO_CALLS_OUT = {"ROTA_PROXY": "127.0.0.1:1", "ROTA_PROXY_RESOLVES": "true"}


def clean_environment():
    # With no bytecode kept, every start would be as slow as the first.
    ours = ("ROTA_", "DATABASE_URL", "REDIS_URL", "PORT", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


class Client:
    def __init__(self, url, token=None):
        self.url, self.token, self.session = url, token, requests.Session()
        self.session.trust_env = False
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, body=None, **options):
        url = f"{self.url}/api/v1{path}"
        return self.session.request(method, url, json=body, timeout=60, **options)

    def call(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.ok, response.text
        return response.json()

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def items(self, path):
        page = self.get(f"{path}{'&' if '?' in path else '?'}limit=500")
        found = page["items"]
        while page["next"]:
            page = self.get(page["next"].partition("/api/v1")[2])
            found += page["items"]
        return found

    def run_reaches(self, run_id, *states, seconds=30):
        return until(
            lambda: (run := self.get(f"/runs/{run_id}"))["state"] in states and run, seconds
        )


class Site:
    def __init__(self, folder, database_url=None, redis_url=None, program=ROTA, **env):
        self.folder, self.port, self.program = Path(folder), free_port(), program
        self.url, self.data = f"http://127.0.0.1:{self.port}", self.folder / "data"
        self.database_url, self.redis_url = database_url, redis_url
        variables = {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "PORT": self.port, **env}
        self.env = clean_environment() | {"ROTA_DATA": str(self.data)}
        self.env |= {name: str(value) for name, value in variables.items() if value}
        self.processes = []
        self.folder.mkdir(parents=True, exist_ok=True)

    def command(self, *args, stdin="", check=True):
        done = subprocess.run(
            [self.program, *map(str, args)],
            env=self.env,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def start(self, *args, program=None, **env):
        log = self.folder / f"{args[0]}-{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*(program or [self.program]), *map(str, args)],
                env=self.env | env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log, process.part, process.env = log, args, env
        self.processes.append(process)
        return process

    def up(self, *args):
        process = self.start("up", *args)
        self.wait_for(schedulers=1, workers=1)
        return process

    def readiness(self):
        with suppress(requests.RequestException, ValueError), Client(self.url).session as session:
            return session.get(f"{self.url}/readyz", timeout=10).json()
        return {}

    def wait_for(self, **least):
        def ready():
            now = self.readiness()
            return now.get("redis") and all(now[name] >= count for name, count in least.items())

        until(ready, 60, every=0.05)

    @contextmanager
    def inside(self):
        """An application context on the same database, to set up or check many rows at once."""
        config = Settings(data=self.data, database_url=self.database_url, redis_url=self.redis_url)
        with connect(Flask("portal"), config).app_context():
            yield
            db.session.remove()
            db.engine.dispose()

    def person(self, name, *roles, teams=()):
        from tests.support import make

        with self.inside():
            return Client(
                self.url, make.token(make.person(name, *roles, teams=teams, password=PASSWORD))
            )

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(3)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(15)
                process.kill()
                process.wait()

    def discard(self):
        """Kills what is left when a test is over, as a clean stop takes several seconds.

        Rota's guardians kill the parts and the payloads that are in other process groups.
        """
        descendants = []
        for process in self.processes:
            if process.poll() is None:
                with suppress(psutil.Error):
                    descendants += psutil.Process(process.pid).children(recursive=True)
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        deadline = time.monotonic() + 10
        while any(map(lives, descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)
        # `rota up` keeps its Redis's socket in a folder of /tmp, which only a clean stop removes.
        if (link := self.data / "redis.sock").is_symlink():
            with suppress(OSError):
                link.resolve().unlink(missing_ok=True)
                link.resolve().parent.rmdir()

    def logs(self):
        return "\n".join(f"== {p.log.name}\n{p.log.read_text()}" for p in self.processes)
