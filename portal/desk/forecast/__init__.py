"""When each waiting query is expected to start."""
