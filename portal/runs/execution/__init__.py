"""A worker's side of a run. `runner.py` ties the rest together."""
