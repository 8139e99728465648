"""Keeps Python's search for reference cycles away from imported code, which is never garbage.

Those searches would take about a quarter of a short command's time.
"""

import atexit
import gc

_USUAL = gc.get_threshold()


def begin() -> None:
    """Makes the searches rare until `finish`. Only a long-running process has to call that."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # or Python would take every module apart before it exits


def finish() -> None:
    """Leaves all that has been loaded so far out of later searches."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
