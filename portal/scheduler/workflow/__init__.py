"""Conditions, boxes and fan-outs: how one run's result leads to other runs.

`engine.py` takes signals from `inbox.py`. `snapshot.py` reads the state that they touch, the pure
functions in `evaluator/` decide, and `dependants.py` and `parents.py` write the decisions.
"""
