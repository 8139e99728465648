"""Moving in from cron and AutoSys. The readers need no database; `applying.py` does the rest."""
