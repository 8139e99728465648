import re
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import until


def command(file):
    return f"date +%s.%N >> {file}"


def times_in(file, count, every=0.5):
    until(lambda: file.exists() and file.stat().st_size >= 21 * count, 60, every=every)
    return sorted(map(float, file.read_text().split()))


def floor(plan):
    """A bare loop that spawns the commands."""
    children = []
    for due, text in plan:
        if due > time.time():
            children = [child for child in children if child.poll() is None]
            time.sleep(max(0, due - time.time()))
        children.append(subprocess.Popen(["/bin/sh", "-c", text]))
    for child in children:
        child.wait()


def family(*processes):
    roots = [psutil.Process(each.pid) for each in processes]
    return [each for root in roots for each in (root, *root.children(recursive=True))]


def megabytes(processes):
    """PSS, so that shared pages count once."""
    total = 0
    for each in processes:
        with suppress(psutil.Error):
            total += each.memory_full_info().pss
    return total / 2**20


def peak_megabytes(processes):
    """The most that any one of them has ever had resident. On Linux only."""
    peaks = []
    for each in processes:
        with suppress(OSError):
            peaks += re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{each.pid}/status").read_text())
    return max(map(int, peaks)) / 1024


def cpu_seconds(processes, with_ended_children=False):
    total = 0
    for each in processes:
        with suppress(psutil.Error):
            total += sum(each.cpu_times()[: 4 if with_ended_children else 2])
    return total


def machines_cpu_seconds():
    times = psutil.cpu_times()
    return times.user + times.system


def share_of_a_core(processes, during):
    before, began = cpu_seconds(processes), time.monotonic()
    during()
    return (cpu_seconds(processes) - before) / (time.monotonic() - began)


def percentile(values, share):
    return sorted(values)[max(0, round(share * len(values)) - 1)]


def spread(values, scale=1000, digits=1):
    low, middle, high = (f(values) * scale for f in (min, statistics.median, max))
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
