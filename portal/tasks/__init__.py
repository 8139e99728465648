"""Requests that take a while. They answer at once, and a worker does them in small steps."""
