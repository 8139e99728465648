"""Compares what files define with what a team has, and yields a plan. It reads and writes nothing.

`planning.py` has the entry point, `state.py` its input and `plan.py` its output.
"""
