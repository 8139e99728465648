"""Reads AutoSys's JIL, and its calendars."""
