"""Faults to inflict on a site. Each returns once the part is back, or on its way back."""

import os
import signal
import time


def living(site, part):
    return [each for each in site.processes if each.part[0] == part and each.poll() is None]


def replace(site, process, number=signal.SIGKILL):
    if process.part[0] == "web" and number == signal.SIGKILL:
        os.killpg(process.pid, number)  # gunicorn's children too
    process.send_signal(number)
    process.wait(90)
    return site.start(*process.part, **process.env)


def freeze(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


def bounce(server, seconds):
    server.stop()
    time.sleep(seconds)
    server.start()


def faults(site, draw, database=None):
    """Maps each fault's name to a function that causes it. `draw` is a seeded Random."""

    def one(part):
        return draw.choice(living(site, part))

    found = {
        "kill a scheduler": lambda: replace(site, one("scheduler")),
        "freeze a scheduler": lambda: freeze(one("scheduler"), draw.uniform(1, 4)),
        "kill a worker": lambda: replace(site, one("worker")),
        "freeze a worker": lambda: freeze(one("worker"), draw.choice([1, 2, 3, 3, 15])),
        "redeploy a worker": lambda: replace(site, one("worker"), signal.SIGTERM),
        "kill a web process": lambda: replace(site, one("web")),
        "flush Redis": site.redis.client.flushall,
        "restart Redis": lambda: bounce(site.redis, draw.uniform(0, 3)),
        "freeze Redis": lambda: freeze(site.redis.process, draw.uniform(1, 3)),
    }
    return found | (
        {"crash the database": lambda: bounce(database(), draw.uniform(0, 3))} if database else {}
    )
