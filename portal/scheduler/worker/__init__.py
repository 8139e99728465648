"""A worker's side of runs: it hears of them from RQ, and serves its executor from SQL."""
