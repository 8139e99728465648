"""Conditions and boxes: how one job's result starts another job."""
