"""The limit on how many jobs are read at once, whatever their format."""

from portal.errors import Invalid

MAX_JOBS = 20_000


def limit_jobs(count: int) -> None:
    if count > MAX_JOBS:
        raise Invalid(f"Rota reads at most {MAX_JOBS:,} jobs at once. Split the files.", "text")
