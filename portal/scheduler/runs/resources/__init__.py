"""Which runs hold a team's resources, and which wait in line for them.

Only `admission/resources.py` gives a run units. `release.py` takes them back, and `dispatch.py` then
makes ready the runs whose turn has come. `lines.py` reads the state for the pure `rules.py`.
"""
