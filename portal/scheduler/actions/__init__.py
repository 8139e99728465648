"""What people do to jobs and runs. Pages, the API and the command line all call these."""
