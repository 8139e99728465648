"""The search of queries and of output, on a screenful and at size. `scale.py` calls these."""

import random
import statistics
import time
import uuid
from itertools import accumulate

import sqlalchemy as sa

from portal import derived_data
from portal.clock import utcnow
from portal.db import db, insert_all, transaction
from portal.desk.models import Query
from portal.scheduler.runs.models import Attempt, OutputChunk
from tests.benchmarks import bulk
from tests.benchmarks.measuring import percentile
from tests.support import make
from tests.support.search import index_all

# The rare word is in the first five documents only, which a search comes to last.
WORDS = {"absent": "zeppelin", "rare": "quokka", "in every one": "report"}
_chance = random.Random(1)
_VOCABULARY = [
    "".join(_chance.choices("etaoinshrdlcum", k=_chance.randint(2, 9))) for _ in range(20_000)
]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))


def _prose(length):
    return " ".join(_chance.choices(_VOCABULARY, cum_weights=_ZIPF, k=length))


def _log(is_rare):
    """About 1 kB, with times, paths and an id that no other log has."""
    lines = [f"report {uuid.UUID(int=_chance.getrandbits(128))} {'quokka' * is_rare}"]
    for _ in range(12):
        at = f"{_chance.randrange(24):02}:{_chance.randrange(60):02}:{_chance.randrange(60):02}"
        lines.append(f"{at} INFO /srv/{_prose(1)}.py {_prose(6)} {_chance.randrange(10**5)} rows")
    return "\n".join(lines).encode()


def add_logs(jobs, each):
    """Adds jobs, then this many runs to every job, each with a log."""
    bulk.jobs(jobs, schedule={"cron": "0 3 29 2 *"})
    bulk.runs(each)
    bulk.histories()
    done = db.session.scalar(sa.select(sa.func.max(OutputChunk.attempt_id))) or 0
    ids = db.session.scalars(sa.select(Attempt.id).where(Attempt.id > done)).all()
    for start in range(0, len(ids), 5000):
        rows = [{"attempt_id": n, "start": 0, "data": _log(n <= 5)} for n in ids[start:][:5000]]
        with transaction():
            insert_all(OutputChunk, rows)


def add_queries(count):
    """Adds resolved queries of about 30 words, each with its own address."""
    [row] = bulk.rows_of(Query, Query.number == make.query(utcnow(), email=None).number)
    first = row.pop("number")
    for start in range(first, first + count, 5000):
        rows = [
            row
            | {"key": uuid.uuid4().hex, "state": "resolved", "email": f"c{n}@example.com"}
            | {"subject": f"report {_prose(3)}", "body": f"{_prose(25)} {'quokka' * (n <= 5)}"}
            for n in range(start, min(first + count, start + 5000))
        ]
        with transaction():
            insert_all(Query, rows)


def build_indexes(site):
    """Builds them as a scheduler would, but with no pauses. Returns the seconds that it took."""
    began = time.monotonic()
    with site.inside():
        derived_data.rebuild("benchmark", utcnow())
        index_all()
        took = time.monotonic() - began
        if site.database_url:
            db.session.execute(sa.text("ANALYZE"))  # as autovacuum would have, by then
    return took


def timed(site, api, path):
    """Returns the median and the 95th percentile for each word, in ms."""
    site.up()
    figures = {}
    for kind, word in WORDS.items():
        took = []
        for _ in range(45):
            began = time.monotonic()
            answer = api.get(f"{path}?q={word}")
            took.append((time.monotonic() - began) * 1000)
        expected = {"absent": 0, "rare": 5, "in every one": 50}[kind]
        assert (len(answer["items"]), answer["incomplete"]) == (expected, False), kind
        figures[kind] = statistics.median(took[5:]), percentile(took[5:], 0.95)
    site.close()
    site.processes.clear()
    return figures


def _compare(site, api, path, *loads):
    figures = []
    for load in loads:
        with site.inside():
            load()
        took = build_indexes(site)
        figures.append(timed(site, api, path))
    print(f"the index was built in {took:.0f} s")
    for kind in WORDS:
        small, large = ("{:.0f} ms ({:.0f})".format(*each[kind]) for each in figures)
        print(f"{path}?q=, {kind}: median (95th percentile) {small}, then {large}")


def output_search(site, api):
    """A word in 50 runs' logs, then in 100,000."""
    _compare(site, api, "/runs", lambda: add_logs(50, 1), lambda: add_logs(950, 100))


def query_search(site, api, count=100_000):
    """A word in 50 queries, then in 100,000."""
    _compare(site, api, "/desk/queries", lambda: add_queries(50), lambda: add_queries(count))


def query_search_tenfold(site, api):
    """A word in 50 queries, then in a million. It is run only by name."""
    query_search(site, api, 1_000_000)
