"""Starts payloads and watches them. It imports no Flask, SQLAlchemy or Redis.

`executor.py` is the main loop. It gets work and reports on it only through the four calls in
`backend.py`. `payloads/` has one module for each kind of payload.
"""
