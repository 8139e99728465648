"""Starts payloads and watches them. It imports no Flask, SQLAlchemy or Redis."""
