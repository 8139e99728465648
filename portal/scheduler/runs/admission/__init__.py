"""What can keep a run that is due from starting. `checks.py` applies the other modules in order."""
