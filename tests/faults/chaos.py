"""`make chaos`: a long run of random faults on PostgreSQL, behind nginx, with one promotion."""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.faults import injection
from tests.faults.agent_load import AgentLoad
from tests.faults.fleet import Fleet
from tests.faults.harness import Load
from tests.faults.nginx import Nginx
from tests.faults.workflow_load import Workflows
from tests.support.servers import Postgres, RedisServer
from tests.support.site import Site
from tests.support.waiting import free_port, until

# `jobs` counts those of the workers. The agents have six more.
DEFAULTS = {"seed": 1, "faults": 108, "slots": 10_000, "queries": 1000, "agents": 2, "jobs": 25}


def databases(stack, folder):
    def kept(server, log):
        stack.callback(server.remove)
        stack.callback(shutil.copy, server.folder / "log", folder / log)
        return server

    primary = kept(Postgres(durable=True), "primary.log")
    name = primary.new_database().rpartition("/")[2]
    standby = kept(Postgres(durable=True, standby_of=primary), "standby.log")
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
    # Recovery from a crash would otherwise recycle WAL that the standby still needs. It could
    # then never catch up, and every commit would wait for it.
    primary.sql("ALTER SYSTEM SET wal_keep_size = '1GB'")
    primary.sql("SELECT pg_reload_conf()")
    until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
    return (
        primary,
        standby,
        f"postgresql://rota@127.0.0.1:{primary.port},127.0.0.1:{standby.port}/{name}",
    )


def start(stack, folder, database_url):
    redis, ports = RedisServer(), [free_port(), free_port()]
    stack.callback(redis.stop)
    site = Site(
        folder, database_url, redis.url, ROTA_SECRET_KEY="chaos " * 8, ROTA_TRUSTED_PROXIES=1
    )
    site.redis, site.nginx = redis, Nginx(folder / "nginx", ports, site.port)
    stack.callback(site.nginx.stop)
    stack.callback(site.close)
    site.command("migrate")
    # Each has a folder of its own, as it would on its own machine.
    for number, part in enumerate(["scheduler", "scheduler", "worker", "worker", "web", "web"]):
        own = {"ROTA_DATA": str(site.folder / f"machine-{number}")}
        site.start(part, **own, **({"PORT": str(ports[number - 4])} if part == "web" else {}))
    site.wait_for(schedulers=2, workers=2)
    return site


def dealt(draw, names, count):
    """Every kind of fault comes once before any comes again, so that no seed leaves one out."""
    found = []
    while len(found) < count:
        found += draw.sample(sorted(names), len(names))
    return found[:count]


def inflict(site, fleet, primary, standby, options):
    draw, servers, done = random.Random(options.seed), [primary], Counter()
    faults = injection.faults(site, draw, lambda: servers[-1])
    faults |= injection.agent_faults(site, draw, fleet, site.nginx)
    for number, name in enumerate(dealt(draw, faults, options.faults)):
        time.sleep(draw.uniform(0.5, 2))
        # A part exits with 2 if it starts while the database is away.
        for process in site.processes.copy():
            if process.poll() == 2 and not hasattr(process, "again"):
                process.again = site.start(*process.part, **process.env)
        site.wait_for(schedulers=1, workers=1)
        if number == options.faults // 2:
            primary.stop()
            standby.sql("SELECT pg_promote()")
            servers.append(standby)
            done["promote the standby"] += 1
        with (site.folder / "faults.log").open("a") as log:
            print(time.strftime("%FT%TZ", time.gmtime()), name, file=log)
        faults[name]()
        done[name] += 1
    return done


def lateness(starts):
    late = sorted(each[2] for each in starts)
    return (
        f"median {statistics.median(late):.2f}, "
        f"99 in 100 {late[len(late) * 99 // 100]:.1f}, most {late[-1]:.1f}"
    )


def report(load, agents, workflows):
    for name, each in (("workers", load), ("agents", agents)):
        print(f"{name}: {each.states.total():,} slots: {dict(each.states)}")
        print(f"{name}: seconds late: {lateness(each.ran())}")
    print(f"results of the job on every machine: {dict(agents.item_states)}")
    harm = ", ".join(f"{count} {cut}" for cut, count in sorted(agents.fleet.harm.items()))
    print(f"agents' relays: {harm or 'no cut'}; {agents.given_back} claims were given back")
    print(
        f"{len(load.accepted):,} queries accepted and answered; {load.refused:,} tries were refused and repeated"
    )
    print(
        f"{workflows.boxes} boxes, {workflows.runs:,} runs in workflows; "
        f"{workflows.mended} reruns from failures; {workflows.released} lost runs' units released"
    )


def main():
    parser = argparse.ArgumentParser()
    for name, default in DEFAULTS.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="rota-chaos-"))
    print(f"Logs: {folder}", flush=True)
    with ExitStack() as stack:
        primary, standby, url = databases(stack, folder)
        site = start(stack, folder, url)
        nginx, began = site.nginx, time.monotonic()
        fleet = Fleet(site, options.agents, nginx.tls_port, nginx.authority.ca_file)
        stack.enter_context(fleet)
        load = Load(site, jobs=options.jobs, pause=0.4, between_queries=0.2)
        fleet.start(load.api)
        agents, workflows = AgentLoad(site, fleet), Workflows(site, load.api)
        done = inflict(site, fleet, primary, standby, options)

        def is_enough():
            slots = len(load.ran()) + len({each[:2] for each in agents.ran()})
            return slots >= options.slots and len(load.accepted) >= options.queries

        until(is_enough, 900, 1)
        agents.goes_on()
        load.over.set()
        workflows.finish()
        agents.finish(seconds=300)
        found = load.finish(seconds=300).faults_found()
        found += agents.faults_found() + workflows.faults_found()

    print(f"{done.total()} faults in {time.monotonic() - began:.0f} s: {dict(done)}")
    report(load, agents, workflows)
    print("\n".join(found) or "The checker found nothing wrong.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
