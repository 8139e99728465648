from portal.db import transaction
from portal.executor.spool import CHUNK, Output
from portal.scheduler.runs.attempts import output


@transaction()
def prints(work, text):
    data, end = text.encode(errors="surrogateescape"), output.size_of(work.attempt_id)
    starts = range(0, len(data), CHUNK)
    output.store([Output(work.attempt_id, end + at, data[at : at + CHUNK]) for at in starts])
