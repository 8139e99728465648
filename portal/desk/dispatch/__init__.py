"""Decides which waiting query goes to which advisor."""
