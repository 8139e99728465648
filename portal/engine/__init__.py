"""Redis, RQ, timers, heartbeats and processes. Nothing here knows of a job or a query."""
