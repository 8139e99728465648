"""Redis, RQ, timers, heartbeats and background loops. Nothing here knows of a job or a query."""
