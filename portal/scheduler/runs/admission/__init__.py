"""What can keep a run that is due from starting."""
