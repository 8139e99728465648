"""Faults to inflict on a site. Each returns once the part is back, or on its way back."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from itertools import cycle

import psutil

from portal.runtime.heartbeats import LEASE
from tests.faults import broken_start
from tests.faults.relay import Cut

PAST_A_LEASE = LEASE.total_seconds() + 5


def living(site, part):
    return [each for each in site.processes if each.part[0] == part and each.poll() is None]


def end(process, number):
    if process.part[0] == "web" and number == signal.SIGKILL:
        os.killpg(process.pid, number)  # gunicorn's children too
    process.send_signal(number)
    process.wait(90)


def replace(site, process, number=signal.SIGKILL):
    end(process, number)
    return site.start(*process.part, **process.env)


def restart_all(site, part, number, seconds):
    processes = living(site, part)
    for process in processes:
        end(process, number)
    time.sleep(seconds)
    for process in processes:
        site.start(*process.part, **process.env)


def freeze(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


def bounce(server, seconds):
    server.stop()
    time.sleep(seconds)
    server.start()


def start_breaking_worker(site, step, **env):
    return site.start("worker", program=broken_start.PROGRAM, **env | {"BREAK_AT": step})


def break_a_start(site, worker, step):
    """The worker is replaced by one that dies at this step, and then by a sound one."""
    end(worker, signal.SIGTERM)
    breaking = start_breaking_worker(site, step, **worker.env)
    with suppress(subprocess.TimeoutExpired):  # the other workers may take every command
        breaking.wait(20)
    end(breaking, signal.SIGKILL)
    site.start(*worker.part, **worker.env)


def kill_waiting_shells(worker):
    """A shell that has been given its run looks the same, and that run then fails."""
    for shell in broken_start.waiting_shells(worker.pid):
        with suppress(psutil.Error):
            shell.kill()


def faults(site, draw, database=None):
    """Maps each fault's name to a function that causes it. `draw` is a seeded Random."""

    def one(part):
        return draw.choice(living(site, part))

    steps = cycle(broken_start.STEPS)
    found = {
        "kill a scheduler": lambda: replace(site, one("scheduler")),
        "freeze a scheduler": lambda: freeze(one("scheduler"), draw.uniform(1, 4)),
        "kill a worker": lambda: replace(site, one("worker")),
        "freeze a worker": lambda: freeze(one("worker"), draw.choice([1, 2, 3, 3, 15])),
        "redeploy a worker": lambda: replace(site, one("worker"), signal.SIGTERM),
        "kill a worker in a start": lambda: break_a_start(site, one("worker"), next(steps)),
        "kill waiting shells": lambda: kill_waiting_shells(one("worker")),
        "kill a web process": lambda: replace(site, one("web")),
        "flush Redis": site.redis.client.flushall,
        "restart Redis": lambda: bounce(site.redis, draw.uniform(0, 3)),
        "freeze Redis": lambda: freeze(site.redis.process, draw.uniform(1, 3)),
    }
    return found | (
        {"crash the database": lambda: bounce(database(), draw.uniform(0, 3))} if database else {}
    )


def agent_faults(site, draw, fleet, nginx=None):
    """The same for agents, and for what lies between them and the database."""

    def one():
        return draw.choice(fleet.machines)

    def a_while():
        return PAST_A_LEASE if draw.random() < 0.2 else draw.uniform(1, 4)

    def restart_the_portal():
        restart_all(site, "web", draw.choice([signal.SIGKILL, signal.SIGTERM]), a_while())

    found = {
        "kill an agent": lambda: one().kill(a_while()),
        "freeze an agent": lambda: freeze(one().agent, draw.uniform(1, 4)),
        "freeze an agent past its lease": lambda: freeze(one().agent, PAST_A_LEASE),
        "reset an agent's connections": lambda: one().relay.cut_for(Cut.RESET, a_while()),
        "swallow an agent's requests": lambda: one().relay.cut_for(Cut.REQUESTS, a_while()),
        "swallow an agent's answers": lambda: one().relay.cut_for(Cut.ANSWERS, a_while()),
        "restart every web process": restart_the_portal,
    }
    return found | ({"restart nginx": lambda: bounce(nginx, draw.uniform(0, 3))} if nginx else {})
