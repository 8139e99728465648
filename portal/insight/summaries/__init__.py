"""Stored summaries of runs, which keep the job figures quick however long the history is.

The summaries hold exactly the runs that ended before a moment, the **cutoff**, except in quarters
of an hour that are known to be stale. The scheduler moves the cutoff on, and counts stale quarters
again. A reader takes those quarters, and the runs after the cutoff, from the runs themselves.
"""
