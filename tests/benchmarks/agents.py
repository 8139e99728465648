"""Agents beside a worker, and a portal with many agents beside one with a single one: `make bench-agents`.

Every agent is a real process, and they share this machine's cores with the portal.
"""

import argparse
import os
import random
import shlex
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from portal.agent.protocol import POLL_EVERY
from tests.benchmarks import bulk
from tests.benchmarks.measuring import (
    command,
    cpu_seconds,
    family,
    megabytes,
    percentile,
    spread,
    times_in,
)
from tests.benchmarks.scale import signed_in
from tests.faults.fleet import POOL, grant
from tests.faults.nginx import Nginx
from tests.support.http import WebServer
from tests.support.servers import Postgres
from tests.support.site import Site
from tests.support.waiting import until

PAGES = ("jobs", "runs", "system", "machines")
SCHEDULED_WITHIN, AD_HOC_WITHIN = 0.1, 1.5  # seconds
MOST_CORES, MOST_MEGABYTES = 0.5, 40
# Seconds. An agent polls sooner for a while after a result, which would flatter the next run.
BACK_TO_IDLE = POLL_EVERY + 0.1
FORKED_AGENTS = Path(__file__).with_name("forked_agents.py")


def verdict(value, limit):
    return "met" if value < limit else "MISSED"


class Agents:
    """They have a `Site` of their own, so that they get none of the portal's settings."""

    def __init__(self, site, api, url, **env):
        self.api, self.url, self.site = api, url, Site(site.folder / "agents", **env)
        self.processes, self.count = self.site.processes, 0

    def _arguments(self, name):
        self.count += 1
        token = self.api.post("/machines/tokens", {"pool": POOL})["token"]
        data = str(self.site.folder / name)
        return ["agent", "--url", self.url, "--token", token, "--data", data, "--name", name]

    def add(self, name):
        return self.site.start(*self._arguments(name))

    def add_forks(self, count):
        lines = [shlex.join(self._arguments(f"fork{number}")) for number in range(count)]
        (self.site.folder / "forks").write_text("\n".join(lines))
        self.site.start("forks", program=[sys.executable, "-P", FORKED_AGENTS])

    def are_up(self):
        return [each["state"] for each in self.api.items("/machines")] == ["up"] * self.count

    def close(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def portal(on_postgresql=False):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rota-bench-")))
        postgres = Postgres(durable=True) if on_postgresql else None
        if postgres:
            stack.callback(postgres.remove)
        site = Site(folder, database_url=postgres and postgres.new_database())
        stack.callback(site.close)
        site.up()
        api = site.person("admin", "admin")
        grant(site)
        yield site, api, postgres


def shares_of_a_core(groups, seconds):
    """Takes the leading processes of each group."""

    def sample():
        # Finding a family reads every process, so that is done before the clock is read.
        found = {name: family(*leaders) for name, leaders in groups.items()}
        # Children that have ended count too, as a database's connections come and go.
        return time.monotonic(), {
            name: cpu_seconds(each, with_ended_children=True) for name, each in found.items()
        }

    began, before = sample()
    time.sleep(seconds)
    ended, after = sample()
    return {name: (after[name] - before[name]) / (ended - began) for name in groups}


def page_times(site, browser, draw, rounds):
    took = {page: [] for page in PAGES}
    for _ in range(rounds + 1):
        for page, times in took.items():
            time.sleep(draw.uniform(0, 0.04))
            began = time.monotonic()
            answer = browser.get(f"{site.url}/{page}", allow_redirects=False)
            times.append(time.monotonic() - began)
            assert answer.status_code == 200, page
    return {page: times[1:] for page, times in took.items()}  # the first compiles its template


def scheduled(site, places, draw, samples):
    """Seconds late, for each place. The places take turns, so no two runs are due together."""
    dues, files, due = {name: [] for name in places}, {}, time.time() + 4
    with site.inside():
        for _ in range(samples):
            for name, place in places.items():
                due = round(due + draw.uniform(1, 1.4) * BACK_TO_IDLE / len(places), 3)
                file = files.setdefault(name, site.folder / f"times-{time.time_ns()}")
                bulk.jobs(1, command=command(file), schedule=bulk.once_at(due), **place)
                dues[name].append(due)
    assert time.time() < min(map(min, dues.values())), "The first was due before the last was made."
    time.sleep(due - time.time())
    return {name: waits(files[name], dues[name]) for name in places}


def ad_hoc(site, api, places, draw, samples):
    """Seconds from the request to the start, for each place."""

    def ask(job, file, gaps):
        asked = []
        for gap in gaps:
            time.sleep(gap)
            asked.append(time.time())
            api.post(f"/jobs/{job['id']}/run")
            times_in(file, len(asked), every=0.05)
        return waits(file, asked)

    with ThreadPoolExecutor(len(places)) as pool:
        found = {}
        for name, place in places.items():
            file = site.folder / f"times-{time.time_ns()}"
            job = api.post("/jobs", {"name": file.name, "command": command(file), **place})
            gaps = [BACK_TO_IDLE + POLL_EVERY * draw.random() for _ in range(samples)]
            found[name] = pool.submit(ask, job, file, gaps)
    return {name: each.result() for name, each in found.items()}


def waits(file, moments):
    starts = times_in(file, len(moments))
    found = [start - moment for start, moment in zip(starts, moments, strict=True)]
    assert min(found) >= 0, "A run started early."
    return found


def print_starts(site, api, count, draw, samples):
    places = {"a worker": {}, "any agent": {"pool": POOL}}
    if count > 1:
        places["a named agent"] = {"pool": POOL, "machine": "m0"}
    for kind, limit, found in (
        ("scheduled", SCHEDULED_WITHIN, scheduled(site, places, draw, 2 * samples)),
        ("ad hoc", AD_HOC_WITHIN, ad_hoc(site, api, places, draw, samples)),
    ):
        for name, late in found.items():
            within = f"{sum(each < limit for each in late)} of {len(late)} within {limit:g} s"
            judged = f": {verdict(max(late), limit)}" if places[name] else ""
            print(f"{kind}, {count} enrolled, on {name}, ms: {spread(late)}; {within}{judged}")


def print_idle(site, postgres, agents, draw, options):
    count, groups = agents.count, {"Rota": site.processes}
    groups |= {"PostgreSQL": [postgres.process]} if postgres else {}
    time.sleep(2)
    shares = shares_of_a_core(groups | {"agents": agents.processes}, options.seconds)
    total, theirs = sum(shares[name] for name in groups), shares["agents"]
    parts = ", ".join(f"{name} {shares[name]:.1%}" for name in groups)
    judged = f": {verdict(total, MOST_CORES)}. The agents themselves: {theirs:.1%}"
    print(f"share of a core, {count} idle agents: {parts}; in all {total:.1%}{judged}")
    with signed_in(site) as browser:
        for page, took in page_times(site, browser, draw, 2 * options.samples).items():
            middle, high = statistics.median(took) * 1000, percentile(took, 0.95) * 1000
            print(f"/{page}, {count} idle agents, ms: median {middle:.0f}, 95 in 100 {high:.0f}")


def speed(on_postgresql, options):
    draw = random.Random()
    with portal(on_postgresql) as (site, api, postgres):
        agents = Agents(site, api, site.url)
        try:
            agents.add("m0")
            until(agents.are_up)
            print_starts(site, api, 1, draw, options.samples)
            print_idle(
                site, postgres, agents, draw, options
            )  # now, so that pages have the same jobs
            agents.add_forks(options.agents - 1)
            until(agents.are_up, 180, 1)
            print_idle(site, postgres, agents, draw, options)
            assert agents.are_up(), "An agent was down, and so cost the portal nothing."
            print_starts(site, api, options.agents, draw, options.samples)
            assert agents.are_up(), "An agent was down, and so cost the portal nothing."
        finally:
            agents.close()


def work(site, api, server, places):
    """For each place, 100 commands and 20 calls at once, and a command with 7 MB of output."""
    bodies = [
        (100, {"command": "seq 1000; sleep 1"}),
        (20, {"http": {"url": server.url}}),
        (1, {"command": "seq 1000000"}),
    ]
    with site.inside():
        for place in places:
            for count, body in bodies:
                bulk.jobs(count, schedule=bulk.once_at(time.time() + 6), **body, **place)
    wanted = len(places) * sum(count for count, _ in bodies)
    until(lambda: len(api.items("/runs?state=succeeded")) == wanted, 90, 1)


def resident(process):
    processes = family(process)
    size = sum(each.memory_info().rss for each in processes) / 2**20
    return size, f"{size:.1f} (PSS {megabytes(processes):.1f})"


def memory(_options):
    """In MB of 2^20 bytes. The resident sizes are summed, so a page that they share counts twice."""
    with portal() as (site, api, _), WebServer() as server, ExitStack() as stack:
        nginx = Nginx(site.folder / "nginx", [site.port])
        stack.callback(nginx.stop)
        plain = Agents(site, api, site.url)
        stack.callback(plain.close)
        address = f"https://127.0.0.1:{nginx.tls_port}"
        secure = Agents(site, api, address, ROTA_CA_FILE=nginx.authority.ca_file)
        stack.callback(secure.close)
        grant(site, "peer")
        measured = {
            "a worker": (site.start("worker", "--pool", "peer"), {"pool": "peer"}),
            "an agent over HTTP": (plain.add("http"), {"pool": POOL, "machine": "http"}),
            "an agent over TLS": (secure.add("tls"), {"pool": POOL, "machine": "tls"}),
        }
        site.wait_for(workers=2)
        until(lambda: [each["state"] for each in api.items("/machines")] == ["up", "up"])
        time.sleep(3)
        fresh = {name: resident(process) for name, (process, _) in measured.items()}
        work(site, api, server, [place for _, place in measured.values()])
        time.sleep(5)
        for name, (process, place) in measured.items():
            (before, first), (after, second) = fresh[name], resident(process)
            judged = f": {verdict(max(before, after), MOST_MEGABYTES)}" * ("machine" in place)
            print(f"{name}, resident MB: fresh {first}; idle after work {second}{judged}")


PARTS = {
    "sqlite": lambda options: speed(False, options),
    "postgresql": lambda options: speed(True, options),
    "memory": memory,
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(PARTS))
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--samples", type=int, default=12, help="ad hoc runs; twice as many others")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement of CPU")
    options = parser.parse_args()
    print("Every agent is a real process. All but one of the many are forked after their imports.")
    print(
        "A time is a median, with the least and the most. A target is met only if every run meets it."
    )
    for name in options.names:
        print(f"== {name}", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
