"""Reads crontabs."""
