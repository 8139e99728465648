"""Alert rules, incidents, dead letters, and repair jobs."""
