"""`make chaos`: a long run of random faults on PostgreSQL, behind nginx, with one promotion."""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from portal.runtime import programs
from tests.faults import injection
from tests.faults.harness import Load
from tests.faults.workflow_load import Workflows
from tests.support.servers import Postgres, RedisServer
from tests.support.site import Site
from tests.support.waiting import free_port, until

NGINX = """
daemon off; pid nginx.pid; error_log nginx.log; events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream rota {{ server 127.0.0.1:{0} max_fails=0; server 127.0.0.1:{1} max_fails=0; }}
  server {{
    listen 127.0.0.1:{2};
    location / {{
      proxy_pass http://rota; proxy_buffering off;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
      proxy_set_header X-Forwarded-Proto $scheme;
    }}
  }}
}}
"""


def databases():
    primary = Postgres(durable=True)
    name = primary.new_database().rpartition("/")[2]
    standby = Postgres(durable=True, standby_of=primary)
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


def start(site):
    site.command("migrate")
    ports = [free_port(), free_port()]
    # Each has a folder of its own, as it would on its own machine.
    for number, part in enumerate(["scheduler", "scheduler", "worker", "worker", "web", "web"]):
        own = {"ROTA_DATA": str(site.folder / f"machine-{number}")}
        site.start(part, **own, **({"PORT": str(ports[number - 4])} if part == "web" else {}))
    (site.folder / "nginx.conf").write_text(NGINX.format(*ports, site.port))
    nginx = shutil.which("nginx") or programs.from_conda_forge("nginx") / "nginx"
    proxy = subprocess.Popen([nginx, "-p", site.folder, "-e", "nginx.log", "-c", "nginx.conf"])
    site.wait_for(schedulers=2, workers=2)
    return proxy


def main():
    parser = argparse.ArgumentParser()
    for name, default in (("seed", 1), ("faults", 100), ("slots", 10_000), ("queries", 1000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    draw, redis, (primary, standby, url) = random.Random(options.seed), RedisServer(), databases()
    folder, servers, done = Path(tempfile.mkdtemp(prefix="rota-chaos-")), [primary], Counter()
    site = Site(folder, url, redis.url, ROTA_SECRET_KEY="chaos " * 8, ROTA_TRUSTED_PROXIES=1)
    site.redis, proxy, began = redis, start(site), time.monotonic()
    try:
        load = Load(site, jobs=25, pause=0.4, between_queries=0.2)
        workflows = Workflows(site, load.api)
        faults = injection.faults(site, draw, lambda: servers[-1])
        for number in range(options.faults):
            time.sleep(draw.uniform(0.5, 2))
            site.wait_for(schedulers=1, workers=1)
            for process in [
                each for each in site.processes if each.poll() == 2 and not hasattr(each, "again")
            ]:
                process.again = site.start(
                    *process.part, **process.env
                )  # it started while the database was away
            if number == options.faults // 2:
                primary.stop()
                standby.sql("SELECT pg_promote()")
                servers.append(standby)
                done["promote the standby"] += 1
            name = draw.choice(sorted(faults))
            faults[name]()
            done[name] += 1
        until(
            lambda: len(load.ran()) >= options.slots and len(load.accepted) >= options.queries,
            900,
            1,
        )
        load.over.set()
        workflows.finish()
        found = load.finish(seconds=300).faults_found() + workflows.faults_found()
    finally:
        site.close()
        proxy.terminate()
        shutil.copy(primary.folder / "log", folder / "primary.log")
        shutil.copy(standby.folder / "log", folder / "standby.log")
        redis.stop()
        primary.remove()
        standby.remove()

    late = sorted(each[2] for each in load.ran())
    print(f"{done.total()} faults in {time.monotonic() - began:.0f} s: {dict(done)}")
    print(f"{load.states.total():,} slots: {dict(load.states)}")
    print(
        f"seconds late: median {statistics.median(late):.2f}, "
        f"99 in 100 {late[len(late) * 99 // 100]:.1f}, most {late[-1]:.1f}"
    )
    print(
        f"{len(load.accepted):,} queries accepted and answered; {load.refused:,} tries were refused and repeated"
    )
    print(
        f"{workflows.boxes} boxes, {workflows.runs:,} runs in workflows; "
        f"{workflows.mended} reruns from failures; {workflows.released} lost runs' units released"
    )
    print("\n".join(found) or "The checker found nothing wrong.", f"\nLogs: {folder}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
