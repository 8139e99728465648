"""Deadlines: whether each was met, and whether the next one will be.

`loading.py` reads the jobs upstream of a deadline, and `known_runs.py` their runs. `goals.py` says
which success would meet the deadline, and `prediction.py` when that is expected. Both are pure.
`judging.py` records how each deadline turned out, and `status.py` puts it all together for pages,
the API and alerts.
"""
