import sys

import pytest

from portal.executor import sizes
from portal.executor.grants import SANDBOX, Grant
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Others count memory differently.")
LIMIT = {"memory_limit": "100 MB"}


def python(code):
    return f"/usr/bin/python3 -c 'import mmap, os, time\n{code}'"


@pytest.mark.parametrize("grant", [Grant(None), Grant(SANDBOX)], ids=str)
def test_a_whole_tree_counts_and_fails_alone(start, tmp_path, grant):
    waiting = f"echo up; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    modest = start(command=waiting, **LIMIT)
    until(lambda: modest.log)
    part = python('kept = b"x" * 40_000_000; time.sleep(99)')
    greedy = start(command=f"({part} &); setsid {part} & {part}", grant=grant, **LIMIT).ended()
    assert (greedy.state, greedy.reason) == ("failed", "Stopped at its memory limit of 100 MB.")
    (tmp_path / "go").touch()
    assert modest.ended().state == "succeeded"


def test_a_runaway_is_stopped_soon_and_cannot_trap_that(start):
    growing = 'kept = []\nfor n in range(200): kept.append(b"x" * 10**7); print(n, flush=True)'
    run = start(command=f"trap '' TERM; {python(growing)}", success_codes=[0, 137], **LIMIT).ended()
    assert run.state == "failed" and "memory limit" in run.reason
    assert int(run.log.split()[-1]) < 150


@pytest.mark.parametrize(
    "code",
    [
        "reserved = mmap.mmap(-1, 50 * 10**9, mmap.MAP_PRIVATE, 0)",
        'shared = b"x" * 50_000_000; os.fork(); os.fork()',
    ],
    ids=["reserved", "shared"],
)
def test_reserved_memory_does_not_count_and_shared_memory_counts_once(start, code):
    assert start(command=python(f"{code}; time.sleep(0.4)"), **LIMIT).ended().state == "succeeded"


@pytest.mark.parametrize(
    ("text", "size", "words"),
    [
        ("512 MB", 512_000_000, "512 MB"),
        ("1.5gb", 1_500_000_000, "1.5 GB"),
        ("2G", 2**31, "2 GiB"),
        ("512Mi", 2**29, "512 MiB"),
        ("123456789", 123_456_789, "123456789 bytes"),
    ],
)
def test_sizes_in_words(text, size, words):
    assert (sizes.parse(text), sizes.words(size), sizes.parse(words)) == (size, words, size)
